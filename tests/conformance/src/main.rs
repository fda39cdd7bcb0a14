//! The `conformance` command.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use selftest::{Case, Outcome, Side, Suite, Verdict};

/// Runs PTX cases on a CUDA driver, and compares with what an NVIDIA GPU gave
#[derive(Parser)]
struct Arguments {
    action: Action,
    /// Only the cases whose name or first line holds one of these; for `record`, these suites
    filters: Vec<String>,
    /// Leave out the cases whose name starts with this
    #[arg(long)]
    except: Option<String>,
    /// The driver to load
    #[arg(long, default_value = "libcuda.so.1")]
    driver: PathBuf,
    /// Holds cases/ and recordings/
    #[arg(long, default_value = selftest::folder().as_os_str())]
    folder: PathBuf,
    /// Show every failure, not only the first of each template
    #[arg(long)]
    all: bool,
    /// Seconds after which a case counts as hung
    #[arg(long, default_value_t = 60)]
    time_limit: u64,
    #[arg(long, hide = true)]
    serve: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Action {
    /// Compare with the recordings
    Check,
    /// Write the recordings; only NVIDIA's driver is accepted
    Record,
    /// Print the cases' PTX
    Show,
}

fn main() -> Result<ExitCode> {
    let arguments = Arguments::parse();
    let mut suites = Suite::all(&arguments.folder)?;
    let passed = match arguments.action {
        Action::Record => {
            ensure!(arguments.except.is_none(), "`record` takes whole suites, so not `--except`");
            suites.retain(|suite| {
                arguments.filters.is_empty() || arguments.filters.contains(&suite.name)
            });
            record(&arguments, &suites)?
        }
        Action::Check | Action::Show => check(&arguments, &suites)?,
    };
    Ok(ExitCode::from(u8::from(!passed)))
}

/// In a child, this serves the parent and exits.
fn run(arguments: &Arguments, cases: &[&Case], side: Side) -> Result<Vec<Outcome>> {
    ensure!(!cases.is_empty(), "no case matches");
    if arguments.serve {
        selftest::serve(cases, &arguments.driver, side)?;
        std::process::exit(0);
    }
    let program = std::env::current_exe()?;
    Ok(selftest::run_all(
        cases.len(),
        Duration::from_secs(arguments.time_limit),
        &|| {
            let mut command = Command::new(&program);
            command.arg("--serve").args(std::env::args_os().skip(1));
            command
        },
        &|| (),
    ))
}

/// Counts outcomes per template, and keeps the messages to show.
#[derive(Default)]
struct Report<'a> {
    templates: BTreeMap<(&'a str, usize), (usize, Vec<String>)>,
}

impl<'a> Report<'a> {
    fn add(&mut self, case: &'a Case, problem: Option<&str>) {
        let template = case.name.split('[').next().and_then(|place| place.split_once(':'));
        let place = template.map_or(("", 0), |(file, line)| (file, line.parse().unwrap_or(0)));
        let (count, problems) = self.templates.entry(place).or_default();
        *count += 1;
        problems.extend(
            problem.map(|problem| format!("{}  {}\n  {problem}", case.name, case.summary())),
        );
    }

    /// Returns the number of problems.
    fn print(&self, word: &str, all: bool) -> usize {
        for (count, problems) in self.templates.values() {
            for problem in problems.iter().take(if all { usize::MAX } else { 1 }) {
                println!("{word} ({} of {count}) {problem}", problems.len());
            }
        }
        self.templates.values().map(|(_, problems)| problems.len()).sum()
    }
}

fn check(arguments: &Arguments, suites: &[Suite]) -> Result<bool> {
    let wanted = |case: &Case| {
        let matches =
            |filter: &String| case.name.contains(filter) || case.summary().contains(filter);
        let is_left_out = arguments.except.as_ref().is_some_and(|it| case.name.starts_with(it));
        !is_left_out && (arguments.filters.is_empty() || arguments.filters.iter().any(matches))
    };
    let mut chosen = Vec::new();
    for suite in suites.iter().filter(|suite| suite.cases.iter().any(wanted)) {
        chosen.extend(suite.expectations()?.into_iter().filter(|(case, _)| wanted(case)));
    }
    let cases: Vec<_> = chosen.iter().map(|(case, _)| *case).collect();
    if arguments.action == Action::Show {
        cases.iter().for_each(|case| println!("// {}\n{}", case.name, case.ptx(Side::Check)));
        return Ok(true);
    }
    let (mut report, mut known) = (Report::default(), 0);
    for ((case, expected), outcome) in chosen.iter().zip(run(arguments, &cases, Side::Check)?) {
        let verdict = selftest::judge(case, expected.as_deref(), &outcome);
        known += usize::from(matches!(verdict, Verdict::Known(_)));
        let problem = match &verdict {
            Verdict::Passed | Verdict::Known(_) => None,
            Verdict::NoLongerDiffers => Some("it passes; take it off the list in known.rs"),
            Verdict::Failed(reason) => Some(reason.as_str()),
        };
        report.add(case, problem);
    }
    let failed = report.print("FAILED", arguments.all);
    println!("{} passed, {known} differ as known, {failed} failed", cases.len() - known - failed);
    Ok(failed == 0)
}

fn record(arguments: &Arguments, suites: &[Suite]) -> Result<bool> {
    let cases: Vec<_> = suites.iter().flat_map(|suite| &suite.cases).collect();
    let (first, second) =
        (run(arguments, &cases, Side::Record)?, run(arguments, &cases, Side::Record)?);
    let steady = |(first, second)| match (first, second) {
        (Outcome::Results(first), Outcome::Results(second)) if first != second => {
            Outcome::Failed("two runs differ".to_owned())
        }
        (first, _) => first,
    };
    let outcomes: Vec<_> = first.into_iter().zip(second).map(steady).collect();
    let (mut rejections, mut failures) = (Report::default(), Report::default());
    for (case, outcome) in cases.iter().zip(&outcomes) {
        rejections
            .add(case, if let Outcome::Rejected(reason) = outcome { Some(reason) } else { None });
        failures.add(case, if let Outcome::Failed(reason) = outcome { Some(reason) } else { None });
    }
    // A template may overshoot the valid combinations, but one with none is a mistake.
    rejections.templates.retain(|_, (count, problems)| arguments.all || problems.len() == *count);
    let failed =
        rejections.print("INVALID", arguments.all) + failures.print("FAILED", arguments.all);
    let results = outcomes.iter().filter(|outcome| matches!(outcome, Outcome::Results(_))).count();
    ensure!(results > 0, "no case ran, so nothing is recorded");
    let mut rest = &outcomes[..];
    for suite in suites {
        let recording = suite.pack(rest.split_off(..suite.cases.len()).unwrap_or_default())?;
        std::fs::write(Suite::recording_path(&arguments.folder, &suite.name), recording)?;
    }
    println!("{results} of {} cases gave results", cases.len());
    Ok(failed == 0)
}
