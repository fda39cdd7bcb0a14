//! CUDA 13's runtime for Windows, served by CUDA 12's.
//!
//! `cudart64_13.dll` is a stub, as later releases' static library is, and the runtime itself comes with
//! NVIDIA's display driver. A stub asks the driver's private table for a resolver, and asks that for each of
//! its functions by number. CUDA 12's DLL is a whole runtime, so most numbers lead straight to one of
//! its functions. `changed` adapts those whose arguments differ, and the rest are refused by name.
//!
//! numbers.txt lists what the stubs of 13.0 to 13.5 were seen to ask for when each export was called.

#![cfg(windows)]

mod changed;

use std::ffi::{CStr, c_char, c_int};
use std::sync::LazyLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use cuda_types::{CUDA_ERROR_NOT_SUPPORTED, CUDA_SUCCESS, CUresult};
use libloading::Library;

const FILE_NAME: &str = "cudart64_12.dll";

/// `cudaErrorNotSupported`.
const NOT_SUPPORTED: c_int = 801;

/// The newest release among the process's stubs, as `cudaRuntimeGetVersion` gives it.
static VERSION: AtomicU32 = AtomicU32::new(0);

/// The private table that the stubs ask for.
#[repr(C)]
pub struct Table {
    size: usize,
    load: unsafe extern "C" fn(*const c_char, &mut Option<Resolver>) -> CUresult,
}

pub static TABLE: Table = Table { size: size_of::<Table>(), load };

#[repr(C)]
struct Request {
    size: usize,
    number: u32,
    _padding: u32,
    version: u32,
}

type Resolver = extern "C" fn(&Request) -> usize;

/// The copy in our folder, or else the one that the program itself would get.
static RUNTIME: LazyLock<Option<Library>> = LazyLock::new(|| {
    let path = host::paths::companion(FILE_NAME).unwrap_or_else(|| FILE_NAME.into());
    // SAFETY: a DLL of this name is NVIDIA's runtime.
    unsafe { Library::new(path) }.ok()
});

/// The address of a function of CUDA 12's runtime.
fn older(name: &str) -> Option<usize> {
    // SAFETY: only its address is taken.
    unsafe { RUNTIME.as_ref()?.get::<usize>(name.as_bytes()) }.ok().map(|symbol| *symbol)
}

unsafe extern "C" fn load(name: *const c_char, resolver: &mut Option<Resolver>) -> CUresult {
    // SAFETY: the stub passes a file's name.
    let name = unsafe { CStr::from_ptr(name) };
    if name != c"nvcudart_hybrid64.dll" {
        host::log::error(format_args!("not supported: {name:?}, of NVIDIA's display driver"));
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    // Release 12.8 brought this function.
    if older("cudaMemcpyBatchAsync").is_none() {
        host::log::error(format_args!(
            "this program uses CUDA 13's runtime, which on Windows is part of NVIDIA's display \
             driver. CUDA 12's can take its place: put {FILE_NAME}, of release 12.8 or later, beside \
             our nvcuda.dll. `py -m pip install --target cuda12 nvidia-cuda-runtime-cu12` fetches \
             it into cuda12\\nvidia\\cuda_runtime\\bin."
        ));
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    *resolver = Some(resolve);
    CUDA_SUCCESS
}

fn name_of(number: usize) -> Option<&'static str> {
    let mut rows = include_str!("numbers.txt").lines().filter_map(|line| line.split_once(' '));
    rows.find(|row| row.0.parse() == Ok(number)).map(|row| row.1)
}

extern "C" fn resolve(request: &Request) -> usize {
    VERSION.fetch_max(request.version, Relaxed);
    let number = request.number as usize;
    let served = name_of(number).and_then(|name| changed::find(name).or_else(|| newest(name)));
    let refusals = REFUSALS.as_flattened();
    served.unwrap_or(refusals[number.min(refusals.len() - 1)] as usize)
}

/// CUDA 13 kept only the newest revision of each function, and gave it the plain name.
fn newest(name: &str) -> Option<usize> {
    let (plain, stream) = name.strip_suffix("_ptsz").map_or((name, ""), |plain| (plain, "_ptsz"));
    ["_v3", "_v2", ""].iter().find_map(|revision| older(&format!("{plain}{revision}{stream}")))
}

macro_rules! refusals {
    ($($digit:literal)*) => { refusals!(@rows [$($digit)*] $($digit)*) };
    (@rows $lows:tt $($high:literal)*) => { [$(refusals!(@row $high $lows)),*] };
    (@row $high:literal [$($low:literal)*]) => { [$(refusal::<{ $high * BASE + $low }>),*] };
}

const BASE: usize = 26;

/// A refusal must know which function it stands for, and only its address can say.
static REFUSALS: [[extern "C" fn() -> c_int; BASE]; BASE] =
    refusals!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25);

extern "C" fn refusal<const NUMBER: usize>() -> c_int {
    refuse(NUMBER)
}

#[inline(never)]
fn refuse(number: usize) -> c_int {
    let name = name_of(number).unwrap_or("a function newer than 13.5");
    host::log::error(format_args!("not supported: {name}, in CUDA 13's runtime for Windows"));
    NOT_SUPPORTED
}
