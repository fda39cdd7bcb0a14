//! `zluda cache`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use indicatif::HumanBytes;
use jit::Cache;
use serde::Serialize;

use crate::output::{Format, Report, count};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  zluda cache
  zluda cache clear
  ZLUDA_CACHE_SIZE=500M zluda cache trim")]
pub struct Arguments {
    #[arg(value_enum, default_value_t = Action::Info)]
    action: Action,
    #[command(flatten)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Action {
    /// Show its folder and size
    Info,
    /// Remove the entries that were used longest ago, until it is within its limit
    Trim,
    /// Remove every entry
    Clear,
}

#[derive(Serialize)]
pub struct Usage {
    folder: String,
    entries: usize,
    bytes: u64,
    limit: u64,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let cache = open()?;
    match arguments.action {
        Action::Info => Ok(()),
        Action::Trim => cache.trim_to(cache.limit()),
        Action::Clear => cache.trim_to(0),
    }
    .context("cannot remove the cache's entries")?;
    arguments.format.print(&Usage::of(&cache)?)
}

pub fn open() -> Result<Cache> {
    Cache::open(host::paths::cache_dir()).map_err(|reason| anyhow!("there is no cache: {reason}"))
}

impl Usage {
    pub fn of(cache: &Cache) -> Result<Self> {
        let (entries, bytes) = cache.usage()?;
        Ok(Self {
            folder: cache.folder().display().to_string(),
            entries,
            bytes,
            limit: cache.limit(),
        })
    }
}

impl std::fmt::Display for Usage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (bytes, limit) = (HumanBytes(self.bytes), HumanBytes(self.limit));
        write!(f, "{}: {bytes} of {limit}, in {}", self.folder, count(self.entries, "file"))
    }
}

impl Report for Usage {
    fn exit_code(&self) -> u8 {
        0
    }

    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "{self}")
    }
}
