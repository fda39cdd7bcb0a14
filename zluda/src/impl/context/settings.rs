//! A context's flags, limits and preferences.
//!
//! AMD's caches and shared memory are separate and have one bank size, so those preferences are
//! only kept to be read back, as on NVIDIA's GPUs that cannot honour them.

use std::ops::RangeInclusive;

use jit::Variant;

use super::Context;
use super::{current, stack};
use crate::prelude::*;

pub struct Settings {
    pub flags: c_uint,
    /// Uses of `cuCtxAttach` that no `cuCtxDetach` has matched.
    pub attachments: u32,
    /// The IDs of the contexts whose memory this one may use.
    pub peers: Vec<u64>,
    pub stack: StackLimit,
    pub printf_bytes: usize,
    pub heap_bytes: usize,
    fetch_granularity: usize,
    pending_launches: usize,
    /// No kernel can wait for its children, so this is only read back.
    sync_depth: usize,
    pub cache: CUfunc_cache,
}

#[derive(Clone, Copy)]
pub struct StackLimit {
    pub bytes: u32,
    /// Whether HIP's own stack has room for that much recursion.
    pub is_granted: bool,
}

/// A frame of AMD code saves more registers than a program has budgeted for.
const FRAME_GROWTH: usize = 4;

impl Settings {
    pub fn new(flags: c_uint) -> Self {
        Self {
            flags,
            attachments: 0,
            peers: Vec::new(),
            stack: StackLimit { bytes: Variant::DEFAULT_STACK_LIMIT, is_granted: true },
            printf_bytes: 8 << 20,
            heap_bytes: 8 << 20,
            fetch_granularity: 64,
            pending_launches: 2048,
            sync_depth: 2,
            cache: CU_FUNC_CACHE_PREFER_NONE,
        }
    }
}

pub fn check_flags(flags: c_uint) -> Result {
    ensure(flags & !CU_CTX_FLAGS_MASK == 0 && (flags & CU_CTX_SCHED_MASK).count_ones() <= 1)?;
    if flags & (CU_CTX_COREDUMP_ENABLE | CU_CTX_USER_COREDUMP_ENABLE) != 0 {
        return unsupported("GPU core dumps");
    }
    Ok(())
}

impl Context {
    /// Returns the most stack that any of the device's contexts is now sure to get.
    ///
    /// Quirk: HIP has one stack size for a GPU, so it gets the largest that a context there wants.
    pub(super) fn apply_stack_size(&self) -> Result<usize> {
        let neighbours = Self::table().all().filter(|other| other.device == self.device);
        let largest = neighbours.map(|other| other.settings.lock().stack.bytes).max();
        let bytes = largest.unwrap_or(0) as usize * FRAME_GROWTH;
        self.device.gpu.set_stack_size(bytes, self.device.target.wave_lanes())
    }

    /// CUDA lets a driver lower a limit to what the hardware allows, if it reads back the lower one.
    fn set_stack_size(&self, wanted: usize) -> Result {
        let bytes = wanted.min(self.device.target.most_stack_bytes() as usize);
        if bytes < wanted {
            host::log::warning(format_args!(
                "not supported: a stack of {wanted} bytes; on this GPU the limit is now {bytes}"
            ));
        }
        self.settings.lock().stack = StackLimit { bytes: bytes as u32, is_granted: false };
        let granted = self.apply_stack_size()?;
        let stack = &mut self.settings.lock().stack;
        stack.is_granted = granted >= stack.bytes as usize * FRAME_GROWTH;
        Ok(())
    }

    pub fn limit(self: &Arc<Self>, limit: CUlimit) -> Result<usize> {
        let settings = self.owner().settings.lock();
        Ok(match limit {
            CU_LIMIT_STACK_SIZE => settings.stack.bytes as usize,
            CU_LIMIT_PRINTF_FIFO_SIZE => settings.printf_bytes,
            CU_LIMIT_MALLOC_HEAP_SIZE => settings.heap_bytes,
            CU_LIMIT_MAX_L2_FETCH_GRANULARITY => settings.fetch_granularity,
            CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT => settings.pending_launches,
            CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH => settings.sync_depth,
            CU_LIMIT_PERSISTING_L2_CACHE_SIZE | CU_LIMIT_CIG_ENABLED => 0,
            CU_LIMIT_SHMEM_SIZE => self.device.max_shared_bytes() as usize,
            _ if limit < CU_LIMIT_MAX => return Err(Error::UnsupportedLimit),
            _ => return Err(Error::InvalidValue),
        })
    }

    /// The priorities that its streams can have. A smaller number is more urgent.
    pub fn priorities(&self) -> RangeInclusive<c_int> {
        if self.share().is_some() { 0..=0 } else { hip::PRIORITIES }
    }
}

pub fn flags(out: Out<c_uint>) -> Result {
    let context = stack::top()?;
    // A primary context always maps host memory.
    let implied = if let super::Kind::Created = context.kind { 0 } else { CU_CTX_MAP_HOST };
    out.set(context.settings.lock().flags | implied)
}

pub fn set_flags(flags: c_uint) -> Result {
    let context = current()?;
    check_flags(flags)?;
    context.settings.lock().flags = flags;
    Ok(())
}

pub fn limit(out: Out<usize>, limit: CUlimit) -> Result {
    out.set(current()?.limit(limit)?)
}

pub fn set_limit(limit: CUlimit, value: usize) -> Result {
    const MAX_STACK_BYTES: usize = 512 << 10;
    let context = current()?;
    let context = context.owner();
    let mut settings = context.settings.lock();
    match limit {
        CU_LIMIT_STACK_SIZE => {
            ensure(value <= MAX_STACK_BYTES)?;
            drop(settings);
            context.set_stack_size(value.next_multiple_of(16))?;
        }
        CU_LIMIT_PRINTF_FIFO_SIZE => {
            drop(settings);
            context.set_printf_limit(value)?;
        }
        CU_LIMIT_MALLOC_HEAP_SIZE => {
            drop(settings);
            context.set_heap_limit(value)?;
        }
        CU_LIMIT_MAX_L2_FETCH_GRANULARITY => {
            ensure(value <= 128)?;
            settings.fetch_granularity = value;
        }
        CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT => settings.pending_launches = value.max(32),
        CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH => {
            ensure(value <= 24)?;
            settings.sync_depth = value;
        }
        CU_LIMIT_PERSISTING_L2_CACHE_SIZE => ensure(value == 0)?,
        _ if limit < CU_LIMIT_MAX => return Err(Error::UnsupportedLimit),
        _ => return Err(Error::InvalidValue),
    }
    Ok(())
}

pub fn check_cache_preference(preference: CUfunc_cache) -> Result {
    ensure(preference <= CU_FUNC_CACHE_PREFER_EQUAL)
}

pub fn cache_preference(out: Out<CUfunc_cache>) -> Result {
    out.set(current()?.settings.lock().cache)
}

pub fn set_cache_preference(preference: CUfunc_cache) -> Result {
    let context = current()?;
    check_cache_preference(preference)?;
    context.settings.lock().cache = preference;
    Ok(())
}

pub fn bank_size(out: Out<CUsharedconfig>) -> Result {
    current()?;
    out.set(CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE)
}

pub fn set_bank_size(size: CUsharedconfig) -> Result {
    current()?;
    ensure(size <= CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE)
}

/// The device reports no room for persisting lines, so there are none to reset.
pub fn reset_persisting_cache() -> Result {
    current().map(drop)
}

pub fn priority_range(least: MaybeOut<c_int>, greatest: MaybeOut<c_int>) -> Result {
    let priorities = current()?.priorities();
    least.set(*priorities.end());
    greatest.set(*priorities.start());
    Ok(())
}

pub fn affinity(out: Out<CUexecAffinityParam>, kind: CUexecAffinityType) -> Result {
    let context = current()?;
    require(kind == CU_EXEC_AFFINITY_TYPE_SM_COUNT, Error::UnsupportedExecAffinity)?;
    let mut affinity = CUexecAffinityParam { type_: kind, ..Default::default() };
    affinity.param.smCount.val = context.multiprocessors();
    out.set(affinity)
}
