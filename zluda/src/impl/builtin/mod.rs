//! The driver's own kernels.
//!
//! Quirk: HIP has no pitched fill of 16 or 32 bits, and its wait for "greater or equal" does not
//! wrap around. A graph also has kernels do its small copies and fills, so that they can be in a batch.

use std::ffi::CStr;

use crate::r#impl::command::{Command, CommandQueue};
use crate::r#impl::context::Context;
use crate::r#impl::launch::{KernelNode, Shape};
use crate::r#impl::module::Module;
use crate::r#impl::module::options::Options;
use crate::r#impl::module::program::Program;
use crate::prelude::*;

const SOURCE: &str = include_str!("kernels.ptx");

/// A word in memory, and a value to write there or compare it with.
#[derive(Clone, Copy)]
pub struct Word {
    pub address: u64,
    pub value: u64,
    /// 64 bits, not 32.
    pub wide: bool,
}

const THREADS: usize = 256;

/// Up to this size, a launch costs more than the copy or fill, so our simple kernels do as well as HIP's.
pub const SMALL_BYTES: usize = 256 << 10;

fn kernel(
    context: &Arc<Context>,
    name: &CStr,
    grid: [u32; 3],
    threads: usize,
    parameters: &[u64],
) -> Result<KernelNode> {
    let context = context.owner();
    let load = || -> Result<_> {
        let program = Program::new(jit::Image::from_bytes(SOURCE.as_bytes()), &Options::default())?;
        Ok(Module::new(context, program, None)?.handle())
    };
    let module = Module::get(*context.builtins.get_or_try_init(load)?)?;
    Ok(KernelNode {
        function: module.function(module.program.find_kernel(name)?)?,
        shape: Shape { grid, block: [threads as u32, 1, 1], shared_bytes: 0, cooperative: false },
        parameters: parameters.iter().flat_map(|parameter| parameter.to_le_bytes()).collect(),
        attributes: Default::default(),
        is_brief: false,
    })
}

pub fn fill_rows(context: &Arc<Context>, fill: &CUDA_MEMSET_NODE_PARAMS) -> Result<KernelNode> {
    const MOST_BLOCKS: usize = 1024;
    let &CUDA_MEMSET_NODE_PARAMS { dst, pitch, value, elementSize, width, height } = fill;
    let grid = [width.div_ceil(THREADS), height, 1].map(|blocks| blocks.min(MOST_BLOCKS) as u32);
    let parameters =
        [dst, pitch as u64, value.into(), elementSize.into(), width as u64, height as u64];
    kernel(context, c"fill_rows", grid, width.min(THREADS), &parameters)
}

/// Copies words of 4 bytes.
pub fn copy_words(context: &Arc<Context>, to: u64, from: u64, count: usize) -> Result<KernelNode> {
    let grid = [count.div_ceil(THREADS) as u32, 1, 1];
    kernel(context, c"copy_words", grid, count.min(THREADS), &[to, from, count as u64])
}

pub fn wait(
    stream: &CommandQueue,
    Word { address, value, wide }: Word,
    condition: c_uint,
) -> Result {
    // The empty half must not satisfy a NOR.
    let low_half = if condition == CU_STREAM_WAIT_VALUE_NOR { u32::MAX.into() } else { 0 };
    let value = if wide { value } else { value << 32 | low_half };
    let parameters = [address, value, condition.into(), wide.into()];
    kernel(&stream.context, c"wait", [1; 3], 1, &parameters)?.run(stream)
}
