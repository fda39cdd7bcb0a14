//! Stream-ordered allocation and virtual memory management.

use crate::fixtures::*;

cases!(pools, many_frees_behind_a_gate, many_frees_end_with_a_synchronisation, virtual_memory);

pub fn pool_properties(handle_types: CUmemAllocationHandleType) -> CUmemPoolProps {
    CUmemPoolProps {
        allocType: CU_MEM_ALLOCATION_TYPE_PINNED,
        handleTypes: handle_types,
        location: location(0),
        ..Default::default()
    }
}

fn pools() {
    const SIZE: usize = 1 << 20;
    const PINNED: CUmemAllocationType = CU_MEM_ALLOCATION_TYPE_PINNED;
    start();
    let (digits, gate, stream, other) = (Digits::new(), Gate::new(), new_stream(), new_stream());
    let default = get(|out| cuDeviceGetDefaultMemPool(out, 0));
    same(get(|out| cuDeviceGetMemPool(out, 0)), default);
    same(get(|out| cuMemGetDefaultMemPool(out, &mut location(0), PINNED)), default);
    cuMemPoolDestroy(default).is(INVALID_VALUE);
    cuMemPoolDestroy(null_mut()).is(INVALID_VALUE);
    cuMemPoolCreate(sink(), &Default::default()).is(INVALID_VALUE);
    cuMemPoolCreate(
        sink(),
        &CUmemPoolProps { location: location(NO_DEVICE), ..pool_properties(0) },
    )
    .is(INVALID_VALUE);
    let pool = get(|out| cuMemPoolCreate(out, &pool_properties(0)));
    let ask = |attribute| {
        get(|out: *mut u64| cuMemPoolGetAttribute(pool, attribute, out.cast())) as usize
    };
    cuDeviceSetMemPool(0, pool);
    same(get(|out| cuMemGetMemPool(out, &mut location(0), PINNED)), pool);
    same(
        [ask(CU_MEMPOOL_ATTR_RELEASE_THRESHOLD), ask(CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC)],
        [0, 1],
    );

    let address = get(|out| cuMemAllocAsync(out, SIZE, stream));
    same(
        get(|out: *mut CUmemoryPool| {
            cuPointerGetAttribute(out.cast(), CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, address)
        }),
        pool,
    );
    same(ask(CU_MEMPOOL_ATTR_USED_MEM_CURRENT), SIZE);
    // Memory that a held stream has yet to use goes back to that stream, and to no other that runs early.
    cuMemsetD32Async(address, 1, 1, stream);
    gate.hold(stream);
    cuMemcpyAsync(digits.address, address, 4, stream);
    cuMemFreeAsync(address, stream);
    same(get(|out| cuMemAllocAsync(out, SIZE, stream)), address);
    cuMemFreeAsync(address, stream);
    let second = get(|out| cuMemAllocFromPoolAsync(out, SIZE, pool, other));
    cuMemsetD32Async(second, 2, 1, other);
    gate.open();
    same(digits.take(), 1);
    cuMemFreeAsync(second, stream);
    cuStreamSynchronize(stream);
    same(
        [ask(CU_MEMPOOL_ATTR_USED_MEM_CURRENT), ask(CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)],
        [0, 0],
    );
    holds(
        ask(CU_MEMPOOL_ATTR_USED_MEM_HIGH) >= SIZE
            && ask(CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH) >= SIZE,
    );
    cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH, at(&1_u64)).is(INVALID_VALUE);
    cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, at(&0_u64)).is(INVALID_VALUE);
    cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH, at(&0_u64));
    same(ask(CU_MEMPOOL_ATTR_USED_MEM_HIGH), 0);

    cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, at(&u64::MAX));
    cuMemFreeAsync(get(|out| cuMemAllocAsync(out, SIZE, stream)), stream);
    cuStreamSynchronize(stream);
    holds(ask(CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT) >= SIZE);
    cuMemPoolTrimTo(pool, 0);
    same(ask(CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT), 0);

    same(get(|out| cuMemAllocAsync(out, 0, stream)), 0);
    cuMemAllocAsync(sink(), 1 << 50, stream).is(CUDA_ERROR_OUT_OF_MEMORY);
    cuMemFreeAsync(0, stream);
    cuStreamSynchronize(stream);
    let freed = get(|out| cuMemAllocAsync(out, SIZE, stream));
    cuStreamSynchronize(stream);
    cuMemFree_v2(freed);
    cuMemFreeAsync(freed, stream).is(INVALID_VALUE);
    cuMemFreeAsync(upload(&[0]), stream);
    same(
        get(|out| cuMemPoolGetAccess(out, pool, &mut location(0))),
        CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
    );
    cuMemPoolSetAccess(pool, &CUmemAccessDesc { location: location(0), flags: 0 }, 1)
        .is(INVALID_DEVICE);

    // An allocation outlives its pool's handle.
    let survivor = Digits { address: get(|out| cuMemAllocAsync(out, 4, stream)), ..digits };
    cuMemSetMemPool(&mut location(0), PINNED, pool);
    cuMemPoolDestroy(pool);
    same(get(|out| cuDeviceGetMemPool(out, 0)), default);
    cuMemsetD32Async(survivor.address, 8, 1, stream);
    same(survivor.take(), 8);
    cuMemFreeAsync(survivor.address, stream);

    let capped = get(|out| {
        cuMemPoolCreate(out, &CUmemPoolProps { maxSize: 64 << 20, ..pool_properties(0) })
    });
    cuMemAllocFromPoolAsync(sink(), 48 << 20, capped, stream);
    cuMemAllocFromPoolAsync(sink(), 48 << 20, capped, stream).is(CUDA_ERROR_OUT_OF_MEMORY);
}

pub const GRANULE: usize = 2 << 20;

pub fn memory_properties(handle_types: CUmemAllocationHandleType) -> CUmemAllocationProp {
    CUmemAllocationProp {
        type_: CU_MEM_ALLOCATION_TYPE_PINNED,
        requestedHandleTypes: handle_types,
        location: location(0),
        ..Default::default()
    }
}

pub fn read_write() -> CUmemAccessDesc {
    CUmemAccessDesc { location: location(0), flags: CU_MEM_ACCESS_FLAGS_PROT_READWRITE }
}

/// However many frees are queued, none waits, and the memory comes back though the context is never
/// synchronised.
fn many_frees_behind_a_gate() {
    const COUNT: usize = 300;
    const BYTES: usize = 64 << 10;
    start();
    let (gate, stream) = (Gate::new(), new_stream());
    let free_bytes = || get(|out| cuMemGetInfo_v2(out, sink()));
    let blocks: Vec<_> = (0..COUNT).map(|_| get(|out| cuMemAlloc_v2(out, BYTES))).collect();
    gate.hold(stream);
    let before = free_bytes();
    blocks.into_iter().for_each(|block| _ = cuMemFreeAsync(block, stream));
    cuStreamQuery(stream).is(NOT_READY);
    gate.open();
    cuStreamSynchronize(stream);
    // The case's time limit ends this if the memory is kept.
    while free_bytes() < before + COUNT / 2 * BYTES {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
}

fn many_frees_end_with_a_synchronisation() {
    const COUNT: usize = 257;
    const BYTES: usize = 4 << 20;
    start();
    let stream = new_stream();
    let free_bytes = || get(|out| cuMemGetInfo_v2(out, sink()));
    for _ in 0..5 {
        let blocks: Vec<_> = (0..COUNT).map(|_| get(|out| cuMemAlloc_v2(out, BYTES))).collect();
        let before = free_bytes();
        blocks.into_iter().for_each(|block| _ = cuMemFreeAsync(block, stream));
        // This gives a thread that frees in the background time to start, but not to finish.
        std::thread::sleep(std::time::Duration::from_millis(1));
        cuCtxSynchronize();
        holds(free_bytes() >= before + (COUNT - 1) * BYTES);
    }
}

fn virtual_memory() {
    start();
    let (digits, properties) = (Digits::new(), memory_properties(0));
    same(
        get(|out| {
            cuMemGetAllocationGranularity(out, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM)
        }),
        GRANULE,
    );
    cuMemGetAllocationGranularity(sink(), &properties, 9).is(INVALID_VALUE);
    cuMemAddressReserve(sink(), 0, 0, 0, 0).is(INVALID_VALUE);
    cuMemAddressReserve(sink(), GRANULE + 1, 0, 0, 0).is(INVALID_VALUE);
    cuMemAddressReserve(sink(), GRANULE, 3, 0, 0).is(INVALID_VALUE);
    cuMemCreate(sink(), GRANULE + 1, &properties, 0).is(INVALID_VALUE);
    cuMemCreate(sink(), GRANULE, &properties, 1).is(INVALID_VALUE);
    cuMemCreate(
        sink(),
        GRANULE,
        &CUmemAllocationProp { location: location(NO_DEVICE), ..properties },
        0,
    )
    .is(INVALID_DEVICE);

    let base = get(|out| cuMemAddressReserve(out, 4 * GRANULE, 16 << 20, 0, 0));
    same(base % (16 << 20), 0);
    let slot = |index: usize| base + (index * GRANULE) as u64;
    let [first, second] = [(); 2].map(|()| get(|out| cuMemCreate(out, GRANULE, &properties, 0)));
    same(
        get(|out| cuMemGetAllocationPropertiesFromHandle(out, first)).type_,
        CU_MEM_ALLOCATION_TYPE_PINNED,
    );
    cuMemMap(slot(0), GRANULE, 0, first, 0);
    cuMemMap(slot(0), GRANULE, 0, second, 0).is(INVALID_VALUE);
    cuMemMap(slot(1) + 4096, GRANULE, 0, second, 0).is(INVALID_VALUE);
    cuMemMap(slot(1), 2 * GRANULE, 0, second, 0).is(NOT_SUPPORTED);
    cuMemMap(slot(1), GRANULE, 0, second, 0);
    cuMemMap(slot(2), GRANULE, 0, first, 0);
    same(get(|out| cuMemGetAccess(out, &location(0), base)), 0);
    cuMemcpyHtoD_v2(base, at(&0), 4).is(INVALID_VALUE);
    cuMemSetAccess(base, 4 * GRANULE, &read_write(), 1).is(INVALID_VALUE);
    cuMemSetAccess(base, 3 * GRANULE, &read_write(), 1);
    same(get(|out| cuMemGetAccess(out, &location(0), slot(1))), 3);
    same(
        get(|out: *mut usize| {
            cuPointerGetAttribute(out.cast(), CU_POINTER_ATTRIBUTE_RANGE_SIZE, slot(1))
        }),
        4 * GRANULE,
    );

    // Copies and fills cross from one mapping to the next, and a second mapping is the same memory.
    cuMemcpyHtoD_v2(slot(1) - 8, counting(4).as_ptr().cast(), 16);
    cuMemsetD32_v2(slot(2) - 4, 6, 2);
    Digits { address: slot(0), ..digits }.append(1, null_mut());
    same(download(slot(1) - 8, 4), counting(4));
    same(download(slot(2) - 4, 2), vec![6_u32, 61]);

    cuMemRelease(first);
    same(get(|out| cuMemRetainAllocationHandle(out, slot(2) as *mut c_void)), first);
    cuMemRelease(first);
    cuMemRetainAllocationHandle(sink(), digits.address as *mut c_void).is(INVALID_VALUE);
    cuMemFree_v2(base).is(INVALID_VALUE);
    cuMemAddressFree(base, 4 * GRANULE).is(INVALID_VALUE);
    cuMemUnmap(slot(0), 2 * GRANULE);
    same(word(slot(2)), 61);
    cuMemUnmap(slot(2), GRANULE / 2).is(INVALID_VALUE);
    cuMemUnmap(slot(2), GRANULE);
    cuMemRelease(second);
    cuMemAddressFree(base, GRANULE).is(INVALID_VALUE);
    cuMemAddressFree(base, 4 * GRANULE);
}
