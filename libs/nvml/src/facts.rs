//! What does not change about the devices.

use serde::{Deserialize, Serialize};

use crate::backends::driver;
use crate::backends::sysfs::{AMD, Sensor};

/// The first of NVIDIA's drivers for CUDA 13. Programs compare it.
pub const DRIVER_VERSION: &str = "580.65.06";

#[derive(Serialize, Deserialize)]
pub struct Machine {
    pub cuda_version: i32,
    pub devices: Vec<Facts>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Facts {
    pub index: u32,
    pub name: String,
    pub uuid: [u8; 16],
    /// The domain, the bus and the device.
    pub pci: [u32; 3],
    pub capability: [i32; 2],
    pub memory: u64,
    pub bus_width: u32,
    /// Of the shaders and of the memory, in MHz.
    pub top_clocks: [u32; 2],
    /// By index.
    pub reaches: Vec<bool>,
}

impl Facts {
    pub fn uuid_text(&self) -> String {
        let digits = format!("{:032x}", u128::from_be_bytes(self.uuid));
        let groups = [0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &digits[group]);
        format!("GPU-{}", groups.join("-"))
    }

    pub fn bus_id(&self) -> String {
        let [domain, bus, slot] = self.pci;
        format!("{domain:08X}:{bus:02X}:{slot:02X}.0")
    }

    /// Those of the device and of its subsystem, each above its vendor's.
    pub fn pci_ids(&self) -> [u32; 2] {
        let id = |part: Sensor| part.read(self.pci).unwrap_or(0) as u32;
        [
            id(Sensor::DeviceId) << 16 | u32::from(AMD),
            id(Sensor::SubsystemId) << 16 | id(Sensor::SubsystemVendor),
        ]
    }

    /// Without sysfs, only this process's use is known.
    pub fn used_memory(&self) -> u64 {
        let used = Sensor::MemoryUsed.read(self.pci).or_else(|| driver::own_memory(self));
        used.unwrap_or(0).min(self.memory)
    }
}

/// Reads `[domain:]bus:device[.function]`.
pub fn parse_address(address: &str) -> Option<[u32; 3]> {
    let parts = address.split('.').next()?.split(':');
    match parts.map(|part| u32::from_str_radix(part, 16).ok()).collect::<Option<Vec<_>>>()?[..] {
        [bus, slot] => Some([0, bus, slot]),
        [domain, bus, slot] => Some([domain, bus, slot]),
        _ => None,
    }
}
