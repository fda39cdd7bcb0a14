//! The undocumented tables of functions that cudart asks for with `cuGetExportTable`.
//!
//! A table is an array of pointers, whose first slot usually holds its size in bytes.
//! Slots that no cudart from 11.8 to 13.5 calls refuse, and say so.

use std::sync::atomic::AtomicU32;

use cuda_base::private::{self as known, Challenge};

use crate::abi::boundary;
use crate::r#impl::activity;
use crate::r#impl::context::Context;
use crate::r#impl::context::storage::{Destructor, Storage};
use crate::r#impl::context::{primary, stack};
use crate::r#impl::device::Device;
use crate::r#impl::driver;
use crate::r#impl::module;
use crate::r#impl::native;
use crate::r#impl::observer;
use crate::os;
use crate::prelude::*;

type Slot = AssertSend<*mut c_void>;

/// A table of `$length` slots with the given functions, and its size first unless one is given.
macro_rules! table {
    ($name:ident[$length:literal] { $($index:literal => $function:expr),* }) => {
        static $name: [Slot; $length] = {
            let mut slots = [Slot::pointer(unknown as *mut c_void); $length];
            slots[0] = Slot::pointer(std::ptr::without_provenance_mut(size_of::<[Slot; $length]>()));
            $(slots[$index] = Slot::pointer($function as *mut c_void);)*
            slots
        };
    };
}

table!(RUNTIME[13] {
    1 => load_module, 2 => primary_context, 6 => load_module, 7 => forget_fatbin, 8 => load_fatbin,
    12 => nothing_to_do
});
table!(HOOKS[7] {
    1 => observer::runtime_call, 2 => call_switches, 4 => nothing_to_do, 5 => nothing_to_do,
    6 => other_switches
});
table!(THREAD[4] { 2 => context_for_hooks });
table!(STORAGE[4] { 0 => store, 1 => remove, 2 => look_up });
table!(HANDSHAKE[3] { 1 => handshake });
table!(CONTEXT_CHECK[4] { 2 => check_context, 3 => nothing_to_do });
table!(EXTRA[5] {});

pub fn export_table(out: Out<*const c_void>, id: &CUuuid) -> Result {
    out.set(std::ptr::null())?;
    let table: &[Slot] = match u128::from_be_bytes(id.bytes.map(|byte| byte as u8)) {
        known::RUNTIME => &RUNTIME,
        known::HOOKS => &HOOKS,
        known::THREAD => &THREAD,
        known::STORAGE => &STORAGE,
        known::HANDSHAKE => &HANDSHAKE,
        known::CONTEXT_CHECK => &CONTEXT_CHECK,
        known::EXTRA => &EXTRA,
        known::LIBRARIES => return out.set((&raw const native::TABLE).cast()),
        known::PROFILER => return out.set((&raw const activity::TABLE).cast()),
        // cudart and NVRTC ask for these, and do well without them.
        known::PROBE | known::COMPILER => return Err(Error::InvalidValue),
        #[cfg(windows)]
        known::HYBRID => return out.set((&raw const cudart13::TABLE).cast()),
        known::FFT => {
            host::log::error(known::FFT_CURE);
            return Err(Error::InvalidValue);
        }
        other => {
            host::log::error(format_args!("not supported: the private driver table {other:032x}"));
            return Err(Error::InvalidValue);
        }
    };
    out.set(table.as_ptr().cast())
}

fn private_call(call: impl FnOnce() -> Result) -> CUresult {
    boundary("a private driver function", || driver::get().and_then(|_| call()))
}

extern "C" fn unknown() -> CUresult {
    crate::error::code(unsupported("a private driver function"))
}

extern "C" fn nothing_to_do() -> CUresult {
    CUDA_SUCCESS
}

/// We keep nothing about a fatbin but its module, which cudart unloads.
extern "C" fn forget_fatbin(_: *const c_void) {}

unsafe extern "C" fn load_module(out: Out<CUmodule>, image: *const c_void) -> CUresult {
    // SAFETY: cudart passes an image, as it would to `cuModuleLoadData`.
    private_call(|| unsafe { module::load_data(out.required()?, argument(&image)?) })
}

unsafe extern "C" fn load_fatbin(image: *const c_void, out: Out<CUmodule>) -> CUresult {
    // SAFETY: the arguments mean the same there.
    unsafe { load_module(out, image) }
}

extern "C" fn primary_context(out: Out<CUcontext>, device: CUdevice) -> CUresult {
    private_call(|| out.set(primary::peek(Device::get(device)?)?.raw()))
}

extern "C" fn call_switches(array: &mut *const AtomicU32, count: &mut usize) {
    (*array, *count) = (observer::RUNTIME_SWITCHES.as_ptr(), observer::RUNTIME_SWITCHES.len());
}

/// cudart calls a profiler's hooks for each switch that is not zero. Ours wants none of these.
extern "C" fn other_switches(array: &mut *const AtomicU32, count: &mut usize) {
    static OFF: [AtomicU32; 14] = [const { AtomicU32::new(0) }; _];
    (*array, *count) = (OFF.as_ptr(), OFF.len());
}

/// cudart only passes this, and what slots 4 and 5 of `HOOKS` make of it, to our hook, which reads neither.
extern "C" fn context_for_hooks(out: MaybeOut<CUcontext>) -> CUresult {
    out.set(std::ptr::null_mut());
    CUDA_SUCCESS
}

extern "C" fn check_context(_: CUcontext, out: Out<u32>, _: *mut *mut c_void) -> CUresult {
    private_call(|| out.set(0))
}

fn with_storage(raw: CUcontext, action: impl FnOnce(&Storage) -> Result) -> CUresult {
    private_call(|| {
        let context = if raw.is_null() { stack::top() } else { Context::find(raw) }?;
        require(context.is_alive(), Error::ContextIsDestroyed)?;
        action(&context.storage)
    })
}

unsafe extern "C" fn store(
    raw: CUcontext,
    key: usize,
    value: usize,
    destructor: Destructor,
) -> CUresult {
    with_storage(raw, |storage| {
        // SAFETY: cudart gave us this function to call with these arguments.
        unsafe { storage.insert(key, value, destructor) };
        Ok(())
    })
}

extern "C" fn remove(raw: CUcontext, key: usize) -> CUresult {
    with_storage(raw, |storage| {
        storage.remove(key);
        Ok(())
    })
}

extern "C" fn look_up(out: Out<usize>, raw: CUcontext, key: usize) -> CUresult {
    with_storage(raw, |storage| out.set(storage.get(key).ok_or(Error::InvalidHandle)?))
}

/// cudart does not start until this has answered three times, for its own version and the next two.
extern "C" fn handshake(selector: u32, time: u64, out: Out<[u8; 16]>) -> CUresult {
    private_call(|| {
        let challenge = Challenge {
            numbers: [driver::VERSION as u32, selector, std::process::id(), os::thread_id() as u32],
            addresses: [
                RUNTIME.as_ptr() as u64,
                HANDSHAKE.as_ptr() as u64,
                *HANDSHAKE[1] as u64,
                time,
            ],
            devices: Device::all()?
                .iter()
                .map(|device| (device.uuid, device.pci_address()))
                .collect(),
        };
        out.set(challenge.answer())
    })
}
