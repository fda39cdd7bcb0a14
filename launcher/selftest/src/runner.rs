//! Cases run in child processes, so that a fault or a hang costs one case and not the run.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver};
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

/// The child's side: reads indices into `cases` from stdin, and answers each on stdout. A NUL parts an
/// answer from any text that the driver has printed there.
pub fn serve(cases: &[&Case], driver: &Path, side: Side) -> Result<()> {
    let driver = Driver::load(driver)?;
    let device = driver.device_name()?;
    ensure!(
        side == Side::Check || device.starts_with("NVIDIA"),
        "only an NVIDIA GPU can record, not {device}"
    );
    for line in io::stdin().lines() {
        let case = cases.get(line?.parse::<usize>()?).context("no such case")?;
        let reply = postcard::to_stdvec(&driver.run(case, side))?;
        let mut stdout = io::stdout().lock();
        stdout.write_all(&[&[0][..], &reply.len().to_le_bytes(), &reply].concat())?;
        stdout.flush()?;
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
    /// A thread reads them, since a read from a pipe cannot time out.
    answers: Receiver<Outcome>,
    time_limit: Duration,
    output: File,
}

/// Reads the child's next answer, and copies the text before it to `output`.
fn read_answer(stdout: &mut impl BufRead, mut output: &File) -> Result<Outcome> {
    let (mut text, mut length) = (Vec::new(), [0; 8]);
    stdout.read_until(0, &mut text)?;
    output.write_all(text.strip_suffix(&[0]).unwrap_or(&text))?;
    stdout.read_exact(&mut length)?;
    let mut reply = Vec::new();
    stdout.take(u64::from_le_bytes(length)).read_to_end(&mut reply)?;
    Ok(postcard::from_bytes(&reply)?)
}

impl Server {
    fn start(mut command: Command, time_limit: Duration) -> Result<Self> {
        let (output, (sender, answers)) = (tempfile::tempfile()?, mpsc::channel());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(output.try_clone()?);
        let (text, mut child) = (output.try_clone()?, command.spawn()?);
        let mut stdout = BufReader::new(child.stdout.take().context("no pipe")?);
        std::thread::spawn(move || {
            std::iter::from_fn(|| read_answer(&mut stdout, &text).ok())
                .try_for_each(|answer| sender.send(answer))
        });
        Ok(Self { child, answers, time_limit, output })
    }

    fn ask(&mut self, index: usize) -> Outcome {
        let mut exchange = || -> Result<Outcome> {
            writeln!(self.child.stdin.as_mut().context("no pipe")?, "{index}")?;
            Ok(self.answers.recv_timeout(self.time_limit)?)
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
