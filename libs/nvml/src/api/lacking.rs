//! Questions about what many of NVIDIA's GPUs lack too, such as NVLink and ECC.
//!
//! Programs ask them as a matter of course and expect "not supported", so there is no message.

use library_common::{Error, Out, OutList, Result, Untyped, ensure};
use library_types::nvml::*;

use super::device::Device;

pub fn value<T>(_: Device, _: Out<T>) -> Result {
    Err(Error::NotSupported)
}

pub fn pair<T>(_: Device, _: Out<T>, _: Out<T>) -> Result {
    Err(Error::NotSupported)
}

pub fn text(_: Device, _: OutList<c_char>, _room: u32) -> Result {
    Err(Error::NotSupported)
}

pub fn of_link<T>(_: Device, _link: u32, _: Out<T>) -> Result {
    Err(Error::NotSupported)
}

pub fn link_ability(_: Device, _link: u32, _: nvmlNvLinkCapability_t, _: Out<u32>) -> Result {
    Err(Error::NotSupported)
}

pub fn affinity(_: Device, _words: u32, _: OutList<c_ulong>) -> Result {
    Err(Error::NotSupported)
}

pub fn samples<T>(_: Device, _: OutList<T>, _count: Out<u32>, _since: u64) -> Result {
    Err(Error::NotSupported)
}

/// Each field has a status of its own.
pub unsafe fn fields(_: Device, count: i32, fields: Untyped) -> Result {
    ensure(count >= 0)?;
    let given = fields.list::<nvmlFieldValue_t>().read(count as usize)?;
    let refuse = |field| nvmlFieldValue_t { nvmlReturn: NVML_ERROR_NOT_SUPPORTED, ..field };
    fields.out_list().fill(count as usize, given.into_iter().map(refuse)).map(drop)
}
