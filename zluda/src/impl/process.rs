//! The process's life: starting up, fork and exit.

use std::time::{Duration, Instant};

use host::rocm::Rocm;
use jit::Jit;

use crate::abi::boundary;
use crate::r#impl::context::Context;
use crate::r#impl::device;
use crate::r#impl::driver::{self, Driver};
use crate::os;
use crate::prelude::*;

const VIRTUAL_GPU_LIBRARY: &str = "libzluda_vgpu.so";

pub fn init(flags: c_uint) -> Result {
    ensure(flags == 0)?;
    driver::start_once(start)
}

/// Says why there is no device.
fn no_device(reason: impl std::fmt::Display) -> Error {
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
    device::discover(gpus, capability)?;
    Ok(Driver { jit: Jit::new(&rocm, capability), eager })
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
    if driver::get().is_ok() {
        boundary("exit", finish_all_work);
        driver::end(Error::Deinitialized);
    }
}

/// Lets queued work end, since HIP is about to free its memory, and prints
/// what it has written. A kernel that never ends must not keep the process alive.
fn finish_all_work() -> Result {
    let deadline = Instant::now() + Duration::from_secs(2);
    for context in Context::table().all() {
        while (!context.queues.are_idle() || context.is_reclaiming()) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_micros(200));
        }
        // Nobody is left to hear of a fault.
        let _ = context.collect();
    }
    hip::drain_handlers();
    Ok(())
}

/// HIP's threads and queues did not come along.
extern "C" fn in_forked_child() {
    driver::end(Error::NotInitialized);
}
