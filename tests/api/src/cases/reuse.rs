//! Memory that is freed comes back.

use super::context::RUNTIME;
use super::graph::{instantiate, new_graph};
use super::pool::{GRANULE, memory_properties, pool_properties, read_write};
use crate::fixtures::*;

cases!(
    pools_split_and_merge,
    pools_follow_events,
    full_pools_wait_for_other_streams,
    frees_end_with_their_stream,
    freed_memory_serves_any_allocation,
    forgotten_graphs_keep_no_heap,
    graphs_reuse_addresses,
    graphs_share_memory,
    graph_branches_keep_apart,
    uneven_mappings,
    many_small_allocations
);

const MIB: usize = 1 << 20;

/// A pool that keeps all of its memory.
pub fn keeping_pool(max_size: usize) -> CUmemoryPool {
    let properties = CUmemPoolProps { maxSize: max_size, ..pool_properties(0) };
    let pool = get(|out| cuMemPoolCreate(out, &properties));
    cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, at(&u64::MAX));
    pool
}

fn reserved(pool: CUmemoryPool) -> usize {
    const WHICH: CUmemPool_attribute = CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT;
    get(|out: *mut usize| cuMemPoolGetAttribute(pool, WHICH, out.cast()))
}

#[track_caller]
pub fn take(size: usize, pool: CUmemoryPool, stream: CUstream) -> CUdeviceptr {
    get(|out| cuMemAllocFromPoolAsync(out, size, pool, stream))
}

fn free_bytes() -> usize {
    get(|out| cuMemGetInfo_v2(out, sink()))
}

fn pools_split_and_merge() {
    start();
    let (pool, gate, stream) = (keeping_pool(0), Gate::new(), new_stream());
    gate.hold(stream);
    cuMemFreeAsync(take(64 * MIB, pool, stream), stream);
    let pieces: Vec<_> = (0..64).map(|_| take(MIB, pool, stream)).collect();
    let (even, odd) = (pieces.iter().step_by(2), pieces.iter().skip(1).step_by(2));
    even.chain(odd).for_each(|&piece| _ = cuMemFreeAsync(piece, stream));
    cuMemFreeAsync(take(64 * MIB, pool, stream), stream);
    same(reserved(pool), 64 * MIB);
    gate.open();

    // Requests that grow do not each leave their memory behind.
    for size in (64..=128).step_by(16) {
        cuMemFreeAsync(take(size * MIB, pool, stream), stream);
    }
    holds(reserved(pool) <= 160 * MIB);

    // A small allocation does not keep a large one's memory in the pool.
    take(100, pool, stream);
    cuStreamSynchronize(stream);
    cuMemPoolTrimTo(pool, 64 * MIB);
    holds((64 * MIB..=96 * MIB).contains(&reserved(pool)));
    cuMemPoolTrimTo(pool, 0);
    holds(reserved(pool) <= 32 * MIB);
}

fn pools_follow_events() {
    start();
    let (pool, gate, event) = (keeping_pool(0), Gate::new(), new_event());
    let [freeing, following, unrelated] = [(); 3].map(|()| new_stream());
    let address = take(32 * MIB, pool, freeing);
    cuEventRecord(event, freeing);
    gate.hold(freeing);
    cuMemFreeAsync(address, freeing);
    cuStreamWaitEvent(unrelated, event, 0);
    holds(take(32 * MIB, pool, unrelated) != address);
    cuEventRecord(event, freeing);
    cuStreamWaitEvent(following, event, 0);
    same(take(32 * MIB, pool, following), address);
    gate.open();
}

fn full_pools_wait_for_other_streams() {
    start();
    let (pool, gate, result) = (keeping_pool(32 * MIB), Gate::new(), upload(&[0_u32]));
    let (first, second) = (new_stream(), new_stream());
    let address = take(32 * MIB, pool, first);
    cuMemsetD32Async(address, 1, 1, first);
    gate.hold(first);
    cuMemcpyAsync(result, address, 4, first);
    cuMemFreeAsync(address, first);
    cuMemsetD32Async(take(32 * MIB, pool, second), 2, 1, second);
    gate.open();
    same(word(result), 1);
}

fn frees_end_with_their_stream() {
    start();
    let (gate, stream, held) = (Gate::new(), new_stream(), new_stream());
    let plain = get(|out| cuMemAlloc_v2(out, 64 * MIB));
    let pooled = get(|out| cuMemAllocAsync(out, 64 * MIB, stream));
    cuMemsetD32Async(plain, 1, 1, stream);
    cuStreamSynchronize(stream);
    gate.hold(held);
    let before = free_bytes();
    cuMemsetD32Async(pooled, 1, 1, stream);
    cuMemFreeAsync(pooled, stream);
    cuStreamSynchronize(stream);
    holds(free_bytes() >= before + 60 * MIB);
    gate.open();
    cuMemFreeAsync(plain, stream);
    cuStreamSynchronize(stream);
    holds(free_bytes() >= before + 120 * MIB);
}

/// No two of these fit at once.
fn freed_memory_serves_any_allocation() {
    start();
    let (pool, gate, stream, held) = (keeping_pool(0), Gate::new(), new_stream(), new_stream());
    let size = free_bytes() / 10 * 6 / GRANULE * GRANULE;
    cuMemFreeAsync(take(size, pool, stream), stream);
    cuStreamSynchronize(stream);
    cuMemRelease(get(|out| cuMemCreate(out, size, &memory_properties(0), 0)));
    cuMemFreeAsync(get(|out| cuMemAlloc_v2(out, size)), stream);
    cuStreamSynchronize(stream);
    cuMemFreeAsync(take(size, pool, stream), stream);
    take(100, pool, stream);
    cuStreamSynchronize(stream);
    cuMemRelease(get(|out| cuMemCreate(out, size, &memory_properties(0), 0)));
    cuMemFreeAsync(take(size, pool, stream), stream);
    take(4 * MIB, pool, stream);
    cuStreamSynchronize(stream);
    gate.hold(held);
    let address = get(|out| cuMemAllocAsync(out, size / 10 * 9, stream));
    cuMemsetD32Async(address, 7, 1, stream);
    cuStreamSynchronize(stream);
    gate.open();
    same(word(address), 7);
}

fn forgotten_graphs_keep_no_heap() {
    start();
    let (before, context) = (free_bytes(), get(|out| cuCtxCreate_v2(out, 0, 0)));
    cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, 64 * MIB);
    let (allocate, stream) = (function(load(RUNTIME), c"allocate"), new_stream());
    let out = upload(&[0_u64]);
    instantiate(captured(stream, || _ = launch(allocate, 1, 1, stream, &[at(&out), at(&16_u64)])));
    cuCtxDestroy_v2(context);
    holds(free_bytes() + 32 * MIB > before);
}

fn graph_memory(attribute: CUgraphMem_attribute) -> usize {
    get(|out: *mut usize| cuDeviceGetGraphMemAttribute(0, attribute, out.cast()))
}

pub fn captured(stream: CUstream, work: impl FnOnce()) -> CUgraph {
    cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    work();
    get(|out| cuStreamEndCapture(stream, out))
}

fn graphs_reuse_addresses() {
    start();
    let (stream, results) = (new_stream(), upload(&[0_u32; 40]));
    let graph = captured(stream, || {
        for round in 0..40 {
            let address = get(|out| cuMemAllocAsync(out, (1 + round % 20) * 4 * MIB, stream));
            cuMemsetD32Async(address, round as u32, 1, stream);
            cuMemcpyAsync(results + 4 * round as u64, address, 4, stream);
            cuMemFreeAsync(address, stream);
        }
    });
    let executable = instantiate(graph);
    cuGraphLaunch(executable, stream);
    same(download(results, 40), counting(40));
    // The sizes add up to 1,680 MiB.
    let high = graph_memory(CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH);
    println!("reserved {} MiB", high / MIB);
    holds(high <= 900 * MIB);
    cuGraphExecDestroy(executable);
    cuGraphDestroy(graph);
    cuDeviceGraphMemTrim(0);
    same(graph_memory(CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT), 0);
}

/// Together they need more than the device has.
fn graphs_share_memory() {
    start();
    let (stream, results) = (new_stream(), upload(&[0_u32; 4]));
    let size = free_bytes() / 10 * 4 / GRANULE * GRANULE;
    let graphs = [0, 1, 2, 3].map(|index| {
        captured(stream, || {
            let address = get(|out| cuMemAllocAsync(out, size, stream));
            cuMemsetD32Async(address + size as u64 - 4, index, 1, stream);
            cuMemcpyAsync(results + 4 * u64::from(index), address + size as u64 - 4, 4, stream);
            cuMemFreeAsync(address, stream);
        })
    });
    let executables = graphs.map(instantiate);
    for _ in 0..2 {
        cuMemsetD32Async(results, 9, 4, stream);
        executables.iter().for_each(|&executable| _ = cuGraphLaunch(executable, stream));
        same(download(results, 4), counting(4));
    }
    cuDeviceGraphMemTrim(0);
    same(graph_memory(CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT), 0);
    cuMemFree_v2(get(|out| cuMemAlloc_v2(out, 2 * size)));

    // Graphs that are destroyed while they run give their memory and addresses to the next.
    for round in 0..20 {
        let graph = captured(stream, || {
            let address = get(|out| cuMemAllocAsync(out, size, stream));
            cuMemsetD32Async(address, round, 1, stream);
            cuMemcpyAsync(results, address, 4, stream);
            cuMemFreeAsync(address, stream);
        });
        let executable = instantiate(graph);
        cuGraphLaunch(executable, stream);
        cuGraphExecDestroy(executable);
        cuGraphDestroy(graph);
    }
    same(word(results), 19);
}

fn graph_branches_keep_apart() {
    start();
    let graph = new_graph();
    let allocate = |after: &[CUgraphNode]| {
        let mut parameters = CUDA_MEM_ALLOC_NODE_PARAMS {
            poolProps: pool_properties(0),
            bytesize: 32 * MIB,
            ..Default::default()
        };
        let (first, count) = (after.as_ptr(), after.len());
        (
            get(|out| cuGraphAddMemAllocNode(out, graph, first, count, &mut parameters)),
            parameters.dptr,
        )
    };
    let (node, address) = allocate(&[]);
    let free = get(|out| cuGraphAddMemFreeNode(out, graph, &node, 1, address));
    let (beside, other) = allocate(&[node]);
    holds(other != address);
    let join = get(|out| cuGraphAddEmptyNode(out, graph, [beside, free].as_ptr(), 2));
    same(allocate(&[join]).1, address);
    holds(![address, other].contains(&allocate(&[join]).1));
}

/// One reservation grows by pieces of different sizes, as llama.cpp's pool does.
fn uneven_mappings() {
    start();
    let mut end = get(|out| cuMemAddressReserve(out, 64 * MIB, 0, 0, 0));
    for size in [1, 1, 3, 2].map(|granules| granules * GRANULE) {
        let memory = get(|out| cuMemCreate(out, size, &memory_properties(0), 0));
        cuMemMap(end, size, 0, memory, 0);
        cuMemRelease(memory);
        cuMemSetAccess(end, size, &read_write(), 1);
        end += size as u64;
        cuMemsetD32_v2(end - 4, size as u32, 1);
        same(word(end - 4), size as u32);
    }
}

/// More than Linux allows a process mappings for, at two each.
fn many_small_allocations() {
    start();
    let all: Vec<_> = (0..40_000).map(|_| get(|out| cuMemAlloc_v2(out, 256))).collect();
    let last = all[all.len() - 1];
    cuMemsetD32_v2(last, 5, 64);
    same(download(last, 64), vec![5_u32; 64]);
}
