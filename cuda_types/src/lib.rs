//! The types and constants of CUDA's driver interface, under their C names.
//!
//! Enumerations are integers with constants, since a caller may pass any value. Nearly everything
//! is generated; this file adds the macros that C writes as casts.

#[rustfmt::skip]
#[allow(clippy::all, clippy::undocumented_unsafe_blocks, nonstandard_style, unnecessary_transmutes)]
#[allow(unsafe_op_in_unsafe_fn)]
mod generated;

pub use core::ffi::{c_char, c_int, c_uchar, c_uint, c_ulonglong, c_ushort, c_void};
use core::ptr::without_provenance_mut;

pub use generated::*;

pub const CU_STREAM_LEGACY: CUstream = without_provenance_mut(1);
pub const CU_STREAM_PER_THREAD: CUstream = without_provenance_mut(2);
pub const CU_DEVICE_CPU: CUdevice = -1;
pub const CU_DEVICE_INVALID: CUdevice = -2;
