//! Graph nodes whose bodies run if, or while, a kernel says so.

use super::graph::{add_digit, appending, instantiate, new_graph};
use crate::fixtures::*;

cases!(conditional_nodes, graphs_beside_a_waiting_condition);

const CONDITIONAL: &str = concat!(include_str!("../ptx/conditional.ptx"), "\0");

fn conditional_node(
    context: CUcontext,
    handle: CUgraphConditionalHandle,
    type_: CUgraphConditionalNodeType,
    size: c_uint,
) -> CUgraphNodeParams {
    let mut general =
        CUgraphNodeParams { type_: CU_GRAPH_NODE_TYPE_CONDITIONAL, ..Default::default() };
    general.__bindgen_anon_1.conditional =
        CUDA_CONDITIONAL_NODE_PARAMS { handle, type_, size, phGraph_out: null_mut(), ctx: context };
    general
}

fn conditional_nodes() {
    let context = start();
    let (digits, count) = (Digits::new(), upload(&[0_u32]));
    let count_down = function(load(CONDITIONAL), c"count_down");
    let add_count_down = |graph, after: &[CUgraphNode], condition: u64| {
        let mut pointers = [at(&condition), at(&count)];
        let kernel = CUDA_KERNEL_NODE_PARAMS {
            func: count_down,
            kernelParams: pointers.as_mut_ptr(),
            ..appending!(CUDA_KERNEL_NODE_PARAMS, digits, 0)
        };
        get(|out| cuGraphAddKernelNode_v2(out, graph, after.as_ptr(), after.len(), &kernel))
    };
    let describe = |handle, kind, size| conditional_node(context, handle, kind, size);
    // Adds the node, whose bodies append 1, 2 and so on, and after it a 9.
    let add_bodies = |graph, after: &[CUgraphNode], mut general: CUgraphNodeParams| {
        let node = get(|out| cuGraphAddNode(out, graph, after.as_ptr(), after.len(), &mut general));
        add_digit(graph, &[node], digits, 9);
        // SAFETY: the driver has lent an array of the bodies.
        let bodies = unsafe {
            let filled = general.__bindgen_anon_1.conditional;
            std::slice::from_raw_parts(filled.phGraph_out, filled.size as usize)
        };
        let fill = |(&body, digit)| (body, add_digit(body, &[], digits, digit));
        bodies.iter().zip(1..).map(fill).collect::<Vec<_>>()
    };
    let run_from = |executable, start| {
        cuMemsetD32_v2(count, start, 1);
        cuGraphLaunch(executable, null_mut());
        digits.take()
    };

    for (kind, size, expected) in [
        (CU_GRAPH_COND_TYPE_IF, 1, [9, 19, 19]),
        (CU_GRAPH_COND_TYPE_IF, 2, [29, 19, 19]),
        (CU_GRAPH_COND_TYPE_SWITCH, 2, [19, 29, 9]),
    ] {
        let graph = new_graph();
        let condition = get(|out| cuGraphConditionalHandleCreate(out, graph, context, 0, 0));
        let decide = add_count_down(graph, &[], condition);
        add_bodies(graph, &[decide], describe(condition, kind, size));
        let executable = instantiate(graph);
        same([1, 2, 3].map(|start| run_from(executable, start)), expected);
    }

    let graph = new_graph();
    let condition = get(|out| {
        cuGraphConditionalHandleCreate(out, graph, context, 1, CU_GRAPH_COND_ASSIGN_DEFAULT)
    });
    let mut options = CUDA_GRAPH_INSTANTIATE_PARAMS::default();
    cuGraphInstantiateWithParams(sink(), graph, &mut options).is(INVALID_VALUE);
    same(options.result_out, CUDA_GRAPH_INSTANTIATE_CONDITIONAL_HANDLE_UNUSED);
    let looping = |size| describe(condition, CU_GRAPH_COND_TYPE_WHILE, size);
    cuGraphAddNode(sink(), graph, null(), 0, &mut looping(2)).is(INVALID_VALUE);
    let (body, first) = add_bodies(graph, &[], looping(1))[0];
    add_count_down(body, &[first], condition);
    cuGraphAddNode(sink(), graph, null(), 0, &mut looping(1)).is(INVALID_VALUE);
    let executable = instantiate(graph);
    same([3, 2].map(|start| run_from(executable, start)), [1119, 119]);
    cuGraphInstantiateWithFlags(sink(), graph, 0).is(NOT_SUPPORTED);
    cuGraphClone(sink(), graph).is(NOT_SUPPORTED);
}

/// While one graph's launch is held up before its condition, graphs can be made and changed.
fn graphs_beside_a_waiting_condition() {
    let context = start();
    let (digits, gate, stream) = (Digits::new(), Gate::new(), new_stream());
    let [(waiting, first), (other, _)] = [1, 2].map(|digit| {
        let graph = new_graph();
        let condition = get(|out| {
            cuGraphConditionalHandleCreate(out, graph, context, 0, CU_GRAPH_COND_ASSIGN_DEFAULT)
        });
        let first = add_digit(graph, &[], digits, digit);
        cuGraphAddNode(
            sink(),
            graph,
            &first,
            1,
            &mut conditional_node(context, condition, CU_GRAPH_COND_TYPE_IF, 1),
        );
        (graph, first)
    });
    let executable = instantiate(waiting);
    gate.hold(stream);
    let (launched, on) = (executable.addr(), stream.addr());
    let launching =
        std::thread::spawn(move || _ = cuGraphLaunch(launched as CUgraphExec, on as CUstream));
    // Time for the launch to reach its condition. If it were late, the calls below would prove less.
    std::thread::sleep(std::time::Duration::from_millis(200));
    let second = instantiate(other);
    same(get(|out| cuGraphNodeGetEnabled(executable, first, out)), 1);
    gate.open();
    launching.join().unwrap();
    cuGraphLaunch(second, stream);
    same(digits.take(), 12);
}
