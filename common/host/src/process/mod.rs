//! Running one of our programs from inside someone else's, which must not notice.
//!
//! The application gets no `SIGCHLD` for it, and its `wait` does not return it.

#[cfg(unix)]
mod linux;

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
#[cfg(windows)]
use std::process::{Command, Stdio};

/// An open file, pipe or socket.
#[cfg(unix)]
pub type Stream = std::os::fd::OwnedFd;
#[cfg(windows)]
pub type Stream = std::os::windows::io::OwnedHandle;

/// A program to run. On Linux it starts with every signal blocked.
#[derive(Default)]
pub struct SpawnRequest {
    /// `PATH` is not searched.
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
    /// Changes to our own environment. `None` removes a variable.
    pub variables: Vec<(&'static str, Option<&'static str>)>,
    /// A stream that is `None` is the null device.
    pub stdin: Option<Stream>,
    pub stdout: Option<Stream>,
    pub stderr: Option<Stream>,
}

impl SpawnRequest {
    /// Waits for the program, and fails unless it exits with 0.
    pub fn run(self) -> io::Result<()> {
        let status = cfg_select! {
            unix => linux::status(self)?,
            // Windows tells nobody but its creator of a child.
            windows => self.into_command().status()?,
        };
        if status.success() { Ok(()) } else { Err(io::Error::other(status.to_string())) }
    }

    #[cfg(windows)]
    pub fn into_command(self) -> Command {
        let stdio = |stream: Option<Stream>| stream.map_or_else(Stdio::null, Stdio::from);
        let mut command = Command::new(self.program);
        command.args(self.arguments);
        command.stdin(stdio(self.stdin)).stdout(stdio(self.stdout)).stderr(stdio(self.stderr));
        for (name, value) in self.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }
}
