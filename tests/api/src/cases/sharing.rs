//! Memory and events that two processes share.

use super::pool::{GRANULE, memory_properties, pool_properties, read_write};
use crate::fixtures::*;

cases!(shared_memory_and_events, shared_mappings, shared_pools; helpers: open_memory, import_mapping, import_pool);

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

fn import_pool() {
    start();
    let pool = get(|out| {
        cuMemPoolImportFromShareableHandle(out, inherited_descriptor(), BY_DESCRIPTOR, 0)
    });
    let mut data = CUmemPoolPtrExportData { reserved: inherited("POINTER") };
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
    let pointer = to_hex(get(|out| cuMemPoolExportPointer(out, address)).reserved);
    run_helper("import_pool", &[("DESCRIPTOR", &bequeath(descriptor)), ("POINTER", &pointer)]);
    same(word(address), 12);
}
