//! The C functions.

#![allow(non_snake_case)]

#[cfg(test)]
mod launch_path;
pub mod lookup;

use std::ffi::CStr;

use crate::abi::boundary;
use crate::bindings::{self, Status};
use crate::r#impl::activity;
use crate::r#impl::device::Device;
use crate::r#impl::stream::PerThreadScope;
use crate::prelude::*;

const fn c_text(text: &str) -> &CStr {
    match CStr::from_bytes_with_nul(text.as_bytes()) {
        Ok(text) => text,
        Err(_) => panic!("the text must end with its only NUL"),
    }
}

macro_rules! export {
    ($([$name:ident, $release:literal, $plain:ident, $per_thread:literal]
       fn $symbol:ident($($parameter:ident: $type:ty),*);)*) => {
        $(
            /// # Safety
            /// The arguments must be as CUDA's manual says. That is all that `argument` needs, and
            /// all that a function in `bindings` needs if it is unsafe.
            #[unsafe(no_mangle)]
            #[allow(unused_variables, unsafe_op_in_unsafe_fn)]
            unsafe extern "C" fn $symbol($($parameter: $type),*) -> CUresult {
                let _scope = $per_thread.then(PerThreadScope::enter);
                activity::observed(const { c_text(concat!(stringify!($symbol), "\0")) }, || {
                    boundary(stringify!($symbol), || {
                        bindings::$plain::call!($plain $(, argument(&$parameter)?)*)
                    })
                })
            }
        )*

        /// In the order of [`cuda_base::ENTRY_POINTS`].
        static ADDRESSES: &[AssertSend<*mut c_void>] =
            &[$(AssertSend::pointer($symbol as *mut c_void)),*];

        /// In the order of [`cuda_base::ENTRY_POINTS`].
        pub static STATUSES: &[Status] = &[$(bindings::$plain::STATUS),*];
    };
}
cuda_base::entry_points!(export);

/// For `zluda check` and the API suite: why an exported function is not supported, or null if it is.
#[unsafe(no_mangle)]
extern "C" fn zludaRefusal(symbol: ffi::Text<Error>) -> *const c_char {
    let symbol = symbol.get().map(CStr::to_bytes);
    let mut entries = cuda_base::ENTRY_POINTS.iter().zip(STATUSES);
    match entries.find(|(entry, _)| Ok(entry.symbol.as_bytes()) == symbol) {
        Some((_, Status::Refused(reason))) => reason.as_ptr(),
        _ => std::ptr::null(),
    }
}

/// For our tools: whether a device's link to host memory carries atomics.
#[unsafe(no_mangle)]
extern "C" fn zludaDeviceHasLinkAtomics(device: CUdevice) -> bool {
    Device::get(device).is_ok_and(Device::has_link_atomics)
}

/// For our tools: a device's target ID, such as `gfx1100`, or null if there is no such device.
#[unsafe(no_mangle)]
extern "C" fn zludaDeviceTarget(device: CUdevice) -> *const c_char {
    Device::get(device).map_or(std::ptr::null(), |device| device.properties.gcnArchName.as_ptr())
}

/// For our Direct3D functions, which under Wine are in the bridge. It takes the object over.
///
/// # Safety
/// As for [`Foreign::new`](graphics_apis::foreign::Foreign::new).
#[unsafe(no_mangle)]
unsafe extern "C" fn zludaGraphicsRegister(
    out: Out<CUgraphicsResource>,
    serve: graphics_apis::foreign::Serve,
    object: usize,
    flags: c_uint,
) -> CUresult {
    // SAFETY: the caller's promise.
    boundary("cuGraphicsD3D11RegisterResource", || unsafe {
        crate::r#impl::graphics::register_foreign(out, serve, object, flags)
    })
}
