//! How the tools report: text with colour on a terminal, or JSON; progress bars on a terminal only.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

/// Of every tool's JSON. Fields are only ever added.
const JSON_VERSION: u32 = 1;

#[derive(clap::Args, Clone, Copy)]
pub struct Format {
    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,
}

pub trait Report: Serialize {
    /// 0 when all is well, 1 when the report shows a problem, 2 when it could not be completed.
    fn exit_code(&self) -> u8;

    fn write_text(&self, out: &mut dyn Write) -> io::Result<()>;
}

pub fn json(report: &impl Report) -> Result<String> {
    #[derive(Serialize)]
    struct Envelope<'a, T> {
        version: u32,
        ok: bool,
        #[serde(flatten)]
        report: &'a T,
    }
    let envelope = Envelope { version: JSON_VERSION, ok: report.exit_code() == 0, report };
    Ok(serde_json::to_string_pretty(&envelope)? + "\n")
}

impl Format {
    pub fn print(self, report: &impl Report) -> Result<ExitCode> {
        // It drops colours unless they go to a terminal and NO_COLOR is unset.
        let mut out = anstream::stdout().lock();
        let written = match self.json {
            true => io::stdout().write_all(json(report)?.as_bytes()),
            false => report.write_text(&mut out),
        };
        match written {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(ExitCode::from(report.exit_code())),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    Note,
    Problem,
}

impl Status {
    /// One item of a report. `text` may have several lines, and names from users' files.
    pub fn write(self, out: &mut dyn Write, text: impl Display) -> io::Result<()> {
        let (word, colour) = match self {
            Self::Ok => ("ok", AnsiColor::Green),
            Self::Note => ("note", AnsiColor::Yellow),
            Self::Problem => ("FAIL", AnsiColor::Red),
        };
        let style = Style::new().bold().fg_color(Some(colour.into()));
        let text = host::log::printable(&text.to_string()).replace('\n', "\n        ");
        writeln!(out, "  {style}{word:<4}{style:#}  {text}")
    }
}

/// A tool's own errors are shown whatever `ZLUDA_LOG` says.
pub fn complain(error: impl Display) {
    eprintln!("zluda: {}", host::log::printable(&error.to_string()));
}

pub fn heading(out: &mut dyn Write, text: impl Display) -> io::Result<()> {
    let style = Style::new().bold();
    writeln!(out, "{style}{}{style:#}", host::log::printable(&text.to_string()))
}

/// "1 kernel", "2 kernels".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// It is drawn only if stderr is a terminal, and goes away when dropped.
pub fn progress(length: usize, units: &str) -> ProgressBar {
    let template = format!("{{bar:30}} {{pos}}/{{len}} {units}, {{elapsed}}  {{wide_msg}}");
    let style = ProgressStyle::with_template(&template).expect("the template is valid");
    ProgressBar::new(length as u64).with_style(style).with_finish(ProgressFinish::AndClear)
}
