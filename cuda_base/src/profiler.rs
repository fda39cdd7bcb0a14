//! The private table through which our CUPTI watches the driver.

use std::ffi::c_char;

use cuda_types::{CUcontext, CUdevice};

/// The table [`PROFILER`](crate::private::PROFILER). Its functions work before `cuInit`. Neither it
/// nor the types that it names may change without a new ID.
#[repr(C)]
pub struct ProfilerTable {
    /// Sets the one observer of the process, and whether it hears of calls and work.
    /// Returns false, having done nothing, if there is another.
    pub observe: extern "C" fn(&'static Observer, is_tracing: bool) -> bool,
    /// Reports the times of all the work that has ended. It does not wait for the rest.
    pub collect: extern "C" fn(),
}

/// What the driver calls, on any thread. It may hold locks in all but `leave` and `context`.
#[repr(C)]
pub struct Observer {
    /// The clock of all the times here, in nanoseconds.
    pub now: extern "C" fn() -> u64,
    /// A call of the driver's or of cudart's begins on this thread. Calls nest.
    pub enter: extern "C" fn(),
    pub leave: unsafe extern "C" fn(&Call, status: u32),
    /// The number of the call that this thread is in, or 0.
    pub correlation: extern "C" fn() -> u32,
    /// Work is about to be queued. Returns a ticket for `timed`, or 0 if its times are not wanted.
    pub queued: unsafe extern "C" fn(&Work, &Origin) -> u64,
    /// Called once for each ticket, with null if the work failed.
    pub timed: extern "C" fn(ticket: u64, Option<&Interval>),
    /// This thread has waited for a kernel to be compiled and loaded.
    pub compiled: extern "C" fn(&Interval),
    /// A context has been made, or is about to end.
    pub context: extern "C" fn(CUcontext, is_new: bool),
}

#[repr(C)]
pub enum Call {
    /// The exported symbol, which lasts for good.
    Driver(*const c_char),
    /// cudart's own number for the function, which is also CUPTI's.
    Runtime(u32),
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Interval {
    pub start: u64,
    pub end: u64,
}

#[repr(C)]
pub struct Origin {
    pub device: CUdevice,
    /// As `cuCtxGetId` and `cuStreamGetId` give them.
    pub context: u64,
    pub stream: u64,
    pub correlation: u32,
}

#[repr(C)]
pub enum Work {
    Kernel(Kernel),
    Copy { to: Memory, from: Memory, bytes: u64, is_async: bool },
    Fill { memory: Memory, value: u32, bytes: u64, is_async: bool },
}

#[repr(C)]
pub struct Kernel {
    /// It lasts only for the call.
    pub name: *const c_char,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub registers: u32,
    pub static_shared_bytes: u32,
    pub dynamic_shared_bytes: u32,
    pub local_bytes: u32,
    pub is_cooperative: bool,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub enum Memory {
    Pageable,
    Pinned,
    Managed,
    Device,
    Array,
}
