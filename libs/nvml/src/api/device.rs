//! Questions about one device.

use std::mem::offset_of;

use library_common::{Error, Out, OutList, Result, Untyped, ensure, require, unsupported};
use library_types::nvml::*;

use super::status::WRONG_VERSION;
use super::system::{uuid_text, write_text};
use crate::backends::driver;
use crate::backends::sysfs::{AMD, Sensor};
use crate::facts::Facts;

type Device = &'static Facts;

pub fn index(device: Device, out: Out<u32>) -> Result {
    out.set(device.index)
}

pub unsafe fn name(device: Device, out: OutList<c_char>, room: u32) -> Result {
    write_text(out, room, &device.name)
}

pub unsafe fn uuid(device: Device, out: OutList<c_char>, room: u32) -> Result {
    write_text(out, room, &uuid_text(device))
}

/// A C string in a field, which is long enough.
fn field<const N: usize>(text: &str) -> [c_char; N] {
    std::array::from_fn(|at| text.as_bytes().get(at).map_or(0, |&byte| byte as c_char))
}

fn pci_info(device: Device) -> nvmlPciInfo_t {
    let [domain, bus, slot] = device.pci;
    let id = |part: Sensor| part.read(device.pci).unwrap_or(0) as u32;
    nvmlPciInfo_t {
        busIdLegacy: field(&format!("{domain:04X}:{bus:02X}:{slot:02X}.0")),
        domain,
        bus,
        device: slot,
        pciDeviceId: id(Sensor::DeviceId) << 16 | u32::from(AMD),
        pciSubSystemId: id(Sensor::SubsystemId) << 16 | id(Sensor::SubsystemVendor),
        busId: field(&format!("{domain:08X}:{bus:02X}:{slot:02X}.0")),
    }
}

pub fn pci(device: Device, out: Out<nvmlPciInfo_t>) -> Result {
    out.set(pci_info(device))
}

/// The programs that call the older forms have a structure without `busId`.
pub unsafe fn pci_v2(device: Device, out: Untyped) -> Result {
    let info = pci_info(device);
    out.set((&raw const info).cast::<[u8; offset_of!(nvmlPciInfo_t, busId)]>().read())
}

pub fn capability(device: Device, major: Out<i32>, minor: Out<i32>) -> Result {
    major.set(device.capability[0])?;
    minor.set(device.capability[1])
}

pub fn bus_width(device: Device, out: Out<u32>) -> Result {
    out.set(device.bus_width)
}

/// 0 for the shaders' clock, and 1 for the memory's.
fn clock_domain(kind: nvmlClockType_t) -> Result<usize> {
    match kind {
        NVML_CLOCK_GRAPHICS | NVML_CLOCK_SM => Ok(0),
        NVML_CLOCK_MEM => Ok(1),
        NVML_CLOCK_VIDEO => unsupported("the video clock"),
        _ => Err(Error::InvalidValue),
    }
}

pub fn top_clock(device: Device, kind: nvmlClockType_t, out: Out<u32>) -> Result {
    out.set(device.top_clocks[clock_domain(kind)?])
}

/// Without sysfs, only this process's use is known.
fn used_memory(device: Device) -> u64 {
    let used = Sensor::MemoryUsed.read(device.pci).or_else(|| driver::own_memory(device));
    used.unwrap_or(0).min(device.memory)
}

pub fn memory(device: Device, out: Out<nvmlMemory_t>) -> Result {
    let (total, used) = (device.memory, used_memory(device));
    out.set(nvmlMemory_t { total, free: total - used, used })
}

/// Checks a structure that begins with its size and version, and only then reads all of it.
unsafe fn versioned<T: Copy>(structure: Untyped, version: u32) -> Result<T> {
    require(structure.get::<u32>()? == size_of::<T>() as u32 | version << 24, WRONG_VERSION)?;
    structure.get()
}

pub unsafe fn memory_v2(device: Device, out: Untyped) -> Result {
    let given: nvmlMemory_v2_t = versioned(out, 2)?;
    let (total, used) = (device.memory, used_memory(device));
    out.set(nvmlMemory_v2_t { total, reserved: 0, free: total - used, used, ..given })
}

pub fn peer_status(
    device: Device,
    peer: Device,
    ability: nvmlGpuP2PCapsIndex_t,
    out: Out<nvmlGpuP2PStatus_t>,
) -> Result {
    let works = match ability {
        NVML_P2P_CAPS_INDEX_READ | NVML_P2P_CAPS_INDEX_WRITE | NVML_P2P_CAPS_INDEX_PCI => {
            device.reaches[peer.index as usize]
        }
        NVML_P2P_CAPS_INDEX_NVLINK | NVML_P2P_CAPS_INDEX_ATOMICS => false,
        _ => return Err(Error::InvalidValue),
    };
    out.set(if works { NVML_P2P_STATUS_OK } else { NVML_P2P_STATUS_NOT_SUPPORTED })
}

/// For a question whose answer is the same for every device.
pub fn constant<T>(answer: T, _: Device, out: Out<T>) -> Result {
    out.set(answer)
}

pub fn no_mig(_: Device, _current: Out<u32>, _pending: Out<u32>) -> Result {
    Err(Error::NotSupported)
}

pub fn no_nvlink(_: Device, _link: u32, _: Out<nvmlEnableState_t>) -> Result {
    Err(Error::NotSupported)
}

fn read(sensor: Sensor, device: Device) -> Result<u32> {
    sensor
        .read(device.pci)
        .map_or_else(|| unsupported("a GPU that has no such sensor"), |value| Ok(value as u32))
}

pub fn reading(sensor: Sensor, device: Device, out: Out<u32>) -> Result {
    out.set(read(sensor, device)?)
}

pub fn utilisation(device: Device, out: Out<nvmlUtilization_t>) -> Result {
    // An integrated GPU has no figure for its memory.
    let memory = Sensor::MemoryBusy.read(device.pci).unwrap_or(0) as u32;
    out.set(nvmlUtilization_t { gpu: read(Sensor::Busy, device)?, memory })
}

pub fn temperature(device: Device, sensor: nvmlTemperatureSensors_t, out: Out<u32>) -> Result {
    ensure(sensor == NVML_TEMPERATURE_GPU)?;
    reading(Sensor::Temperature, device, out)
}

pub unsafe fn temperature_v1(device: Device, out: Untyped) -> Result {
    let given: nvmlTemperature_t = versioned(out, 1)?;
    ensure(given.sensorType == NVML_TEMPERATURE_GPU)?;
    out.set(nvmlTemperature_t { temperature: read(Sensor::Temperature, device)? as i32, ..given })
}

pub fn clock(device: Device, kind: nvmlClockType_t, out: Out<u32>) -> Result {
    reading([Sensor::ShaderClock, Sensor::MemoryClock][clock_domain(kind)?], device, out)
}
