//! Memory and events that two processes share.

use super::pool::{GRANULE, memory_properties, pool_properties, read_write};
use crate::fixtures::*;

cases!(shared_memory_and_events, streams_of_two_processes, shared_mappings, host_mappings, shared_pools; helpers: open_memory, follow_event, import_mapping, import_pool);

const BY_DESCRIPTOR: CUmemAllocationHandleType = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

fn append_at(address: u64, digit: u32) {
    Digits { address, ..Digits::new() }.append(digit, null_mut());
    cuCtxSynchronize();
}

fn inherited_descriptor() -> *mut c_void {
    c_int::from_le_bytes(inherited("DESCRIPTOR")) as *mut c_void
}

fn open_memory() {
    start();
    let handle = CUipcMemHandle { reserved: inherited("MEMORY").map(|byte| byte as c_char) };
    let event = CUipcEventHandle { reserved: inherited("EVENT").map(|byte| byte as c_char) };
    let event = get(|out| cuIpcOpenEventHandle(out, event));
    cuEventSynchronize(event);
    let address = get(|out| cuIpcOpenMemHandle_v2(out, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    cuIpcOpenMemHandle(sink(), handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS)
        .is(CUDA_ERROR_ALREADY_MAPPED);
    same(
        get(|out| cuIpcOpenMemHandle_v2(out, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS)),
        address,
    );
    cuIpcCloseMemHandle(address);
    append_at(address, 2);
    cuIpcCloseMemHandle(address);
    cuIpcCloseMemHandle(address).is(INVALID_VALUE);
    cuEventDestroy_v2(event);
}

fn shared_memory_and_events() {
    start();
    let digits = Digits::new();
    let event = get(|out| cuEventCreate(out, CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING));
    let shared_event = get(|out| cuIpcGetEventHandle(out, event));
    let memory = get(|out| cuIpcGetMemHandle(out, digits.address));
    digits.append(1, null_mut());
    cuEventRecord(event, null_mut());
    let [memory_hex, event_hex] =
        [memory.reserved, shared_event.reserved].map(|bytes| to_hex(bytes.map(|byte| byte as u8)));
    run_helper("open_memory", &[("MEMORY", &memory_hex), ("EVENT", &event_hex)]);
    same(digits.take(), 12);
    cuIpcGetEventHandle(sink(), new_event()).is(INVALID_HANDLE);
    cuIpcGetMemHandle(sink(), pinned(1)).is(INVALID_VALUE);
    cuIpcOpenMemHandle_v2(sink(), memory, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS).is(INVALID_CONTEXT);
    cuIpcCloseMemHandle(digits.address).is(INVALID_VALUE);
    cuEventDestroy_v2(event);
}

/// Queues a digit behind the parent's event, records that again, and ends only once both have run.
fn follow_event() {
    start();
    let handle = CUipcMemHandle { reserved: inherited("MEMORY").map(|byte| byte as c_char) };
    let event = CUipcEventHandle { reserved: inherited("EVENT").map(|byte| byte as c_char) };
    let event = get(|out| cuIpcOpenEventHandle(out, event));
    let address = get(|out| cuIpcOpenMemHandle_v2(out, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    let (own, stream) = (Digits::new(), new_stream());
    // The kernel is loaded first, since that may wait for the GPU.
    own.append(0, stream);
    cuStreamSynchronize(stream);
    cuStreamWaitEvent(stream, event, 0);
    Digits { address, ..own }.append(2, stream);
    cuEventRecord(event, stream);
    std::thread::sleep(std::time::Duration::from_millis(100));
    cuStreamQuery(stream).is(CUDA_ERROR_NOT_READY);
    cuEventQuery(event).is(CUDA_ERROR_NOT_READY);
    std::fs::write(std::env::var("QUEUED").unwrap(), "").unwrap();
    cuEventSynchronize(event);
    cuStreamSynchronize(stream);
}

fn streams_of_two_processes() {
    let context = start();
    let (digits, gate, stream) = (Digits::new(), Gate::new(), new_stream());
    let event = get(|out| cuEventCreate(out, CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING));
    let memory = get(|out| cuIpcGetMemHandle(out, digits.address)).reserved;
    let [memory, shared_event] = [memory, get(|out| cuIpcGetEventHandle(out, event)).reserved]
        .map(|bytes| to_hex(bytes.map(|byte| byte as u8)));
    digits.append(0, stream);
    cuCtxSynchronize();
    gate.hold(stream);
    digits.append(1, stream);
    cuEventRecord(event, stream);
    let queued = std::env::temp_dir().join(format!("zluda-queued-{}", std::process::id()));
    let variables =
        [("MEMORY", &*memory), ("EVENT", &shared_event), ("QUEUED", queued.to_str().unwrap())];
    std::thread::scope(|scope| {
        let helper = scope.spawn(|| run_helper("follow_event", &variables));
        while std::fs::remove_file(&queued).is_err() && !helper.is_finished() {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        cuCtxWaitEvent(context, event);
        digits.append(3, stream);
        gate.open();
    });
    cuCtxSynchronize();
    same(digits.take(), 123);
}

fn map(handle: CUmemGenericAllocationHandle) -> u64 {
    let address = get(|out| cuMemAddressReserve(out, GRANULE, 0, 0, 0));
    cuMemMap(address, GRANULE, 0, handle, 0);
    cuMemSetAccess(address, GRANULE, &read_write(), 1);
    address
}

fn import_mapping() {
    start();
    append_at(
        map(get(|out| cuMemImportFromShareableHandle(out, inherited_descriptor(), BY_DESCRIPTOR))),
        2,
    );
}

fn shared_mappings() {
    start();
    let private = get(|out| cuMemCreate(out, GRANULE, &memory_properties(0), 0));
    cuMemExportToShareableHandle(sink::<c_int>().cast(), private, BY_DESCRIPTOR, 0)
        .is(INVALID_VALUE);
    let handle = get(|out| cuMemCreate(out, GRANULE, &memory_properties(BY_DESCRIPTOR), 0));
    let export = || {
        get(|out: *mut c_int| cuMemExportToShareableHandle(out.cast(), handle, BY_DESCRIPTOR, 0))
    };
    let address = map(handle);
    cuMemsetD32_v2(address, 1, 2048);
    cuCtxSynchronize();
    run_helper("import_mapping", &[("DESCRIPTOR", &bequeath(export()))]);
    same(word(address), 12);

    // The exported memory stands in for Vulkan's.
    let mut description =
        CUDA_EXTERNAL_MEMORY_HANDLE_DESC { size: GRANULE as u64, ..Default::default() };
    cuImportExternalMemory(sink(), &description).is(INVALID_VALUE);
    description.type_ = CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD;
    description.handle.fd = export();
    let external = get(|out| cuImportExternalMemory(out, &description));
    let part =
        |offset, size| CUDA_EXTERNAL_MEMORY_BUFFER_DESC { offset, size, ..Default::default() };
    let buffer = get(|out| cuExternalMemoryGetMappedBuffer(out, external, &part(4096, 4096)));
    cuExternalMemoryGetMappedBuffer(sink(), external, &part(4096, GRANULE as u64))
        .is(INVALID_VALUE);
    append_at(buffer, 3);
    same([word(buffer), word(address + 4096)], [13, 13]);
    cuMemFree_v2(buffer);
    cuDestroyExternalMemory(external);
}

/// Two pieces of host memory lie side by side, as in XGBoost's growing buffer.
fn host_mappings() {
    start();
    let mut node = location(attribute(CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID));
    node.type_ = CU_MEM_LOCATION_TYPE_HOST_NUMA;
    same(attribute(CU_DEVICE_ATTRIBUTE_HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED), 1);
    same(attribute(CU_DEVICE_ATTRIBUTE_HOST_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED), 1);
    let host = CUmemLocation { type_: CU_MEM_LOCATION_TYPE_HOST, ..Default::default() };
    let at = |location, types| CUmemAllocationProp { location, ..memory_properties(types) };
    let mut no_node = node;
    no_node.__bindgen_anon_1.id = 77777;
    cuMemCreate(sink(), GRANULE, &at(no_node, 0), 0).is(INVALID_VALUE);
    cuMemCreate(sink(), GRANULE, &at(host, BY_DESCRIPTOR), 0).is(INVALID_VALUE);

    let base = get(|out| cuMemAddressReserve(out, 2 * GRANULE, 0, 0, 0));
    let middle = base + GRANULE as u64;
    let open = |address, handle, location| {
        cuMemMap(address, GRANULE, 0, handle, 0);
        same(get(|out| cuMemGetAccess(out, &location, address)), 0);
        let accesses = [read_write(), CUmemAccessDesc { location, ..read_write() }];
        cuMemSetAccess(address, GRANULE, accesses.as_ptr(), 2);
        same(get(|out| cuMemGetAccess(out, &location, address)), 3);
    };
    let first = get(|out| cuMemCreate(out, GRANULE, &at(host, 0), 0));
    let second = get(|out| cuMemCreate(out, GRANULE, &at(node, BY_DESCRIPTOR), 0));
    open(base, first, host);
    open(middle, second, node);
    let properties = get(|out| cuMemGetAllocationPropertiesFromHandle(out, second));
    same(properties.location.type_, node.type_);

    // A copy may cross the boundary, though on NVIDIA a fill may not. The host, a kernel and another
    // process share the bytes.
    let (source, stream) = (get(|out| cuMemAlloc_v2(out, 16)), new_stream());
    cuMemcpyHtoD_v2(source, counting(4).as_ptr().cast(), 16);
    cuCtxSynchronize();
    cuMemcpyAsync(middle - 8, source, 16, stream);
    cuStreamSynchronize(stream);
    same([middle - 4, middle, middle + 4].map(peek), [1, 2, 3]);
    cuMemsetD32Async(middle - 4, 7, 1, stream);
    cuMemsetD32Async(middle, 7, 1, stream);
    cuStreamSynchronize(stream);
    append_at(middle, 1);
    let descriptor =
        get(|out: *mut c_int| cuMemExportToShareableHandle(out.cast(), second, BY_DESCRIPTOR, 0));
    run_helper("import_mapping", &[("DESCRIPTOR", &bequeath(descriptor))]);
    same([middle - 4, middle, middle + 4].map(peek), [7, 712, 3]);

    // The bytes belong to the handle, and the addresses can then hold a device's memory.
    cuMemUnmap(base, 2 * GRANULE);
    open(base, second, node);
    cuMemRelease(second);
    poke(base + 4, 5);
    same(download(base, 2), vec![712_u32, 5]);
    cuMemUnmap(base, GRANULE);
    cuMemMap(base, GRANULE, 0, get(|out| cuMemCreate(out, GRANULE, &memory_properties(0), 0)), 0);
    cuMemSetAccess(base, GRANULE, &read_write(), 1);
    cuMemsetD32_v2(base, 4, 1);
    append_at(base, 2);
    same(word(base), 42);
    cuMemUnmap(base, GRANULE);
    cuMemRelease(first);
    cuMemAddressFree(base, 2 * GRANULE);
}

fn import_pool() {
    start();
    let pool = get(|out| {
        cuMemPoolImportFromShareableHandle(out, inherited_descriptor(), BY_DESCRIPTOR, 0)
    });
    let mut data = CUmemPoolPtrExportData { reserved: inherited("POINTER") };
    let mut foreign = CUmemPoolPtrExportData { reserved: inherited("FOREIGN") };
    cuMemPoolImportPointer(sink(), pool, &mut foreign).is(INVALID_VALUE);
    let address = get(|out| cuMemPoolImportPointer(out, pool, &mut data));
    cuMemPoolSetAccess(pool, &read_write(), 1);
    append_at(address, 2);
    cuMemAllocFromPoolAsync(sink(), 4, pool, null_mut()).is(INVALID_VALUE);
    cuMemFree_v2(address);
    cuMemPoolDestroy(pool);
}

fn shared_pools() {
    start();
    let default = get(|out| cuDeviceGetDefaultMemPool(out, 0));
    cuMemPoolExportToShareableHandle(sink::<c_int>().cast(), default, BY_DESCRIPTOR, 0)
        .is(INVALID_VALUE);
    cuMemPoolExportPointer(sink(), upload(&[0])).is(INVALID_VALUE);
    let pool = get(|out| cuMemPoolCreate(out, &pool_properties(BY_DESCRIPTOR)));
    let descriptor =
        get(|out: *mut c_int| cuMemPoolExportToShareableHandle(out.cast(), pool, BY_DESCRIPTOR, 0));
    // The second allocation does not begin where the pool's memory does.
    let [_, address] =
        [(); 2].map(|()| get(|out| cuMemAllocFromPoolAsync(out, 4, pool, null_mut())));
    cuMemsetD32_v2(address, 1, 1);
    cuCtxSynchronize();
    let other = get(|out| cuMemPoolCreate(out, &pool_properties(BY_DESCRIPTOR)));
    get(|out: *mut c_int| cuMemPoolExportToShareableHandle(out.cast(), other, BY_DESCRIPTOR, 0));
    let foreign = get(|out| cuMemAllocFromPoolAsync(out, 4, other, null_mut()));
    let [pointer, foreign] =
        [address, foreign].map(|it| to_hex(get(|out| cuMemPoolExportPointer(out, it)).reserved));
    let descriptor = bequeath(descriptor);
    run_helper(
        "import_pool",
        &[("DESCRIPTOR", &descriptor), ("POINTER", &pointer), ("FOREIGN", &foreign)],
    );
    same(word(address), 12);
}
