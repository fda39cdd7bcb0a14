//! The driver as a whole: whether it can be used, its version and its errors' names.

use std::sync::atomic::AtomicU32;

use jit::Jit;

use crate::os;
use crate::prelude::*;

/// The newest release whose functions and PTX we know. Programs that find the driver older than
/// their toolkit make cubins and not PTX.
pub const VERSION: c_int = 13050;

pub struct Driver {
    pub jit: Jit,
    /// Compile a module's kernels when it is loaded, not when they are first used.
    pub eager: bool,
}

static DRIVER: OnceCell<Result<Driver>> = OnceCell::new();

/// What every call returns once HIP can no longer be used, and until then 0.
static ENDED: AtomicU32 = AtomicU32::new(CUDA_SUCCESS);

fn check_not_ended() -> Result {
    require(!os::is_shutting_down(), Error::Deinitialized)?;
    Error::from_code(ENDED.load(Relaxed)).map_or(Ok(()), Err)
}

pub fn get() -> Result<&'static Driver> {
    check_not_ended()?;
    DRIVER.get().and_then(|driver| driver.as_ref().ok()).ok_or(Error::NotInitialized)
}

/// Runs `start` if no call has yet. If it fails, so does every later call.
pub fn start_once(start: fn() -> Result<Driver>) -> Result {
    check_not_ended()?;
    DRIVER.get_or_init(start).as_ref().map(drop).map_err(|&error| error)
}

/// Makes every later call fail with `error`.
pub fn end(error: Error) {
    ENDED.store(error as CUresult, Relaxed);
}

pub fn version(out: Out<c_int>) -> Result {
    out.set(VERSION)
}

pub fn loading_mode(out: Out<CUmoduleLoadingMode>) -> Result {
    out.set(if get()?.eager { CU_MODULE_EAGER_LOADING } else { CU_MODULE_LAZY_LOADING })
}

pub fn error_name(code: CUresult, out: Out<*const c_char>) -> Result {
    let name = cuda_base::error_name(code);
    out.set(name.map_or(std::ptr::null(), |name| name.as_ptr()))?;
    ensure(name.is_some())
}

/// An error that we never return is described by its name.
pub fn error_text(code: CUresult, out: Out<*const c_char>) -> Result {
    match Error::from_code(code) {
        Some(error) => out.set(error.text().as_ptr().cast()),
        None if code == CUDA_SUCCESS => out.set(c"no error".as_ptr()),
        None => error_name(code, out),
    }
}
