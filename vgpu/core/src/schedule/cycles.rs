//! Describes the chip to the estimator of cycles.

use super::Launch;
use vgpu_timing::{Estimate, Machine, Trace};

/// The part of the chip for which cycles are estimated.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Extent {
    Chip,
    /// One processor, with its share of the memory's bandwidth. A small grid keeps it as busy as a
    /// large one keeps the chip.
    Processor,
}

pub fn estimate(launch: &Launch, extent: Extent, groups: Vec<Vec<Trace>>) -> Estimate {
    let (chip, code) = (launch.kernel.chip(), &launch.kernel.code);
    let processors = if extent == Extent::Chip { launch.processors } else { 1 };
    let bytes_per_cycle =
        f64::from(chip.card.memory_gb_per_s) * 1e3 / f64::from(chip.card.clock_mhz);
    let machine = Machine {
        generation: chip.generation,
        processors,
        units_per_processor: chip.units_per_processor,
        groups_per_processor: launch.residency() as u32 / launch.processors,
        first_level_bytes: chip.card.cache_kib[0] << 10,
        memory_bytes_per_cycle: bytes_per_cycle * f64::from(processors)
            / f64::from(chip.processors),
    };
    let decode =
        |word| code.decode(code.start + 4 * u64::from(word)).expect("it has been executed");
    vgpu_timing::estimate(&machine, &groups, decode)
}
