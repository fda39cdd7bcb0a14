//! The `ZLUDA_VGPU_*` environment variables.

use std::path::PathBuf;

use host::settings::{parsed_setting, path_setting, switch_setting, time_setting};
use vgpu_core::{Chip, Extent};

pub const MAX_DEVICES: u32 = 8;

/// How the kernel driver lets GPUs reach the program's own memory.
#[derive(Clone, Copy, PartialEq)]
pub enum HostMemory {
    /// It pins memory at its own address.
    Pinned,
    /// It pins memory at another address.
    Aliased,
    /// It pins memory at its own address, and offers to migrate pages.
    Migrating,
}

impl HostMemory {
    fn named(name: &str) -> Option<Self> {
        match name {
            "pinned" => Some(Self::Pinned),
            "aliased" => Some(Self::Aliased),
            "migrating" => Some(Self::Migrating),
            _ => None,
        }
    }
}

pub struct Settings {
    pub core: vgpu_core::Settings,
    pub devices: u32,
    pub host_memory: HostMemory,
    pub statistics: Option<PathBuf>,
}

impl Settings {
    /// Fails with a message that names the bad setting.
    pub fn from_environment() -> Result<Self, String> {
        let devices = |text: &str| text.parse().ok().filter(|it| (1..=MAX_DEVICES).contains(it));
        let wanted = format!("a number from 1 to {MAX_DEVICES}");
        let seed = parsed_setting("ZLUDA_VGPU_SEED", "a whole number", |text| text.parse().ok());
        let names: Vec<_> = Chip::ALL.iter().map(|chip| chip.name).collect();
        let names = format!("one of {}", names.join(", "));
        let extent = |text: &str| match text {
            "chip" => Some(Extent::Chip),
            "processor" => Some(Extent::Processor),
            _ => None,
        };
        let core = vgpu_core::Settings {
            chip: parsed_setting("ZLUDA_VGPU_ARCH", &names, Chip::named)?.unwrap_or(Chip::DEFAULT),
            strict: switch_setting("ZLUDA_VGPU_STRICT")?.unwrap_or(false),
            has_link_atomics: switch_setting("ZLUDA_VGPU_LINK_ATOMICS")?.unwrap_or(true),
            seed: seed?.unwrap_or(0),
            timeout: time_setting("ZLUDA_VGPU_TIMEOUT")?,
            cycles: parsed_setting("ZLUDA_VGPU_CYCLES", "chip or processor", extent)?,
            ..Default::default()
        };
        let kinds = "pinned, aliased or migrating";
        let host_memory = parsed_setting("ZLUDA_VGPU_HOST_MEMORY", kinds, HostMemory::named)?;
        let statistics = path_setting("ZLUDA_VGPU_STATS");
        if core.cycles.is_some() && statistics.is_none() {
            return Err(
                "ZLUDA_VGPU_CYCLES needs ZLUDA_VGPU_STATS to name a file for the estimates".into(),
            );
        }
        Ok(Self {
            core,
            host_memory: host_memory.unwrap_or(HostMemory::Pinned),
            devices: parsed_setting("ZLUDA_VGPU_DEVICES", &wanted, devices)?.unwrap_or(1),
            statistics,
        })
    }
}
