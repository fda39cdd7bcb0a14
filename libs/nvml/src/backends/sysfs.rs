//! What Linux's amdgpu driver shows of a GPU in sysfs. Elsewhere there are no readings.

use std::fs;
use std::path::{Path, PathBuf};

/// The PCI vendor ID.
pub const AMD: u16 = 0x1002;

#[derive(Clone, Copy)]
pub enum Sensor {
    DeviceId,
    SubsystemId,
    SubsystemVendor,
    MemoryUsed,
    Busy,
    MemoryBusy,
    Temperature,
    SlowdownTemperature,
    ShutdownTemperature,
    Power,
    PowerLimit,
    Fan,
    ShaderClock,
    MemoryClock,
    LinkWidth,
    TopLinkWidth,
    LinkGeneration,
    TopLinkGeneration,
}

impl Sensor {
    /// The files that may hold it, and what to multiply and divide by to get NVML's unit.
    fn source(self) -> (&'static [&'static str], u64, u64) {
        match self {
            Self::DeviceId => (&["device"], 1, 1),
            Self::SubsystemId => (&["subsystem_device"], 1, 1),
            Self::SubsystemVendor => (&["subsystem_vendor"], 1, 1),
            Self::MemoryUsed => (&["mem_info_vram_used"], 1, 1),
            Self::Busy => (&["gpu_busy_percent"], 1, 1),
            Self::MemoryBusy => (&["mem_busy_percent"], 1, 1),
            Self::Temperature => (&["temp1_input", "temp2_input"], 1, 1000),
            Self::SlowdownTemperature => (&["temp1_crit", "temp2_crit"], 1, 1000),
            Self::ShutdownTemperature => (&["temp1_emergency", "temp2_emergency"], 1, 1000),
            Self::Power => (&["power1_average", "power1_input"], 1, 1000),
            Self::PowerLimit => (&["power1_cap"], 1, 1000),
            Self::Fan => (&["pwm1"], 100, 255),
            Self::ShaderClock => (&["freq1_input"], 1, 1_000_000),
            Self::MemoryClock => (&["freq2_input"], 1, 1_000_000),
            Self::LinkWidth => (&["current_link_width"], 1, 1),
            Self::TopLinkWidth => (&["max_link_width"], 1, 1),
            Self::LinkGeneration => (&["current_link_speed"], 1, 1),
            Self::TopLinkGeneration => (&["max_link_speed"], 1, 1),
        }
    }

    pub fn read(self, pci: [u32; 3]) -> Option<u64> {
        self.read_under("/sys/bus/pci/devices".as_ref(), pci)
    }

    fn read_under(self, devices: &Path, [domain, bus, slot]: [u32; 3]) -> Option<u64> {
        let device = devices.join(format!("{domain:04x}:{bus:02x}:{slot:02x}.0"));
        // The virtual GPU's address may be that of something else.
        number(device.join("vendor")).filter(|&vendor| vendor == u64::from(AMD))?;
        let monitors = fs::read_dir(device.join("hwmon")).into_iter().flatten().flatten();
        let mut folders = [device.clone()].into_iter().chain(monitors.map(|entry| entry.path()));
        let (files, times, over) = self.source();
        let value =
            folders.find_map(|folder| files.iter().find_map(|file| number(folder.join(file))))?;
        Some(value.saturating_mul(times) / over)
    }
}

/// A link's speed counts as its generation of PCIe.
fn number(file: PathBuf) -> Option<u64> {
    const SPEEDS: [f32; 6] = [2.5, 5.0, 8.0, 16.0, 32.0, 64.0];
    let text = fs::read_to_string(file).ok()?;
    if let Some((speed, _)) = text.split_once(" GT/s") {
        return Some(SPEEDS.iter().position(|&known| speed.parse() == Ok(known))? as u64 + 1);
    }
    match text.trim().strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.trim().parse().ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn readings_come_only_from_an_amd_device_and_in_nvmls_units() {
        let root = tempfile::tempdir().unwrap();
        for (slot, vendor) in [(0, "0x1002"), (1, "0x8086")] {
            let device = root.path().join(format!("0000:0c:0{slot}.0"));
            fs::create_dir_all(device.join("hwmon/hwmon4")).unwrap();
            for (file, text) in [
                ("vendor", vendor),
                ("gpu_busy_percent", "37"),
                ("max_link_speed", "16.0 GT/s PCIe"),
                ("hwmon/hwmon4/temp1_input", "54000"),
                ("hwmon/hwmon4/temp1_crit", "100000"),
                ("hwmon/hwmon4/temp1_emergency", "105000"),
                ("hwmon/hwmon4/power1_input", "212000000"),
                ("hwmon/hwmon4/pwm1", "51"),
            ] {
                fs::write(device.join(file), format!("{text}\n")).unwrap();
            }
        }
        let sensors =
            [Sensor::Busy, Sensor::Temperature, Sensor::Power, Sensor::Fan, Sensor::MemoryBusy];
        let read = |slot| sensors.map(|sensor| sensor.read_under(root.path(), [0, 12, slot]));
        assert_eq!(read(0), [Some(37), Some(54), Some(212_000), Some(20), None]);
        assert_eq!(read(1), [None; 5]);
        let limits =
            [Sensor::TopLinkGeneration, Sensor::SlowdownTemperature, Sensor::ShutdownTemperature];
        assert_eq!(
            limits.map(|it| it.read_under(root.path(), [0, 12, 0])),
            [4, 100, 105].map(Some)
        );
    }
}
