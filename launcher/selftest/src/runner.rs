//! Cases run in child processes, so that a fault or a hang costs one case and not the run.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::driver::Driver;
use crate::{Case, Side};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    Results(Vec<u8>),
    /// The driver would not load the module.
    Rejected(String),
    Failed(String),
}

/// The child's side: reads indices into `cases` from the socket on stdin, and answers each.
pub fn serve(cases: &[&Case], driver: &Path, side: Side) -> Result<()> {
    let driver = Driver::load(driver)?;
    let device = driver.device_name()?;
    ensure!(
        side == Side::Check || device.starts_with("NVIDIA"),
        "only an NVIDIA GPU can record, not {device}"
    );
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    for line in BufReader::new(&socket).lines() {
        let case = cases.get(line?.parse::<usize>()?).context("no such case")?;
        let reply = postcard::to_stdvec(&driver.run(case, side))?;
        (&socket).write_all(&[&reply.len().to_le_bytes(), &reply[..]].concat())?;
    }
    Ok(())
}

/// Runs cases `0..count` on all cores. `server` makes a command that calls [`serve`].
pub fn run_all(
    count: usize,
    time_limit: Duration,
    server: &(dyn Fn() -> Command + Sync),
    after_each: &(dyn Fn() + Sync),
) -> Vec<Outcome> {
    let mut outcomes = vec![Outcome::Failed(String::new()); count];
    let queue = Mutex::new(outcomes.iter_mut().enumerate());
    let work = || {
        let mut running = None;
        while let Some((index, outcome)) = { queue.lock().expect("no holder panics").next() } {
            *outcome = match running.take().map_or_else(|| Server::start(server(), time_limit), Ok)
            {
                Ok(mut child) => {
                    let outcome = child.ask(index);
                    running = (!matches!(outcome, Outcome::Failed(_))).then_some(child);
                    outcome
                }
                Err(error) => Outcome::Failed(error.to_string()),
            };
            after_each();
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
    outcomes
}

struct Server {
    child: Child,
    socket: UnixStream,
    output: File,
}

impl Server {
    fn start(mut command: Command, time_limit: Duration) -> Result<Self> {
        let ((socket, theirs), output) = (UnixStream::pair()?, tempfile::tempfile()?);
        socket.set_read_timeout(Some(time_limit))?;
        command
            .stdin(OwnedFd::from(theirs))
            .stdout(output.try_clone()?)
            .stderr(output.try_clone()?);
        Ok(Self { child: command.spawn()?, socket, output })
    }

    fn ask(&mut self, index: usize) -> Outcome {
        let mut exchange = || -> Result<Outcome> {
            writeln!(self.socket, "{index}")?;
            let mut length = [0; 8];
            self.socket.read_exact(&mut length)?;
            let mut reply = vec![0; usize::from_le_bytes(length)];
            self.socket.read_exact(&mut reply)?;
            Ok(postcard::from_bytes(&reply)?)
        };
        let outcome = exchange()
            .unwrap_or_else(|_| Outcome::Failed("the process crashed or hung".to_owned()));
        match (outcome, self.take_output().unwrap_or_default()) {
            (Outcome::Failed(reason), output) => {
                Outcome::Failed(format!("{reason}\n{}", output.trim_end()))
            }
            (outcome, _) => outcome,
        }
    }

    fn take_output(&mut self) -> io::Result<String> {
        let mut text = String::new();
        self.output.rewind()?;
        self.output.read_to_string(&mut text)?;
        self.output.set_len(0)?;
        self.output.rewind()?;
        Ok(text)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
