//! What the virtual GPU says about each launch.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;

use anyhow::{Context, Result};
use serde::Deserialize;
use tempfile::NamedTempFile;

/// A line of the virtual GPU's statistics.
#[derive(Deserialize)]
pub struct Dispatch {
    pub kernel: String,
    pub instructions: u64,
    /// An estimate.
    pub cycles: u64,
    /// The least that it would take if its data came from the card's memory, and not from a cache.
    pub bus_cycles: u64,
    /// For how many of those each kind of unit works.
    pub busy: BTreeMap<String, u64>,
    pub flat: u64,
    pub global: u64,
    pub lds: u64,
    pub scratch: u64,
    pub scratch_bytes: u64,
    pub vgprs: u32,
}

impl Dispatch {
    /// The busiest unit and its share of the cycles. A small share means that latency is the limit.
    pub fn limit(&self) -> String {
        let busiest = self.busy.iter().max_by_key(|unit| unit.1);
        busiest.map_or_else(String::new, |(unit, busy)| {
            format!("{unit} {}%", 100 * busy / self.cycles)
        })
    }
}

pub struct Log {
    file: NamedTempFile,
    extent: &'static str,
}

impl Log {
    /// Cycles are for the whole chip, so a grid too small to fill it pays for that.
    pub fn new() -> Result<Self> {
        Ok(Self { file: NamedTempFile::new()?, extent: "chip" })
    }

    /// Cycles are for one processor, so a small grid stands for one that fills the chip.
    pub fn for_one_processor() -> Result<Self> {
        Ok(Self { extent: "processor", ..Self::new()? })
    }

    /// The environment in which the virtual GPU writes this log.
    pub fn settings(&self) -> [(&str, &OsStr); 2] {
        [
            ("ZLUDA_VGPU_STATS", self.file.path().as_os_str()),
            ("ZLUDA_VGPU_CYCLES", self.extent.as_ref()),
        ]
    }

    /// The launches since the last call, without HIP's own for copies and fills. Each must have ended.
    pub fn take(&self) -> Result<Vec<Dispatch>> {
        let text = fs::read_to_string(self.file.path())?;
        self.file.as_file().set_len(0)?;
        let mut dispatches =
            text.lines().map(serde_json::from_str).collect::<Result<Vec<Dispatch>, _>>()?;
        dispatches.retain(|dispatch| !dispatch.kernel.starts_with("__amd_rocclr_"));
        Ok(dispatches)
    }

    /// The latest of those.
    pub fn last(&self) -> Result<Dispatch> {
        self.take()?.pop().context("no kernel has run")
    }
}
