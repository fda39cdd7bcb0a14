//! Starting up, and the process's life: fork and exit.

use std::sync::atomic::AtomicU32;

use host::rocm::Rocm;
use jit::Jit;

use super::device;
use crate::os;
use crate::prelude::*;

/// The newest release whose functions and PTX we know. Programs that find the driver older than
/// their toolkit make cubins and not PTX.
pub const VERSION: c_int = 13050;

const VIRTUAL_GPU_LIBRARY: &str = "libzluda_vgpu.so";

pub struct Driver {
    pub devices: Vec<Device>,
    pub jit: Jit,
    /// Compile a module's kernels when it is loaded, not when they are first used.
    pub eager: bool,
}

static DRIVER: OnceLock<Result<Driver>> = OnceLock::new();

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

pub fn init(flags: c_uint) -> Result {
    ensure(flags == 0)?;
    check_not_ended()?;
    DRIVER.get_or_init(start).as_ref().map(drop).map_err(|&error| error)
}

/// Says why there is no device.
pub fn no_device(reason: impl std::fmt::Display) -> Error {
    host::log::error(reason);
    Error::NoDevice
}

fn start() -> Result<Driver> {
    // First, or the child of a fork on another thread would wait for ever for this start to end.
    os::after_fork(in_forked_child);
    let settings = jit::capability().and_then(|capability| Ok((capability, loads_eagerly()?)));
    let (capability, eager) =
        settings.map_err(host::log::error).map_err(|()| Error::InvalidValue)?;
    let rocm = Rocm::find().map_err(no_device)?;
    host::log::info(format_args!("using {} and {}", rocm.hip.display(), rocm.comgr.display()));
    if host::rocm::Gpu::choose().map_err(no_device)? == host::rocm::Gpu::Virtual {
        load_virtual_gpu()?;
    }
    if cfg!(windows) {
        // SAFETY: it is ROCm's. HIP will ask for it by name, and its folder may not be on the path.
        unsafe { os::preload(&rocm.comgr) }.map_err(no_device)?;
    }
    let gpus = hip::start(&rocm.hip).map_err(no_device)?;
    os::at_exit(exiting);
    let devices = device::discover(gpus, capability)?;
    Ok(Driver { devices, jit: Jit::new(&rocm, capability), eager })
}

fn load_virtual_gpu() -> Result {
    let path = host::paths::companion(VIRTUAL_GPU_LIBRARY).ok_or_else(|| {
        no_device(format_args!("the virtual GPU, {VIRTUAL_GPU_LIBRARY}, is not beside the driver"))
    })?;
    // SAFETY: the library is our own.
    unsafe { os::preload(&path) }.map_err(no_device)?;
    host::log::warning(
        "using the virtual GPU, which runs AMD machine code slowly on the CPU; \
         ZLUDA_DEVICE=amd turns it off",
    );
    Ok(())
}

fn loads_eagerly() -> std::result::Result<bool, String> {
    let setting =
        host::settings::parsed_setting("CUDA_MODULE_LOADING", "LAZY or EAGER", |text| match text {
            "lazy" | "default" => Some(false),
            "eager" => Some(true),
            _ => None,
        });
    Ok(setting?.unwrap_or(false))
}

/// HIP's destructors run next. Exit handlers registered since `cuInit` have already run.
extern "C" fn exiting() {
    if get().is_ok() {
        crate::exports::boundary("exit", context::conclude_all);
        ENDED.store(CUDA_ERROR_DEINITIALIZED, Relaxed);
    }
}

/// HIP's threads and queues did not come along.
extern "C" fn in_forked_child() {
    ENDED.store(CUDA_ERROR_NOT_INITIALIZED, Relaxed);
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

/// These mark a region for a profiler, and do nothing when none is attached.
pub fn mark_for_profiler() -> Result {
    context::current().map(drop)
}
