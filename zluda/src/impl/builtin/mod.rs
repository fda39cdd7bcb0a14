//! The driver's own kernels.
//!
//! Quirk: HIP has no pitched fill of 16 or 32 bits, and its wait for "greater or equal" does not
//! wrap around.

use std::ffi::CStr;

use crate::r#impl::command::CommandQueue;
use crate::r#impl::launch::{self, Shape};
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

fn run(
    stream: &CommandQueue,
    name: &CStr,
    grid: [u32; 3],
    threads: u32,
    parameters: &[u64],
) -> Result {
    let context = stream.context.owner();
    let load = || -> Result<_> {
        let program = Program::new(jit::Image::from_bytes(SOURCE.as_bytes()), &Options::default())?;
        Ok(Module::new(context, program, None)?.handle())
    };
    let module = Module::get(*context.builtins.get_or_try_init(load)?)?;
    let function = module.function(module.program.find_kernel(name)?)?;
    let bytes: Vec<_> = parameters.iter().flat_map(|parameter| parameter.to_le_bytes()).collect();
    let shape = Shape { grid, block: [threads, 1, 1], shared_bytes: 0, cooperative: false };
    launch::dispatch(&function, shape, &launch::Parameters::block(&bytes), stream)
}

pub fn fill_rows(stream: &CommandQueue, fill: &CUDA_MEMSET_NODE_PARAMS) -> Result {
    const THREADS: usize = 256;
    const MOST_BLOCKS: usize = 1024;
    let &CUDA_MEMSET_NODE_PARAMS { dst, pitch, value, elementSize, width, height } = fill;
    let grid = [width.div_ceil(THREADS), height, 1].map(|blocks| blocks.min(MOST_BLOCKS) as u32);
    let parameters =
        [dst, pitch as u64, value.into(), elementSize.into(), width as u64, height as u64];
    run(stream, c"fill_rows", grid, width.min(THREADS) as u32, &parameters)
}

pub fn wait(
    stream: &CommandQueue,
    Word { address, value, wide }: Word,
    condition: c_uint,
) -> Result {
    // The empty half must not satisfy a NOR.
    let low_half = if condition == CU_STREAM_WAIT_VALUE_NOR { u32::MAX.into() } else { 0 };
    let value = if wide { value } else { value << 32 | low_half };
    run(stream, c"wait", [1; 3], 1, &[address, value, condition.into(), wide.into()])
}
