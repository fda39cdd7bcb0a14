//! Allocation, pinned and managed memory, pointer attributes and fills.

use crate::fixtures::*;

cases!(device_memory, host_memory, pointer_attributes, managed_memory, fills);

fn device_memory() {
    start();
    let mut total = 0;
    let free = get(|out| cuMemGetInfo_v2(out, &mut total));
    holds(0 < free && free <= total);
    cuMemAlloc_v2(sink(), 0).is(INVALID_VALUE);
    cuMemAlloc_v2(null_mut(), 4).is(INVALID_VALUE);
    cuMemAlloc_v2(sink(), 1 << 50).is(CUDA_ERROR_OUT_OF_MEMORY);
    let address = get(|out| cuMemAlloc_v2(out, 1000));
    same(address % 256, 0);
    let mut size = 0;
    same(
        (get(|base| cuMemGetAddressRange_v2(base, &mut size, address + 999)), size),
        (address, 1000),
    );
    cuMemGetAddressRange_v2(sink(), sink(), at(&0) as u64).is(NOT_FOUND);
    cuMemFree_v2(address + 4).is(INVALID_VALUE);
    cuMemFreeHost(address as *mut c_void).is(INVALID_VALUE);
    elsewhere(|| _ = cuMemFree_v2(address));
    cuMemFree_v2(address).is(INVALID_VALUE);
    cuMemFree_v2(0);

    let mut pitch = 0;
    let address = get(|out| cuMemAllocPitch_v2(out, &mut pitch, 600, 3, 4));
    // RDNA 1 samples only memory with the least pitch that is a multiple of 256.
    same(pitch, if target().starts_with("gfx101") { 768 } else { 1024 });
    same(get(|size| cuMemGetAddressRange_v2(null_mut(), size, address)), 3 * pitch);
    cuMemAllocPitch_v2(sink(), sink(), 600, 3, 3).is(INVALID_VALUE);
    cuMemAllocPitch_v2(sink(), sink(), 0, 3, 4).is(INVALID_VALUE);
}

fn host_memory() {
    start();
    let digits = Digits::new();
    let append_through = |host: u64| {
        poke(host, 4);
        let address = get(|out| cuMemHostGetDevicePointer_v2(out, host as *mut c_void, 0));
        Digits { address, ..digits }.append(2, null_mut());
        cuCtxSynchronize();
        peek(host)
    };
    let plain = get(|out| cuMemAllocHost_v2(out, 64));
    same(append_through(plain as u64 + 8), 42);
    same(get(|out| cuMemHostGetFlags(out, plain)), CU_MEMHOSTALLOC_DEVICEMAP);
    let combined = get(|out| {
        cuMemHostAlloc(out, 64, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_WRITECOMBINED)
    });
    same(get(|out| cuMemHostGetFlags(out, combined)), 7);
    same(get(|out| cuMemHostAlloc(out, 0, 0)), null_mut());
    cuMemHostAlloc(sink(), 64, 0x100).is(INVALID_VALUE);
    cuMemHostGetDevicePointer_v2(sink(), plain, 1).is(INVALID_VALUE);
    cuMemHostGetFlags(sink(), at(&0)).is(INVALID_VALUE);
    cuMemHostRegister_v2(plain, 64, 0).is(INVALID_VALUE);
    cuMemHostUnregister(plain).is(INVALID_VALUE);
    cuMemFreeHost(plain.wrapping_byte_add(8)).is(INVALID_VALUE);
    cuMemFreeHost(plain);
    cuMemFreeHost(plain).is(INVALID_VALUE);
    cuMemFreeHost(null_mut());
    cuMemFree_v2(combined as u64).is(INVALID_VALUE);

    let mut own = vec![0_u32; 10_000];
    let start: *mut c_void = own.as_mut_ptr().cast();
    cuMemHostRegister_v2(null_mut(), 64, 0).is(INVALID_VALUE);
    cuMemHostRegister_v2(start, 0, 0).is(INVALID_VALUE);
    cuMemHostRegister_v2(start, 64, 0x100).is(INVALID_VALUE);
    cuMemHostUnregister(start).is(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
    cuMemHostRegister_v2(start, 40_000, CU_MEMHOSTREGISTER_DEVICEMAP);
    cuMemHostRegister(start.wrapping_byte_add(8000), 64, 0)
        .is(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    same(append_through(start as u64 + 20_000), 42);
    cuMemcpyHtoDAsync_v2(digits.address, start.wrapping_byte_add(20_000), 4, null_mut());
    same(digits.take(), 42);
    cuMemFreeHost(start).is(INVALID_VALUE);
    cuMemHostUnregister(start.wrapping_byte_add(8000)).is(INVALID_VALUE);
    cuMemHostUnregister(start);
    cuMemHostGetDevicePointer_v2(sink(), start, 0).is(INVALID_VALUE);
}

#[track_caller]
fn ask(attribute: CUpointer_attribute, address: u64) -> u64 {
    let mut value = 0_u64;
    cuPointerGetAttribute((&raw mut value).cast(), attribute, address);
    value
}

fn pointer_attributes() {
    let context = start() as u64;
    let (device, host) = (get(|out| cuMemAlloc_v2(out, 4096)), pinned(1024));
    let managed = get(|out| cuMemAllocManaged(out, 4096, CU_MEM_ATTACH_GLOBAL));
    let questions = [
        CU_POINTER_ATTRIBUTE_CONTEXT,
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
        CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
        CU_POINTER_ATTRIBUTE_HOST_POINTER,
        CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
        CU_POINTER_ATTRIBUTE_RANGE_SIZE,
        CU_POINTER_ATTRIBUTE_MAPPED,
        CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
        CU_POINTER_ATTRIBUTE_ACCESS_FLAGS,
        CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE,
        CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,
    ];
    let ask_all = |address| {
        let mut values = [0_u64; 13];
        let mut outs = values.each_mut().map(|value| std::ptr::from_mut(value).cast());
        cuPointerGetAttributes(13, { questions }.as_mut_ptr(), outs.as_mut_ptr(), address);
        values
    };
    same(ask_all(device + 8), [context, 2, device + 8, 0, 0, 0, device, 4096, 1, 1, 3, 0, 0]);
    same(ask_all(host + 8), [context, 1, host + 8, host + 8, 0, 0, host, 4096, 1, 0, 3, 0, 0]);
    same(
        ask_all(managed + 8),
        [context, 2, managed + 8, managed + 8, 1, 0, managed, 4096, 1, 0, 3, 0, 1],
    );
    let ordinary = at(&0) as u64;
    same(
        ask_all(ordinary),
        [0, 0, 0, ordinary, 0, CU_DEVICE_INVALID as u32 as u64, 0, 0, 0, 0, 0, 0, 0],
    );

    elsewhere(|| same(ask(CU_POINTER_ATTRIBUTE_CONTEXT, device), context));
    holds(ask(CU_POINTER_ATTRIBUTE_BUFFER_ID, device) != ask(CU_POINTER_ATTRIBUTE_BUFFER_ID, host));
    let out = sink::<u64>().cast();
    cuPointerGetAttribute(out, CU_POINTER_ATTRIBUTE_HOST_POINTER, device).is(INVALID_VALUE);
    cuPointerGetAttribute(out, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, ordinary).is(INVALID_VALUE);
    cuPointerGetAttribute(out, 999, device).is(INVALID_VALUE);
    cuPointerGetAttribute(null_mut(), CU_POINTER_ATTRIBUTE_MEMORY_TYPE, device).is(INVALID_VALUE);
    cuPointerGetAttributes(1, &mut 999, &mut { out }, device).is(INVALID_VALUE);
    cuPointerSetAttribute(at(&1), CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, device);
    same(ask(CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, device), 1);
    cuPointerSetAttribute(at(&1), CU_POINTER_ATTRIBUTE_IS_MANAGED, device).is(INVALID_VALUE);
    cuPointerSetAttribute(at(&1), CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, ordinary).is(INVALID_VALUE);
}

fn managed_memory() {
    const HALF: usize = 1 << 16;
    start();
    let (digits, stream) = (Digits::new(), new_stream());
    cuMemAllocManaged(sink(), 0, CU_MEM_ATTACH_GLOBAL).is(INVALID_VALUE);
    cuMemAllocManaged(sink(), 4, 0).is(INVALID_VALUE);
    let mut address = get(|out| cuMemAllocManaged(out, 2 * HALF, CU_MEM_ATTACH_GLOBAL));
    let start = address;
    let ask = |attribute, size| {
        get(|out: *mut c_int| cuMemRangeGetAttribute(out.cast(), 4, attribute, start, size))
    };
    poke(address, 7);
    same(ask(CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION, HALF), CU_DEVICE_INVALID);
    cuMemPrefetchAsync(address, HALF, 0, stream);
    Digits { address, ..digits }.append(3, stream);
    cuStreamSynchronize(stream);
    same(ask(CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION, HALF), 0);
    let host = CUmemLocation { type_: CU_MEM_LOCATION_TYPE_HOST, ..Default::default() };
    cuMemPrefetchAsync_v2(address, HALF, host, 0, stream);
    cuStreamSynchronize(stream);
    same(
        (peek(address), ask(CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION, HALF)),
        (73, CU_DEVICE_CPU),
    );
    cuMemPrefetchAsync(digits.address, 4, 0, stream).is(INVALID_VALUE);
    cuMemPrefetchAsync(address, HALF, NO_DEVICE, stream).is(INVALID_DEVICE);
    cuMemPrefetchAsync_v2(address, HALF, host, 1, stream).is(INVALID_VALUE);

    cuMemAdvise(address, HALF, CU_MEM_ADVISE_SET_READ_MOSTLY, 0);
    same([HALF, 2 * HALF].map(|size| ask(CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY, size)), [1, 0]);
    cuMemAdvise(address, HALF, CU_MEM_ADVISE_UNSET_READ_MOSTLY, 0);
    cuMemAdvise_v2(address, HALF, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, location(0));
    same(
        [HALF, 2 * HALF].map(|size| ask(CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION, size)),
        [0, CU_DEVICE_INVALID],
    );
    cuMemAdvise(address, 2 * HALF, CU_MEM_ADVISE_SET_ACCESSED_BY, 0);
    let (mut accessors, mut kind) = ([9; 2], 9);
    let mut outs = [accessors.as_mut_ptr().cast(), (&raw mut kind).cast()];
    let mut questions =
        [CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY, CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE];
    cuMemRangeGetAttributes(
        outs.as_mut_ptr(),
        [8, 4].as_mut_ptr(),
        questions.as_mut_ptr(),
        2,
        address,
        HALF,
    );
    same((accessors, kind), ([0, CU_DEVICE_INVALID], CU_MEM_LOCATION_TYPE_DEVICE));
    cuMemAdvise(address, HALF, 99, 0).is(INVALID_VALUE);
    cuMemAdvise(address, HALF, CU_MEM_ADVISE_SET_ACCESSED_BY, NO_DEVICE).is(INVALID_DEVICE);
    cuMemAdvise(digits.address, 4, CU_MEM_ADVISE_SET_READ_MOSTLY, 0).is(INVALID_VALUE);
    cuMemRangeGetAttribute(outs[0], 8, CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY, address, HALF)
        .is(INVALID_VALUE);

    cuStreamAttachMemAsync(stream, address, 0, CU_MEM_ATTACH_SINGLE);
    cuStreamAttachMemAsync(stream, address, 0, 3).is(INVALID_VALUE);
    cuStreamAttachMemAsync(stream, digits.address, 0, CU_MEM_ATTACH_GLOBAL).is(INVALID_VALUE);
    cuMemPrefetchBatchAsync(&mut address, &mut { HALF }, 1, &mut location(0), &mut 0, 1, 0, stream);
    cuStreamSynchronize(stream);
    same(ask(CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION, HALF), 0);
    cuMemDiscardBatchAsync(&mut address, &mut { HALF }, 1, 0, stream);
    cuMemDiscardBatchAsync(&mut address, &mut { HALF }, 1, 1, stream).is(INVALID_VALUE);
    cuMemDiscardAndPrefetchBatchAsync(
        &mut address,
        &mut { HALF },
        1,
        &mut location(0),
        &mut 0,
        1,
        0,
        stream,
    );
    cuMemFree_v2(address);
}

fn fills() {
    const PITCH: usize = 32;
    start();
    let stream = new_stream();
    // Each fill covers 12 bytes of `rows` rows, from byte 4, with the bytes of `pattern`.
    let check = |rows: usize, pattern: &[u8], fill: &dyn Fn(u64) -> Status| {
        let address = upload(&[0xee_u8; 3 * PITCH]);
        fill(address + 4);
        let covered = |at: usize| at / PITCH < rows && (4..16).contains(&(at % PITCH));
        let expected =
            (0..3 * PITCH).map(|at| if covered(at) { pattern[at % pattern.len()] } else { 0xee });
        same(download::<u8>(address, 3 * PITCH), expected.collect());
    };
    check(1, &[1], &|to| cuMemsetD8_v2(to, 1, 12));
    check(1, &[1, 2], &|to| cuMemsetD16_v2(to, 0x0201, 6));
    check(1, &[1, 2, 3, 4], &|to| cuMemsetD32_v2(to, 0x04030201, 3));
    check(1, &[1], &|to| cuMemsetD8Async(to, 1, 12, stream));
    check(1, &[1, 2], &|to| cuMemsetD16Async(to, 0x0201, 6, stream));
    check(1, &[1, 2, 3, 4], &|to| cuMemsetD32Async(to, 0x04030201, 3, stream));
    check(2, &[1], &|to| cuMemsetD2D8_v2(to, PITCH, 1, 12, 2));
    check(3, &[1, 2], &|to| cuMemsetD2D16_v2(to, PITCH, 0x0201, 6, 3));
    check(2, &[1, 2, 3, 4], &|to| cuMemsetD2D32_v2(to, PITCH, 0x04030201, 3, 2));
    check(3, &[1], &|to| cuMemsetD2D8Async(to, PITCH, 1, 12, 3, stream));
    check(2, &[1, 2], &|to| cuMemsetD2D16Async(to, PITCH, 0x0201, 6, 2, stream));
    check(3, &[1, 2, 3, 4], &|to| cuMemsetD2D32Async(to, PITCH, 0x04030201, 3, 3, stream));
    check(0, &[0], &|to| cuMemsetD8_v2(to, 1, 0));

    let address = upload(&[0_u32; 64]);
    cuMemsetD32_v2(address + 2, 0, 1).is(INVALID_VALUE);
    cuMemsetD16_v2(address + 1, 0, 1).is(INVALID_VALUE);
    cuMemsetD32_v2(address, 0, 65).is(INVALID_VALUE);
    cuMemsetD8_v2(0, 0, 1).is(INVALID_VALUE);
    cuMemsetD8_v2(at(&0) as u64, 0, 1).is(INVALID_VALUE);
    cuMemsetD2D32_v2(address, 8, 0, 3, 2).is(INVALID_VALUE);
    cuMemsetD2D32_v2(address, 18, 0, 3, 2).is(INVALID_VALUE);
    // A blocking fill of host memory has finished when it returns.
    let host = pinned(1);
    cuMemsetD32_v2(host, 9, 1);
    same(peek(host), 9);
}
