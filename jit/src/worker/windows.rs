//! Both sides of a worker on Windows, where a job object sets its limits and ends it with its owner.

use std::io::{self, Write};
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{Child, ExitCode, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use comgr::Comgr;
use host::process::SpawnRequest;
use windows_sys::Win32::System::JobObjects::*;
use windows_sys::Win32::System::Threading::{CREATE_NO_WINDOW, WaitForSingleObject};

use super::MEMORY_LIMIT;
use super::protocol::{self, Reply, Request};

/// Dropping it closes the job, which ends the process.
pub struct Worker {
    process: Child,
    job: OwnedHandle,
}

impl Worker {
    pub fn spawn(request: SpawnRequest) -> io::Result<Self> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
            | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION
            | JOB_OBJECT_LIMIT_PROCESS_MEMORY;
        limits.ProcessMemoryLimit = MEMORY_LIMIT as usize;
        let mut command = request.into_command();
        // A console of its own keeps the program's Ctrl-C from it.
        command.creation_flags(CREATE_NO_WINDOW).stdin(Stdio::piped()).stdout(Stdio::piped());
        let process = command.spawn()?;
        // SAFETY: the handles are live, a new job is ours, and the limits have the size given.
        unsafe {
            let job = Some(CreateJobObjectW(std::ptr::null(), std::ptr::null()))
                .filter(|it| !it.is_null());
            let job = OwnedHandle::from_raw_handle(job.ok_or_else(io::Error::last_os_error)?);
            let (raw, size) = (job.as_raw_handle(), size_of_val(&limits) as u32);
            let limited = SetInformationJobObject(
                raw,
                JobObjectExtendedLimitInformation,
                (&raw const limits).cast(),
                size,
            ) != 0
                && AssignProcessToJobObject(raw, process.as_raw_handle()) != 0;
            limited.then_some(Self { process, job }).ok_or_else(io::Error::last_os_error)
        }
    }

    pub fn is_alive(&self) -> bool {
        // SAFETY: the handle is live.
        unsafe { WaitForSingleObject(self.process.as_raw_handle(), 0) != 0 }
    }

    /// Fails with `WouldBlock` after the time limit.
    pub fn exchange(&mut self, request: &Request, limit: Duration) -> io::Result<Reply> {
        let Self { process: Child { stdin: Some(to), stdout: Some(from), .. }, job } = self else {
            return Err(io::ErrorKind::NotConnected.into());
        };
        let ((answered, waiting), job) = (mpsc::channel::<()>(), &*job);
        std::thread::scope(|scope| {
            let watch = move || {
                // SAFETY: the handle is live.
                waiting.recv_timeout(limit) == Err(RecvTimeoutError::Timeout)
                    && unsafe { TerminateJobObject(job.as_raw_handle(), 1) != 0 }
            };
            let watcher = std::thread::Builder::new().spawn_scoped(scope, watch)?;
            let reply =
                protocol::send(to, request).and_then(|()| protocol::receive(from, &mut Vec::new()));
            drop(answered);
            if matches!(watcher.join(), Ok(true)) {
                Err(io::ErrorKind::WouldBlock.into())
            } else {
                reply
            }
        })
    }
}

fn serve(comgr: &Path) -> io::Result<()> {
    let (comgr, mut buffer) = (Comgr::load(comgr), Vec::new());
    loop {
        let request: Request = protocol::receive(io::stdin(), &mut buffer)?;
        let reply: Reply = request.serve(&comgr).map(Into::into);
        protocol::send(io::stdout(), &reply)?;
        io::stdout().flush()?;
    }
}

/// The whole of the `zluda-worker` program.
pub fn main() -> ExitCode {
    /// LLVM recurses deeply, and a Windows program's first thread has a small stack.
    const STACK: usize = 64 << 20;
    match &std::env::args_os().skip(1).collect::<Vec<_>>()[..] {
        [version, comgr] if version == protocol::VERSION => {
            let comgr = comgr.clone();
            let thread =
                std::thread::Builder::new().stack_size(STACK).spawn(move || serve(comgr.as_ref()));
            // It ends when the driver closes the pipe.
            drop(thread.map(|thread| thread.join()));
        }
        _ => eprintln!("zluda-worker: this program is started by the driver of the same build"),
    }
    ExitCode::FAILURE
}
