//! Ten times the nodes, streams, allocations or variables may cost at most 15 times the processor time.

use std::ffi::CString;
use std::sync::Mutex;

use super::graph::{add_digit, instantiate, new_graph};
use super::reuse::{captured, keeping_pool, take};
use crate::fixtures::*;

cases!(graphs_scale, graph_launches_scale, streams_scale, memory_scales, variables_scale);

/// The processor time of each phase of a run. It is the whole process's, since the driver has
/// threads of its own.
#[derive(Default)]
struct Phases(Vec<(&'static str, f64)>);

fn processor_seconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the result has room.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

/// Otherwise only the small size would find its data in the processor's caches.
fn evict_caches() {
    static OTHER_DATA: Mutex<Vec<u8>> = Mutex::new(Vec::new());
    let mut data = OTHER_DATA.lock().unwrap();
    data.resize(32 << 20, 0);
    std::hint::black_box(&mut *data).iter_mut().step_by(64).for_each(|byte| *byte ^= 1);
}

impl Phases {
    fn time<T>(&mut self, name: &'static str, phase: impl FnOnce() -> T) -> T {
        evict_caches();
        let start = processor_seconds();
        let result = phase();
        self.0.push((name, processor_seconds() - start));
        result
    }
}

/// Other processes only ever add to a phase's time, so the large size is judged by its quickest run.
/// The small size is judged by its mean. They take turns, so that both meet the same load.
fn check_growth(small: usize, run: impl Fn(usize, &mut Phases)) {
    on_nvidia_stop_unless(false, "NVIDIA promises no such bound");
    let measure = |size| {
        let mut phases = Phases::default();
        run(size, &mut phases);
        phases.0
    };
    let (large, small): (Vec<_>, Vec<_>) =
        (0..3).map(|_| (measure(10 * small), measure(small))).unzip();
    for (index, (name, _)) in large[0].iter().enumerate() {
        let quickest = large.iter().map(|run| run[index].1).fold(f64::MAX, f64::min);
        let mean = small.iter().map(|run| run[index].1).sum::<f64>() / small.len() as f64;
        let growth = quickest / mean;
        same((growth > 15.0).then_some((name, growth)), None);
    }
}

fn graphs_scale() {
    start();
    let (digits, stream, side, event) = (Digits::new(), new_stream(), new_stream(), new_event());
    let child = new_graph();
    add_digit(child, &[], digits, 1);
    check_growth(300, |count, phases| {
        let graph = new_graph();
        let add = |after: &[CUgraphNode]| {
            get(|out| cuGraphAddEmptyNode(out, graph, after.as_ptr(), after.len()))
        };
        // A star, since a node with many edges is the hard case.
        let (hub, nodes) = phases.time("building", || {
            let nodes: Vec<_> = (0..count).map(|_| add(&[])).collect();
            let hub = add(&[]);
            for node in &nodes {
                cuGraphAddDependencies(graph, &hub, node, 1);
                cuGraphNodeGetDependentNodes(hub, null_mut(), &mut 0);
                cuGraphGetNodes(graph, null_mut(), &mut 0);
            }
            add(&nodes);
            (hub, nodes)
        });
        let clone = phases.time("cloning", || get(|out| cuGraphClone(out, graph)));
        let executable = phases.time("instantiating", || instantiate(graph));
        phases.time("updating", || cuGraphExecUpdate_v2(executable, clone, sink()));
        phases.time("editing", || {
            for node in &nodes {
                cuGraphRemoveDependencies(graph, &hub, node, 1);
                cuGraphDestroyNode(*node);
            }
        });
        phases.time("destroying", || {
            cuGraphExecDestroy(executable);
            [graph, clone].map(|graph| cuGraphDestroy(graph))
        });

        // Each round forks and joins, and so adds to the stream's dependencies.
        let captured = phases.time("capturing", || {
            cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
            cuEventRecord(event, stream);
            cuStreamWaitEvent(side, event, 0);
            for _ in 0..count {
                digits.append(1, side);
                cuEventRecord(event, side);
                cuStreamWaitEvent(stream, event, 0);
            }
            get(|out| cuStreamEndCapture(stream, out))
        });
        cuGraphDestroy(captured);

        let parent = new_graph();
        let add_child = |_| get(|out| cuGraphAddChildGraphNode(out, parent, null(), 0, child));
        let children: Vec<_> = (0..count).map(add_child).collect();
        let executable = instantiate(parent);
        phases.time("changing child graphs", || {
            for &node in &children {
                let (graph, mut inner) =
                    (get(|out| cuGraphChildGraphNodeGetGraph(node, out)), null_mut());
                cuGraphGetNodes(graph, &mut inner, &mut 1);
                cuGraphNodeSetEnabled(executable, inner, 0);
            }
        });
        cuGraphExecDestroy(executable);
        cuGraphDestroy(parent);
    });
}

fn graph_launches_scale() {
    start();
    // Pairs of nodes that each wait for the pair before. Their kernel has a loop, so they run side by
    // side, and every node needs an event.
    let digits = Digits { function: function(load(KERNELS), c"rendezvous"), ..Digits::new() };
    let stream = new_stream();
    check_growth(1100, |count, phases| {
        let (graph, mut pair) = (new_graph(), Vec::new());
        for _ in 0..count / 2 {
            pair = [1, 2].map(|digit| add_digit(graph, &pair, digits, digit)).into();
        }
        let executable = instantiate(graph);
        phases.time("launching", || {
            cuGraphLaunch(executable, stream);
            cuStreamSynchronize(stream);
        });
        cuGraphExecDestroy(executable);
        cuGraphDestroy(graph);
    });
}

fn streams_scale() {
    start();
    let digits = Digits::new();
    check_growth(300, |count, phases| {
        let create = |_| get(|out| cuStreamCreate(out, 0));
        let streams: Vec<_> = phases.time("creating", || (0..count).map(create).collect());
        digits.append(1, streams[0]);
        digits.take();
        phases.time("synchronising", || (0..count).for_each(|_| _ = cuCtxSynchronize()));
        phases.time("destroying", || streams.iter().for_each(|&it| _ = cuStreamDestroy_v2(it)));
    });
}

fn memory_scales() {
    // The virtual GPU's strict mode fills new memory with noise. That is not the driver's work, and
    // the price of the pages that it touches varies eightfold on a virtual machine.
    // SAFETY: no other thread has started.
    unsafe { std::env::set_var("ZLUDA_VGPU_STRICT", "0") };
    start();
    let (gate, stream, other) = (Gate::new(), new_stream(), new_stream());
    check_growth(300, |count, phases| {
        let free_all =
            |all: &[u64]| all.iter().for_each(|&block| _ = cuMemFreeAsync(block, stream));
        let pool = keeping_pool(0);
        gate.hold(stream);
        phases.time("pool blocks", || {
            let all =
                Vec::from_iter((0..count).map(|index| take(512 << (index % 3), pool, stream)));
            free_all(&Vec::from_iter(all.into_iter().step_by(2)));
            (0..count).for_each(|_| _ = take(8192, pool, other));
        });
        gate.open();
        phases.time("graph allocations", || {
            cuGraphDestroy(captured(stream, || {
                free_all(&Vec::from_iter((0..count).map(|_| take(512, pool, stream))));
            }));
        });
        phases.time("allocations", || {
            free_all(&Vec::from_iter((0..count).map(|_| get(|out| cuMemAlloc_v2(out, 256)))));
            cuStreamSynchronize(stream);
        });
    });
}

fn variables_scale() {
    start();
    check_growth(1000, |count, phases| {
        let names = (0..count).map(|index| format!("v{index}"));
        let text: String = names.clone().map(|name| format!(".global .u32 {name};\n")).collect();
        phases.time("variables", || {
            let module = load(&format!(".version 7.0\n.target sm_80\n.address_size 64\n{text}\0"));
            for name in names.map(|name| CString::new(name).unwrap()) {
                cuModuleGetGlobal_v2(&mut 0, null_mut(), module, name.as_ptr());
            }
            cuModuleUnload(module);
        });
    });
}
