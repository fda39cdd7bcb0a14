//! Streams, their order, events, host functions and memory operations.

use crate::fixtures::*;

cases!(stream_queries, stream_order, events, host_functions, memory_operations);

fn stream_queries() {
    let context = start();
    let greatest = get(|out| cuCtxGetStreamPriorityRange(null_mut(), out));
    let blocking = get(|out| cuStreamCreate(out, 0));
    let urgent = get(|out| cuStreamCreateWithPriority(out, CU_STREAM_NON_BLOCKING, -100));
    let lazy = get(|out| cuStreamCreateWithPriority(out, 0, 100));
    let streams = [null_mut(), CU_STREAM_PER_THREAD, blocking, urgent, lazy];
    same(streams.map(|stream| get(|out| cuStreamGetPriority(stream, out))), [0, 0, 0, greatest, 0]);
    same(streams.map(|stream| get(|out| cuStreamGetFlags(stream, out))), [0, 0, 0, 1, 0]);
    same(streams.map(|stream| get(|out| cuStreamGetCtx(stream, out))), [context; 5]);
    same(get(|out| cuStreamGetCtx_v2(urgent, sink(), out)), null_mut());
    same(get(|out| cuStreamGetDevice(urgent, out)), 0);
    let id = |stream| get(|out| cuStreamGetId(stream, out));
    holds(id(blocking) != id(urgent));
    same(id(null_mut()), id(if is_per_thread() { CU_STREAM_PER_THREAD } else { CU_STREAM_LEGACY }));
    let (legacy, mine) = (id(CU_STREAM_LEGACY), id(CU_STREAM_PER_THREAD));
    elsewhere(|| {
        cuStreamSynchronize(blocking);
        cuCtxSetCurrent(context);
        holds(id(CU_STREAM_LEGACY) == legacy && id(CU_STREAM_PER_THREAD) != mine);
    });
    cuStreamCreate(sink(), 8).is(INVALID_VALUE);
    cuStreamCreate(null_mut(), 0).is(INVALID_VALUE);
    cuStreamGetFlags(blocking, null_mut()).is(INVALID_VALUE);
    cuStreamDestroy_v2(null_mut()).is(INVALID_HANDLE);
    cuStreamDestroy_v2(CU_STREAM_PER_THREAD).is(INVALID_HANDLE);

    const POLICY: CUstreamAttrID = CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY;
    // SAFETY: both attributes are one integer.
    let ask = |stream, id| unsafe { get(|out| cuStreamGetAttribute(stream, id, out)).priority };
    same([ask(urgent, POLICY), ask(urgent, CU_LAUNCH_ATTRIBUTE_PRIORITY)], [-1, greatest]);
    cuStreamSetAttribute(blocking, POLICY, &CUstreamAttrValue { syncPolicy: CU_SYNC_POLICY_YIELD });
    cuStreamCopyAttributes(lazy, blocking);
    same(ask(lazy, POLICY), CU_SYNC_POLICY_YIELD as c_int);
    cuStreamSetAttribute(blocking, POLICY, &CUstreamAttrValue { syncPolicy: 99 }).is(INVALID_VALUE);
    cuStreamGetAttribute(blocking, 999, sink()).is(INVALID_VALUE);
    cuStreamDestroy(lazy);
}

fn stream_order() {
    start();
    let (digits, gate) = (Digits::new(), Gate::new());
    let (blocking, free) = (get(|out| cuStreamCreate(out, 0)), new_stream());
    let order_after_holding = |first, second| {
        gate.hold(first);
        digits.append(1, first);
        digits.append(2, second);
        cuStreamQuery(first).is(NOT_READY);
    };
    for (first, second) in [
        (CU_STREAM_LEGACY, blocking),
        (blocking, CU_STREAM_LEGACY),
        (CU_STREAM_PER_THREAD, CU_STREAM_LEGACY),
    ] {
        order_after_holding(first, second);
        cuStreamQuery(second).is(NOT_READY);
        gate.open();
        same(digits.take(), 12);
    }
    for (first, second) in
        [(CU_STREAM_LEGACY, free), (free, CU_STREAM_LEGACY), (blocking, CU_STREAM_PER_THREAD)]
    {
        order_after_holding(first, second);
        cuStreamSynchronize(second);
        gate.open();
        same(digits.take(), 21);
    }
    gate.hold(blocking);
    cuStreamQuery(CU_STREAM_LEGACY).is(NOT_READY);
    // Destroying a stream neither waits for its work nor cancels it.
    digits.append(3, blocking);
    cuStreamDestroy_v2(blocking);
    digits.append(4, CU_STREAM_LEGACY);
    gate.open();
    same(digits.take(), 34);
    cuStreamQuery(free);
}

fn events() {
    start();
    let (digits, gate, first, second) = (Digits::new(), Gate::new(), new_stream(), new_stream());
    let (before, after) = (new_event(), get(|out| cuEventCreate(out, CU_EVENT_BLOCKING_SYNC)));
    cuEventQuery(before);
    cuEventSynchronize(before);
    cuStreamWaitEvent(first, before, 0);
    cuEventElapsedTime(sink(), before, after).is(INVALID_HANDLE);
    cuEventRecord(before, first);
    cuEventSynchronize(before);
    gate.hold(first);
    digits.append(1, first);
    cuEventRecordWithFlags(after, first, 0);
    cuStreamWaitEvent(second, after, 0);
    digits.append(2, second);
    cuEventQuery(after).is(NOT_READY);
    cuEventElapsedTime(sink(), before, after).is(NOT_READY);
    gate.open();
    cuEventSynchronize(after);
    same(digits.take(), 12);
    let elapsed = get(|out| cuEventElapsedTime_v2(out, before, after));
    holds((15.0..60_000.0).contains(&elapsed));

    // A wait is for the record that it saw, even if the event is recorded again or destroyed.
    gate.hold(first);
    digits.append(3, first);
    cuEventRecord(after, first);
    cuStreamWaitEvent(second, after, 0);
    cuEventRecord(after, null_mut());
    cuEventDestroy_v2(after);
    digits.append(4, second);
    gate.open();
    same(digits.take(), 34);

    let untimed = get(|out| cuEventCreate(out, CU_EVENT_DISABLE_TIMING));
    cuEventRecord(untimed, first);
    cuEventSynchronize(untimed);
    cuEventElapsedTime(sink(), before, untimed).is(INVALID_HANDLE);
    cuEventElapsedTime(null_mut(), before, before).is(INVALID_HANDLE);
    cuEventCreate(sink(), 0x100).is(INVALID_VALUE);
    cuEventCreate(sink(), CU_EVENT_INTERPROCESS).is(INVALID_VALUE);
    cuEventRecord(null_mut(), first).is(INVALID_HANDLE);
    cuEventRecordWithFlags(before, first, 8).is(INVALID_VALUE);
    cuEventRecordWithFlags(before, first, CU_EVENT_RECORD_EXTERNAL).is(ILLEGAL_STATE);
    cuStreamWaitEvent(first, before, 8).is(INVALID_VALUE);
    cuStreamWaitEvent(first, null_mut(), 0).is(INVALID_HANDLE);
    cuEventDestroy(untimed);
    cuEventDestroy_v2(null_mut()).is(INVALID_HANDLE);
}

fn host_functions() {
    extern "C" fn append_two(word: *mut c_void) {
        std::thread::sleep(std::time::Duration::from_millis(10));
        poke(word as u64, peek(word as u64) * 10 + 2);
    }
    extern "C" fn callback(stream: CUstream, status: CUresult, word: *mut c_void) {
        same(status, CUDA_SUCCESS);
        // NVIDIA's driver hangs instead.
        if !on_nvidia() {
            cuStreamSynchronize(stream).is(CUDA_ERROR_NOT_PERMITTED);
        }
        append_two(word);
    }
    start();
    let (digits, stream) = (Digits { address: pinned(1), ..Digits::new() }, new_stream());
    let word = digits.address as *mut c_void;
    digits.append(1, stream);
    cuLaunchHostFunc(stream, Some(append_two), word);
    digits.append(3, stream);
    cuStreamAddCallback(stream, Some(callback), word, 0);
    cuStreamSynchronize(stream);
    same(peek(digits.address), 1232);
    cuLaunchHostFunc(stream, None, word).is(INVALID_VALUE);
    cuStreamAddCallback(stream, Some(callback), word, 1).is(INVALID_VALUE);
    needs_symbol("cuLaunchHostFunc_v2");
    cuLaunchHostFunc_v2(stream, Some(append_two), word, CU_HOST_TASK_SPINWAIT);
    same(digits.take(), 12322);
}

pub fn write_operation(address: u64, value: u32) -> CUstreamBatchMemOpParams {
    let mut operation = CUstreamBatchMemOpParams::default();
    operation.writeValue.operation = CU_STREAM_MEM_OP_WRITE_VALUE_32;
    operation.writeValue.address = address;
    operation.writeValue.__bindgen_anon_1.value = value;
    operation
}

fn memory_operations() {
    start();
    let (stream, flag, out) = (new_stream(), pinned(2), upload(&[0_u32; 4]));
    // The condition, the value to compare with, a word that does not meet it, and one that does.
    for (condition, value, closed, open) in [
        (CU_STREAM_WAIT_VALUE_GEQ, u32::MAX - 1, u32::MAX - 2, 3),
        (CU_STREAM_WAIT_VALUE_EQ, 5, 6, 5),
        (CU_STREAM_WAIT_VALUE_AND, 6, 9, 4),
        (CU_STREAM_WAIT_VALUE_NOR, !1, 1, 2),
    ] {
        poke(flag, closed);
        cuStreamWaitValue32_v2(stream, flag, value, condition);
        std::thread::sleep(std::time::Duration::from_millis(10));
        cuStreamQuery(stream).is(NOT_READY);
        poke(flag, open);
        cuStreamSynchronize(stream);
    }
    cuStreamWaitValue64_v2(stream, flag, 1 << 32, CU_STREAM_WAIT_VALUE_GEQ);
    cuStreamWriteValue64_v2(stream, out, 2 << 32 | 1, 0);
    cuStreamWriteValue32_v2(stream, out + 8, 3, 0);
    cuStreamQuery(stream).is(NOT_READY);
    poke(flag + 4, 1);
    cuStreamBatchMemOp_v2(stream, 1, &mut write_operation(out + 12, 4), 0);
    same(download(out, 4), vec![1_u32, 2, 3, 4]);
    cuStreamWriteValue32_v2(stream, out + 2, 0, 0).is(INVALID_VALUE);
    cuStreamWriteValue32_v2(stream, 0, 0, 0).is(INVALID_VALUE);
    cuStreamWriteValue32_v2(stream, out, 0, 0x100).is(INVALID_VALUE);
    cuStreamWaitValue32_v2(stream, out, 0, 0x100).is(INVALID_VALUE);
    cuStreamBatchMemOp_v2(stream, 1, sink(), 0).is(INVALID_VALUE);
    cuStreamBatchMemOp_v2(stream, 1, &mut write_operation(out, 0), 1).is(INVALID_VALUE);

    on_nvidia_stop_unless(
        attribute(CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_MEM_OPS_V1) != 0,
        "the first revisions are turned off",
    );
    cuStreamWriteValue32(stream, out, 5, 0);
    cuStreamWaitValue32(stream, out, 5, CU_STREAM_WAIT_VALUE_EQ);
    cuStreamWriteValue64(stream, out + 8, 7, 0);
    cuStreamWaitValue64(stream, out + 8, 7, CU_STREAM_WAIT_VALUE_EQ);
    cuStreamBatchMemOp(stream, 1, &mut write_operation(out + 4, 6), 0);
    same(download(out, 4), vec![5_u32, 6, 7, 0]);
}
