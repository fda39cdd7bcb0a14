//! The processes that use a device.

use library_common::{OutList, Result, require};
use library_types::nvml::*;

use super::device::Device;
use super::status::{NOT_FOUND, TOO_SMALL};
use super::system::write_text;
use crate::backends::processes::{self, Process};

/// One revision of the structure that describes a process.
pub trait Record: Copy {
    fn new(process: Process) -> Self;
}

impl Record for nvmlProcessInfo_v1_t {
    fn new(Process { id, memory }: Process) -> Self {
        Self { pid: id, usedGpuMemory: memory }
    }
}

impl Record for nvmlProcessInfo_v2_t {
    /// There is no MIG, and so no instance.
    fn new(Process { id, memory }: Process) -> Self {
        Self { pid: id, usedGpuMemory: memory, gpuInstanceId: !0, computeInstanceId: !0 }
    }
}

/// `count` has the room in `out`, and gets the number of processes whether or not they fit.
unsafe fn give<T: Record>(found: Vec<Process>, count: &mut u32, out: OutList<T>) -> Result {
    let room = std::mem::replace(count, found.len() as u32) as usize;
    require(found.len() <= room, TOO_SMALL)?;
    out.fill(found.len(), found.into_iter().map(T::new)).map(drop)
}

pub unsafe fn compute<T: Record>(device: Device, count: &mut u32, out: OutList<T>) -> Result {
    give(processes::compute(device), count, out)
}

pub unsafe fn graphics<T: Record>(device: Device, count: &mut u32, out: OutList<T>) -> Result {
    give(processes::graphics(device), count, out)
}

/// There is no server for several processes to share.
pub unsafe fn shared<T: Record>(_: Device, count: &mut u32, out: OutList<T>) -> Result {
    give(Vec::new(), count, out)
}

/// A name that does not fit is cut short.
pub unsafe fn name(id: u32, out: OutList<c_char>, room: u32) -> Result {
    let name = processes::name(id).ok_or(NOT_FOUND)?;
    write_text(out, room, &name[..name.floor_char_boundary(room.saturating_sub(1) as usize)])
}
