//! The driver's end of a worker on Linux.

use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::protocol::{self, Reply, Request};

/// Dropping it closes the socket, which ends the process.
pub struct Worker(UnixStream);

impl Worker {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        host::process::run(command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()))?;
        Ok(Self(ours))
    }

    /// An idle worker has nothing to say, unless it has been killed.
    pub fn is_alive(&self) -> bool {
        let mut socket = super::process::watch(&self.0, libc::POLLIN);
        // SAFETY: one valid `pollfd`.
        unsafe { libc::poll(&mut socket, 1, 0) <= 0 }
    }

    /// Fails with `WouldBlock` after the time limit.
    pub fn exchange(&mut self, request: &Request, limit: Duration) -> io::Result<Reply> {
        let mut socket = Until(&self.0, Instant::now() + limit);
        protocol::send(&mut socket, request)?;
        protocol::receive(socket, &mut Vec::new())
    }
}

/// A socket with a deadline. Its own time limit starts again at each signal, and a program with a
/// timer would wait for ever.
struct Until<'a>(&'a UnixStream, Instant);

impl Until<'_> {
    fn left(&self) -> io::Result<Option<Duration>> {
        let left = self.1.saturating_duration_since(Instant::now());
        if left.is_zero() { Err(io::ErrorKind::WouldBlock.into()) } else { Ok(Some(left)) }
    }
}

impl Read for Until<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.0.set_read_timeout(self.left()?)?;
        self.0.read(bytes)
    }
}

impl Write for Until<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.set_write_timeout(self.left()?)?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
