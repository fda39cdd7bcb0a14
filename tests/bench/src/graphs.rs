//! The calling thread's time in launching a graph and in reusing a pool's block, against HIP's own.

use std::ffi::c_void;
use std::ptr::null_mut;

use anyhow::Result;
use cuda_base::loader::get;
use cuda_types::*;
use hip_runtime_sys::*;
use kernel_pairs::{Machine, checked};

use crate::call_overhead::{Times, kernels, median};
use crate::report::Report;

const KERNELS: usize = 500;
const ROUNDS: usize = 100;

/// A name, and the earlier kernels that each one depends on.
type Form = (&'static str, fn(usize) -> Vec<usize>);

const FORMS: [Form; 3] = [
    ("a chain", |node| node.checked_sub(1).into_iter().collect()),
    ("four chains", |node| node.checked_sub(4).into_iter().collect()),
    ("a chain of diamonds", |node| match node % 3 {
        _ if node == 0 => vec![],
        0 => vec![node - 2, node - 1],
        side => vec![node - side],
    }),
];

type Call<'a> = &'a dyn Fn() -> Result<()>;

/// The virtual GPU's threads wake up during a launch and may take its core, so this is processor time.
fn thread_microseconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the result has room.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 * 1e6 + time.tv_nsec as f64 / 1e3
}

/// Times each side's call on an idle stream. Each side goes first as often as the other.
fn side_by_side(calls: [Call; 2], wait: Call) -> Result<Times> {
    let round = |number: usize| {
        let mut times = [0.0; 2];
        for side in [number % 2, 1 - number % 2] {
            let start = thread_microseconds();
            calls[side]()?;
            times[side] = thread_microseconds() - start;
            wait()?;
        }
        Ok(times)
    };
    (0..ROUNDS).map(round).collect()
}

/// The same graph in our driver and in HIP.
fn instantiate(
    Machine { cuda, hip }: &Machine,
    functions: [usize; 2],
    (_, sources): Form,
) -> Result<(CUgraphExec, hipGraphExec_t)> {
    let mut zero = 0_u64;
    let mut pointers = [(&raw mut zero).cast::<c_void>(); 2];
    let mut ours = CUDA_KERNEL_NODE_PARAMS { func: functions[0] as _, ..Default::default() };
    [ours.gridDimX, ours.gridDimY, ours.gridDimZ] = [1; 3];
    [ours.blockDimX, ours.blockDimY, ours.blockDimZ] = [1; 3];
    let mut native = hipKernelNodeParams { func: functions[1] as _, ..Default::default() };
    [native.gridDim, native.blockDim] = [dim3 { x: 1, y: 1, z: 1 }; 2];
    [ours.kernelParams, native.kernelParams] = [pointers.as_mut_ptr(); 2];
    let (mut hip_graph, mut hip_executable, mut nodes) = (null_mut(), null_mut(), Vec::new());
    // SAFETY: the results have room, and both runtimes copy the arguments.
    unsafe {
        let graph = get(|out| cuda.cuGraphCreate(out, 0))?;
        checked(hip.hipGraphCreate(&mut hip_graph, 0))?;
        for index in 0..KERNELS {
            let (after, hip_after): (Vec<_>, Vec<_>) =
                sources(index).into_iter().map(|source| nodes[source]).unzip();
            let (count, mut hip_node) = (after.len(), null_mut());
            let node =
                get(|out| cuda.cuGraphAddKernelNode_v2(out, graph, after.as_ptr(), count, &ours))?;
            let hip_after = hip_after.as_ptr();
            checked(hip.hipGraphAddKernelNode(
                &mut hip_node,
                hip_graph,
                hip_after,
                count,
                &native,
            ))?;
            nodes.push((node, hip_node));
        }
        checked(hip.hipGraphInstantiateWithFlags(&mut hip_executable, hip_graph, 0))?;
        Ok((get(|out| cuda.cuGraphInstantiateWithFlags(out, graph, 0))?, hip_executable))
    }
}

pub fn run(report: &mut Report) -> Result<()> {
    // SAFETY: no other thread has been started.
    let machine = unsafe { Machine::start(&[("ZLUDA_VGPU_STRICT", "0".as_ref())]) }?;
    let Machine { cuda, hip } = &machine;
    let (mut hip_stream, mut worst) = (null_mut(), 0_f64);
    report.table(&["Call", "Ours (µs)", "HIP (µs)", "Ratio"]);
    let mut add_row = |name: String, times: Times| {
        let [ours, native] = [0, 1].map(|side| format!("{:.1}", median(&times, |it| it[side])));
        let ratio = median(&times, |[ours, native]| ours / native);
        report.row(&[name, ours, native, format!("{ratio:.2}")]);
        worst = worst.max(ratio);
    };
    // SAFETY: the results have room, and the handles are live.
    unsafe {
        let stream = get(|out| cuda.cuStreamCreate(out, CU_STREAM_NON_BLOCKING))?;
        checked(hip.hipStreamCreateWithFlags(&mut hip_stream, hipStreamNonBlocking))?;
        let wait = || {
            cuda.cuStreamSynchronize(stream)?;
            checked(hip.hipStreamSynchronize(hip_stream))
        };
        // Our driver keeps branches apart only for kernels that could take long.
        let forms = FORMS.into_iter().filter(|(name, _)| report.wants(name));
        for (form, kernel) in forms.flat_map(|form| [c"empty", c"looping"].map(|it| (form, it))) {
            let functions = kernels(&machine, kernel)?;
            let (executable, hip_executable) = instantiate(&machine, functions, form)?;
            let ours = || Ok(cuda.cuGraphLaunch(executable, stream)?);
            let native = || checked(hip.hipGraphLaunch(hip_executable, hip_stream));
            let name = format!("{KERNELS} {} kernels in {}", kernel.to_string_lossy(), form.0);
            add_row(name, side_by_side([&ours, &native], &wait)?);
        }
        if report.wants("pool") {
            let ours = || {
                let block = get(|out| cuda.cuMemAllocAsync(out, 1 << 20, stream))?;
                Ok(cuda.cuMemFreeAsync(block, stream)?)
            };
            let native = || {
                let mut block = null_mut();
                checked(hip.hipMallocAsync(&mut block, 1 << 20, hip_stream))?;
                checked(hip.hipFreeAsync(block, hip_stream))
            };
            // A wait would let the pools give the block back.
            let times = side_by_side([&ours, &native], &|| Ok(()))?;
            add_row("Taking and freeing a pool's block".into(), times);
        }
    }
    println!();
    report.target("the worst ratio", worst, ..=1.1);
    Ok(())
}
