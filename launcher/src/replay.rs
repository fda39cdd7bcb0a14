//! `zluda replay`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use cuda_base::loader::Cuda;
use replay::{Capture, Difference, Store};
use serde::Serialize;

use crate::installation::DriverChoice;
use crate::output::{self, Format, Report, Status, count};

#[derive(clap::Args)]
#[command(after_help = "\
Exits with 0 when every launch gives its captured results, 1 when one does not, and 2 when a
capture cannot be read.

Examples:
  zluda replay trace
  zluda replay --float-ulps 4 --keep-going trace/app-1234")]
pub struct Arguments {
    /// A folder that `zluda trace --capture` wrote, or one capture in it
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Let words that look like 32-bit floats differ by this many units in the last place
    #[arg(long, value_name = "N", default_value_t = 0)]
    float_ulps: u32,
    /// Go on after the first launch that differs
    #[arg(long)]
    keep_going: bool,
    #[command(flatten)]
    driver: DriverChoice,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Replays {
    device: String,
    captures: usize,
    launches: Vec<Launch>,
}

#[derive(Serialize)]
struct Launch {
    capture: String,
    kernel: String,
    captured_on: String,
    difference: Option<Difference>,
    /// Why it did not run.
    error: Option<String>,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let folder = arguments.folder.display();
    let found = std::fs::canonicalize(&arguments.folder)
        .map_err(Into::into)
        .and_then(|path| Store::find(&path));
    let found = found.with_context(|| format!("cannot read {folder}"))?;
    ensure!(
        !found.is_empty(),
        "{folder} has no captures; `zluda trace --capture REGEX` makes them"
    );
    let cuda = arguments.driver.start()?;
    let mut replays =
        Replays { device: cuda.device_name(0)?, captures: found.len(), launches: Vec::new() };
    for (store, path) in output::progress(found.len(), "launches").wrap_iter(found.iter()) {
        let launch = replay(&cuda, store, path, arguments.float_ulps)
            .with_context(|| format!("cannot read {}", path.display()))?;
        let stop = !launch.agrees() && !arguments.keep_going;
        replays.launches.push(launch);
        if stop {
            break;
        }
    }
    arguments.format.print(&replays)
}

fn replay(cuda: &Cuda, store: &Store, path: &Path, float_ulps: u32) -> Result<Launch> {
    let capture = Capture::open(path)?;
    let (difference, error) = match replay::replay(cuda, store, &capture, float_ulps) {
        Ok(difference) => (difference, None),
        Err(error) if error.is::<cuda_base::loader::Error>() => (None, Some(error.to_string())),
        Err(error) => return Err(error),
    };
    let Capture { kernel, device: captured_on, .. } = capture;
    Ok(Launch { capture: path.display().to_string(), kernel, captured_on, difference, error })
}

impl Launch {
    fn agrees(&self) -> bool {
        self.difference.is_none() && self.error.is_none()
    }
}

impl Report for Replays {
    fn exit_code(&self) -> u8 {
        u8::from(!self.launches.iter().all(Launch::agrees))
    }

    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        for Launch { capture, kernel, captured_on, difference, error } in &self.launches {
            if let Some(problem) = difference.as_ref().map(ToString::to_string).or(error.clone()) {
                let text =
                    format_args!("{kernel}: {problem}\ncaptured on {captured_on} as {capture}");
                Status::Problem.write(out, text)?;
            }
        }
        let same = self.launches.iter().filter(|launch| launch.agrees()).count();
        write!(
            out,
            "{same} of {} gave the same results on {}",
            count(self.captures, "capture"),
            self.device
        )?;
        match self.captures - self.launches.len() {
            0 => writeln!(out),
            rest => writeln!(out, "; {rest} not run (see --keep-going)"),
        }
    }
}
