//! The worker's side, which is three processes.
//!
//! The first exits at once, so that the driver need not wait for it later. The second supervises: it
//! reports a crash, stops a compile that nobody waits for, and removes the temporary files. The third
//! runs comgr.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, ExitStatus};

use comgr::Comgr;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{self, Pid, PidfdFlags, Resource, Rlimit, Signal, WaitOptions};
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

/// For the calls that rustix leaves to the C library.
fn check(result: i32) -> io::Result<i32> {
    if result == -1 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Linux before 5.9, and some containers, lack calls that a worker can do without.
fn unless_unavailable<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result.as_ref().err().and_then(Errno::from_io_error) {
        Some(Errno::NOSYS | Errno::PERM) => Ok(None),
        _ => result.map(Some),
    }
}

/// Returns the child's ID in the parent, and `None` in the child.
fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: this process has one thread.
    check(unsafe { libc::fork() }).map(Pid::from_raw)
}

fn detach(comgr: &Path) -> io::Result<()> {
    // SAFETY: nothing here owns a descriptor yet. Those inherited would hold the application's
    // pipes open.
    let closed = unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) };
    unless_unavailable(check(closed as i32))?;
    if fork()?.is_some() {
        return Ok(());
    }
    // A session of its own keeps Ctrl-C from skipping the clean-up.
    process::setsid()?;
    set_up_signals()?;
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let owner = owner_of(&socket)?;
    let scratch = scratch_dir();
    let (log, log_writer) = io::pipe()?;
    if let Some(compiler) = fork()? {
        drop(log_writer);
        return supervise(compiler, &socket, owner, log);
    }
    if let Some(scratch) = scratch {
        // SAFETY: this process has one thread.
        unsafe { std::env::set_var("TMPDIR", scratch.keep()) };
    }
    confine_compiler(&log_writer)?;
    serve(comgr, &socket)
}

/// The driver starts us with every signal blocked. SIGXFSZ would skip the clean-up, so a file that
/// grows too large is made an error instead.
fn set_up_signals() -> io::Result<()> {
    // SAFETY: no handler is installed, and zeroes are the empty set of signals.
    unsafe {
        if libc::signal(libc::SIGXFSZ, libc::SIG_IGN) == libc::SIG_ERR {
            return Err(io::Error::last_os_error());
        }
        let none = std::mem::zeroed();
        check(libc::sigprocmask(libc::SIG_SETMASK, &none, std::ptr::null_mut())).map(drop)
    }
}

/// Sends the compiler's messages to the supervisor, ends it with the supervisor, and limits it.
fn confine_compiler(log: &PipeWriter) -> io::Result<()> {
    rustix::stdio::dup2_stderr(log)?;
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    for (resource, wanted) in [(Resource::Data, MEMORY_LIMIT), (Resource::Core, 0)] {
        // A hard limit that the user has set lower cannot be raised.
        let limit = process::getrlimit(resource).maximum.map_or(wanted, |hard| hard.min(wanted));
        process::setrlimit(resource, Rlimit { current: Some(limit), maximum: Some(limit) })?;
    }
    Ok(())
}

/// comgr passes files between its steps, so it needs a folder with room in it. LLVM takes each `%` in
/// the folder's path for a random digit.
fn scratch_dir() -> Option<TempDir> {
    let places =
        [Some(std::env::temp_dir()), Some(PathBuf::from("/dev/shm")), host::paths::cache_dir()];
    let is_plain = |place: &PathBuf| !place.as_os_str().as_encoded_bytes().contains(&b'%');
    places.into_iter().flatten().filter(is_plain).find_map(|place| {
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

/// A descriptor that is readable once the process that made the socket has ended. The socket alone
/// would not tell, if that process has forked.
fn owner_of(socket: &UnixStream) -> io::Result<Option<OwnedFd>> {
    let owner = rustix::net::sockopt::socket_peercred(socket)?.pid;
    unless_unavailable(process::pidfd_open(owner, PidfdFlags::empty()).map_err(io::Error::from))
}

fn supervise(
    compiler: Pid,
    socket: &UnixStream,
    owner: Option<OwnedFd>,
    log: PipeReader,
) -> io::Result<()> {
    let mut output = Vec::new();
    let mut chunk = [0; LOG_LIMIT];
    // The socket's hang-up is reported without being asked for.
    let mut files = vec![PollFd::new(&log, PollFlags::IN), PollFd::new(socket, PollFlags::empty())];
    files.extend(owner.iter().map(|owner| PollFd::new(owner, PollFlags::IN)));
    loop {
        retry_on_intr(|| poll(&mut files, None))?;
        let driver_is_gone = files[1..].iter().any(|file| !file.revents().is_empty());
        if driver_is_gone {
            process::kill_process(compiler, Signal::KILL)?;
            break;
        }
        match (&log).read(&mut chunk)? {
            0 => break,
            count => output.extend(&chunk[..count]),
        }
        output.drain(..output.len().saturating_sub(LOG_LIMIT));
    }
    let ended = retry_on_intr(|| process::waitpid(Some(compiler), WaitOptions::empty()))?;
    let (_, status) = ended.ok_or(Errno::CHILD)?;
    let status = ExitStatus::from_raw(status.as_raw());
    let output = String::from_utf8_lossy(&output);
    let message = format!("the compiler ended with {status}\n{output}");
    socket.set_nonblocking(true)?;
    protocol::send(socket, &Reply::Err(Failure::Died(message.trim_end().to_owned())))
}
