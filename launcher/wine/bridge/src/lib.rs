//! An `nvcuda.dll` for Wine and Proton that forwards each call to the Linux driver.
//!
//! CUDA's structures are the same on both systems. So only the calling convention changes, and what
//! `arguments` lists: callbacks, paths, LUIDs and shared handles. `tables` does the same for cudart's
//! private functions.

#![cfg(windows)]
#![allow(non_snake_case)]

mod arguments;
mod graphics;
mod tables;

use std::sync::OnceLock;

use arguments::Marshaller;
use cuda_base::ENTRY_POINTS;
use cuda_types::*;

fn library() -> Option<&'static linux_calls::Library> {
    static LIBRARY: OnceLock<Option<linux_calls::Library>> = OnceLock::new();
    let load = || {
        let path = std::env::var("ZLUDA_WINE_DRIVER").ok().filter(|path| !path.is_empty());
        let advise = |error: &String| {
            host::log::error(format_args!(
                "{error}; set ZLUDA_WINE_DRIVER to the Linux path of libcuda.so.1"
            ))
        };
        // SAFETY: the user says that this is a CUDA driver.
        let library =
            unsafe { linux_calls::Library::open(path.as_deref().unwrap_or("libcuda.so.1")) };
        library.inspect_err(advise).ok()
    };
    LIBRARY.get_or_init(load).as_ref()
}

/// The Linux driver's functions, in the order of [`ENTRY_POINTS`].
fn driver() -> Option<&'static [Option<usize>]> {
    static DRIVER: OnceLock<Option<Vec<Option<usize>>>> = OnceLock::new();
    let load = || {
        let library = library()?;
        Some(ENTRY_POINTS.iter().map(|entry| library.symbol(entry.symbol)).collect())
    };
    DRIVER.get_or_init(load).as_deref()
}

/// Our export for one of the Linux driver's functions.
fn own_function(linux: usize) -> usize {
    let index = driver().into_iter().flatten().position(|&address| address == Some(linux));
    index.map_or(0, |index| own_functions()[index] as usize)
}

macro_rules! export {
    ($($about:tt fn $symbol:ident($($parameter:ident: $type:ty),*);)*) => {
        #[allow(non_camel_case_types)]
        enum Index {
            $($symbol,)*
        }

        $(
            #[unsafe(no_mangle)]
            #[allow(unused_mut)]
            unsafe extern "C" fn $symbol($(mut $parameter: $type),*) -> CUresult {
                let Some(driver) = driver() else { return CUDA_ERROR_NO_DEVICE };
                let Some(address) = driver[Index::$symbol as usize] else { return CUDA_ERROR_NOT_SUPPORTED };
                let mut marshaller = Marshaller::new(stringify!($symbol));
                // SAFETY: the signature is the header's, and the program answers for the arguments.
                unsafe {
                    $(marshaller.pass(stringify!($parameter), &mut $parameter);)*
                    marshaller.make(|| linux_calls::call!(address, ($($parameter => $type),*) -> CUresult))
                }
            }
        )*

        fn own_functions() -> &'static [*const ()] {
            &[$($symbol as *const ()),*]
        }
    };
}
cuda_base::entry_points!(export);
