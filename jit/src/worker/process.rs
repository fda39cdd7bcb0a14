//! The worker's side, which is three processes.
//!
//! The first exits at once, so that the driver need not wait for it later. The
//! second supervises: it reports a crash, stops a compile that nobody waits for, and removes the
//! temporary files. The third runs comgr.

use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, ExitStatus};

use comgr::Comgr;
use tempfile::TempDir;

use super::MEMORY_LIMIT;
use super::protocol::{self, Failure, Reply, Request};

/// How much of a crashed compiler's output is kept.
const LOG_LIMIT: usize = 4096;

/// The whole of the `zluda-worker` program. Call it before starting any thread.
pub fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let result = match &arguments[..] {
        [version, comgr] if version == protocol::VERSION => detach(comgr.as_ref()),
        _ => Err(io::Error::other("this program is started by the driver of the same build")),
    };
    result
        .inspect_err(|error| eprintln!("zluda-worker: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

/// Returns the child's ID in the parent, and `None` in the child.
fn fork() -> io::Result<Option<libc::pid_t>> {
    // SAFETY: this process has one thread.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => Ok(None),
        child => Ok(Some(child)),
    }
}

fn detach(comgr: &Path) -> io::Result<()> {
    // SAFETY: nothing here owns a descriptor yet. Those inherited would hold the application's
    // pipes open.
    unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) };
    if fork()?.is_some() {
        return Ok(());
    }
    // SAFETY: zeroes are the empty set of signals. A session of its own keeps Ctrl-C from skipping
    // the clean-up, and so does an error in place of SIGXFSZ.
    unsafe {
        libc::setsid();
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        libc::sigprocmask(libc::SIG_SETMASK, &std::mem::zeroed(), std::ptr::null_mut());
    }
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let scratch = scratch_dir();
    let (log, log_writer) = io::pipe()?;
    if let Some(compiler) = fork()? {
        drop(log_writer);
        return supervise(compiler, &socket, log);
    }
    // SAFETY: the descriptors are open, the limits valid, and this process has one thread.
    unsafe {
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        libc::dup2(log_writer.as_raw_fd(), libc::STDERR_FILENO);
        for (resource, limit) in [(libc::RLIMIT_DATA, MEMORY_LIMIT), (libc::RLIMIT_CORE, 0)] {
            libc::setrlimit(resource, &libc::rlimit { rlim_cur: limit, rlim_max: limit });
        }
        if let Some(scratch) = scratch {
            std::env::set_var("TMPDIR", scratch.keep());
        }
    }
    serve(comgr, &socket)
}

/// comgr passes files between its steps, so it needs a folder with room in it.
fn scratch_dir() -> Option<TempDir> {
    let places =
        [Some(std::env::temp_dir()), Some(PathBuf::from("/dev/shm")), host::paths::cache_dir()];
    places.into_iter().flatten().find_map(|place| {
        let dir = TempDir::with_prefix_in("zluda-", place).ok()?;
        std::fs::write(dir.path().join("probe"), [0; 1 << 16]).ok().map(|()| dir)
    })
}

fn serve(comgr: &Path, socket: &UnixStream) -> io::Result<()> {
    let comgr = Comgr::load(comgr);
    let mut buffer = Vec::new();
    loop {
        let request: Request = protocol::receive(socket, &mut buffer)?;
        let reply: Reply = request.serve(&comgr).map(Into::into);
        protocol::send(socket, &reply)?;
    }
}

pub fn watch(file: &impl AsRawFd, events: i16) -> libc::pollfd {
    libc::pollfd { fd: file.as_raw_fd(), events, revents: 0 }
}

/// A descriptor that is readable once the process that made the socket has ended. The socket alone
/// would not tell, if that process has forked. It is -1, which `poll` skips, on old kernels.
fn owner_of(socket: &UnixStream) -> RawFd {
    let mut owner = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let (place, mut size) = ((&raw mut owner).cast(), size_of::<libc::ucred>() as u32);
    // SAFETY: the result has the size given.
    unsafe {
        libc::getsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_PEERCRED, place, &mut size);
        libc::syscall(libc::SYS_pidfd_open, owner.pid, 0) as RawFd
    }
}

fn supervise(compiler: libc::pid_t, socket: &UnixStream, mut log: PipeReader) -> io::Result<()> {
    let (mut output, mut chunk) = (Vec::new(), [0; LOG_LIMIT]);
    let owner = owner_of(socket);
    loop {
        // A hang-up is reported without being asked for.
        let mut files = [watch(socket, 0), watch(&owner, libc::POLLIN), watch(&log, libc::POLLIN)];
        // SAFETY: three valid `pollfd`s.
        if unsafe { libc::poll(files.as_mut_ptr(), 3, -1) } < 0 {
            continue;
        }
        if files[0].revents | files[1].revents != 0 {
            // SAFETY: the child has not been reaped, so the ID is still its own.
            unsafe { libc::kill(compiler, libc::SIGKILL) };
            break;
        }
        match log.read(&mut chunk)? {
            0 => break,
            count => output.extend(&chunk[..count]),
        }
        output.drain(..output.len().saturating_sub(LOG_LIMIT));
    }
    let mut status = 0;
    // SAFETY: `status` is a live integer.
    unsafe { libc::waitpid(compiler, &mut status, 0) };
    let (status, output) = (ExitStatus::from_raw(status), String::from_utf8_lossy(&output));
    let message = format!("the compiler ended with {status}\n{output}");
    socket.set_nonblocking(true)?;
    protocol::send(socket, &Reply::Err(Failure::Died(message.trim_end().to_owned())))
}
