//! How many blocks of a kernel run at once.

use super::{Shape, configured};
use crate::r#impl::context;
use crate::r#impl::device::attribute::WARP_SIZE;
use crate::r#impl::module::function::Function;
use crate::prelude::*;

pub fn blocks_v1(
    out: Out<c_int>,
    function: Arc<Function>,
    threads: c_int,
    shared_bytes: usize,
) -> Result {
    blocks(out, function, threads, shared_bytes, CU_OCCUPANCY_DEFAULT)
}

pub fn blocks(
    out: Out<c_int>,
    function: Arc<Function>,
    threads: c_int,
    shared_bytes: usize,
    flags: u32,
) -> Result {
    context::current()?;
    ensure(threads > 0 && flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE)?;
    out.set(function.resident_blocks(threads as u32, shared_bytes)? as c_int)
}

pub unsafe fn best_block_size_v1(
    grid: Out<c_int>,
    block: Out<c_int>,
    function: Arc<Function>,
    shared_bytes_for: CUoccupancyB2DSize,
    shared_bytes: usize,
    limit: c_int,
) -> Result {
    // SAFETY: the arguments mean the same there.
    unsafe {
        best_block_size(
            grid,
            block,
            function,
            shared_bytes_for,
            shared_bytes,
            limit,
            CU_OCCUPANCY_DEFAULT,
        )
    }
}

/// The largest block size among those that keep the most threads resident.
pub unsafe fn best_block_size(
    grid: Out<c_int>,
    block: Out<c_int>,
    function: Arc<Function>,
    shared_bytes_for: CUoccupancyB2DSize,
    shared_bytes: usize,
    limit: c_int,
    flags: c_uint,
) -> Result {
    context::current()?;
    ensure(limit >= 0 && flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE)?;
    let limit = function.max_threads()?.min(if limit == 0 { u32::MAX } else { limit as u32 });
    let (mut best_blocks, mut best_threads) = (0, 0);
    for warps in (1..=limit.div_ceil(WARP_SIZE)).rev() {
        let threads = limit.min(warps * WARP_SIZE);
        // SAFETY: the program gave us this function to call.
        let shared_bytes =
            shared_bytes_for.map_or(shared_bytes, |bytes| unsafe { bytes(threads as c_int) });
        let blocks = function.resident_blocks(threads, shared_bytes)?;
        if blocks * threads > best_blocks * best_threads {
            (best_blocks, best_threads) = (blocks, threads);
        }
    }
    grid.set((best_blocks * function.device().multiprocessors()) as c_int)?;
    block.set(best_threads as c_int)
}

/// The most dynamic shared memory that still lets `blocks` blocks share a multiprocessor.
pub fn spare_shared_bytes(
    out: Out<usize>,
    function: Arc<Function>,
    blocks: c_int,
    threads: c_int,
) -> Result {
    context::current()?;
    let fits =
        |bytes| Result::Ok(function.resident_blocks(threads as u32, bytes)? >= blocks as u32);
    ensure(blocks > 0 && threads > 0 && fits(0)?)?;
    // Releases of HIP differ in how much LDS they count, so the answer is sought among theirs.
    let (mut fitting, mut too_many) =
        (0, function.max_dynamic_shared_bytes(function.outline()?) as usize + 1);
    while too_many - fitting > 1 {
        let middle = fitting.midpoint(too_many);
        if fits(middle)? { fitting = middle } else { too_many = middle }
    }
    out.set(fitting)
}

/// A cluster here is one block.
pub fn cluster_size(
    out: Out<c_int>,
    OrInvalidValue(function): OrInvalidValue<Arc<Function>>,
    config: &CUlaunchConfig,
) -> Result {
    context::current()?;
    let shape = Shape::of_config(config);
    out.set(function.resident_blocks(shape.threads()?, shape.shared_bytes as usize)?.min(1) as c_int)
}

pub unsafe fn clusters(
    out: Out<c_int>,
    OrInvalidValue(function): OrInvalidValue<Arc<Function>>,
    config: &CUlaunchConfig,
) -> Result {
    context::current()?;
    // SAFETY: the configuration is as the program gave it.
    let shape = unsafe { configured(config, |_| Ok(())) }?;
    let blocks = function.resident_blocks(shape.threads()?, shape.shared_bytes as usize)?;
    out.set((blocks * function.device().multiprocessors()) as c_int)
}
