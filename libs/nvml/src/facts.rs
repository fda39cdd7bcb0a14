//! What does not change about the devices.

use serde::{Deserialize, Serialize};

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
