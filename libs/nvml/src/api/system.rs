//! Starting NVML, and finding devices.

use std::ffi::{CStr, c_char};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use library_common::{Argument, Error, Out, OutList, Result, ensure, require};
use library_types::nvml::{nvmlConfComputeSystemState_t, nvmlDevice_t};

use super::status::{NO_DRIVER, NOT_FOUND, TOO_SMALL};
use crate::backends::driver;
use crate::facts::{DRIVER_VERSION, Facts, Machine, parse_address};

static MACHINE: OnceLock<Option<Machine>> = OnceLock::new();
static USERS: AtomicUsize = AtomicUsize::new(0);

fn machine() -> Result<&'static Machine> {
    MACHINE
        .get()
        .and_then(Option::as_ref)
        .filter(|_| USERS.load(Relaxed) > 0)
        .ok_or(Error::NotInitialized)
}

/// The flags only ask NVML to do less.
pub fn init(_flags: u32) -> Result {
    let machine =
        MACHINE.get_or_init(|| driver::ask().inspect_err(|why| host::log::error(why)).ok());
    require(machine.is_some(), NO_DRIVER)?;
    USERS.fetch_add(1, Relaxed);
    Ok(())
}

pub fn shut_down() -> Result {
    USERS
        .fetch_update(Relaxed, Relaxed, |users| users.checked_sub(1))
        .map(drop)
        .or(Err(Error::NotInitialized))
}

pub unsafe fn write_text(out: OutList<c_char>, room: u32, text: &str) -> Result {
    ensure(!out.is_null())?;
    require(text.len() < room as usize, TOO_SMALL)?;
    out.fill_text(room as usize, text).map(drop)
}

pub unsafe fn driver_version(out: OutList<c_char>, room: u32) -> Result {
    machine().and_then(|_| write_text(out, room, DRIVER_VERSION))
}

pub unsafe fn own_version(out: OutList<c_char>, room: u32) -> Result {
    let [major, ..] = library_common::version();
    write_text(out, room, &format!("{major}.{DRIVER_VERSION}"))
}

pub fn cuda_version(out: Out<i32>) -> Result {
    out.set(machine()?.cuda_version)
}

/// Zeroes mean that confidential computing is unavailable and off.
pub fn confidentiality(out: Out<nvmlConfComputeSystemState_t>) -> Result {
    machine().and_then(|_| out.set(Default::default()))
}

pub fn count(out: Out<u32>) -> Result {
    out.set(machine()?.devices.len() as u32)
}

/// A device's handle is the address of its facts, which is only ever compared.
fn handle(device: &Facts) -> nvmlDevice_t {
    std::ptr::from_ref(device).cast_mut().cast()
}

impl Argument<'_, nvmlDevice_t, Error> for &'static Facts {
    unsafe fn from_raw(&raw: &nvmlDevice_t) -> Result<Self> {
        machine()?.devices.iter().find(|device| handle(device) == raw).ok_or(Error::InvalidHandle)
    }
}

fn find(out: Out<nvmlDevice_t>, missing: Error, is_it: impl Fn(&Facts) -> bool) -> Result {
    out.set(handle(machine()?.devices.iter().find(|device| is_it(device)).ok_or(missing)?))
}

pub fn by_index(index: u32, out: Out<nvmlDevice_t>) -> Result {
    find(out, Error::InvalidValue, |device| device.index == index)
}

pub fn by_uuid(uuid: &CStr, out: Out<nvmlDevice_t>) -> Result {
    find(out, NOT_FOUND, |device| {
        device.uuid_text().as_bytes().eq_ignore_ascii_case(uuid.to_bytes())
    })
}

pub fn by_address(address: &CStr, out: Out<nvmlDevice_t>) -> Result {
    let wanted = parse_address(&address.to_string_lossy()).ok_or(Error::InvalidValue)?;
    find(out, NOT_FOUND, |device| device.pci == wanted)
}
