//! The `ZLUDA_VGPU_*` environment variables.

use std::path::PathBuf;
use std::time::Duration;

pub const MAX_DEVICES: u32 = 8;

pub struct Settings {
    pub core: vgpu_core::Settings,
    pub devices: u32,
    pub statistics: Option<PathBuf>,
}

impl Settings {
    /// Fails with a message that names the bad setting.
    pub fn from_environment() -> Result<Self, String> {
        let switch = |text: &str| match text.to_ascii_lowercase().as_str() {
            "1" | "true" | "yes" | "on" => Some(true),
            "0" | "false" | "no" | "off" => Some(false),
            _ => None,
        };
        let seconds = |text: &str| {
            Duration::try_from_secs_f64(text.parse().ok()?).ok().filter(|time| !time.is_zero())
        };
        let devices =
            |text: &str| text.parse().ok().filter(|count| (1..=MAX_DEVICES).contains(count));
        let core = vgpu_core::Settings {
            strict: read("ZLUDA_VGPU_STRICT", "1 or 0", switch)?.unwrap_or(false),
            seed: read("ZLUDA_VGPU_SEED", "a whole number", |text| text.parse().ok())?.unwrap_or(0),
            timeout: read("ZLUDA_VGPU_TIMEOUT", "a positive number of seconds", seconds)?,
            ..Default::default()
        };
        Ok(Self {
            core,
            devices: read(
                "ZLUDA_VGPU_DEVICES",
                &format!("a number from 1 to {MAX_DEVICES}"),
                devices,
            )?
            .unwrap_or(1),
            statistics: std::env::var_os("ZLUDA_VGPU_STATS")
                .filter(|path| !path.is_empty())
                .map(PathBuf::from),
        })
    }
}

/// An empty variable counts as unset.
fn read<T>(
    name: &str,
    expected: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, String> {
    let Some(value) = std::env::var_os(name).filter(|value| !value.is_empty()) else {
        return Ok(None);
    };
    let parsed = value.to_str().and_then(|text| parse(text.trim()));
    parsed.map(Some).ok_or_else(|| format!("{name} is {value:?}, but must be {expected}"))
}
