//! One of NVIDIA's libraries at one major release. Every folder here builds this file.
//!
//! The folder's `symbols.rs`, which `cargo xtask bindgen` writes, names the library's table of
//! bindings and lists all that NVIDIA's file exports. Each symbol is of one of these kinds:
//!
//! | Kind | The exported function |
//! | --- | --- |
//! | `bound` | Has the header's signature, and calls the table's function of the same name |
//! | `unbound` | Says why it is refused, and returns the library's "not supported" |
//! | `unbound_without_status` | Says why it is refused, and returns zero |
//! | `undocumented` | Is in no header, and is treated as `unbound` |

#![allow(nonstandard_style, unsafe_op_in_unsafe_fn, clippy::too_many_arguments)]

use library_common::export::{Release, Text};

macro_rules! symbols {
    (table: $table:ident, version: $version:expr; $($symbol:ident: $kind:ident,)*) => {
        use implementation::$table::types::*;
        use implementation::$table::{self as table, signature};

        static RELEASE: Release = Release {
            table: &table::TABLE,
            version: $version,
            symbols: &[$((stringify!($symbol), export!(@is_documented $kind))),*],
        };

        $(export!($kind $symbol);)*

        // rustc gives no version to what it exports. It does not see symbols made in assembly, so
        // those are left to the build script's version script, which LLD accepts as a second one.
        #[cfg(versioned)]
        std::arch::global_asm!(
            $(
                concat!(".globl ", stringify!($symbol)),
                concat!(".type ", stringify!($symbol), ", @function"),
                concat!(stringify!($symbol), ": jmp {}"),
            )*
            $(sym $symbol,)*
        );
    };
}

macro_rules! export {
    (@is_documented undocumented) => { false };
    (@is_documented $kind:ident) => { true };

    (bound $symbol:ident) => { signature!($symbol, export,); };
    (fn $symbol:ident($($name:ident: $type:ty),*) -> $returns:ty;) => {
        #[cfg_attr(not(versioned), unsafe(no_mangle))]
        unsafe extern "C" fn $symbol($($name: $type),*) -> $returns {
            table::$symbol(&RELEASE, $($name),*)
        }
    };

    // A refusal reads no argument, and in C the caller removes them, so it declares none.
    (undocumented $symbol:ident) => { export!(unbound $symbol); };
    (unbound $symbol:ident) => {
        #[cfg_attr(not(versioned), unsafe(no_mangle))]
        extern "C" fn $symbol() -> u32 {
            refuse(stringify!($symbol))
        }
    };
    (unbound_without_status $symbol:ident) => {
        #[cfg_attr(not(versioned), unsafe(no_mangle))]
        extern "C" fn $symbol() -> usize {
            refuse(stringify!($symbol));
            0
        }
    };
}

include!(concat!(env!("CARGO_MANIFEST_DIR"), "/symbols.rs"));

#[inline(never)]
fn refuse(symbol: &'static str) -> u32 {
    table::status::of(RELEASE.refuse(symbol), RELEASE.version).0
}

#[unsafe(no_mangle)]
extern "C" fn zludaRefusal(symbol: Text) -> *const std::ffi::c_char {
    RELEASE.ask_refusal(symbol)
}
