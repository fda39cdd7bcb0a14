//! Runs Windows programs under Wine, on our Windows driver and through the bridge.
//!
//! They are ignored unless asked for: `cargo xtask windows --test` builds the DLLs and runs them.

#![cfg(target_os = "linux")]

mod compilers;
mod graphics;
mod launcher;
mod libraries;
mod machine;
mod optix;
mod runtime;
mod scene;
