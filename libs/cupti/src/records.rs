//! Activity records. Each kind has its newest structure, which begins with all the older ones.

use std::collections::HashSet;
use std::ffi::CStr;
use std::sync::LazyLock;

use cuda_base::profiler::{Interval, Kernel, Memory, Origin, Work};
use library_types::cupti::*;
use parking_lot::Mutex;

use crate::clock;

/// The bytes that a record takes in a buffer, if we make its kind.
pub fn size(kind: CUpti_ActivityKind) -> Option<usize> {
    Some(match kind {
        CUPTI_ACTIVITY_KIND_KERNEL | CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL => {
            size_of::<CUpti_ActivityKernel13>()
        }
        CUPTI_ACTIVITY_KIND_MEMCPY => size_of::<CUpti_ActivityMemcpy7>(),
        CUPTI_ACTIVITY_KIND_MEMSET => size_of::<CUpti_ActivityMemset5>(),
        CUPTI_ACTIVITY_KIND_DRIVER | CUPTI_ACTIVITY_KIND_RUNTIME => size_of::<CUpti_ActivityAPI>(),
        CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION => size_of::<CUpti_ActivityExternalCorrelation>(),
        CUPTI_ACTIVITY_KIND_OVERHEAD => size_of::<CUpti_ActivityOverhead3>(),
        _ => return None,
    })
}

#[derive(Clone, Copy)]
pub enum Record {
    Kernel(CUpti_ActivityKernel13),
    Copy(CUpti_ActivityMemcpy7),
    Fill(CUpti_ActivityMemset5),
    Call(CUpti_ActivityAPI),
    External(CUpti_ActivityExternalCorrelation),
    Overhead(CUpti_ActivityOverhead3),
}

// SAFETY: the only pointer that is not null is to a name, which lasts for good and never changes.
unsafe impl Send for Record {}

/// Programs keep the names after they have freed the buffers and unloaded the kernels.
fn lasting(name: &CStr) -> &'static CStr {
    static NAMES: LazyLock<Mutex<HashSet<&CStr>>> = LazyLock::new(Mutex::default);
    let mut names = NAMES.lock();
    let kept = names.get(name).copied().unwrap_or_else(|| Box::leak(name.into()));
    names.insert(kept);
    kept
}

fn memory_kind(memory: Memory) -> u8 {
    let kind = match memory {
        Memory::Pageable => CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE,
        Memory::Pinned => CUPTI_ACTIVITY_MEMORY_KIND_PINNED,
        Memory::Managed => CUPTI_ACTIVITY_MEMORY_KIND_MANAGED,
        Memory::Device => CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
        Memory::Array => CUPTI_ACTIVITY_MEMORY_KIND_ARRAY,
    };
    kind.0 as u8
}

fn copy_kind(from: Memory, to: Memory) -> u8 {
    use Memory::{Array, Device, Managed, Pageable, Pinned};
    let kind = match (from, to) {
        (Pageable | Pinned, Pageable | Pinned) => CUPTI_ACTIVITY_MEMCPY_KIND_HTOH,
        (Pageable | Pinned, Device | Managed) => CUPTI_ACTIVITY_MEMCPY_KIND_HTOD,
        (Pageable | Pinned, Array) => CUPTI_ACTIVITY_MEMCPY_KIND_HTOA,
        (Device | Managed, Pageable | Pinned) => CUPTI_ACTIVITY_MEMCPY_KIND_DTOH,
        (Device | Managed, Device | Managed) => CUPTI_ACTIVITY_MEMCPY_KIND_DTOD,
        (Device | Managed, Array) => CUPTI_ACTIVITY_MEMCPY_KIND_DTOA,
        (Array, Pageable | Pinned) => CUPTI_ACTIVITY_MEMCPY_KIND_ATOH,
        (Array, Device | Managed) => CUPTI_ACTIVITY_MEMCPY_KIND_ATOD,
        (Array, Array) => CUPTI_ACTIVITY_MEMCPY_KIND_ATOA,
    };
    kind.0 as u8
}

impl Record {
    /// A record without its times. `serial` tells launches apart.
    ///
    /// # Safety
    /// A kernel's name must be a C string.
    pub unsafe fn of(kind: CUpti_ActivityKind, work: &Work, origin: &Origin, serial: u64) -> Self {
        macro_rules! placed {
            ($type:ident { $($fields:tt)* }) => {
                $type {
                    kind,
                    deviceId: origin.device as u32,
                    contextId: origin.context as u32,
                    streamId: origin.stream as u32,
                    correlationId: origin.correlation,
                    $($fields)*
                    ..Default::default()
                }
            };
        }
        match *work {
            Work::Kernel(ref kernel @ Kernel { grid, block, .. }) => {
                // SAFETY: the caller's promise.
                let name = lasting(unsafe { CStr::from_ptr(kernel.name) });
                let launch = match kernel.is_cooperative {
                    true => CUPTI_ACTIVITY_LAUNCH_TYPE_COOPERATIVE_SINGLE_DEVICE,
                    false => CUPTI_ACTIVITY_LAUNCH_TYPE_REGULAR,
                };
                Self::Kernel(placed!(CUpti_ActivityKernel13 {
                    name: name.as_ptr(),
                    gridId: serial as i64,
                    gridX: grid[0] as i32,
                    gridY: grid[1] as i32,
                    gridZ: grid[2] as i32,
                    blockX: block[0] as i32,
                    blockY: block[1] as i32,
                    blockZ: block[2] as i32,
                    registersPerThread: kernel.registers as u16,
                    staticSharedMemory: kernel.static_shared_bytes as i32,
                    dynamicSharedMemory: kernel.dynamic_shared_bytes as i32,
                    localMemoryPerThread: kernel.local_bytes,
                    launchType: launch.0 as u8,
                }))
            }
            Work::Copy { to, from, bytes, is_async } => {
                Self::Copy(placed!(CUpti_ActivityMemcpy7 {
                    copyKind: copy_kind(from, to),
                    srcKind: memory_kind(from),
                    dstKind: memory_kind(to),
                    flags: if is_async { CUPTI_ACTIVITY_FLAG_MEMCPY_ASYNC.0 as u8 } else { 0 },
                    bytes,
                    copyCount: 1,
                }))
            }
            Work::Fill { memory, value, bytes, is_async } => {
                Self::Fill(placed!(CUpti_ActivityMemset5 {
                    memoryKind: memory_kind(memory).into(),
                    flags: if is_async { CUPTI_ACTIVITY_FLAG_MEMSET_ASYNC.0 as u16 } else { 0 },
                    value,
                    bytes,
                }))
            }
        }
    }

    pub fn during(mut self, times: Interval) -> Self {
        let [start, end] = clock::to_programs([times.start, times.end]);
        match &mut self {
            Self::Kernel(it) => (it.start, it.end) = (start, end),
            Self::Copy(it) => (it.start, it.end) = (start, end),
            Self::Fill(it) => (it.start, it.end) = (start, end),
            Self::Call(it) => (it.start, it.end) = (start, end),
            Self::Overhead(it) => (it.start, it.end) = (start, end),
            Self::External(_) => {}
        }
        self
    }

    /// Its structure's address and size.
    pub fn bytes(&self) -> (*const u8, usize) {
        fn of<T>(structure: &T) -> (*const u8, usize) {
            (std::ptr::from_ref(structure).cast(), size_of::<T>())
        }
        match self {
            Self::Kernel(it) => of(it),
            Self::Copy(it) => of(it),
            Self::Fill(it) => of(it),
            Self::Call(it) => of(it),
            Self::External(it) => of(it),
            Self::Overhead(it) => of(it),
        }
    }
}
