//! Questions about one device.

use cuda_base::loader::get;
use library_common::{Error, List, Out, Result, Untyped, c_char, ensure, require, unsupported};

use crate::facts::{Facts, uuid_of};
use crate::nvml::WRONG_VERSION;
use crate::sensors::Sensor;
use crate::system::write_text;

type Device = &'static Facts;

pub fn index(device: Device, out: Out<u32>) -> Result {
    out.set(device.index)
}

pub fn name(device: Device, out: List<c_char>, room: u32) -> Result {
    write_text(out, room, &device.name)
}

pub(crate) fn uuid_text(device: &Facts) -> String {
    let digits = format!("{:032x}", u128::from_be_bytes(device.uuid));
    format!("GPU-{}", [0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &digits[group]).join("-"))
}

pub fn uuid(device: Device, out: List<c_char>, room: u32) -> Result {
    write_text(out, room, &uuid_text(device))
}

/// The part of `nvmlPciInfo_t` that every version has: a text of 16 bytes, then five numbers.
pub fn pci_v2(device: Device, out: Untyped) -> Result {
    let ([domain, bus, slot], id) =
        (device.pci, |part: Sensor| part.read(device.pci).unwrap_or(0) as u32);
    write_text(out.list(), 16, &format!("{domain:04X}:{bus:02X}:{slot:02X}.0"))?;
    let subsystem = id(Sensor::SubsystemId) << 16 | id(Sensor::SubsystemVendor);
    out.after(16).set([domain, bus, slot, id(Sensor::DeviceId) << 16 | 0x1002, subsystem])
}

pub fn pci(device: Device, out: Untyped) -> Result {
    let [domain, bus, slot] = device.pci;
    pci_v2(device, out)?;
    write_text(out.after(36).list(), 32, &format!("{domain:08X}:{bus:02X}:{slot:02X}.0"))
}

pub fn capability(device: Device, major: Out<i32>, minor: Out<i32>) -> Result {
    major.set(device.capability[0])?;
    minor.set(device.capability[1])
}

pub fn bus_width(device: Device, out: Out<u32>) -> Result {
    out.set(device.bus_width)
}

/// 0 for the shaders' clock, and 1 for the memory's.
fn clock_domain(kind: i32) -> Result<usize> {
    match kind {
        0 | 1 => Ok(0),
        2 => Ok(1),
        3 => unsupported("the video clock"),
        _ => Err(Error::InvalidValue),
    }
}

pub fn top_clock(device: Device, kind: i32, out: Out<u32>) -> Result {
    out.set(device.top_clocks[clock_domain(kind)?])
}

/// Without sysfs, only this process's use is known, and only if its thread is using the device.
fn used_memory(device: Device) -> u64 {
    let ours = || {
        let cuda = library_common::os::is_loaded(library_common::os::DRIVER)
            .then(library_common::cuda)?
            .ok()?;
        // SAFETY: the results have room.
        let (current, free) = unsafe {
            (get(|out| cuda.cuCtxGetDevice(out)), get(|out| cuda.cuMemGetInfo_v2(out, &mut 0)))
        };
        (uuid_of(cuda, current.ok()?) == Ok(device.uuid))
            .then_some(device.memory.saturating_sub(free.ok()? as u64))
    };
    Sensor::MemoryUsed.read(device.pci).or_else(ours).unwrap_or(0).min(device.memory)
}

pub fn memory(device: Device, out: Untyped) -> Result {
    let used = used_memory(device);
    out.set([device.memory, device.memory - used, used])
}

/// A structure that begins with its size and version.
fn check_version(structure: Untyped, bytes: u32, version: u32) -> Result {
    require(structure.get::<u32>()? == bytes | version << 24, WRONG_VERSION)
}

pub fn memory_v2(device: Device, out: Untyped) -> Result {
    check_version(out, 40, 2)?;
    let (used, reserved) = (used_memory(device), 0);
    out.after(8).set([device.memory, reserved, device.memory - used, used])
}

pub fn peer_status(device: Device, peer: Device, ability: i32, out: Out<i32>) -> Result {
    const NOT_SUPPORTED: i32 = 5;
    ensure((0..=4).contains(&ability))?;
    // Reading, writing, and doing either over PCI.
    let works = matches!(ability, 0 | 1 | 4) && device.reaches[peer.index as usize];
    out.set(if works { 0 } else { NOT_SUPPORTED })
}

pub fn zero<T: Default>(_: Device, out: Out<T>) -> Result {
    out.set(T::default())
}

pub fn no_mig(_: Device, _current: Out<u32>, _pending: Out<u32>) -> Result {
    Err(Error::NotSupported)
}

pub fn no_nvlink(_: Device, _link: u32, _: Out<i32>) -> Result {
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

pub fn utilisation(device: Device, out: Untyped) -> Result {
    // An integrated GPU has no figure for its memory.
    out.set([read(Sensor::Busy, device)?, Sensor::MemoryBusy.read(device.pci).unwrap_or(0) as u32])
}

pub fn temperature(device: Device, which: i32, out: Out<u32>) -> Result {
    ensure(which == 0).and_then(|()| reading(Sensor::Temperature, device, out))
}

pub fn temperature_v1(device: Device, out: Untyped) -> Result {
    check_version(out, 12, 1)?;
    ensure(out.after(4).get::<i32>()? == 0)?;
    out.after(8).set(read(Sensor::Temperature, device)?)
}

pub fn clock(device: Device, kind: i32, out: Out<u32>) -> Result {
    reading([Sensor::ShaderClock, Sensor::MemoryClock][clock_domain(kind)?], device, out)
}
