//! Lets the tests run our Windows driver under Wine. Copied to HIP's and comgr's Windows names, this
//! DLL forwards to the Linux libraries that `WINE_ROCM` lists, in the order to load them.

#![cfg(windows)]
#![allow(non_snake_case)]

use std::any::Any;
use std::ffi::*;
use std::sync::{LazyLock, OnceLock};

use hip_runtime_sys::*;
use linux_calls::{Caller, Library};

type Handle = u64;
type Kind = u32;

fn find(name: &str) -> Option<usize> {
    static LIBRARIES: LazyLock<Vec<Library>> = LazyLock::new(|| {
        let paths = std::env::var("WINE_ROCM").expect("WINE_ROCM");
        // SAFETY: the test names ROCm's libraries.
        paths.split(':').map(|path| unsafe { Library::open(path) }.unwrap()).collect()
    });
    LIBRARIES.iter().find_map(|library| library.symbol(name))
}

/// Our driver gives HIP no other kind of callback. A file stands for the memory of a shared handle.
fn pass<T: 'static>(mut value: T) -> T {
    if let Some(callback) = (&mut value as &mut dyn Any).downcast_mut::<hipStreamCallback_t>() {
        let thunk =
            linux_calls::for_linux(callback.map_or(0, |it| it as usize), Caller::Library).unwrap();
        // SAFETY: only HIP calls the result.
        *callback = unsafe { std::mem::transmute::<usize, hipStreamCallback_t>(thunk) };
    }
    if let Some(given) =
        (&mut value as &mut dyn Any).downcast_mut::<*const hipExternalMemoryHandleDesc>()
    {
        // SAFETY: the driver gives a description with a handle.
        let (mut linux, handle) = unsafe { (**given, (**given).handle.win32.handle) };
        linux.type_ = hipExternalMemoryHandleTypeOpaqueFd;
        linux.handle.fd = linux_calls::descriptor(handle).unwrap();
        *given = Box::leak(Box::new(linux));
    }
    value
}

macro_rules! functions {
    ($(fn $name:ident $parameters:tt;)*) => { functions! { Hip, "": $($name $parameters;)* } };
    ($table:ident, $prefix:literal: $($name:ident($($parameter:ident: $type:ty),*);)*) => {$(
        #[unsafe(export_name = concat!($prefix, stringify!($name)))]
        unsafe extern "C" fn $name($($parameter: $type),*) -> u32 {
            static ADDRESS: OnceLock<Option<usize>> = OnceLock::new();
            let address = ADDRESS.get_or_init(|| find(concat!($prefix, stringify!($name))));
            // SAFETY: the signature is the header's, and the driver answers for the arguments.
            address.map_or(hipErrorNotSupported, |it| unsafe { linux_calls::call!(it, ($(pass($parameter) => $type),*) -> u32) })
        }
    )*};
}

include!(concat!(env!("OUT_DIR"), "/lists.rs"));
functions! { Comgr, "amd_comgr_": get_version(major: *mut usize, minor: *mut usize); }
