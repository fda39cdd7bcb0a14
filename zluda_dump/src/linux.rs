//! What the tracer asks of the system, on Linux.

use std::ffi::c_void;
use std::ops::Range;

pub fn thread() -> i32 {
    // SAFETY: it has no preconditions.
    unsafe { libc::gettid() }
}

/// As cudart's handshake identifies a thread.
pub fn handshake_thread() -> u32 {
    // SAFETY: it has no preconditions.
    unsafe { libc::pthread_self() as u32 }
}

/// The program's memory, read through the kernel.
pub fn peek(address: usize, size: usize) -> Option<Vec<u8>> {
    let mut bytes = vec![0u8; size];
    let to = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: size };
    let from = libc::iovec { iov_base: address as *mut c_void, iov_len: size };
    // SAFETY: `to` is our buffer, and the kernel checks `from`.
    (unsafe { libc::process_vm_readv(libc::getpid(), &to, 1, &from, 1, 0) } == size as isize)
        .then_some(bytes)
}

pub fn code_ranges() -> Vec<Range<usize>> {
    let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
    let range = |line: &str| {
        let (addresses, permissions) = line.split_once(' ')?;
        let (start, end) = addresses.split_once('-').filter(|_| permissions.starts_with("r-x"))?;
        Some(usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?)
    };
    String::from_utf8_lossy(&maps).lines().filter_map(range).collect()
}
