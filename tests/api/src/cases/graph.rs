//! Graphs' structure, executable graphs, updates and user objects.

use crate::fixtures::*;

cases!(graph_structure, executable_graphs, graph_across_contexts, user_objects);

pub fn new_graph() -> CUgraph {
    get(|out| cuGraphCreate(out, 0))
}

pub fn instantiate(graph: CUgraph) -> CUgraphExec {
    get(|out| cuGraphInstantiateWithFlags(out, graph, 0))
}

pub fn run(graph: CUgraph) {
    let executable = instantiate(graph);
    cuGraphLaunch(executable, null_mut());
    cuGraphExecDestroy(executable);
}

/// Asks for a list's length and then for the list.
fn listed(query: impl Fn(*mut CUgraphNode, *mut usize) -> Status) -> Vec<CUgraphNode> {
    let mut nodes = vec![null_mut(); get(|count| query(null_mut(), count))];
    if !nodes.is_empty() {
        query(nodes.as_mut_ptr(), &mut nodes.len());
    }
    nodes
}

pub fn nodes_of(graph: CUgraph) -> Vec<CUgraphNode> {
    listed(|out, count| cuGraphGetNodes(graph, out, count))
}

/// A kernel node's parameters, in any revision, for [`Digits::append`].
macro_rules! appending {
    ($type:ident, $digits:expr, $digit:expr) => {
        $type {
            func: $digits.function,
            gridDimX: 1,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: 1,
            blockDimY: 1,
            blockDimZ: 1,
            kernelParams: vec![
                at(Box::leak(Box::new($digits.address))),
                at(Box::leak(Box::<u32>::new($digit))),
            ]
            .leak()
            .as_mut_ptr(),
            ..Default::default()
        }
    };
}
pub(super) use appending;

pub fn add_digit(graph: CUgraph, after: &[CUgraphNode], digits: Digits, digit: u32) -> CUgraphNode {
    let parameters = appending!(CUDA_KERNEL_NODE_PARAMS, digits, digit);
    get(|out| cuGraphAddKernelNode_v2(out, graph, after.as_ptr(), after.len(), &parameters))
}

fn graph_structure() {
    start();
    let (digits, graph, other) = (Digits::new(), new_graph(), new_graph());
    cuGraphCreate(sink(), 1).is(INVALID_VALUE);
    cuGraphDestroy(null_mut()).is(INVALID_VALUE);
    let [third, second, first] = [3, 2, 1].map(|digit| add_digit(graph, &[], digits, digit));
    let last = get(|out| cuGraphAddEmptyNode(out, graph, [second, third].as_ptr(), 2));
    cuGraphAddDependencies(graph, &first, &second, 1);
    cuGraphAddDependencies_v2(graph, &second, &third, null(), 1);
    cuGraphAddDependencies(graph, &first, &second, 1).is(INVALID_VALUE);
    cuGraphAddDependencies(graph, &first, &first, 1).is(INVALID_VALUE);
    cuGraphAddEmptyNode(sink(), other, &first, 1).is(INVALID_VALUE);
    cuGraphAddEmptyNode(sink(), graph, [first, first].as_ptr(), 2).is(INVALID_VALUE);
    cuGraphAddEmptyNode(sink(), graph, null(), 1).is(INVALID_VALUE);

    same(nodes_of(graph), vec![third, second, first, last]);
    same(listed(|out, count| cuGraphGetRootNodes(graph, out, count)), vec![first]);
    same(listed(|out, count| cuGraphNodeGetDependencies(last, out, count)), vec![second, third]);
    same(listed(|out, count| cuGraphNodeGetDependencies_v2(first, out, null_mut(), count)), vec![]);
    same(listed(|out, count| cuGraphNodeGetDependentNodes(first, out, count)), vec![second]);
    same(
        listed(|out, count| cuGraphNodeGetDependentNodes_v2(second, out, null_mut(), count)),
        vec![last, third],
    );
    let (mut from, mut to, mut count) = ([first; 5], [first; 5], 5);
    cuGraphGetEdges(graph, from.as_mut_ptr(), to.as_mut_ptr(), &mut count);
    same((count, from[4], to[4]), (4, null_mut(), null_mut()));
    holds(from.iter().zip(&to).any(|edge| edge == (&first, &second)));
    cuGraphGetNodes(graph, null_mut(), null_mut()).is(INVALID_VALUE);
    run(graph);
    same(digits.take(), 123);

    let clone = get(|out| cuGraphClone(out, graph));
    let [first_twin, second_twin] =
        [first, second].map(|node| get(|out| cuGraphNodeFindInClone(out, node, clone)));
    cuGraphNodeFindInClone(sink(), first, other).is(INVALID_VALUE);
    cuGraphRemoveDependencies(clone, &first_twin, &second_twin, 1);
    cuGraphRemoveDependencies_v2(clone, &first_twin, &second_twin, null(), 1).is(INVALID_VALUE);
    cuGraphDestroyNode(first_twin);
    run(clone);
    same((digits.take(), nodes_of(graph).len()), (23, 4));

    // Edges with data are hidden from the calls that cannot show it.
    let [from, to] = [4, 5].map(|digit| add_digit(other, &[], digits, digit));
    let programmatic = CUgraphEdgeData { from_port: 1, type_: 1, ..Default::default() };
    cuGraphAddDependencies_v2(other, &from, &to, &programmatic, 1);
    cuGraphGetEdges(other, sink(), sink(), &mut 1).is(CUDA_ERROR_LOSSY_QUERY);
    same(get(|data| cuGraphGetEdges_v2(other, sink(), sink(), data, &mut 1)).from_port, 1);

    let file = tempfile::NamedTempFile::new().unwrap();
    cuGraphDebugDotPrint(graph, c_path(file.path()).as_ptr(), 0);
    let dot = std::fs::read_to_string(&file).unwrap();
    same(
        (dot.starts_with("digraph"), dot.matches("append").count(), dot.matches("->").count()),
        (true, 3, 4),
    );
    cuGraphDebugDotPrint(graph, c"/no/such/folder/file".as_ptr(), 0)
        .is(CUDA_ERROR_OPERATING_SYSTEM);

    cuGraphAddDependencies(graph, &last, &first, 1);
    let mut options = CUDA_GRAPH_INSTANTIATE_PARAMS::default();
    cuGraphInstantiateWithParams(sink(), graph, &mut options).is(INVALID_VALUE);
    same(options.result_out, CUDA_GRAPH_INSTANTIATE_INVALID_STRUCTURE);

    needs_symbol("cuGraphGetId");
    let id = get(|out| cuGraphGetId(graph, out));
    holds(
        id != get(|out| cuGraphGetId(clone, out))
            && id != get(|out| cuGraphExecGetId(instantiate(clone), out)),
    );
    same(get(|out| cuGraphNodeGetContainingGraph(first, out)), graph);
    same(get(|out| cuGraphNodeGetLocalId(first, out)), 2);
    holds(
        get(|out| cuGraphNodeGetToolsId(second, out))
            != get(|out| cuGraphNodeGetToolsId(second_twin, out)),
    );
}

fn executable_graphs() {
    start();
    let (digits, gate, stream, other_stream) =
        (Digits::new(), Gate::new(), new_stream(), new_stream());
    let chain = |sequence: &[u32]| {
        let graph = new_graph();
        sequence.iter().fold(vec![], |after, &digit| vec![add_digit(graph, &after, digits, digit)]);
        graph
    };
    let graph = chain(&[1, 2]);
    let second = nodes_of(graph)[1];
    let mut options = CUDA_GRAPH_INSTANTIATE_PARAMS {
        flags: CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD.into(),
        hUploadStream: stream,
        ..Default::default()
    };
    let executable = get(|out| cuGraphInstantiateWithParams(out, graph, &mut options));
    same(
        (options.result_out, get(|out| cuGraphExecGetFlags(executable, out))),
        (CUDA_GRAPH_INSTANTIATE_SUCCESS, 0),
    );
    cuGraphInstantiateWithFlags(sink(), graph, 0x100).is(INVALID_VALUE);
    cuGraphInstantiateWithFlags(sink(), graph, CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD.into())
        .is(INVALID_VALUE);
    cuGraphUpload(executable, stream);
    cuGraphLaunch(null_mut(), stream).is(INVALID_VALUE);

    // Launches of one executable graph take turns, and a change does not reach those already made.
    gate.hold(stream);
    cuGraphLaunch(executable, stream);
    cuGraphNodeSetEnabled(executable, second, 0);
    same(get(|out| cuGraphNodeGetEnabled(executable, second, out)), 0);
    cuGraphLaunch(executable, other_stream);
    gate.open();
    same(digits.take(), 121);
    cuGraphNodeSetEnabled(executable, second, 1);

    let update = |graph| {
        let mut info = CUgraphExecUpdateResultInfo::default();
        (cuGraphExecUpdate_v2(executable, graph, &mut info).code(), info.result)
    };
    same(update(chain(&[3, 4])), (CUDA_SUCCESS, CU_GRAPH_EXEC_UPDATE_SUCCESS));
    const REFUSED: CUresult = CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
    same(update(chain(&[5])), (REFUSED, CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED));
    let changed = chain(&[5]);
    let empty = get(|out| cuGraphAddEmptyNode(out, changed, &nodes_of(changed)[0], 1));
    let mut result = 0;
    same(
        get(|node| {
            Status::new(
                "an update",
                cuGraphExecUpdate(executable, changed, node, &mut result).code() - REFUSED,
            )
        }),
        empty,
    );
    same(result, CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED);
    cuGraphNodeSetEnabled(executable, empty, 0).is(INVALID_VALUE);
    // An executable graph needs its graph no longer, and its launch needs neither.
    cuGraphDestroy(graph);
    cuGraphLaunch(executable, stream);
    cuGraphExecDestroy(executable);
    same(digits.take(), 34);

    let graph = chain(&[7]);
    cuGraphLaunch(get(|out| cuGraphInstantiate(out, graph, null_mut(), null_mut(), 0)), stream);
    let executable = get(|out| cuGraphInstantiate_v2(out, graph, sink(), [0; 64].as_mut_ptr(), 64));
    cuGraphLaunch(executable, stream);
    same(digits.take(), 77);
    cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    cuGraphLaunch(executable, stream).is(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    cuStreamEndCapture(stream, sink()).is(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

fn graph_across_contexts() {
    start();
    let (graph, address) =
        (new_graph(), get(|out| cuMemHostAlloc(out, 4, CU_MEMHOSTALLOC_PORTABLE)) as u64);
    poke(address, 0);
    let here = Digits { address, ..Digits::new() };
    let first = add_digit(graph, &[], here, 1);
    cuCtxCreate_v2(sink(), 0, 0);
    let second = add_digit(graph, &[first], Digits { address, ..Digits::new() }, 2);
    cuCtxPopCurrent_v2(sink());
    add_digit(graph, &[second], here, 3);
    run(graph);
    same(here.take(), 123);
}

fn user_objects() {
    const NO_SYNC: c_uint = CU_USER_OBJECT_NO_DESTRUCTOR_SYNC;
    start();
    let (digits, gate, stream, calls) = (Digits::new(), Gate::new(), new_stream(), counter());
    // A destructor may run a little later, on another thread.
    let destroyed_soon = |count| {
        (0..500).any(|_| {
            std::thread::sleep(std::time::Duration::from_millis(2));
            peek(calls as u64) == count
        })
    };
    cuUserObjectCreate(sink(), calls, Some(count_call), 1, 0).is(INVALID_VALUE);
    cuUserObjectCreate(sink(), calls, Some(count_call), 0, NO_SYNC).is(INVALID_VALUE);
    cuUserObjectCreate(sink(), calls, None, 1, NO_SYNC).is(INVALID_VALUE);
    let object = get(|out| cuUserObjectCreate(out, calls, Some(count_call), 1, NO_SYNC));
    cuUserObjectRetain(object, 0).is(INVALID_VALUE);
    cuUserObjectRetain(object, 2);
    cuUserObjectRelease(object, 2);
    same(peek(calls as u64), 0);
    cuUserObjectRelease(object, 1);
    holds(destroyed_soon(1));

    let (object, graph) =
        (get(|out| cuUserObjectCreate(out, calls, Some(count_call), 1, NO_SYNC)), new_graph());
    add_digit(graph, &[], digits, 1);
    cuGraphRetainUserObject(graph, object, 2, 0);
    cuGraphRetainUserObject(graph, object, 1, 9).is(INVALID_VALUE);
    cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
    cuGraphReleaseUserObject(graph, object, 2);
    let clone = get(|out| cuGraphClone(out, graph));
    cuGraphDestroy(graph);
    let executable = instantiate(clone);
    cuGraphDestroy(clone);
    gate.hold(stream);
    cuGraphLaunch(executable, stream);
    cuGraphExecDestroy(executable);
    same(peek(calls as u64), 1);
    gate.open();
    same(digits.take(), 1);
    holds(destroyed_soon(2));
}
