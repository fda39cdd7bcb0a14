//! `zluda selftest`: the conformance cases, on the present GPU.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use selftest::{Case, Side, Suite, Verdict};
use serde::Serialize;

use crate::doctor::{self, Examination};
use crate::installation::DriverChoice;
use crate::output::{self, Format, Report, Status};

const TIME_LIMIT: Duration = Duration::from_secs(60);

/// The text lists this many failures. The report has them all.
const LISTED: usize = 10;

#[derive(clap::Args)]
#[command(after_help = "\
Exits with 1 if a case gives other results than an NVIDIA GPU did. Please attach the report to a bug.

Examples:
  zluda selftest
  zluda selftest -o matrix.json mma ldmatrix")]
pub struct Arguments {
    /// Only the cases whose name or first instruction holds one of these
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    /// Where to write the report
    #[arg(short, long, value_name = "FILE", default_value = "zluda-selftest.json")]
    output: PathBuf,
    #[command(flatten)]
    driver: DriverChoice,
    #[command(flatten)]
    format: Format,
    /// Cases run in children, so that a fault or a hang costs one case.
    #[arg(long, hide = true)]
    serve: bool,
}

#[derive(Serialize)]
struct Results {
    device: String,
    passed: usize,
    known_differences: Vec<Finding>,
    failures: Vec<Finding>,
    machine: Examination,
    #[serde(skip)]
    path: PathBuf,
}

#[derive(Serialize)]
struct Finding {
    case: String,
    instruction: String,
    detail: String,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let (suites, mut chosen) = (Suite::built_in()?, Vec::new());
    for suite in &suites {
        chosen.extend(suite.expectations()?);
    }
    let holds = |case: &Case, it: &String| case.name.contains(it) || case.summary().contains(it);
    let Arguments { filters, output: path, .. } = arguments;
    chosen.retain(|(case, _)| filters.is_empty() || filters.iter().any(|it| holds(case, it)));
    ensure!(!chosen.is_empty(), "no case matches");
    let cases: Vec<_> = chosen.iter().map(|(case, _)| *case).collect();
    if arguments.serve {
        selftest::serve(&cases, &arguments.driver.path()?, Side::Check)?;
        return Ok(ExitCode::SUCCESS);
    }

    let mut report =
        std::fs::File::create(path).with_context(|| format!("cannot write {}", path.display()))?;
    let mut results = Results {
        device: arguments.driver.start().context("see `zluda doctor`")?.device_name(0)?,
        passed: 0,
        known_differences: Vec::new(),
        failures: Vec::new(),
        machine: doctor::examine(),
        path: path.clone(),
    };
    let (program, progress) = (std::env::current_exe()?, output::progress(cases.len(), "cases"));
    let server = || {
        let mut command = Command::new(&program);
        command.args(["selftest", "--serve"]).args(std::env::args_os().skip(2));
        command
    };
    let outcomes = selftest::run_all(cases.len(), TIME_LIMIT, &server, &|| progress.inc(1));
    drop(progress);
    for ((case, expected), outcome) in chosen.iter().zip(outcomes) {
        let finding = |detail| Finding {
            case: case.name.clone(),
            instruction: case.summary().to_string(),
            detail,
        };
        match selftest::judge(case, expected.as_deref(), &outcome) {
            Verdict::Passed | Verdict::NoLongerDiffers => results.passed += 1,
            Verdict::Known(reason) => results.known_differences.push(finding(reason.to_owned())),
            Verdict::Failed(reason) => results.failures.push(finding(reason)),
        }
    }
    report.write_all(output::json(&results)?.as_bytes())?;
    arguments.format.print(&results)
}

impl Report for Results {
    fn exit_code(&self) -> u8 {
        u8::from(!self.failures.is_empty())
    }

    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        for Finding { case, instruction, detail } in self.failures.iter().take(LISTED) {
            Status::Problem.write(out, format_args!("{case}  {instruction}\n{detail}"))?;
        }
        let Self { device, passed, path, .. } = self;
        let (known, failed) = (self.known_differences.len(), self.failures.len());
        writeln!(out, "On {device}: {passed} passed, {known} differ as known, {failed} failed")?;
        writeln!(out, "The report is in {}", path.display())
    }
}
