//! The C functions, and finding them by name.

#![allow(non_snake_case)]

#[cfg(test)]
mod launch_path;

use std::ffi::CStr;
use std::panic::{AssertUnwindSafe, catch_unwind};

use cuda_base::Missing;

use crate::abi::Argument;
use crate::error;
use crate::r#impl::array::{self, planar};
use crate::r#impl::context::{green, primary, settings, stack};
use crate::r#impl::graph::{executable, node, topology, user_object};
use crate::r#impl::launch::{legacy, multi_device};
use crate::r#impl::memory::{
    Route, allocate, batch, copy, external, fill, ipc, managed, mapping, pool,
};
use crate::r#impl::module::{function, library, occupancy};
use crate::r#impl::stream::{callback, capture, memory_operation, semaphore};
use crate::r#impl::texture::{object, reference};
use crate::r#impl::{
    device, driver, event, graph, graphics, launch, link, module, pointer, private, stream,
};
use crate::prelude::*;

/// Runs a call from C.
pub fn boundary(symbol: &str, call: impl FnOnce() -> Result) -> CUresult {
    catch_unwind(AssertUnwindSafe(call)).map_or_else(|_| panicked(symbol), error::code)
}

#[cold]
fn panicked(symbol: &str) -> CUresult {
    host::log::error(format_args!("{symbol} failed because of a fault in zluda; please report it"));
    CUDA_ERROR_UNKNOWN
}

macro_rules! export {
    ($([$name:ident, $release:literal, $plain:ident, $per_thread:literal]
       fn $symbol:ident($($parameter:ident: $type:ty),*);)*) => {
        $(
            #[unsafe(no_mangle)]
            #[allow(unused_variables, unsafe_op_in_unsafe_fn)]
            unsafe extern "C" fn $symbol($($parameter: $type),*) -> CUresult {
                let _scope = if $per_thread { Some(stream::PerThreadScope::enter()) } else { None };
                boundary(stringify!($symbol), || call!($plain $(, Argument::from_raw($parameter)?)*))
            }
        )*

        /// In the order of [`cuda_base::ENTRY_POINTS`].
        static ADDRESSES: &[Plain<*mut c_void>] = &[$(Plain($symbol as *mut c_void)),*];
    };
}
cuda_base::entry_points!(export);

/// For `zluda check`: why an exported function is not supported, or null if it is.
#[unsafe(no_mangle)]
unsafe extern "C" fn zludaRefusal(symbol: *const c_char) -> *const c_char {
    // SAFETY: the caller passes a C string.
    let symbol = unsafe { CStr::from_ptr(symbol) }.to_bytes();
    let entry = cuda_base::ENTRY_POINTS.iter().find(|entry| entry.symbol.as_bytes() == symbol);
    let reason = entry.and_then(|entry| crate::bindings::refusal(entry.plain));
    reason.map_or(std::ptr::null(), |reason| reason.as_ptr().cast())
}

/// For our tools: a device's target ID, such as `gfx1100`, or null if there is no such device.
#[unsafe(no_mangle)]
extern "C" fn zludaDeviceTarget(device: CUdevice) -> *const c_char {
    Device::get(device).map_or(std::ptr::null(), |device| device.properties.gcnArchName.as_ptr())
}

fn proc_address_v1(name: &CStr, out: Out<*mut c_void>, release: c_int, flags: u64) -> Result {
    require(look_up(name, out, release, flags)?.is_none(), Error::NotFound)
}

fn proc_address(
    name: &CStr,
    out: Out<*mut c_void>,
    release: c_int,
    flags: u64,
    status: MaybeOut<CUdriverProcAddressQueryResult>,
) -> Result {
    status.set(match look_up(name, out, release, flags)? {
        None => CU_GET_PROC_ADDRESS_SUCCESS,
        Some(Missing::UnknownName) => CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND,
        Some(Missing::TooOld) => CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT,
    });
    Ok(())
}

/// Stores the function's address, or null and says why.
fn look_up(
    name: &CStr,
    out: Out<*mut c_void>,
    release: c_int,
    flags: u64,
) -> Result<Option<Missing>> {
    let per_thread = u64::from(CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    ensure(flags <= per_thread)?;
    let found =
        cuda_base::find(&name.to_string_lossy(), release.max(0) as u32, flags == per_thread);
    out.set(found.map_or(std::ptr::null_mut(), |index| *ADDRESSES[index]))?;
    Ok(found.err())
}
