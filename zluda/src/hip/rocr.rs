//! The few calls that go past HIP to ROCr, the runtime under it on Linux. The signatures and numbers
//! are those of hsa.h and hsa_ext_amd.h.

use std::ffi::{c_uint, c_void};
use std::sync::LazyLock;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::Duration;

use host::rocm::fault;
use libloading::Library;

use super::Gpu;
use crate::error::{Error, Result};

const SUCCESS: u32 = 0;

type Agent = u64;
type Handler = unsafe extern "C" fn(i64, *mut c_void) -> bool;
type Visitor = extern "C" fn(Agent, &mut Vec<Agent>) -> u32;

/// # Safety
/// `F` must be the function's type.
unsafe fn function<F: Copy>(name: &str) -> Option<F> {
    // SAFETY: HIP has loaded the library already.
    static ROCR: LazyLock<Option<Library>> =
        LazyLock::new(|| unsafe { Library::new("libhsa-runtime64.so.1") }.ok());
    // SAFETY: the caller's promise.
    unsafe { ROCR.as_ref()?.get::<F>(name.as_bytes()) }.ok().map(|function| *function)
}

/// Quirk: HIP's destructor stops ROCr, which frees what waiting threads look at, and joins the thread
/// that may have called `exit` from a host function. ROCr counts its users, so one more prevents that.
pub fn keep_rocr_running() -> Option<()> {
    // SAFETY: that is its type.
    unsafe { (function::<unsafe extern "C" fn() -> u32>("hsa_init")?() == SUCCESS).then_some(()) }
}

/// Quirk: HIP releases finished work in handlers on a thread of ROCr's, and at exit frees its devices
/// without waiting for that thread. The thread runs one handler at a time, so this waits for ours.
pub fn drain_handlers() -> Option<()> {
    const IS_ZERO: u32 = 0;
    unsafe extern "C" fn report(_: i64, done: *mut c_void) -> bool {
        // SAFETY: the sender was boxed for this one call.
        let _ = unsafe { Box::from_raw(done.cast::<SyncSender<()>>()) }.send(());
        false
    }
    // SAFETY: these are the functions' types.
    unsafe {
        let create: unsafe extern "C" fn(i64, u32, usize, &mut u64) -> u32 =
            function("hsa_signal_create")?;
        let watch: unsafe extern "C" fn(u64, u32, i64, Handler, *mut c_void) -> u32 =
            function("hsa_amd_signal_async_handler")?;
        let mut signal = 0;
        (create(0, 0, 0, &mut signal) == SUCCESS).then_some(())?;
        // Handlers that are due together may run in any order, so the first of ours can overtake.
        (0..2).try_for_each(|_| {
            let (done, waiting) = sync_channel::<()>(1);
            let status = watch(signal, IS_ZERO, 0, report, Box::into_raw(Box::new(done)).cast());
            (status == SUCCESS).then(|| waiting.recv_timeout(Duration::from_secs(1)).ok())?
        })
    }
}

/// ROCr's name for the GPU at a PCI domain, bus and device.
fn agent_at(address: [u32; 3]) -> Option<Agent> {
    const DEVICE_TYPE: u32 = 17;
    const GPU: u32 = 1;
    const BDF: u32 = 0xa006;
    const DOMAIN: u32 = 0xa00f;
    extern "C" fn push(agent: Agent, all: &mut Vec<Agent>) -> u32 {
        all.push(agent);
        SUCCESS
    }
    // SAFETY: these are the functions' types, and each of the attributes has 32 bits.
    unsafe {
        let each: unsafe extern "C" fn(Visitor, &mut Vec<Agent>) -> u32 =
            function("hsa_iterate_agents")?;
        let info: unsafe extern "C" fn(Agent, u32, &mut u32) -> u32 =
            function("hsa_agent_get_info")?;
        let ask = |agent, attribute| {
            let mut value = 0;
            (info(agent, attribute, &mut value) == SUCCESS).then_some(value)
        };
        let place = |agent| {
            let bdf = ask(agent, BDF)?;
            Some([ask(agent, DOMAIN)?, bdf >> 8 & 0xff, bdf >> 3 & 0x1f])
        };
        let mut all = Vec::new();
        each(push, &mut all);
        all.into_iter().find(|&it| ask(it, DEVICE_TYPE) == Some(GPU) && place(it) == Some(address))
    }
}

/// Sets a GPU's access to a mapping. `flags` are CUDA's, which ROCr shares.
///
/// Quirk: HIP 7.0 to 7.2 refuse a mapping whose size is not a sum of those that its reservation begins
/// with. Otherwise HIP only makes this call.
pub(super) fn set_access(address: u64, size: usize, gpu: Gpu, flags: c_uint) -> Result {
    #[repr(C)]
    struct Access(c_uint, Agent);
    let hip = gpu.properties()?;
    let set = || {
        let agent = agent_at([hip.pciDomainID, hip.pciBusID, hip.pciDeviceID].map(|it| it as u32))?;
        // SAFETY: that is its type, the range is mapped, and there is one description.
        unsafe {
            let set: unsafe extern "C" fn(u64, usize, &Access, usize) -> u32 =
                function("hsa_amd_vmem_set_access")?;
            (set(address, size, &Access(flags, agent), 1) == SUCCESS).then_some(())
        }
    };
    set().ok_or_else(|| {
        host::log::error("ROCr's hsa_amd_vmem_set_access failed");
        Error::InvalidValue
    })
}

/// Has kernels' faults reported to `handler`, if the runtime can do that.
pub fn report_faults_to(handler: fault::Handler) {
    // SAFETY: that is its type.
    if let Some(set) = unsafe { function::<extern "C" fn(fault::Handler)>(fault::SET_HANDLER) } {
        set(handler);
    }
}
