//! Each kind of node: adding it, reading it back, and changing it in a graph and in an executable one.

use super::graph::{add_digit, appending, instantiate, new_graph, nodes_of, run};
use super::pool::pool_properties;
use super::stream::write_operation;
use crate::fixtures::*;

cases!(
    kernel_nodes,
    memory_work_nodes,
    host_event_and_child_nodes,
    allocation_nodes,
    general_nodes
);

fn kernel_nodes() {
    start();
    let (digits, graph) = (Digits::new(), new_graph());
    let first = get(|out| {
        cuGraphAddKernelNode(
            out,
            graph,
            null(),
            0,
            &appending!(CUDA_KERNEL_NODE_PARAMS_v1, digits, 1),
        )
    });
    let second = add_digit(graph, &[first], digits, 2);
    let executable = instantiate(graph);
    cuGraphKernelNodeSetParams(first, &appending!(CUDA_KERNEL_NODE_PARAMS_v1, digits, 3));
    same(get(|out| cuGraphKernelNodeGetParams(first, out)).func, digits.function);
    // Programs edit the parameters that they have read, and hand them back.
    let read = get(|out| cuGraphKernelNodeGetParams_v2(second, out));
    // SAFETY: the kernel has two parameters.
    let digit = unsafe { *read.kernelParams.add(1) } as u64;
    same((read.gridDimX, peek(digit)), (1, 2));
    poke(digit, 4);
    cuGraphKernelNodeSetParams_v2(second, &read);
    run(graph);
    cuGraphLaunch(executable, null_mut());
    cuGraphExecKernelNodeSetParams(
        executable,
        first,
        &appending!(CUDA_KERNEL_NODE_PARAMS_v1, digits, 5),
    );
    cuGraphExecKernelNodeSetParams_v2(
        executable,
        second,
        &appending!(CUDA_KERNEL_NODE_PARAMS, digits, 6),
    );
    cuGraphLaunch(executable, null_mut());
    same(digits.take(), 341256);

    let good = appending!(CUDA_KERNEL_NODE_PARAMS, digits, 1);
    let add = |parameters: &CUDA_KERNEL_NODE_PARAMS| {
        cuGraphAddKernelNode_v2(sink(), graph, null(), 0, parameters)
    };
    add(&CUDA_KERNEL_NODE_PARAMS { func: null_mut(), ..good }).is(INVALID_HANDLE);
    add(&CUDA_KERNEL_NODE_PARAMS { blockDimX: 2000, ..good }).is(INVALID_VALUE);
    let (empty, later) =
        (get(|out| cuGraphAddEmptyNode(out, graph, null(), 0)), add_digit(graph, &[], digits, 1));
    cuGraphKernelNodeGetParams_v2(empty, sink()).is(INVALID_VALUE);
    cuGraphKernelNodeSetParams_v2(empty, &good).is(INVALID_VALUE);
    cuGraphExecKernelNodeSetParams_v2(executable, later, &good).is(INVALID_VALUE);

    // SAFETY: both attributes are one integer.
    let ask =
        |node, id| unsafe { get(|out| cuGraphKernelNodeGetAttribute(node, id, out)).priority };
    cuGraphKernelNodeSetAttribute(
        first,
        CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
        &CUkernelNodeAttrValue { cooperative: 1 },
    );
    cuGraphKernelNodeSetAttribute(
        first,
        CU_LAUNCH_ATTRIBUTE_PRIORITY,
        &CUkernelNodeAttrValue { priority: -1 },
    );
    same(
        [ask(first, CU_LAUNCH_ATTRIBUTE_COOPERATIVE), ask(second, CU_LAUNCH_ATTRIBUTE_PRIORITY)],
        [1, 0],
    );
    cuGraphKernelNodeCopyAttributes(second, first);
    same(ask(second, CU_LAUNCH_ATTRIBUTE_PRIORITY), -1);
    cuGraphKernelNodeGetAttribute(first, 999, sink()).is(INVALID_VALUE);
    cuGraphKernelNodeGetAttribute(empty, CU_LAUNCH_ATTRIBUTE_PRIORITY, sink()).is(INVALID_VALUE);
}

pub fn copying(to: u64, from: u64) -> CUDA_MEMCPY3D {
    CUDA_MEMCPY3D {
        srcMemoryType: CU_MEMORYTYPE_DEVICE,
        srcDevice: from,
        dstMemoryType: CU_MEMORYTYPE_DEVICE,
        dstDevice: to,
        WidthInBytes: 4,
        Height: 1,
        Depth: 1,
        ..Default::default()
    }
}

pub fn filling(dst: u64, value: u32) -> CUDA_MEMSET_NODE_PARAMS {
    CUDA_MEMSET_NODE_PARAMS { dst, pitch: 0, value, elementSize: 4, width: 1, height: 1 }
}

fn memory_work_nodes() {
    let context = start();
    let (graph, out, source) = (new_graph(), upload(&[0_u32; 3]), upload(&counting(10)));
    let writing = |value| CUDA_BATCH_MEM_OP_NODE_PARAMS {
        ctx: context,
        count: 1,
        paramArray: Box::leak(Box::new(write_operation(out + 8, value))),
        flags: 0,
    };
    let copy = get(|node| {
        cuGraphAddMemcpyNode(node, graph, null(), 0, &copying(out, source + 4), context)
    });
    let fill =
        get(|node| cuGraphAddMemsetNode(node, graph, null(), 0, &filling(out + 4, 2), context));
    let write = get(|node| cuGraphAddBatchMemOpNode(node, graph, null(), 0, &writing(3)));
    let executable = instantiate(graph);
    cuGraphLaunch(executable, null_mut());
    same(download(out, 3), vec![1_u32, 2, 3]);
    cuGraphMemcpyNodeSetParams(copy, &copying(out, source + 16));
    cuGraphMemsetNodeSetParams(fill, &filling(out + 4, 5));
    cuGraphBatchMemOpNodeSetParams(write, &writing(6));
    same(get(|out| cuGraphMemcpyNodeGetParams(copy, out)).srcDevice, source + 16);
    same(get(|out| cuGraphMemsetNodeGetParams(fill, out)).value, 5);
    same(get(|out| cuGraphBatchMemOpNodeGetParams(write, out)).count, 1);
    run(graph);
    same(download(out, 3), vec![4_u32, 5, 6]);
    cuGraphExecMemcpyNodeSetParams(executable, copy, &copying(out, source + 28), context);
    cuGraphExecMemsetNodeSetParams(executable, fill, &filling(out + 4, 8), context);
    cuGraphExecBatchMemOpNodeSetParams(executable, write, &writing(9));
    cuGraphLaunch(executable, null_mut());
    same(download(out, 3), vec![7_u32, 8, 9]);

    cuGraphAddMemcpyNode(sink(), graph, null(), 0, &copying(out + 10, source), context)
        .is(INVALID_VALUE);
    cuGraphAddMemsetNode(
        sink(),
        graph,
        null(),
        0,
        &CUDA_MEMSET_NODE_PARAMS { elementSize: 3, ..filling(out, 0) },
        context,
    )
    .is(INVALID_VALUE);
    cuGraphMemcpyNodeGetParams(fill, sink()).is(INVALID_VALUE);
    cuGraphExecMemsetNodeSetParams(executable, copy, &filling(out, 0), context).is(INVALID_VALUE);
}

fn host_event_and_child_nodes() {
    start();
    let (digits, gate, graph, stream, side) =
        (Digits::new(), Gate::new(), new_graph(), new_stream(), new_stream());
    let (counters, [awaited, recorded, spare]) =
        ([(); 3].map(|()| counter()), [(); 3].map(|()| new_event()));
    let calling =
        |index: usize| CUDA_HOST_NODE_PARAMS { fn_: Some(count_call), userData: counters[index] };
    let child_with = |digit| {
        let child = new_graph();
        add_digit(child, &[], digits, digit);
        child
    };
    let original = child_with(2);
    let wait = get(|out| cuGraphAddEventWaitNode(out, graph, null(), 0, spare));
    let child = get(|out| cuGraphAddChildGraphNode(out, graph, &wait, 1, original));
    let host = get(|out| cuGraphAddHostNode(out, graph, &child, 1, &calling(0)));
    let record = get(|out| cuGraphAddEventRecordNode(out, graph, &host, 1, spare));
    cuGraphDestroy(original);
    let embedded = get(|out| cuGraphChildGraphNodeGetGraph(child, out));
    same(nodes_of(embedded).len(), 1);
    cuGraphDestroy(embedded).is(INVALID_VALUE);
    cuGraphHostNodeSetParams(host, &calling(1));
    cuGraphEventWaitNodeSetEvent(wait, awaited);
    cuGraphEventRecordNodeSetEvent(record, recorded);
    same(get(|out| cuGraphHostNodeGetParams(host, out)).userData, counters[1]);
    same(
        [
            get(|out| cuGraphEventWaitNodeGetEvent(wait, out)),
            get(|out| cuGraphEventRecordNodeGetEvent(record, out)),
        ],
        [awaited, recorded],
    );
    cuGraphEventWaitNodeGetEvent(record, sink()).is(INVALID_VALUE);
    cuGraphAddHostNode(sink(), graph, null(), 0, &Default::default()).is(INVALID_VALUE);

    let executable = instantiate(graph);
    let between = |before, after| {
        gate.hold(side);
        digits.append(1, side);
        cuEventRecord(before, side);
        cuGraphLaunch(executable, stream);
        cuStreamWaitEvent(side, after, 0);
        digits.append(3, side);
        gate.open();
        digits.take()
    };
    same(between(awaited, recorded), 123);
    cuGraphExecEventWaitNodeSetEvent(executable, wait, spare);
    cuGraphExecEventRecordNodeSetEvent(executable, record, awaited);
    cuGraphExecHostNodeSetParams(executable, host, &calling(2));
    cuGraphExecChildGraphNodeSetParams(executable, child, child_with(7));
    cuGraphExecChildGraphNodeSetParams(executable, child, new_graph())
        .is(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    same(between(spare, awaited), 173);
    same(counters.map(|counter| peek(counter as u64)), [0, 1, 1]);
}

fn allocation_nodes() {
    start();
    let (digits, graph) = (Digits::new(), new_graph());
    let ask =
        |attribute| get(|out: *mut u64| cuDeviceGetGraphMemAttribute(0, attribute, out.cast()));
    let mut parameters = CUDA_MEM_ALLOC_NODE_PARAMS {
        poolProps: pool_properties(0),
        bytesize: 4096,
        ..Default::default()
    };
    cuGraphAddMemAllocNode(
        sink(),
        graph,
        null(),
        0,
        &mut CUDA_MEM_ALLOC_NODE_PARAMS { bytesize: 0, ..parameters },
    )
    .is(INVALID_VALUE);
    let allocation = get(|out| cuGraphAddMemAllocNode(out, graph, null(), 0, &mut parameters));
    let inside = Digits { address: parameters.dptr, ..digits };
    same(get(|out| cuGraphMemAllocNodeGetParams(allocation, out)).dptr, inside.address);
    let fill = get(|out| {
        cuGraphAddMemsetNode(
            out,
            graph,
            &allocation,
            1,
            &filling(inside.address, 4),
            get(|out| cuCtxGetCurrent(out)),
        )
    });
    add_digit(graph, &[fill], inside, 2);
    cuGraphClone(sink(), graph).is(NOT_SUPPORTED);
    cuGraphDestroyNode(allocation).is(NOT_SUPPORTED);
    cuGraphAddChildGraphNode(sink(), new_graph(), null(), 0, graph).is(NOT_SUPPORTED);

    // The memory outlives the launch, and must be freed before the next.
    let executable = instantiate(graph);
    cuGraphInstantiateWithFlags(sink(), graph, 0).is(NOT_SUPPORTED);
    cuGraphLaunch(executable, null_mut());
    same(word(inside.address), 42);
    holds(
        ask(CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT) >= 4096
            && ask(CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT) >= 4096,
    );
    cuGraphLaunch(executable, null_mut()).is(INVALID_VALUE);
    cuMemFreeAsync(inside.address, null_mut());
    cuGraphLaunch(executable, null_mut());
    let freeing = new_graph();
    let free = get(|out| cuGraphAddMemFreeNode(out, freeing, null(), 0, inside.address));
    same(get(|out| cuGraphMemFreeNodeGetParams(free, out)), inside.address);
    cuGraphAddMemFreeNode(sink(), freeing, &free, 1, inside.address).is(INVALID_VALUE);
    cuGraphAddMemFreeNode(sink(), freeing, null(), 0, digits.address).is(INVALID_VALUE);
    run(freeing);
    cuGraphExecDestroy(executable);
    cuCtxSynchronize();

    let executable = get(|out| {
        cuGraphInstantiateWithFlags(
            out,
            graph,
            CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH.into(),
        )
    });
    cuGraphLaunch(executable, null_mut());
    cuGraphLaunch(executable, null_mut());
    same(word(inside.address), 42);
    cuMemFree_v2(inside.address);
    cuGraphExecDestroy(executable);
    cuGraphDestroy(graph);
    cuGraphDestroy(freeing);
    cuCtxSynchronize();
    cuDeviceGraphMemTrim(0);
    same(ask(CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT), 0);
    holds(ask(CU_GRAPH_MEM_ATTR_USED_MEM_HIGH) >= 4096);
    cuDeviceSetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_USED_MEM_HIGH, at(&0_u64));
    same(ask(CU_GRAPH_MEM_ATTR_USED_MEM_HIGH), 0);
    cuDeviceSetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT, at(&0_u64))
        .is(INVALID_VALUE);
}

fn general_nodes() {
    let context = start();
    let (digits, graph) = (Digits::new(), new_graph());
    let kernel = |digit| {
        let mut general =
            CUgraphNodeParams { type_: CU_GRAPH_NODE_TYPE_KERNEL, ..Default::default() };
        general.__bindgen_anon_1.kernel = appending!(CUDA_KERNEL_NODE_PARAMS_v3, digits, digit);
        general
    };
    let mut fill = CUgraphNodeParams { type_: CU_GRAPH_NODE_TYPE_MEMSET, ..Default::default() };
    fill.__bindgen_anon_1.memset = CUDA_MEMSET_NODE_PARAMS_v2 {
        dst: digits.address,
        pitch: 0,
        value: 1,
        elementSize: 4,
        width: 1,
        height: 1,
        ctx: context,
    };
    let first = get(|out| cuGraphAddNode(out, graph, null(), 0, &mut fill));
    let second = get(|out| cuGraphAddNode_v2(out, graph, &first, null(), 1, &mut kernel(2)));
    cuGraphNodeSetParams(second, &mut kernel(3));
    cuGraphNodeSetParams(second, &mut fill).is(INVALID_VALUE);
    cuGraphAddNode(sink(), graph, null(), 0, &mut CUgraphNodeParams { type_: 99, ..fill })
        .is(INVALID_VALUE);
    cuGraphAddNode(sink(), graph, null(), 0, &mut CUgraphNodeParams { reserved2: 1, ..fill })
        .is(INVALID_VALUE);
    let executable = instantiate(graph);
    cuGraphLaunch(executable, null_mut());
    same(digits.take(), 13);
    cuGraphExecNodeSetParams(executable, second, &mut kernel(4));
    cuGraphLaunch(executable, null_mut());
    same(digits.take(), 14);

    needs_symbol("cuGraphAddNode_v3");
    let mut read = get(|out| cuGraphNodeGetParams(second, out));
    cuGraphAddNode_v3(sink(), graph, &second, null(), 1, &mut read);
    cuGraphNodeSetParams_v2(second, &mut kernel(5));
    run(graph);
    same(digits.take(), 153);
}
