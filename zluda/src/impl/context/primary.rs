//! Each device's primary context. Its handle is the same for the life of the process.

use super::Context;
use super::{Kind, settings};
use crate::r#impl::device::Device;
use crate::r#impl::device::PerDevice;
use crate::r#impl::observer;
use crate::prelude::*;

#[derive(Default)]
struct Primary {
    handle: Option<Handle>,
    retains: u64,
}

static PRIMARIES: PerDevice<Mutex<Primary>> = PerDevice::new();

impl Primary {
    /// The context as it is now, which is dead until it is retained.
    fn context(&mut self, device: &'static Device) -> Result<Arc<Context>> {
        if let Some(handle) = self.handle {
            return Context::get(handle);
        }
        let context = Context::table().insert(|handle| inactive(handle, device, 0))?;
        self.handle = Some(context.handle);
        Ok(context)
    }
}

fn inactive(handle: Handle, device: &'static Device, flags: c_uint) -> Context {
    let context = Context::new(handle, device, Kind::Primary, flags);
    context.failure.store(CUDA_ERROR_CONTEXT_IS_DESTROYED, Release);
    context
}

/// Neither retains the context nor makes it current.
pub fn peek(device: &'static Device) -> Result<Arc<Context>> {
    PRIMARIES.of(device).lock().context(device)
}

pub fn acquire(device: &'static Device) -> Result<Arc<Context>> {
    let mut primary = PRIMARIES.of(device).lock();
    let context = primary.context(device)?;
    let is_new = !context.is_alive();
    if is_new {
        context.apply_stack_size()?;
        context.failure.store(CUDA_SUCCESS, Release);
    }
    primary.retains += 1;
    drop(primary);
    if is_new {
        observer::report_context(context.raw(), true);
    }
    Ok(context)
}

pub fn retain(out: Out<CUcontext>, device: &'static Device) -> Result {
    out.set(acquire(device)?.raw())
}

/// Ends the context's present life. Whoever retains it next gets a new one.
fn deactivate(primary: &mut Primary, device: &'static Device) -> Result<Option<Arc<Context>>> {
    let old = primary.context(device)?;
    if !old.is_alive() {
        return Ok(None);
    }
    Context::table().replace(inactive(old.handle, device, 0));
    Ok(Some(old))
}

pub fn release(device: &'static Device) -> Result {
    let mut primary = PRIMARIES.of(device).lock();
    primary.retains = primary.retains.checked_sub(1).ok_or(Error::InvalidContext)?;
    let old = if primary.retains == 0 { deactivate(&mut primary, device)? } else { None };
    drop(primary);
    old.map_or(Ok(()), |old| old.tear_down())
}

/// The first revision does not mind a release too many.
pub fn release_v1(device: &'static Device) -> Result {
    release(device).or_else(|error| require(error == Error::InvalidContext, error))
}

pub fn reset(device: &'static Device) -> Result {
    let old = deactivate(&mut PRIMARIES.of(device).lock(), device)?;
    old.map_or(Ok(()), |old| old.tear_down())
}

/// The first revision also releases the context once.
pub fn reset_v1(device: &'static Device) -> Result {
    reset(device).and_then(|()| release_v1(device))
}

pub fn set_flags_v1(device: &'static Device, flags: c_uint) -> Result {
    settings::check_flags(flags)?;
    require(!peek(device)?.is_alive(), Error::PrimaryContextActive)?;
    set_flags(device, flags)
}

pub fn set_flags(device: &'static Device, flags: c_uint) -> Result {
    settings::check_flags(flags)?;
    ensure(flags & CU_CTX_MAP_HOST == 0)?;
    peek(device)?.settings.lock().flags = flags;
    Ok(())
}

pub fn state(device: &'static Device, flags: Out<c_uint>, active: Out<c_int>) -> Result {
    let context = peek(device)?;
    flags.set(context.settings.lock().flags)?;
    active.set(context.is_alive().into())
}
