//! Launches.

use std::ptr::null_mut;

use cuda_types::CUstream;
use ffi::Handle;
use kernel_builder::{Array, Blocks, Grid, kernel};
use library_common::{Stream, Type};

use crate::abi::{Records, ShaderBindingTable};
use crate::context::Kind;
use crate::error::{Code, Result, boundary, ensure, given, require, unsupported};
use crate::group::Program;
use crate::layout::{Launch, RecordHeader, TILE_THREADS, Tables};
use crate::memory::Memory;
use crate::pipeline::{Loaded, Pipeline};

const MOST_THREADS: u64 = 1 << 30;

fn check_table(memory: Memory, table: &ShaderBindingTable, programs: &[Program]) -> Result {
    const ALIGNMENT: u64 = 16;
    let header = size_of::<RecordHeader>();
    let first = Records { base: table.ray_generation, stride: header as u32, count: 1 };
    // Dr.Jit leaves an earlier pipeline's callables in the table, after it has freed them.
    let calls = programs.iter().any(Program::is_callable);
    let callables =
        Records { count: if calls { table.callables.count } else { 0 }, ..table.callables };
    for (what, Records { base, stride, count }) in [
        ("the ray generation record", first),
        ("the miss records", table.miss),
        ("the hit group records", table.hit),
        ("the callables' records", callables),
    ] {
        let Some(last) = count.checked_sub(1) else { continue };
        let is_aligned = (base | u64::from(stride)).is_multiple_of(ALIGNMENT);
        ensure(is_aligned, format_args!("{what} must be aligned to {ALIGNMENT} bytes"))?;
        ensure(stride as usize >= header, format_args!("{what} must have room for a header"))?;
        memory.check(what, base, last as usize * stride as usize + header)?;
    }
    if table.exception != 0 { unsupported("an exception record") } else { Ok(()) }
}

/// Rays that start near each other tend to stay together, so an image is cut into squares.
fn describe(record: u64, size: [u32; 3]) -> Launch {
    let side = TILE_THREADS.isqrt();
    let width = match size {
        [_, height, _] if height < side => TILE_THREADS / height.next_power_of_two(),
        _ => side,
    };
    let tiles = [size[0].div_ceil(width), size[1].div_ceil(TILE_THREADS / width)];
    Launch { record, size, tile_shift: width.ilog2(), tiles }
}

/// They travel as a kernel's parameters, so a graph keeps a copy of them.
fn send(stream: Stream, address: u64, tables: Tables) -> Result {
    let words: [u64; size_of::<Tables>() / 8] = bytemuck::cast(tables);
    let one = Blocks { grid: Grid([1; 3]), threads: 1 };
    Ok(kernel!("optix_tables", stream, one, |address, words| {
        let to = Array { address, ty: Type::I64 };
        words.into_iter().enumerate().for_each(|(index, word)| to.set(index, word));
    })?)
}

/// Which ray generation program to run is written in device memory. If that cannot be read without
/// waiting, this gives `None`, and each program's kernel finds out for itself.
fn chosen(memory: Memory, loaded: &Loaded, record: u64) -> Result<Option<u64>> {
    // SAFETY: the driver looks the stream up.
    let is_idle = || unsafe { memory.cuda.cuStreamQuery(memory.stream) }.is_ok();
    if loaded.kernels.len() == 1 || memory.is_capturing()? || !is_idle() {
        return Ok(None);
    }
    let id = memory.read_one::<RecordHeader>("the ray generation record", record)?.main;
    let rule = "the ray generation record must name one of the pipeline's programs";
    ensure(loaded.kernels.iter().any(|kernel| kernel.0 == id), rule).map(|()| Some(id))
}

fn run(
    memory: Memory,
    pipeline: &Pipeline,
    (parameters, bytes): (u64, usize),
    table: &ShaderBindingTable,
    size: [u32; 3],
) -> Result {
    let (Memory { cuda, stream }, loaded) = (memory, &mut pipeline.state.lock().1);
    ensure(!loaded.kernels.is_empty(), "the pipeline must have a ray generation program")?;
    let chosen = chosen(memory, loaded, table.ray_generation)?;
    let is_capturing = memory.is_capturing()?;
    if !is_capturing {
        // SAFETY: the event is the pipeline's.
        unsafe { cuda.cuStreamWaitEvent(stream, *loaded.finished, 0) }?;
    }
    memory.copy(loaded.parameters.0, parameters, bytes.min(loaded.parameters.1))?;
    let tables = Tables { miss: table.miss, hit: table.hit, callables: table.callables };
    loaded.is_captured |= is_capturing;
    if loaded.is_captured || loaded.tables.1 != Some(tables) {
        send(Stream::of(stream), loaded.tables.0, tables)?;
        loaded.tables.1 = Some(tables);
    }
    let mut launch = describe(table.ray_generation, size);
    let mut given = (&raw mut launch).cast();
    let blocks = launch.tiles[0] * launch.tiles[1] * launch.size[2];
    for (_, kernel) in loaded.kernels.iter().filter(|it| chosen.is_none_or(|id| id == it.0)) {
        loaded.measure_stack(cuda, **kernel, pipeline.levels)?;
        // SAFETY: that is the kernel's one parameter.
        unsafe {
            cuda.cuLaunchKernel(
                **kernel,
                blocks,
                1,
                1,
                TILE_THREADS,
                1,
                1,
                0,
                stream,
                &mut given,
                null_mut(),
            )
        }
        .map_err(|error| Code::LaunchFailure.because(error))?;
    }
    if !is_capturing {
        // SAFETY: the event is the pipeline's.
        unsafe { cuda.cuEventRecord(*loaded.finished, stream) }?;
    }
    Ok(())
}

#[allow(clippy::too_many_arguments)]
pub extern "C" fn launch(
    pipeline: Handle,
    stream: CUstream,
    parameters: u64,
    bytes: usize,
    table: Option<&ShaderBindingTable>,
    width: u32,
    height: u32,
    depth: u32,
) -> Code {
    boundary("optixLaunch", || {
        let (pipeline, table, size) =
            (Pipeline::look_up(pipeline)?, given(table)?, [width, height, depth]);
        let threads = size.into_iter().fold(1u64, |all, length| all.saturating_mul(length.into()));
        ensure(threads > 0, "a launch needs a thread")?;
        require(threads <= MOST_THREADS, || {
            Code::LaunchFailure.because(format_args!("a launch has at most {MOST_THREADS} threads"))
        })?;
        pipeline.context.enter(|cuda| {
            let memory = Memory { cuda, stream };
            check_table(memory, table, &pipeline.programs)?;
            memory.check("the parameters", parameters, bytes)?;
            run(memory, &pipeline, (parameters, bytes), table, size)
        })
    })
}
