//! The driver's end of a worker on Linux.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use host::descriptor::Kept;
use host::process::SpawnRequest;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{RecvFlags, SendFlags, recv, send};

use super::protocol::{self, Reply, Request};

/// Dropping it closes the socket, which ends the process.
pub struct Worker(Kept);

impl Worker {
    pub fn spawn(request: SpawnRequest) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        SpawnRequest { stdin: Some(theirs.into()), ..request }.run()?;
        Kept::new(ours).map(Self)
    }

    /// An idle worker has nothing to say, unless it has been killed.
    pub fn is_alive(&self) -> bool {
        let Ok(socket) = self.0.get() else { return false };
        let mut socket = [PollFd::new(socket, PollFlags::IN)];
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
    socket: &'a Kept,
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
        let socket = self.socket.get()?;
        set_socket_timeout(socket, Timeout::Recv, self.left()?)?;
        Ok(recv(socket, bytes, RecvFlags::empty())?.0)
    }
}

impl Write for WithDeadline<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let socket = self.socket.get()?;
        set_socket_timeout(socket, Timeout::Send, self.left()?)?;
        Ok(send(socket, bytes, SendFlags::NOSIGNAL)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
