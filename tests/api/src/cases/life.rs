//! Long lives, and many threads at once.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::fixtures::*;

cases!(many_threads, destruction_under_use, no_leaks, slow_no_leaks);

fn on_threads(count: u32, work: impl Fn(u32) + Sync) {
    let work = &work;
    std::thread::scope(|scope| (0..count).for_each(|thread| _ = scope.spawn(move || work(thread))));
}

/// Makes, uses and destroys one of each common thing.
fn use_everything(digit: u32) {
    let (module, stream, event) = (load(KERNELS), new_stream(), new_event());
    let digits = Digits { function: function(module, c"append"), address: upload(&[7]) };
    digits.append(digit, stream);
    cuEventRecord(event, stream);
    cuStreamWaitEvent(null_mut(), event, 0);
    digits.append(9, null_mut());
    same(word(digits.address), 709 + digit * 10);
    cuEventDestroy_v2(event);
    cuStreamDestroy_v2(stream);
    cuMemFree_v2(digits.address);
    cuModuleUnload(module);
}

fn many_threads() {
    let shared = start().addr();
    on_threads(16, |thread| {
        let own = (thread % 8 == 0).then(|| get(|out| cuCtxCreate_v2(out, 0, 0)));
        cuCtxSetCurrent(own.unwrap_or(shared as CUcontext));
        (0..10).for_each(|_| use_everything(thread));
        own.map(|context| cuCtxDestroy_v2(context));
    });
}

/// Calls on a context that another thread is destroying succeed or say so, and nothing crashes.
fn destruction_under_use() {
    start();
    on_nvidia_stop_unless(false, "NVIDIA's driver leaves this undefined");
    let allowed = [
        CUDA_SUCCESS,
        INVALID_VALUE,
        INVALID_CONTEXT,
        INVALID_HANDLE,
        CUDA_ERROR_CONTEXT_IS_DESTROYED,
    ];
    for _ in 0..20 {
        let context = get(|out| cuCtxCreate_v2(out, 0, 0)).addr();
        let (digits, rounds) = (Digits::new(), AtomicUsize::new(0));
        let (function, address) = (digits.function.addr(), digits.address);
        on_threads(16, |thread| {
            if thread == 0 {
                while rounds.load(Relaxed) < 30 {
                    std::thread::yield_now();
                }
                return drop(cuCtxDestroy_v2(context as CUcontext));
            }
            let mut codes = vec![cuCtxSetCurrent(context as CUcontext).code()];
            while codes.iter().all(|&code| code == CUDA_SUCCESS) {
                let (mut stream, mut memory) = (null_mut(), 0);
                codes = vec![
                    cuStreamCreate(&mut stream, 0).code(),
                    cuMemAlloc_v2(&mut memory, 64).code(),
                    cuMemsetD32Async(memory, 1, 16, stream).code(),
                    Digits { function: function as CUfunction, address }.append(1, stream).code(),
                    cuStreamDestroy_v2(stream).code(),
                    cuMemFree_v2(memory).code(),
                ];
                rounds.fetch_add(1, Relaxed);
            }
            same(codes.iter().find(|code| !allowed.contains(code)), None);
        });
        cuCtxPopCurrent_v2(null_mut());
    }
    use_everything(1);
}

/// Bytes on the heap, and the counts of mappings, descriptors and threads.
fn usage() -> [usize; 4] {
    // SAFETY: takes no arguments.
    let heap = unsafe { libc::mallinfo2() };
    let count = |folder| std::fs::read_dir(folder).unwrap().count();
    let mappings = std::fs::read_to_string("/proc/self/maps").unwrap().lines().count();
    [heap.uordblks + heap.hblkhd, mappings, count("/proc/self/fd"), count("/proc/self/task")]
}

/// After a warm-up, `rounds` more of `round` must leave the process the size it was.
#[track_caller]
fn stays_flat(name: &str, rounds: usize, mut round: impl FnMut()) {
    let mut usage_after = |rounds| {
        // HIP's memory follows the deepest that its queue has been, so the depth is kept even.
        for _ in 0..rounds / 100 {
            (0..100).for_each(|_| round());
            cuCtxSynchronize();
        }
        // HIP frees a batch of finished commands on another thread, some time after the wait for them
        // has ended. A last batch of one round leaves almost nothing to be freed late.
        round();
        cuCtxSynchronize();
        std::thread::sleep(std::time::Duration::from_millis(100));
        usage()
    };
    let before = usage_after(rounds.min(2000));
    let after = usage_after(rounds);
    let [heap, mappings, descriptors, threads] =
        [0, 1, 2, 3].map(|index| after[index] as isize - before[index] as isize);
    println!("{rounds} {name}: {heap:+} bytes, {mappings:+} mappings");
    holds(heap < 64 << 10 && mappings <= 8 && descriptors <= 0 && threads <= 0);
}

fn leaks_nothing(cycles: usize) {
    start();
    on_nvidia_stop_unless(false, "NVIDIA's contexts take a third of a second each");
    let (digits, stream) = (Digits::new(), new_stream());
    stays_flat("launches", 10 * cycles, || _ = digits.append(0, stream));
    stays_flat("module cycles", cycles, || use_everything(1));
    // The context's end frees all of these.
    stays_flat("context cycles", cycles, || {
        let context = get(|out| cuCtxCreate_v2(out, 0, 0));
        let (stream, event) = (new_stream(), new_event());
        Digits::new().append(1, stream);
        cuEventRecord(event, stream);
        pinned(1);
        cuCtxDestroy_v2(context);
    });
}

fn no_leaks() {
    leaks_nothing(300);
}

fn slow_no_leaks() {
    leaks_nothing(10_000);
}
