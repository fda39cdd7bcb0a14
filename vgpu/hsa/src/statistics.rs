//! The file that `ZLUDA_VGPU_STATS` names: one line of JSON for each dispatch.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use host::descriptor::Kept;
use vgpu_core::{Counts, Estimate, Launch, Statistics, Unit};

const FORMAT_VERSION: u32 = 1;

pub struct Log(Kept);

impl Log {
    pub fn open(path: &Path) -> Result<Self, String> {
        let file = File::options().create(true).append(true).open(path);
        file.and_then(Kept::new)
            .map(Self)
            .map_err(|error| format!("cannot open {path:?}, which ZLUDA_VGPU_STATS names: {error}"))
    }

    pub fn record(&self, launch: &Launch, statistics: &Statistics) {
        let Statistics {
            waves,
            counts: Counts { instructions, flat, global, scratch, lds },
            estimate,
        } = statistics;
        let (kernel, scratch_bytes, vgprs) =
            (escaped(&launch.kernel.name), launch.scratch_bytes, launch.kernel.vgprs());
        let cycles = estimate.as_ref().map(cycle_fields).unwrap_or_default();
        let line = format!(
            "{{\"version\":{FORMAT_VERSION},\"kernel\":\"{kernel}\",\"waves\":{waves},\"instructions\":{instructions},\
             \"flat\":{flat},\"global\":{global},\"scratch\":{scratch},\"lds\":{lds},\
             \"scratch_bytes\":{scratch_bytes},\"vgprs\":{vgprs}{cycles}}}\n"
        );
        // One write, so that lines from several queues and processes do not mix.
        if let Err(error) = self.0.get().and_then(|mut file| file.write_all(line.as_bytes())) {
            host::log::error(format_args!(
                "cannot write to the file that ZLUDA_VGPU_STATS names: {error}"
            ));
        }
    }
}

fn cycle_fields(Estimate { cycles, busy, bus_cycles }: &Estimate) -> String {
    let busy = Unit::NAMES.iter().zip(busy).map(|(unit, cycles)| format!("\"{unit}\":{cycles}"));
    format!(
        ",\"cycles\":{cycles},\"bus_cycles\":{bus_cycles},\"busy\":{{{}}}",
        busy.collect::<Vec<_>>().join(",")
    )
}

fn escaped(name: &str) -> String {
    let escape = |letter: char| match letter {
        '"' | '\\' | '\0'..' ' => format!("\\u{:04x}", u32::from(letter)),
        _ => letter.into(),
    };
    name.chars().map(escape).collect()
}
