//! The process's life: starting up, fork and exit.

use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use host::rocm::Rocm;
use jit::Jit;

use crate::abi::boundary;
use crate::r#impl::activity;
use crate::r#impl::context::{self, Context};
use crate::r#impl::device::{self, Device};
use crate::r#impl::driver::{self, Driver};
use crate::os;
use crate::prelude::*;

const VIRTUAL_GPU_LIBRARY: &str = "libzluda_vgpu.so";

static FORKED: AtomicBool = AtomicBool::new(false);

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
    let needs = host::app_profiles::needs();
    for (name, value) in needs.variables {
        host::log::info(format_args!("setting {name}={value} for this program"));
        os::add_variable(name, value);
    }
    let capability = jit::capability_or(needs.capability.unwrap_or(jit::DEFAULT_CAPABILITY));
    let settings = capability.and_then(|capability| Ok((capability, loads_eagerly()?)));
    let (capability, eager) =
        settings.map_err(host::log::error).map_err(|()| Error::InvalidValue)?;
    let rocm = Rocm::find().map_err(no_device)?;
    host::log::info(format_args!("using {} and {}", rocm.hip.display(), rocm.comgr.display()));
    if host::rocm::Gpu::choose().map_err(no_device)? == host::rocm::Gpu::Virtual {
        load_virtual_gpu()?;
    }
    if cfg!(windows) {
        // HIP asks for comgr by name, and both import other DLLs, from a folder that may not be on the path.
        for path in [&rocm.comgr, &rocm.hip] {
            // SAFETY: it is ROCm's.
            unsafe { os::preload(path) }.map_err(no_device)?;
        }
    }
    let gpus = hip::start(&rocm.hip).map_err(no_device)?;
    os::at_exit(exiting);
    hip::report_faults_to(crate::r#impl::module::fault::HANDLER);
    let jit = Jit::new(&rocm, capability);
    device::discover(gpus, capability, &jit)?;
    hip::avoid_percent_in_temporary_folder(Device::all()?.iter().map(|device| device.gpu))?;
    #[cfg(unix)]
    if needs.device_file
        && let Err(error) = os::device_file::show_to_python()
    {
        host::log::warning(format_args!(
            "this program wants to see /dev/nvidiactl, and may use the CPU instead: {error}"
        ));
    }
    Ok(Driver { jit, eager })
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
    if !FORKED.load(Relaxed) {
        driver::end(Error::Deinitialized);
        boundary("exit", leave_hip);
    }
}

/// Lets queued work and other threads' calls end, since HIP is about to free what they use, and prints
/// what kernels have written. A kernel that never ends must not keep the process alive.
fn leave_hip() -> Result {
    // Work that comes after a host function cannot end while that function is in `exit`.
    let in_host_function = context::is_in_host_function();
    let patience = Duration::from_millis(if in_host_function { 100 } else { 2000 });
    let deadline = Instant::now() + patience;
    let wait_while = |is_busy: &dyn Fn() -> bool| {
        while is_busy() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_micros(200));
        }
    };
    hip::begin_exit();
    for context in Context::table().all() {
        wait_while(&|| !context.queues.are_idle());
        // Nobody is left to hear of a fault.
        let _ = context.collect();
    }
    // A profiler may flush from a later exit handler.
    activity::report_ended();
    context::service::stop();
    hip::close();
    wait_while(&hip::has_callers);
    hip::keep_rocr_running();
    if !in_host_function {
        hip::drain_handlers();
    }
    Ok(())
}

/// HIP's threads and queues did not come along.
extern "C" fn in_forked_child() {
    FORKED.store(true, Relaxed);
    driver::end(Error::NotInitialized);
}
