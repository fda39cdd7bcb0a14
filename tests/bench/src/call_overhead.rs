//! The calling thread's time in our commonest calls, against the same calls made straight to HIP.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Barrier;
use std::time::Instant;

use anyhow::{Context, Result};
use comgr::Hiprtc;
use cuda_base::loader::get;
use hip_runtime_sys::*;
use kernel_pairs::{Machine, checked};

use crate::kernels::chip;
use crate::report::Report;

const PTX: &std::ffi::CStr = c".version 7.0 .target sm_80 .address_size 64
.entry empty(.param .u64 address, .param .u32 count) { ret; }
.entry looping(.param .u64 address, .param .u32 count) {
    .reg .b32 %count; .reg .pred %again;
    ld.param.u32 %count, [count];
again:
    shr.u32 %count, %count, 1; setp.ne.u32 %again, %count, 0; @%again bra again;
    ret;
}";
const HIP: &str = r#"extern "C" __global__ void empty(int *address, int count) {}
extern "C" __global__ void looping(int *address, unsigned count) { while (count >>= 1) {} }"#;

const CALLS: [&str; 3] = ["launch", "16-byte copy from pinned memory", "event record"];
/// The sides take turns this often, so that both meet the machine in the same state.
const BATCH: u32 = 25;
/// Few enough that no queue fills.
const ROUNDS_BETWEEN_WAITS: usize = 8;
const ROUNDS: usize = 4000;

/// The time of one call in each round: ours, then HIP's.
pub type Times = Vec<[f64; 2]>;

/// Each thread has its own stream, event and memory, and all launch the same function.
fn measure(
    machine: &Machine,
    functions: [usize; 2],
    call: usize,
    together: &Barrier,
) -> Result<Times> {
    let Machine { cuda, hip } = machine;
    cuda.start()?;
    let (mut hip_stream, mut hip_event) = (null_mut(), null_mut());
    // SAFETY: the results have room, the buffers have 16 bytes, and the kernels read no argument.
    unsafe {
        let stream = get(|out| cuda.cuStreamCreate(out, 0))?;
        let event = get(|out| cuda.cuEventCreate(out, 0))?;
        let (mut device, host) =
            (cuda.upload(&[0; 16])?, get(|out| cuda.cuMemAllocHost_v2(out, 16))?);
        checked(hip.hipStreamCreateWithFlags(&mut hip_stream, hipStreamNonBlocking))?;
        checked(hip.hipEventCreate(&mut hip_event))?;
        let mut pointers = [(&raw mut device).cast::<c_void>(); 2];
        let (given, none) = (pointers.as_mut_ptr(), null_mut());
        let ours = || -> Result<()> {
            Ok(match call {
                0 => {
                    cuda.cuLaunchKernel(functions[0] as _, 1, 1, 1, 1, 1, 1, 0, stream, given, none)
                }
                1 => cuda.cuMemcpyHtoDAsync_v2(device, host, 16, stream),
                _ => cuda.cuEventRecord(event, stream),
            }?)
        };
        let native = || {
            checked(match call {
                0 => hip.hipModuleLaunchKernel(
                    functions[1] as _,
                    1,
                    1,
                    1,
                    1,
                    1,
                    1,
                    0,
                    hip_stream,
                    given,
                    none,
                ),
                1 => hip.hipMemcpyAsync(device as _, host, 16, hipMemcpyHostToDevice, hip_stream),
                _ => hip.hipEventRecord(hip_event, hip_stream),
            })
        };
        let batch = |call: &dyn Fn() -> Result<()>| -> Result<f64> {
            let start = Instant::now();
            (0..BATCH).try_for_each(|_| call())?;
            Ok(start.elapsed().as_secs_f64() * 1e9 / f64::from(BATCH))
        };
        // Each side goes first as often as the other.
        let round = |number: usize| {
            if number.is_multiple_of(ROUNDS_BETWEEN_WAITS) {
                cuda.cuStreamSynchronize(stream)?;
                checked(hip.hipStreamSynchronize(hip_stream))?;
                together.wait();
            }
            match number % 2 {
                0 => Ok([batch(&ours)?, batch(&native)?]),
                _ => Ok([batch(&native)?, batch(&ours)?]).map(|[native, ours]| [ours, native]),
            }
        };
        (0..ROUNDS).map(round).collect()
    }
}

pub fn median(times: &Times, value: impl Fn(&[f64; 2]) -> f64) -> f64 {
    let mut values: Vec<_> = times.iter().map(value).collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// One of two kernels that do nothing, as our driver's function and as HIP's.
pub fn kernels(machine: &Machine, name: &std::ffi::CStr) -> Result<[usize; 2]> {
    let hiprtc =
        Hiprtc::load(&host::rocm::Rocm::find()?.hiprtc.context("this ROCm has no hiprtc")?)?;
    let object = hiprtc.compile(HIP, chip().name, &[])?;
    let (Machine { cuda, hip }, mut hip_module, mut hip_function) =
        (machine, null_mut(), null_mut());
    // SAFETY: the images are whole, and the results have room.
    unsafe {
        let module = get(|out| cuda.cuModuleLoadData(out, PTX.as_ptr().cast()))?;
        checked(hip.hipModuleLoadData(&mut hip_module, object.as_ptr().cast()))?;
        checked(hip.hipModuleGetFunction(&mut hip_function, hip_module, name.as_ptr()))?;
        Ok([
            get(|out| cuda.cuModuleGetFunction(out, module, name.as_ptr()))?.addr(),
            hip_function as usize,
        ])
    }
}

pub fn run(report: &mut Report) -> Result<()> {
    // SAFETY: no other thread has been started.
    let machine = unsafe { Machine::start(&[("ZLUDA_VGPU_STRICT", "0".as_ref())]) }?;
    let (functions, mut worst) = (kernels(&machine, c"empty")?, 0_f64);
    report.table(&["Call", "Threads", "Ours (ns)", "HIP (ns)", "Ratio"]);
    for (call, name) in CALLS.iter().enumerate().filter(|(_, name)| report.wants(name)) {
        for threads in [1, 2] {
            let together = Barrier::new(threads);
            let times = std::thread::scope(|scope| {
                let spawn = |_| scope.spawn(|| measure(&machine, functions, call, &together));
                let threads: Vec<_> = (0..threads).map(spawn).collect();
                threads
                    .into_iter()
                    .map(|it| it.join().expect("no panic"))
                    .collect::<Result<Vec<_>>>()
            })?
            .concat();
            let [ours, native] = [0, 1].map(|side| format!("{:.0}", median(&times, |it| it[side])));
            let ratio = median(&times, |[ours, native]| ours / native);
            report.row(&[
                name.to_string(),
                threads.to_string(),
                ours,
                native,
                format!("{ratio:.3}"),
            ]);
            worst = worst.max(ratio);
        }
    }
    report.target("the worst ratio", worst, ..=1.1);
    Ok(())
}
