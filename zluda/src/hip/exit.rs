//! Leaving HIP fit for its own destructors.

use std::ffi::c_void;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::Duration;

type Handler = unsafe extern "C" fn(i64, *mut c_void) -> bool;

/// Quirk: HIP releases finished work in handlers on a thread of ROCr's, and at exit frees its devices
/// without waiting for that thread. The thread runs one handler at a time, so this waits for ours.
pub fn drain_handlers() -> Option<()> {
    const IS_ZERO: u32 = 0;
    unsafe extern "C" fn report(_: i64, done: *mut c_void) -> bool {
        // SAFETY: the sender was boxed for this one call.
        let _ = unsafe { Box::from_raw(done.cast::<SyncSender<()>>()) }.send(());
        false
    }
    // SAFETY: HIP has loaded the library, and these are the signatures of hsa.h and hsa_ext_amd.h.
    unsafe {
        let rocr = libloading::Library::new("libhsa-runtime64.so.1").ok()?;
        let create = rocr
            .get::<unsafe extern "C" fn(i64, u32, usize, &mut u64) -> u32>(b"hsa_signal_create")
            .ok()?;
        let watch = rocr
            .get::<unsafe extern "C" fn(u64, u32, i64, Handler, *mut c_void) -> u32>(
                b"hsa_amd_signal_async_handler",
            )
            .ok()?;
        let mut signal = 0;
        (create(0, 0, 0, &mut signal) == 0).then_some(())?;
        // Handlers that are due together may run in any order, so the first of ours can overtake.
        (0..2).try_for_each(|_| {
            let (done, waiting) = sync_channel::<()>(1);
            let status = watch(signal, IS_ZERO, 0, report, Box::into_raw(Box::new(done)).cast());
            (status == 0).then(|| waiting.recv_timeout(Duration::from_secs(1)).ok())?
        })
    }
}
