//! The driver's end of a worker on Linux.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};

use super::TIME_LIMIT;
use super::protocol::{self, Reply, Request};

/// Dropping it closes the socket, which ends the process.
pub struct Worker(UnixStream);

impl Worker {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(TIME_LIMIT))?;
        ours.set_write_timeout(Some(TIME_LIMIT))?;
        match command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).spawn()?.wait() {
            Ok(status) if !status.success() => Err(io::Error::other(status.to_string())),
            // An application that reaps every child leaves us no status.
            Ok(_) | Err(_) => Ok(Self(ours)),
        }
    }

    /// An idle worker has nothing to say, unless it has been killed.
    pub fn is_alive(&self) -> bool {
        let mut socket = super::process::watch(&self.0, libc::POLLIN);
        // SAFETY: one valid `pollfd`.
        unsafe { libc::poll(&mut socket, 1, 0) <= 0 }
    }

    /// Fails with `WouldBlock` after the time limit.
    pub fn exchange(&mut self, request: &Request) -> io::Result<Reply> {
        protocol::send(&self.0, request)?;
        protocol::receive(&self.0, &mut Vec::new())
    }
}
