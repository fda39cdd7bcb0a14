//! Questions about one device.

use std::mem::offset_of;

use library_common::{Error, Out, OutList, Result, Untyped, ensure, require};
use library_types::nvml::*;

use super::status::WRONG_VERSION;
use super::system::write_text;
use crate::backends::sysfs::Sensor;
use crate::facts::Facts;

pub type Device = &'static Facts;

pub fn index(device: Device, out: Out<u32>) -> Result {
    out.set(device.index)
}

pub unsafe fn name(device: Device, out: OutList<c_char>, room: u32) -> Result {
    write_text(out, room, &device.name)
}

pub unsafe fn uuid(device: Device, out: OutList<c_char>, room: u32) -> Result {
    write_text(out, room, &device.uuid_text())
}

/// A C string in a field, which is long enough.
fn field<const N: usize>(text: &str) -> [c_char; N] {
    std::array::from_fn(|at| text.as_bytes().get(at).map_or(0, |&byte| byte as c_char))
}

fn pci_info(device: Device) -> nvmlPciInfo_t {
    let [domain, bus, slot] = device.pci;
    let [id, subsystem_id] = device.pci_ids();
    nvmlPciInfo_t {
        busIdLegacy: field(&format!("{domain:04X}:{bus:02X}:{slot:02X}.0")),
        domain,
        bus,
        device: slot,
        pciDeviceId: id,
        pciSubSystemId: subsystem_id,
        busId: field(&device.bus_id()),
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

/// That of the compute capability that we report.
pub fn architecture(device: Device, out: Out<nvmlDeviceArchitecture_t>) -> Result {
    out.set(match device.capability {
        [3, _] => NVML_DEVICE_ARCH_KEPLER,
        [5, _] => NVML_DEVICE_ARCH_MAXWELL,
        [6, _] => NVML_DEVICE_ARCH_PASCAL,
        [7, 5] => NVML_DEVICE_ARCH_TURING,
        [7, _] => NVML_DEVICE_ARCH_VOLTA,
        [8, 9] => NVML_DEVICE_ARCH_ADA,
        [8, _] => NVML_DEVICE_ARCH_AMPERE,
        [9, _] => NVML_DEVICE_ARCH_HOPPER,
        [10..=12, _] => NVML_DEVICE_ARCH_BLACKWELL,
        _ => NVML_DEVICE_ARCH_UNKNOWN,
    })
}

pub fn bus_width(device: Device, out: Out<u32>) -> Result {
    out.set(device.bus_width)
}

/// 0 for the shaders' clock, and 1 for the memory's.
fn clock_domain(kind: nvmlClockType_t) -> Result<usize> {
    match kind {
        NVML_CLOCK_GRAPHICS | NVML_CLOCK_SM => Ok(0),
        NVML_CLOCK_MEM => Ok(1),
        NVML_CLOCK_VIDEO => Err(Error::NotSupported),
        _ => Err(Error::InvalidValue),
    }
}

pub fn top_clock(device: Device, kind: nvmlClockType_t, out: Out<u32>) -> Result {
    out.set(device.top_clocks[clock_domain(kind)?])
}

pub fn memory(device: Device, out: Out<nvmlMemory_t>) -> Result {
    let (total, used) = (device.memory, device.used_memory());
    out.set(nvmlMemory_t { total, free: total - used, used })
}

/// Checks a structure that begins with its size and version, and only then reads all of it.
unsafe fn versioned<T: Copy>(structure: Untyped, version: u32) -> Result<T> {
    require(structure.get::<u32>()? == size_of::<T>() as u32 | version << 24, WRONG_VERSION)?;
    structure.get()
}

pub unsafe fn memory_v2(device: Device, out: Untyped) -> Result {
    let given: nvmlMemory_v2_t = versioned(out, 2)?;
    let (total, used) = (device.memory, device.used_memory());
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

/// Programs expect a GPU to lack some sensors, so there is no message.
fn read(sensor: Sensor, device: Device) -> Result<u32> {
    sensor.read(device.pci).map(|value| value as u32).ok_or(Error::NotSupported)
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

pub fn threshold(device: Device, kind: nvmlTemperatureThresholds_t, out: Out<u32>) -> Result {
    ensure(kind.0 < NVML_TEMPERATURE_THRESHOLD_COUNT.0)?;
    match kind {
        NVML_TEMPERATURE_THRESHOLD_SLOWDOWN => reading(Sensor::SlowdownTemperature, device, out),
        NVML_TEMPERATURE_THRESHOLD_SHUTDOWN => reading(Sensor::ShutdownTemperature, device, out),
        _ => Err(Error::NotSupported),
    }
}

pub fn clock(device: Device, kind: nvmlClockType_t, out: Out<u32>) -> Result {
    reading([Sensor::ShaderClock, Sensor::MemoryClock][clock_domain(kind)?], device, out)
}

/// Only the current clock is known, and no targets for applications.
pub fn clock_by_id(
    device: Device,
    kind: nvmlClockType_t,
    id: nvmlClockId_t,
    out: Out<u32>,
) -> Result {
    ensure(id.0 < NVML_CLOCK_ID_COUNT.0)?;
    require(id == NVML_CLOCK_ID_CURRENT, Error::NotSupported)?;
    clock(device, kind, out)
}
