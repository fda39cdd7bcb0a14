//! The one list of CUDA's driver entry points: every revision and per-thread form of every function.
//!
//! [`entry_points!`] passes the list to a macro of yours, which makes exports, a loader or a tracer
//! from it. Each function returns `CUresult`, and the types are those of `cuda_types`. A row is:
//!
//! ```text
//! [cuMemcpyHtoD, 7000, cuMemcpyHtoD_v2, true] fn cuMemcpyHtoD_v2_ptds(dstDevice: CUdeviceptr, ...);
//! ```
//!
//! The brackets hold the name that `cuGetProcAddress` knows, the release that introduced this
//! symbol, the symbol without its per-thread suffix, and whether it has that suffix.
//! [`ENTRY_POINTS`] is the same list as data, and [`find`] is `cuGetProcAddress`'s rule.

use std::ffi::CStr;

use cuda_types::CUresult;

macro_rules! named {
    ($($constant:ident,)*) => { &[$((cuda_types::$constant, concat!(stringify!($constant), "\0"))),*] };
}

#[rustfmt::skip]
#[macro_use]
mod generated;
#[cfg(feature = "loader")]
pub mod loader;
pub mod private;
pub mod profiler;

#[derive(Clone, Copy, Debug)]
pub struct EntryPoint {
    pub symbol: &'static str,
    /// The symbol without any suffix.
    pub name: &'static str,
    /// The symbol without `_ptds` or `_ptsz`.
    pub plain: &'static str,
    /// Such as 12080 for CUDA 12.8.
    pub release: u32,
    /// Stream 0 means the thread's own stream, not the legacy one.
    pub per_thread: bool,
}

macro_rules! describe {
    ($([$name:ident, $release:literal, $plain:ident, $per_thread:literal]
       fn $symbol:ident $parameters:tt;)*) => {
        /// Sorted by name, then with per-thread forms last, then by release.
        pub const ENTRY_POINTS: &[EntryPoint] = &[$(EntryPoint {
            symbol: stringify!($symbol),
            name: stringify!($name),
            plain: stringify!($plain),
            release: $release,
            per_thread: $per_thread,
        }),*];
    };
}
entry_points!(describe);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Missing {
    UnknownName,
    /// The function was introduced after the release asked for.
    TooOld,
}

/// The index in [`ENTRY_POINTS`] of the newest revision of `name` that `release` had.
pub fn find(name: &str, release: u32, per_thread: bool) -> Result<usize, Missing> {
    let start = ENTRY_POINTS.partition_point(|entry| entry.name < name);
    let family = &ENTRY_POINTS[start..];
    let family = &family[..family.partition_point(|entry| entry.name == name)];
    if family.is_empty() {
        return Err(Missing::UnknownName);
    }
    let per_thread = per_thread && family.iter().any(|entry| entry.per_thread);
    let suits = |entry: &EntryPoint| entry.per_thread == per_thread && entry.release <= release;
    family.iter().rposition(suits).map(|index| start + index).ok_or(Missing::TooOld)
}

/// The constant's name, such as `CUDA_ERROR_INVALID_VALUE`.
pub fn error_name(code: CUresult) -> Option<&'static CStr> {
    let (_, name) = generated::ERROR_NAMES.iter().find(|(value, _)| *value == code)?;
    CStr::from_bytes_with_nul(name.as_bytes()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_list_is_sorted() {
        assert!(ENTRY_POINTS.is_sorted_by_key(|e| (e.name, e.per_thread, e.release)));
    }

    #[test]
    fn find_chooses_by_release_and_default_stream() {
        for (name, release, per_thread, expected) in [
            ("cuMemAlloc", 3010, false, Ok("cuMemAlloc")),
            ("cuMemAlloc", 3020, true, Ok("cuMemAlloc_v2")),
            ("cuMemcpyHtoD", 12000, true, Ok("cuMemcpyHtoD_v2_ptds")),
            ("cuCtxCreate", 12040, false, Ok("cuCtxCreate_v3")),
            ("cuStreamGetCaptureInfo", 11030, true, Ok("cuStreamGetCaptureInfo_v2_ptsz")),
            ("cuLibraryLoadData", 11080, false, Err(Missing::TooOld)),
            ("cuMemAlloc_v2", 12000, false, Err(Missing::UnknownName)),
            ("", 0, false, Err(Missing::UnknownName)),
        ] {
            let found = find(name, release, per_thread).map(|index| ENTRY_POINTS[index].symbol);
            assert_eq!(found, expected, "{name} at {release}");
        }
    }
}
