//! Start-up, and facts about the system as a whole.

use std::sync::OnceLock;

use vgpu_core::{Chip, Gpu, Memory};

use crate::api::{Error, Out, Status, Untyped, apply, export, fatal, guard, refuse};
use crate::generated::*;
use crate::settings::{HostMemory, Settings};
use crate::statistics::Log;

pub struct Runtime {
    pub gpu: Gpu,
    pub devices: u32,
    pub host_memory: HostMemory,
    pub statistics: Option<Log>,
}

static RUNTIME: OnceLock<Result<Runtime, String>> = OnceLock::new();

pub fn runtime() -> &'static Runtime {
    match RUNTIME.get() {
        Some(Ok(runtime)) => runtime,
        _ => fatal("the virtual GPU was used without a successful hsa_init"),
    }
}

pub fn chip() -> &'static Chip {
    runtime().gpu.settings().chip
}

pub fn memory() -> &'static Memory {
    runtime().gpu.memory()
}

/// Starts a thread of the runtime.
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
        guard("a thread of the virtual GPU", work);
    };
    Ok(std::thread::Builder::new().name(name.into()).spawn(guarded)?.thread().clone())
}

#[apply(export)]
fn hsa_init() -> Status {
    let start = || {
        let settings = Settings::from_environment()?;
        let statistics = settings.statistics.as_deref().map(Log::open).transpose()?;
        let Settings { core, devices, host_memory, .. } = settings;
        Ok(Runtime { gpu: Gpu::new(core), devices, host_memory, statistics })
    };
    let started = RUNTIME.get_or_init(|| start().inspect_err(|message| host::log::error(message)));
    started.as_ref().map(drop).map_err(|_| Error::GENERIC)
}

/// HIP calls this at exit, while other threads may still be in the runtime. The process's end frees
/// everything.
#[apply(export)]
fn hsa_shut_down() -> Status {
    Ok(())
}

#[apply(export)]
unsafe fn hsa_system_get_info(attribute: hsa_system_info_t, answer: Untyped) -> Status {
    // SAFETY: the caller has room for the attribute's type, which each arm gives.
    unsafe {
        match attribute {
            HSA_SYSTEM_INFO_VERSION_MAJOR | HSA_SYSTEM_INFO_VERSION_MINOR => answer.set(1u16),
            HSA_SYSTEM_INFO_TIMESTAMP => answer.set(vgpu_core::nanoseconds()),
            HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY => answer.set(1_000_000_000u64),
            HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED => {
                answer.set(runtime().host_memory == HostMemory::Migrating)
            }
            HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT | HSA_AMD_SYSTEM_INFO_XNACK_ENABLED => {
                answer.set(false)
            }
            HSA_AMD_SYSTEM_INFO_VIRTUAL_MEM_API_SUPPORTED => answer.set(true),
            _ => Err(Error::INVALID_ARGUMENT),
        }
    }
}

#[apply(export)]
fn hsa_system_extension_supported(
    extension: u16,
    major: u16,
    minor: u16,
    supported: Out<bool>,
) -> Status {
    let is_known = matches!(extension.into(), HSA_EXTENSION_IMAGES | HSA_EXTENSION_AMD_LOADER);
    supported.set(is_known && (major, minor) == (1, 0))
}

#[apply(export)]
unsafe fn hsa_system_get_major_extension_table(
    extension: u16,
    major: u16,
    size: usize,
    table: Untyped,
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
        Some(functions) if (extension.into(), major) == (HSA_EXTENSION_AMD_LOADER, 1) => {
            // SAFETY: the table has `size` bytes, which is room for these.
            unsafe { table.out_list().fill(functions.len(), functions.iter().copied()) }
        }
        _ => Err(Error::INVALID_ARGUMENT),
    }
}

#[apply(export)]
fn hsa_amd_enable_logging(_flags: usize, _file: usize) -> Status {
    refuse("the logging of AMD's runtime")
}
