//! Contexts: created, primary and green, and the faults that end them.

use crate::fixtures::*;

cases!(context_stack, context_settings, stack_size, primary_context, context_events, green_contexts, device_runtime, sticky_errors;
    helpers: print_then_exit, fail_assertion, trap);

const DESTROYED: CUresult = CUDA_ERROR_CONTEXT_IS_DESTROYED;
pub const RUNTIME: &str = concat!(include_str!("../ptx/runtime.ptx"), "\0");

fn current() -> CUcontext {
    get(|out| cuCtxGetCurrent(out))
}

fn context_stack() {
    cuInit(0);
    cuCtxPopCurrent_v2(sink()).is(INVALID_CONTEXT);
    cuCtxPushCurrent_v2(null_mut()).is(INVALID_VALUE);
    cuCtxDestroy_v2(null_mut()).is(INVALID_VALUE);
    cuCtxCreate_v2(sink(), 0, NO_DEVICE).is(INVALID_DEVICE);
    cuCtxCreate_v2(sink(), 3, 0).is(INVALID_VALUE);
    cuCtxCreate_v2(sink(), 0x1000, 0).is(INVALID_VALUE);
    let first = get(|out| cuCtxCreate_v3(out, null_mut(), 0, CU_CTX_SCHED_YIELD, 0));
    same(get(|out| cuCtxGetFlags(out)), CU_CTX_SCHED_YIELD);
    let second = get(|out| cuCtxCreate_v4(out, null_mut(), 0, 0));
    same(current(), second);
    holds(get(|out| cuCtxGetId(first, out)) != get(|out| cuCtxGetId(null_mut(), out)));
    same(get(|out| cuCtxGetApiVersion(first, out)), 3020);
    same([get(|out| cuCtxGetDevice(out)), get(|out| cuCtxGetDevice_v2(out, first))], [0, 0]);
    cuCtxSynchronize_v2(first);
    cuCtxPushCurrent(first).is(INVALID_CONTEXT);
    cuCtxPushCurrent_v2(first);
    same(get(|out| cuCtxPopCurrent(out)), first);
    cuCtxPushCurrent_v2(first);
    cuCtxSetCurrent(null_mut());
    same(current(), second);
    elsewhere(|| same(current(), null_mut()));
    same(get(|out| cuCtxAttach(out, 0)), second);
    cuCtxAttach(sink(), 1).is(INVALID_VALUE);
    cuCtxDetach(second);

    // Objects belong to their context, and go with it.
    let (digits, event) = (Digits::new(), new_event());
    cuCtxPushCurrent_v2(first);
    digits.append(1, null_mut()).is(INVALID_HANDLE);
    cuEventRecord(event, null_mut()).is(INVALID_HANDLE);
    cuCtxPopCurrent_v2(null_mut());
    cuCtxDestroy(second);
    same(current(), first);
    cuMemGetAddressRange_v2(sink(), sink(), digits.address).is(NOT_FOUND);

    elsewhere(|| _ = cuCtxDestroy_v2(first));
    same(current(), first);
    cuMemAlloc_v2(sink(), 4).is(DESTROYED);
    cuCtxSynchronize().is(DESTROYED);
    same(get(|out| cuCtxPopCurrent_v2(out)), first);
}

fn context_settings() {
    start();
    same(get(|out| cuCtxGetLimit(out, CU_LIMIT_STACK_SIZE)), 1024);
    same(get(|out| cuCtxGetLimit(out, CU_LIMIT_MALLOC_HEAP_SIZE)), 8 << 20);
    for (limit, value) in [
        (CU_LIMIT_STACK_SIZE, 4096),
        (CU_LIMIT_PRINTF_FIFO_SIZE, 16 << 20),
        (CU_LIMIT_MALLOC_HEAP_SIZE, 32 << 20),
        (CU_LIMIT_MAX_L2_FETCH_GRANULARITY, 128),
    ] {
        cuCtxSetLimit(limit, value);
        same(get(|out| cuCtxGetLimit(out, limit)), value);
    }
    cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 1 << 30).is(INVALID_VALUE);
    cuCtxSetLimit(CU_LIMIT_MAX_L2_FETCH_GRANULARITY, 256).is(INVALID_VALUE);
    cuCtxSetLimit(99, 1).is(INVALID_VALUE);
    cuCtxGetLimit(sink(), 99).is(INVALID_VALUE);

    cuCtxSetFlags(CU_CTX_SCHED_BLOCKING_SYNC);
    same(get(|out| cuCtxGetFlags(out)), CU_CTX_SCHED_BLOCKING_SYNC | CU_CTX_MAP_HOST);
    cuCtxSetFlags(0x1000).is(INVALID_VALUE);
    cuCtxSetCacheConfig(CU_FUNC_CACHE_PREFER_L1);
    same(get(|out| cuCtxGetCacheConfig(out)), CU_FUNC_CACHE_PREFER_L1);
    cuCtxSetCacheConfig(9).is(INVALID_VALUE);
    cuCtxSetSharedMemConfig(CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE);
    same(get(|out| cuCtxGetSharedMemConfig(out)), CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE);
    cuCtxSetSharedMemConfig(9).is(INVALID_VALUE);
    cuCtxResetPersistingL2Cache();
    same(get(|out| cuCtxGetStreamPriorityRange(out, null_mut())), 0);
    holds(get(|out| cuCtxGetStreamPriorityRange(null_mut(), out)) < 0);
    let affinity = get(|out| cuCtxGetExecAffinity(out, CU_EXEC_AFFINITY_TYPE_SM_COUNT));
    // SAFETY: the union has one member.
    same(
        unsafe { affinity.param.smCount.val } as c_int,
        attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
    );
    cuCtxCreate_v3(sink(), &mut { affinity }, 1, 0, 0).is(CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY);
}

/// A driver may lower the limit, but a kernel must be able to use what it reads back.
fn stack_size() {
    const RECURSION: &str = concat!(include_str!("../ptx/recursion.ptx"), "\0");
    start();
    cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 32 << 10);
    let granted = get(|out| cuCtxGetLimit(out, CU_LIMIT_STACK_SIZE));
    same(granted, 32 << 10);
    // A quarter is left for saved registers.
    let depth = granted as u32 / 1024 * 3 / 4;
    let sum = upload(&[depth]);
    launch(function(load(RECURSION), c"recurse"), 1, 1, null_mut(), &[at(&sum)]);
    same(word(sum), depth * (depth + 1) / 2);
}

fn primary_context() {
    cuInit(0);
    let state = || {
        let mut active = 9;
        (get(|flags| cuDevicePrimaryCtxGetState(0, flags, &mut active)), active)
    };
    same(state(), (0, 0));
    cuDevicePrimaryCtxRelease_v2(0).is(INVALID_CONTEXT);
    cuDevicePrimaryCtxRelease(0);
    cuDevicePrimaryCtxRetain(sink(), NO_DEVICE).is(INVALID_DEVICE);
    cuDevicePrimaryCtxSetFlags_v2(0, 0x1000).is(INVALID_VALUE);
    cuDevicePrimaryCtxSetFlags(0, CU_CTX_SCHED_SPIN);
    let context = get(|out| cuDevicePrimaryCtxRetain(out, 0));
    same(current(), null_mut());
    same(state(), (CU_CTX_SCHED_SPIN, 1));
    cuDevicePrimaryCtxSetFlags(0, CU_CTX_SCHED_YIELD).is(CUDA_ERROR_PRIMARY_CONTEXT_ACTIVE);
    cuDevicePrimaryCtxSetFlags_v2(0, CU_CTX_SCHED_YIELD);
    same(start(), context);
    same(get(|out| cuCtxGetFlags(out)), CU_CTX_SCHED_YIELD | CU_CTX_MAP_HOST);
    cuCtxDestroy_v2(context).is(INVALID_CONTEXT);
    cuDevicePrimaryCtxRelease_v2(0);
    let (address, id) = (upload(&[1]), get(|out| cuCtxGetId(context, out)));

    cuDevicePrimaryCtxReset_v2(0);
    same(state(), (0, 0));
    same(current(), context);
    cuMemAlloc_v2(sink(), 4).is(DESTROYED);
    cuCtxGetApiVersion(context, sink()).is(INVALID_CONTEXT);
    same(get(|out| cuCtxGetDevice(out)), 0);
    same(start(), context);
    holds(get(|out| cuCtxGetId(context, out)) != id);
    cuMemFree_v2(address).is(INVALID_VALUE);
    // The reset kept the earlier retain.
    cuDevicePrimaryCtxRelease_v2(0);
    same(state().1, 1);
    cuDevicePrimaryCtxRelease_v2(0);
    same(state().1, 0);
    start();
    start();
    cuDevicePrimaryCtxReset(0);
    same(state().1, 0);
    cuDevicePrimaryCtxRelease_v2(0);
    cuDevicePrimaryCtxRelease_v2(0).is(INVALID_CONTEXT);
}

fn context_events() {
    let context = start();
    let (digits, gate, event, held) = (Digits::new(), Gate::new(), new_event(), new_stream());
    gate.hold(held);
    digits.append(1, held);
    cuCtxRecordEvent(context, event);
    cuEventQuery(event).is(NOT_READY);
    cuCtxWaitEvent(context, event);
    digits.append(2, new_stream());
    gate.open();
    same(digits.take(), 12);
    cuCtxRecordEvent(context, null_mut()).is(INVALID_HANDLE);
    cuCtxWaitEvent(context, null_mut()).is(INVALID_HANDLE);
}

fn multiprocessors(resource: CUdevResource) -> u32 {
    // SAFETY: the union holds only integers.
    unsafe { resource.__bindgen_anon_1.sm.smCount }
}

fn green_contexts() {
    const SM: CUdevResourceType = CU_DEV_RESOURCE_TYPE_SM;
    let primary = start();
    let digits = Digits::new();
    let whole = get(|out| cuDeviceGetDevResource(0, out, SM));
    let total = multiprocessors(whole);
    same(total as c_int, attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
    same(multiprocessors(get(|out| cuCtxGetDevResource(primary, out, SM))), total);
    cuDeviceGetDevResource(0, sink(), 77).is(CUDA_ERROR_INVALID_RESOURCE_TYPE);
    // Two groups must fit on the smallest GPUs.
    let size = if total >= 32 { 16 } else { 8 };
    holds(
        get(|count| cuDevSmResourceSplitByCount(null_mut(), count, &whole, null_mut(), 0, size))
            >= 2,
    );
    let (mut groups, mut count) = ([CUdevResource::default(); 2], 2);
    let rest = get(|rest| {
        cuDevSmResourceSplitByCount(groups.as_mut_ptr(), &mut count, &whole, rest, 0, size)
    });
    same(
        [count, multiprocessors(groups[0]), multiprocessors(groups[1]), multiprocessors(rest)],
        [2, size, size, total - 2 * size],
    );
    cuDevSmResourceSplitByCount(sink(), &mut 1, &groups[0], null_mut(), 0, 8)
        .is(CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION);

    let partition = get(|out| cuDevResourceGenerateDesc(out, &mut groups[1], 1));
    cuGreenCtxCreate(sink(), partition, 0, 8).is(INVALID_VALUE);
    let green = get(|out| cuGreenCtxCreate(out, partition, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    same(multiprocessors(get(|out| cuGreenCtxGetDevResource(green, out, SM))), size);
    cuGreenCtxStreamCreate(sink(), green, 0, 0).is(INVALID_VALUE);
    let stream = get(|out| cuGreenCtxStreamCreate(out, green, CU_STREAM_NON_BLOCKING, 0));
    same(get(|out| cuStreamGetGreenCtx(stream, out)), green);
    same(get(|out| cuStreamGetGreenCtx(new_stream(), out)), null_mut());
    same(get(|out| cuStreamGetCtx_v2(stream, out, sink())), primary);
    let context = get(|out| cuCtxFromGreenCtx(out, green));
    same(get(|out| cuStreamGetCtx(stream, out)), context);
    same(get(|out| cuGreenCtxGetId(green, out)), get(|out| cuCtxGetId(context, out)));

    let event = new_event();
    digits.append(1, null_mut());
    cuEventRecord(event, null_mut());
    cuGreenCtxWaitEvent(green, event);
    digits.append(2, stream);
    cuGreenCtxRecordEvent(green, event);
    cuStreamWaitEvent(null_mut(), event, 0);
    digits.append(3, null_mut());
    same(digits.take(), 123);
    cuStreamDestroy_v2(stream);
    cuGreenCtxDestroy(green);
    needs_symbol("cuStreamGetDevResource");
    same(multiprocessors(get(|out| cuStreamGetDevResource(new_stream(), out, SM))), total);
}

fn print_then_exit() {
    start();
    let greet = function(load(RUNTIME), c"greet");
    cuFuncLoad(greet);
    cuCtxSetLimit(CU_LIMIT_PRINTF_FIFO_SIZE, 16 << 20);
    launch(greet, 1, 3, null_mut(), &[]);
    cuStreamSynchronize(null_mut());
}

fn device_runtime() {
    same(run_helper("print_then_exit", &[]).0.matches("hello\n").count(), 3);
    start();
    let (module, out) = (load(RUNTIME), upload(&[0_u64]));
    let (allocate, greet) = (function(module, c"allocate"), function(module, c"greet"));
    // A limit can change until a kernel that needs it has run, and reads back as it was rounded.
    cuFuncLoad(allocate);
    cuFuncLoad(greet);
    for (wanted, printf, heap) in [(1000, 512 << 10, 4 << 20), (5_000_001, 5_000_192, 5_046_272)] {
        for (limit, given) in
            [(CU_LIMIT_PRINTF_FIFO_SIZE, printf), (CU_LIMIT_MALLOC_HEAP_SIZE, heap)]
        {
            cuCtxSetLimit(limit, wanted);
            same(get(|out| cuCtxGetLimit(out, limit)), given);
        }
    }
    cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, 32 << 20);
    for (bytes, fits) in [(10_u64 << 20, true), (64 << 20, false)] {
        launch(allocate, 1, 1, null_mut(), &[at(&out), at(&bytes)]);
        same(download::<u64>(out, 1)[0] != 0, fits);
    }
    cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, 64 << 20).is(INVALID_VALUE);
    cuCtxSetLimit(CU_LIMIT_PRINTF_FIFO_SIZE, 16 << 20);
    launch(greet, 1, 1, null_mut(), &[]);
    cuCtxSetLimit(CU_LIMIT_PRINTF_FIFO_SIZE, 32 << 20).is(INVALID_VALUE);
}

fn fault(kernel: &std::ffi::CStr, error: CUresult) {
    let context = start();
    let (digits, event, stream) = (Digits::new(), new_event(), new_stream());
    launch(function(load(RUNTIME), kernel), 1, 1, stream, &[]);
    cuStreamSynchronize(stream).is(error);
    cuCtxSynchronize().is(error);
    cuStreamQuery(stream).is(error);
    cuEventQuery(event).is(error);
    cuMemAlloc_v2(sink(), 4).is(error);
    cuMemcpyDtoH_v2(at(&0), digits.address, 4).is(error);
    digits.append(1, stream).is(error);
    cuMemFree_v2(digits.address).is(error);
    cuEventDestroy_v2(event).is(error);
    cuStreamDestroy_v2(stream).is(error);
    same(current(), context);
    same(get(|out| cuCtxGetDevice(out)), 0);
    cuDevicePrimaryCtxReset_v2(0);
}

fn fail_assertion() {
    fault(c"fail_assertion", CUDA_ERROR_ASSERT);
}

fn trap() {
    fault(c"do_trap", CUDA_ERROR_LAUNCH_FAILED);
    on_nvidia_stop_unless(false, "NVIDIA's driver may need a new process after a fault");
    start();
    let digits = Digits::new();
    digits.append(5, null_mut());
    same(digits.take(), 5);
}

fn sticky_errors() {
    holds(run_helper("fail_assertion", &[]).1.contains("Assertion `hello"));
    run_helper("trap", &[]);
}
