//! Graphs long enough for our driver to queue their kernels in batches, and what calls of HIP's it saves.

use std::collections::BTreeMap;
use std::ffi::CStr;

use super::graph::{instantiate, new_graph};
use super::graph_nodes::{copying, filling};
use super::reuse::{captured, keeping_pool, take};
use crate::fixtures::*;

cases!(
    long_graphs_follow_updates,
    long_branches_meet,
    updated_nodes_meet,
    long_graphs_do_not_wait,
    long_graphs_report_faults,
    repeated_work_spares_hip;
    helpers: repeat_work
);

const CHAINS: &str = concat!(include_str!("../ptx/chains.ptx"), "\0");
const LENGTH: u32 = 100;

/// A kernel of chains.ptx, and the word that it works on.
#[derive(Clone, Copy)]
struct Link {
    function: CUfunction,
    address: CUdeviceptr,
}

impl Link {
    fn new(module: CUmodule, name: &CStr) -> Self {
        Self { function: function(module, name), address: upload(&[0_u32; 2]) }
    }

    fn with_node<T>(self, term: u32, then: impl FnOnce(&CUDA_KERNEL_NODE_PARAMS) -> T) -> T {
        let mut parameters = [at(&self.address), at(&term)];
        let mut node = CUDA_KERNEL_NODE_PARAMS { func: self.function, ..Default::default() };
        [node.gridDimX, node.gridDimY, node.gridDimZ] = [1; 3];
        [node.blockDimX, node.blockDimY, node.blockDimZ] = [1; 3];
        (node.sharedMemBytes, node.kernelParams) = (term % 8, parameters.as_mut_ptr());
        then(&node)
    }

    /// Adds a node for each term, each after the last of `nodes`.
    fn extend(
        self,
        graph: CUgraph,
        nodes: &mut Vec<CUgraphNode>,
        terms: impl Iterator<Item = u32>,
    ) {
        for term in terms {
            let after = &nodes[nodes.len().saturating_sub(1)..];
            nodes.push(self.with_node(term, |node| {
                get(|out| cuGraphAddKernelNode_v2(out, graph, after.as_ptr(), after.len(), node))
            }));
        }
    }

    fn chain(self, terms: impl Iterator<Item = u32>) -> (CUgraph, Vec<CUgraphNode>) {
        let (graph, mut nodes) = (new_graph(), Vec::new());
        self.extend(graph, &mut nodes, terms);
        (graph, nodes)
    }
}

fn mixed(word: u32, terms: impl Iterator<Item = u32>) -> u32 {
    terms.fold(word, |word, term| word.wrapping_mul(31).wrapping_add(term + term % 8))
}

fn long_graphs_follow_updates() {
    let context = start();
    let (mix, gate, streams) =
        (Link::new(load(CHAINS), c"mix"), Gate::new(), [new_stream(), new_stream()]);
    let mut terms: Vec<_> = (0..LENGTH).collect();
    let (graph, nodes) = mix.chain(terms.iter().copied());
    let (executable, mut is_enabled, mut expected) = (instantiate(graph), [true; LENGTH as _], 0);
    // Earlier launches are still queued at each update, and must not see it.
    for round in 0..8 {
        gate.hold(streams[0]);
        for launch in 0..12 {
            let (place, term) =
                (if round < 4 { 50 } else { 13 * launch % 100 }, 100 * round + launch);
            let (node, place) = (nodes[place as usize], place as usize);
            match round % 4 {
                0 if launch == 0 || round > 0 => {
                    terms[place] = term;
                    mix.with_node(term, |it| {
                        cuGraphExecKernelNodeSetParams_v2(executable, node, it)
                    });
                }
                1 if launch % 5 == 0 => {
                    is_enabled[place] ^= true;
                    cuGraphNodeSetEnabled(executable, node, is_enabled[place].into());
                }
                2 if launch < 6 => {
                    terms[place] = term;
                    let (other, _) = mix.chain(terms.iter().copied());
                    cuGraphExecUpdate_v2(executable, other, sink());
                    cuGraphDestroy(other);
                }
                _ => {}
            }
            cuGraphLaunch(executable, streams[launch as usize / 5 % 2]);
            let enabled = terms.iter().zip(is_enabled).filter(|(_, is_enabled)| *is_enabled);
            expected = mixed(expected, enabled.map(|(term, _)| *term));
        }
        gate.open();
        cuCtxSynchronize();
        same(word(mix.address), expected);
    }

    // Fills and copies keep their places among the kernels, and can be updated too.
    let (graph, mut nodes) = mix.chain(0..LENGTH);
    let (save, reset) = (copying(mix.address + 4, mix.address), filling(mix.address, 7));
    let copy =
        get(|out| cuGraphAddMemcpyNode(out, graph, &nodes[nodes.len() - 1], 1, &save, context));
    let fill = get(|out| cuGraphAddMemsetNode(out, graph, &copy, 1, &reset, context));
    nodes.push(fill);
    mix.extend(graph, &mut nodes, 0..LENGTH);
    let executable = instantiate(graph);
    for value in [7, 7, 8, 8, 8, 8] {
        cuGraphExecMemsetNodeSetParams(executable, fill, &filling(mix.address, value), context);
        cuGraphLaunch(executable, streams[0]);
        let saved = mixed(expected, 0..LENGTH);
        expected = mixed(value, 0..LENGTH);
        same(download(mix.address, 2), vec![expected, saved]);
    }
}

/// Two branches fork from a chain, wait for each other half way, and join a child graph.
fn long_branches_meet() {
    start();
    let (module, stream) = (load(CHAINS), new_stream());
    let [trunk, side] = [(); 2].map(|()| Link::new(module, c"mix"));
    let (meet, (graph, root)) = (Link::new(module, c"meet"), trunk.chain(0..LENGTH));
    let ends = [trunk, side].map(|mix| {
        let mut nodes = root.clone();
        mix.extend(graph, &mut nodes, 0..LENGTH);
        meet.extend(graph, &mut nodes, [2].into_iter());
        mix.extend(graph, &mut nodes, 0..LENGTH);
        nodes[nodes.len() - 1]
    });
    let (child, _) = side.chain(1..LENGTH);
    cuGraphAddChildGraphNode(sink(), graph, ends.as_ptr(), 2, child);
    let (executable, mut expected) = (instantiate(graph), [0; 2]);
    for _ in 0..3 {
        cuMemsetD32Async(meet.address, 0, 1, stream);
        cuGraphLaunch(executable, stream);
        cuStreamSynchronize(stream);
        let branch = || (0..LENGTH).chain(0..LENGTH);
        expected[0] = mixed(expected[0], (0..LENGTH).chain(branch()));
        expected[1] = mixed(expected[1], branch().chain(1..LENGTH));
        same([trunk, side].map(|it| word(it.address)), expected);
    }
}

/// Our driver runs brief kernels in turn, which would hang those that an update puts in their place.
fn updated_nodes_meet() {
    start();
    let module = load(CHAINS);
    let (sides, meet) = ([(); 2].map(|()| Link::new(module, c"mix")), Link::new(module, c"meet"));
    let two_chains = |middle: Option<Link>| {
        let graph = new_graph();
        let middles = sides.map(|mix| {
            let mut nodes = Vec::new();
            mix.extend(graph, &mut nodes, 0..LENGTH);
            middle.unwrap_or(mix).extend(graph, &mut nodes, [2].into_iter());
            nodes[LENGTH as usize]
        });
        (graph, middles)
    };
    let ((graph, middles), mut expected) = (two_chains(None), 0);
    for is_whole in [false, true] {
        let executable = instantiate(graph);
        cuGraphLaunch(executable, null_mut());
        if is_whole {
            cuGraphExecUpdate_v2(executable, two_chains(Some(meet)).0, sink());
        } else {
            for node in middles {
                meet.with_node(2, |it| cuGraphExecKernelNodeSetParams_v2(executable, node, it));
            }
        }
        cuMemsetD32_v2(meet.address, 0, 1);
        cuGraphLaunch(executable, null_mut());
        expected = mixed(expected, (0..LENGTH).chain([2]).chain(0..LENGTH));
        same([sides[0], sides[1], meet].map(|it| word(it.address)), [expected, expected, 2]);
    }
}

fn long_graphs_do_not_wait() {
    extern "C" fn wait_for_word(address: *mut c_void) {
        poke(address as u64, 1);
        while peek(address as u64) != 2 {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
    }
    start();
    let (mix, gate, held, free) =
        (Link::new(load(CHAINS), c"mix"), Gate::new(), new_stream(), new_stream());
    let (graph, _) = mix.chain(0..LENGTH);
    let (lasting, flag) = (instantiate(graph), pinned(1));
    gate.hold(held);
    for _ in 0..20 {
        let executable = instantiate(graph);
        cuGraphLaunch(executable, held);
        cuGraphExecDestroy(executable);
        cuGraphExecDestroy(instantiate(graph));
    }
    gate.open();
    cuStreamSynchronize(held);
    let expected = mixed(0, (0..20).flat_map(|_| 0..LENGTH));
    same(word(mix.address), expected);

    cuLaunchHostFunc(held, Some(wait_for_word), flag as *mut c_void);
    while peek(flag) != 1 {
        std::thread::yield_now();
    }
    cuGraphLaunch(lasting, free);
    cuStreamSynchronize(free);
    poke(flag, 2);
    same(word(mix.address), mixed(expected, 0..LENGTH));
}

fn long_graphs_report_faults() {
    start();
    let (graph, _) = Link::new(load(CHAINS), c"insist").chain((0..LENGTH).map(|it| it ^ 60));
    cuGraphLaunch(instantiate(graph), null_mut());
    cuCtxSynchronize().is(CUDA_ERROR_LAUNCH_FAILED);
}

const REPEATS: usize = 10;

/// Does each kind of work once, and then [`REPEATS`] times between two lines on stderr.
fn repeat_work() {
    start();
    let (mix, pool, stream) = (Link::new(load(CHAINS), c"mix"), keeping_pool(0), new_stream());
    let repeat = |name: &str, work: &dyn Fn()| {
        work();
        eprintln!("begin {name}");
        (0..REPEATS).for_each(|_| work());
        eprintln!("end");
    };
    let executable = instantiate(captured(stream, || {
        for term in 0..LENGTH {
            launch(mix.function, 1, 1, stream, &[at(&mix.address), at(&term)]);
            cuMemcpyAsync(mix.address + 4, mix.address, 4, stream);
            cuMemsetD8Async(mix.address, 0, 1, stream);
        }
    }));
    repeat("graph", &|| _ = cuGraphLaunch(executable, stream));
    repeat("own pool", &|| _ = cuMemFreeAsync(take(1 << 20, pool, stream), stream));
    let from_default =
        |stream| cuMemFreeAsync(get(|out| cuMemAllocAsync(out, 256, stream)), stream);
    repeat("default pool", &|| _ = from_default(stream));
    repeat("legacy stream", &|| _ = from_default(CU_STREAM_LEGACY));
    cuCtxSynchronize();
}

fn repeated_work_spares_hip() {
    start();
    on_nvidia_stop_unless(false, "it counts calls of HIP's");
    let settings = [("AMD_LOG_LEVEL", "3"), ("AMD_LOG_MASK", "1"), ("ZLUDA_VGPU_DEVICES", "1")];
    let (_, log) = run_helper("repeat_work", &settings);
    let calls_in = |name: &str| {
        let (_, rest) = log.split_once(&format!("begin {name}\n")).unwrap();
        let mut calls = BTreeMap::new();
        // HIP logs each call as its name and its arguments in brackets.
        for line in rest.lines().take_while(|line| *line != "end") {
            let call = line.split_once(" ( ").and_then(|(start, _)| start.rsplit(' ').next());
            call.into_iter().for_each(|call| *calls.entry(call).or_insert(0) += 1);
        }
        // There is one of these before each call if HIP sees several GPUs.
        calls.remove("hipSetDevice");
        Vec::from_iter(calls)
    };
    same(calls_in("graph"), vec![("hipEventRecord", REPEATS), ("hipGraphLaunch", REPEATS)]);
    same(["own pool", "default pool", "legacy stream"].map(calls_in), [const { Vec::new() }; 3]);
}
