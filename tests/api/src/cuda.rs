//! The driver's functions. Each returns a [`Status`] that reports itself unless it is the expected one.
//!
//! They are not marked unsafe, though they are: cases misuse them on purpose, each in its own process.

#![allow(non_snake_case, clippy::too_many_arguments)]

use std::collections::BTreeSet;
use std::panic::Location;
use std::sync::{Mutex, OnceLock};

use cuda_base::ENTRY_POINTS;
use cuda_types::*;
use libloading::Library;

use crate::check::{self, Status};

/// The library, and whether to call its per-thread forms.
static DRIVER: OnceLock<(Library, bool)> = OnceLock::new();
static CALLED: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());

pub fn load(per_thread: bool) {
    // SAFETY: the library on the search path is the driver under test.
    let library = unsafe { Library::new("libcuda.so.1") }.expect("a CUDA driver");
    DRIVER.get_or_init(|| (library, per_thread));
}

pub fn is_per_thread() -> bool {
    DRIVER.get().is_some_and(|(_, per_thread)| *per_thread)
}

pub fn per_thread_form(symbol: &str) -> Option<&'static str> {
    ENTRY_POINTS
        .iter()
        .find(|entry| entry.per_thread && entry.plain == symbol)
        .map(|entry| entry.symbol)
}

pub fn called() -> Vec<&'static str> {
    CALLED.lock().unwrap().iter().copied().collect()
}

pub fn address(symbol: &str) -> Option<*mut c_void> {
    // SAFETY: only the symbol's address is read.
    unsafe { DRIVER.get()?.0.get::<*mut c_void>(symbol.as_bytes()) }.ok().map(|address| *address)
}

#[track_caller]
fn resolve(symbol: &'static str) -> *mut c_void {
    let symbol = is_per_thread().then(|| per_thread_form(symbol)).flatten().unwrap_or(symbol);
    CALLED.lock().unwrap().insert(symbol);
    check::entering(Location::caller());
    address(symbol).unwrap_or_else(|| panic!("the driver lacks {symbol}"))
}

pub struct Parameter {
    pub name: &'static str,
    /// Its type, as Rust spells it.
    pub kind: &'static str,
}

/// A function, for calling with arguments that are chosen at run time.
pub struct Signature {
    pub symbol: &'static str,
    pub parameters: &'static [Parameter],
    pub call: fn(*mut c_void, &[u64]) -> CUresult,
}

/// A value whose first bytes are those of `word`, and whose others are zero.
fn from_word<T>(word: u64) -> T {
    let words = [word, 0, 0, 0, 0, 0, 0, 0];
    // SAFETY: every parameter type is plain data of at most 64 bytes, which `transmute_copy` checks.
    unsafe { std::mem::transmute_copy(&words) }
}

macro_rules! functions {
    ($($facts:tt fn $symbol:ident($($parameter:ident: $type:ty),*);)*) => {
        pub const SIGNATURES: &[Signature] = &[$(Signature {
            symbol: stringify!($symbol),
            parameters: &[$(Parameter { name: stringify!($parameter), kind: stringify!($type) }),*],
            call: |address, words| {
                let mut _words = words.iter();
                // SAFETY: the signature is the header's. The trial answers for the arguments.
                unsafe {
                    std::mem::transmute::<*mut c_void, unsafe extern "C" fn($($type),*) -> CUresult>(address)(
                        $(from_word::<$type>(*_words.next().unwrap())),*
                    )
                }
            },
        }),*];
    $(
        #[allow(dead_code)]
        #[track_caller]
        pub fn $symbol($($parameter: $type),*) -> Status {
            let address = resolve(stringify!($symbol));
            // SAFETY: the signature is the header's. The case answers for the arguments.
            let code = unsafe {
                std::mem::transmute::<*mut c_void, unsafe extern "C" fn($($type),*) -> CUresult>(address)($($parameter),*)
            };
            Status::new(stringify!($symbol), code)
        }
    )*};
}
cuda_base::entry_points!(functions);
