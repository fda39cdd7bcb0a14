//! What the tracer asks of the system, on Windows.

use std::ops::Range;

use windows_sys::Win32::System::Diagnostics::Debug::ReadProcessMemory;
use windows_sys::Win32::System::Memory::{
    MEMORY_BASIC_INFORMATION, PAGE_EXECUTE_READ, VirtualQuery,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, GetCurrentThreadId};

pub fn handshake_thread() -> u32 {
    // SAFETY: takes no arguments.
    unsafe { GetCurrentThreadId() }
}

pub fn thread() -> i32 {
    handshake_thread() as i32
}

/// The program's memory, read through the kernel.
pub fn peek(address: usize, size: usize) -> Option<Vec<u8>> {
    let mut bytes = vec![0u8; size];
    // SAFETY: the buffer is ours, and the kernel checks the address.
    let read = unsafe {
        ReadProcessMemory(
            GetCurrentProcess(),
            address as _,
            bytes.as_mut_ptr().cast(),
            size,
            &mut 0,
        )
    };
    (read != 0).then_some(bytes)
}

pub fn code_ranges() -> Vec<Range<usize>> {
    let (mut ranges, mut start, mut region) = (Vec::new(), 0, MEMORY_BASIC_INFORMATION::default());
    // SAFETY: the result has the size given.
    while unsafe { VirtualQuery(start as _, &mut region, size_of_val(&region)) } != 0 {
        ranges.extend(
            (region.Protect == PAGE_EXECUTE_READ).then_some(start..start + region.RegionSize),
        );
        start += region.RegionSize;
    }
    ranges
}
