//! Start-up, and facts about the system as a whole.

use crate::api::{Answer, Error, Out, Status, fatal, refuse};
use crate::settings::Settings;
use crate::statistics::Log;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use vgpu_core::{Gpu, Memory};

pub const EXTENSION_IMAGES: u16 = 1;
const EXTENSION_LOADER: u16 = 0x201;

pub struct Runtime {
    pub gpu: Gpu,
    pub devices: u32,
    pub statistics: Option<Log>,
}

static RUNTIME: OnceLock<Result<Runtime, String>> = OnceLock::new();

pub fn runtime() -> &'static Runtime {
    match RUNTIME.get() {
        Some(Ok(runtime)) => runtime,
        _ => fatal("the virtual GPU was used without a successful hsa_init"),
    }
}

pub fn memory() -> &'static Memory {
    runtime().gpu.memory()
}

/// A panic ends the process, so no lock is ever found poisoned.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts a thread of the runtime. A panic in it would leave the application waiting for ever, so
/// it ends the process.
pub fn spawn(
    name: &str,
    work: impl FnOnce() + Send + 'static,
) -> std::io::Result<std::thread::Thread> {
    unsafe extern "C" {
        fn fesetenv(environment: isize) -> i32;
    }
    const FE_DFL_ENV: isize = -1;
    let guarded = || {
        // SAFETY: this is the mode that Rust assumes. A new thread has its creator's, and the
        // program may have changed that.
        unsafe { fesetenv(FE_DFL_ENV) };
        if std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).is_err() {
            fatal("internal error in the virtual GPU");
        }
    };
    Ok(std::thread::Builder::new().name(name.into()).spawn(guarded)?.thread().clone())
}

#[unsafe(no_mangle)]
extern "C" fn hsa_init() -> Status {
    let start = || {
        let settings = Settings::from_environment()?;
        let statistics = settings.statistics.as_deref().map(Log::open).transpose()?;
        Ok(Runtime { gpu: Gpu::new(settings.core), devices: settings.devices, statistics })
    };
    let started = RUNTIME.get_or_init(|| start().inspect_err(|message| host::log::error(message)));
    started.as_ref().map(drop).map_err(|_| Error::GENERIC)
}

/// HIP calls this at exit, while other threads may still be in the runtime. The process's end frees
/// everything.
#[unsafe(no_mangle)]
extern "C" fn hsa_shut_down() -> Status {
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn hsa_system_get_info(attribute: u32, answer: Answer) -> Status {
    const VERSION_MAJOR: u32 = 0;
    const VERSION_MINOR: u32 = 1;
    const TIMESTAMP: u32 = 2;
    const TIMESTAMP_FREQUENCY: u32 = 3;
    const SVM: u32 = 0x201;
    const SVM_BY_DEFAULT: u32 = 0x202;
    const VIRTUAL_MEMORY: u32 = 0x205;
    const XNACK: u32 = 0x206;
    match attribute {
        VERSION_MAJOR | VERSION_MINOR => answer.set(1u16),
        TIMESTAMP => answer.set(vgpu_core::nanoseconds()),
        TIMESTAMP_FREQUENCY => answer.set(1_000_000_000u64),
        SVM | SVM_BY_DEFAULT | XNACK => answer.set(false),
        VIRTUAL_MEMORY => answer.set(true),
        _ => Err(Error::INVALID_ARGUMENT),
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_system_extension_supported(
    extension: u16,
    major: u16,
    minor: u16,
    supported: Out<bool>,
) -> Status {
    supported
        .set(matches!(extension, EXTENSION_IMAGES | EXTENSION_LOADER) && (major, minor) == (1, 0))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_system_get_major_extension_table(
    extension: u16,
    major: u16,
    size: usize,
    table: Answer,
) -> Status {
    extern "C" fn query_host_address(address: u64, host: Out<u64>) -> Status {
        host.set(memory().regions().host_range(address, 1).map_err(|_| Error::INVALID_ARGUMENT)?)
    }
    extern "C" fn debugger_query() -> Status {
        refuse("the loader's queries for debuggers")
    }
    let functions =
        [query_host_address as *const (), debugger_query as *const (), debugger_query as *const ()];
    match functions.get(..size / size_of::<usize>()) {
        Some(functions) if (extension, major) == (EXTENSION_LOADER, 1) => {
            table.set_slice(functions)
        }
        _ => Err(Error::INVALID_ARGUMENT),
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_enable_logging(_flags: usize, _file: usize) -> Status {
    refuse("the logging of AMD's runtime")
}
