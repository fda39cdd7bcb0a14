//! Stream capture, and its rules.

use super::graph::{instantiate, new_graph, nodes_of, run};
use crate::fixtures::*;

cases!(captured_work, capture_dependencies, capture_errors);

const GLOBAL: CUstreamCaptureMode = CU_STREAM_CAPTURE_MODE_GLOBAL;
const UNSUPPORTED: CUresult = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
const INVALIDATED: CUresult = CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;

#[track_caller]
fn status(stream: CUstream) -> CUstreamCaptureStatus {
    let mut status = 9;
    cuStreamIsCapturing(stream, &mut status);
    status
}

fn captured_work() {
    start();
    let (digits, stream, side, event) = (Digits::new(), new_stream(), new_stream(), new_event());
    let (result, calls, external) = (pinned(1), counter(), new_event());
    cuStreamBeginCapture_v2(stream, GLOBAL);
    same(
        [status(stream), status(side)],
        [CU_STREAM_CAPTURE_STATUS_ACTIVE, CU_STREAM_CAPTURE_STATUS_NONE],
    );
    let scratch = get(|out| cuMemAllocAsync(out, 4, stream));
    cuMemsetD32Async(scratch, 1, 1, stream);
    // Loading and compiling work during a capture.
    let fresh = Digits { function: function(load(KERNELS), c"append"), address: scratch };
    cuEventRecord(event, stream);
    cuStreamWaitEvent(side, event, 0);
    same(status(side), CU_STREAM_CAPTURE_STATUS_ACTIVE);
    fresh.append(2, side);
    cuLaunchHostFunc(stream, Some(count_call), calls);
    cuEventRecord(event, side);
    cuStreamWaitEvent(stream, event, 0);
    cuMemcpyDtoHAsync_v2(result as *mut c_void, scratch, 4, stream);
    cuMemFreeAsync(scratch, stream);
    cuStreamWriteValue32_v2(stream, digits.address, 9, 0);
    cuEventRecordWithFlags(external, stream, CU_EVENT_RECORD_EXTERNAL);
    let graph = get(|out| cuStreamEndCapture(stream, out));
    same([status(stream), status(side)], [CU_STREAM_CAPTURE_STATUS_NONE; 2]);
    same(peek(result), 0);

    let kinds = nodes_of(graph).into_iter().map(|node| get(|out| cuGraphNodeGetType(node, out)));
    let expected = vec![
        CU_GRAPH_NODE_TYPE_MEM_ALLOC,
        CU_GRAPH_NODE_TYPE_MEMSET,
        CU_GRAPH_NODE_TYPE_KERNEL,
        CU_GRAPH_NODE_TYPE_HOST,
        CU_GRAPH_NODE_TYPE_MEMCPY,
        CU_GRAPH_NODE_TYPE_MEM_FREE,
        CU_GRAPH_NODE_TYPE_BATCH_MEM_OP,
        CU_GRAPH_NODE_TYPE_EVENT_RECORD,
    ];
    same(kinds.collect(), expected);
    same(get(|count| cuGraphGetEdges(graph, null_mut(), null_mut(), count)), 8);
    let executable = instantiate(graph);
    for _ in 0..2 {
        cuGraphLaunch(executable, side);
    }
    cuEventSynchronize(external);
    same([peek(result), peek(calls as u64), digits.take()], [12, 2, 9]);

    // Stream 0 can be captured only when it is the thread's own.
    cuStreamBeginCapture(null_mut()).is(if is_per_thread() { CUDA_SUCCESS } else { UNSUPPORTED });
    if is_per_thread() {
        digits.append(5, null_mut());
        run(get(|out| cuStreamEndCapture(CU_STREAM_PER_THREAD, out)));
        same(digits.take(), 5);
    }
}

fn capture_dependencies() {
    start();
    let (digits, stream, graph) = (Digits::new(), new_stream(), new_graph());
    let frontier = || {
        let (mut nodes, mut count) = (null(), 0);
        cuStreamGetCaptureInfo_v3(
            stream,
            sink(),
            null_mut(),
            null_mut(),
            &mut nodes,
            sink(),
            &mut count,
        );
        // SAFETY: the driver lent an array of that length.
        (0..count).map(|index| unsafe { *nodes.add(index) }).collect::<Vec<_>>()
    };
    let root = get(|out| cuGraphAddEmptyNode(out, graph, null(), 0));
    cuStreamUpdateCaptureDependencies(stream, &mut { root }, 1, 0).is(ILLEGAL_STATE);
    cuStreamBeginCaptureToGraph(stream, graph, &root, null(), 1, GLOBAL);
    same(frontier(), vec![root]);
    holds(get(|id| cuStreamGetCaptureInfo(stream, sink(), id)) != 0);
    same(
        get(|out| {
            cuStreamGetCaptureInfo_v2(stream, sink(), null_mut(), out, null_mut(), null_mut())
        }),
        graph,
    );
    cuGraphDestroy(graph).is(ILLEGAL_STATE);
    digits.append(2, stream);
    let mut second = frontier()[0];
    cuStreamUpdateCaptureDependencies(stream, &mut { root }, 1, CU_STREAM_SET_CAPTURE_DEPENDENCIES);
    digits.append(1, stream);
    let first = frontier()[0];
    cuStreamUpdateCaptureDependencies_v2(
        stream,
        &mut second,
        null(),
        1,
        CU_STREAM_ADD_CAPTURE_DEPENDENCIES,
    );
    same(frontier(), vec![first, second]);
    cuStreamUpdateCaptureDependencies(stream, &mut second, 1, 9).is(INVALID_VALUE);
    digits.append(3, stream);
    same(get(|out| cuStreamEndCapture(stream, out)), graph);
    cuGraphAddDependencies(graph, &first, &second, 1);
    run(graph);
    same(digits.take(), 123);
}

fn capture_errors() {
    let context = start();
    let (digits, event, earlier) = (Digits::new(), new_event(), new_event());
    let (stream, side) = (get(|out| cuStreamCreate(out, 0)), new_stream());
    cuEventRecord(earlier, side);
    let capture = |mode, misuse: &dyn Fn()| {
        cuStreamBeginCapture_v2(stream, mode);
        digits.append(1, stream);
        cuEventRecord(event, stream);
        misuse();
        cuStreamEndCapture(stream, sink()).code()
    };
    cuStreamEndCapture(stream, sink()).is(ILLEGAL_STATE);
    cuStreamBeginCapture_v2(stream, 9).is(INVALID_VALUE);
    cuStreamBeginCapture_v2(CU_STREAM_LEGACY, GLOBAL).is(UNSUPPORTED);
    same(
        capture(GLOBAL, &|| cuStreamBeginCapture_v2(stream, GLOBAL).is(ILLEGAL_STATE)),
        CUDA_SUCCESS,
    );
    same(capture(GLOBAL, &|| cuStreamQuery(stream).is(UNSUPPORTED)), INVALIDATED);
    same(capture(GLOBAL, &|| cuCtxSynchronize().is(UNSUPPORTED)), INVALIDATED);
    same(capture(GLOBAL, &|| cuEventQuery(event).is(CUDA_ERROR_CAPTURED_EVENT)), INVALIDATED);
    cuEventQuery(event).is(INVALID_VALUE);
    cuStreamWaitEvent(side, event, 0).is(INVALID_VALUE);
    same(
        capture(GLOBAL, &|| {
            cuStreamWaitEvent(stream, earlier, 0).is(CUDA_ERROR_STREAM_CAPTURE_ISOLATION)
        }),
        INVALIDATED,
    );
    same(
        capture(GLOBAL, &|| _ = cuStreamWaitEvent(stream, earlier, CU_EVENT_WAIT_EXTERNAL)),
        CUDA_SUCCESS,
    );
    same(
        capture(GLOBAL, &|| {
            digits.append(1, CU_STREAM_LEGACY).is(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)
        }),
        INVALIDATED,
    );
    same(
        capture(GLOBAL, &|| {
            cuStreamIsCapturing(CU_STREAM_LEGACY, sink()).is(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)
        }),
        CUDA_SUCCESS,
    );
    let synchronize = || {
        cuStreamSynchronize(stream).is(UNSUPPORTED);
        same(status(stream), CU_STREAM_CAPTURE_STATUS_INVALIDATED);
        digits.append(1, stream).is(INVALIDATED);
    };
    same(capture(GLOBAL, &synchronize), INVALIDATED);

    let fork = || {
        cuStreamWaitEvent(side, event, 0);
        digits.append(2, side);
    };
    same(capture(GLOBAL, &fork), CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
    let end_in_side = || {
        fork();
        cuStreamEndCapture(side, sink()).is(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    };
    same(capture(GLOBAL, &end_in_side), INVALIDATED);
    let merge = || {
        cuStreamBeginCapture_v2(side, GLOBAL);
        cuStreamWaitEvent(side, event, 0).is(CUDA_ERROR_STREAM_CAPTURE_MERGE);
        cuStreamEndCapture(side, sink()).is(INVALIDATED);
    };
    same(capture(GLOBAL, &merge), INVALIDATED);

    // The modes say which threads may make calls that a graph would miss.
    let allocate_elsewhere = |expected| {
        elsewhere(|| {
            cuCtxSetCurrent(context);
            cuMemAlloc_v2(sink(), 4).is(expected);
        })
    };
    same(capture(GLOBAL, &|| cuMemAlloc_v2(sink(), 4).is(UNSUPPORTED)), INVALIDATED);
    same(capture(GLOBAL, &|| allocate_elsewhere(UNSUPPORTED)), INVALIDATED);
    same(
        capture(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, &|| allocate_elsewhere(CUDA_SUCCESS)),
        CUDA_SUCCESS,
    );
    same(capture(CU_STREAM_CAPTURE_MODE_RELAXED, &|| _ = cuMemAlloc_v2(sink(), 4)), CUDA_SUCCESS);
    let mut mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    cuThreadExchangeStreamCaptureMode(&mut mode);
    same((mode, capture(GLOBAL, &|| _ = cuMemAlloc_v2(sink(), 4))), (GLOBAL, CUDA_SUCCESS));
    cuThreadExchangeStreamCaptureMode(&mut mode);
    cuStreamBeginCapture_v2(stream, GLOBAL);
    elsewhere(|| cuStreamEndCapture(stream, sink()).is(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD));
    same(status(stream), CU_STREAM_CAPTURE_STATUS_NONE);
    same(digits.take(), 0);
}
