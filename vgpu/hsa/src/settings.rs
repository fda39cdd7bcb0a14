//! The `ZLUDA_VGPU_*` environment variables.

use std::path::PathBuf;

use host::settings::{parsed_setting, path_setting, switch_setting, time_setting};
use vgpu_core::Chip;

pub const MAX_DEVICES: u32 = 8;

pub struct Settings {
    pub core: vgpu_core::Settings,
    pub devices: u32,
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
        let core = vgpu_core::Settings {
            chip: parsed_setting("ZLUDA_VGPU_ARCH", &names, Chip::named)?.unwrap_or(Chip::DEFAULT),
            strict: switch_setting("ZLUDA_VGPU_STRICT")?.unwrap_or(false),
            seed: seed?.unwrap_or(0),
            timeout: time_setting("ZLUDA_VGPU_TIMEOUT")?,
            ..Default::default()
        };
        Ok(Self {
            core,
            devices: parsed_setting("ZLUDA_VGPU_DEVICES", &wanted, devices)?.unwrap_or(1),
            statistics: path_setting("ZLUDA_VGPU_STATS"),
        })
    }
}
