//! The driver's end of a worker on Linux.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use host::process::SpawnRequest;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::protocol::{self, Reply, Request};

/// Dropping it closes the socket, which ends the process.
pub struct Worker(UnixStream);

impl Worker {
    pub fn spawn(request: SpawnRequest) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        SpawnRequest { stdin: Some(theirs.into()), ..request }.run()?;
        Ok(Self(ours))
    }

    /// An idle worker has nothing to say, unless it has been killed.
    pub fn is_alive(&self) -> bool {
        let mut socket = [PollFd::new(&self.0, PollFlags::IN)];
        let ready = rustix::io::retry_on_intr(|| poll(&mut socket, Some(&Timespec::default())));
        ready == Ok(0)
    }

    /// Fails with `WouldBlock` after the time limit.
    pub fn exchange(&mut self, request: &Request, limit: Duration) -> io::Result<Reply> {
        let mut socket = WithDeadline { socket: &self.0, deadline: Instant::now() + limit };
        protocol::send(&mut socket, request)?;
        protocol::receive(socket, &mut Vec::new())
    }
}

/// A socket's own time limit starts again at each signal, so a program with a timer would wait for
/// ever.
struct WithDeadline<'a> {
    socket: &'a UnixStream,
    deadline: Instant,
}

impl WithDeadline<'_> {
    fn left(&self) -> io::Result<Option<Duration>> {
        let left = self.deadline.saturating_duration_since(Instant::now());
        if left.is_zero() { Err(io::ErrorKind::WouldBlock.into()) } else { Ok(Some(left)) }
    }
}

impl Read for WithDeadline<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.socket.set_read_timeout(self.left()?)?;
        self.socket.read(bytes)
    }
}

impl Write for WithDeadline<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.socket.set_write_timeout(self.left()?)?;
        self.socket.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
