//! Devices and peers.

use crate::fixtures::*;

cases!(device_queries, two_devices);

fn device_queries() {
    cuInit(0);
    let count = get(|out| cuDeviceGetCount(out));
    same(get(|out| cuDeviceGet(out, 0)), 0);
    cuDeviceGetCount(null_mut()).is(INVALID_VALUE);
    cuDeviceGet(sink(), count).is(INVALID_DEVICE);
    cuDeviceGet(sink(), -1).is(INVALID_DEVICE);

    let mut name = [1; 32];
    cuDeviceGetName(name.as_mut_ptr(), 5, 0);
    same(&*text(name.as_ptr()), &device_name(0)[..4]);
    cuDeviceGetName(null_mut(), 5, 0).is(INVALID_VALUE);
    cuDeviceGetName(name.as_mut_ptr(), 5, NO_DEVICE).is(INVALID_DEVICE);
    let uuid = get(|out| cuDeviceGetUuid(out, 0)).bytes;
    holds(uuid != [0; 16]);
    same(get(|out| cuDeviceGetUuid_v2(out, 0)).bytes, uuid);
    cuDeviceGetUuid_v2(sink(), NO_DEVICE).is(INVALID_DEVICE);
    cuDeviceGetLuid(name.as_mut_ptr(), sink(), 0).is(NOT_SUPPORTED);
    holds(get(|out| cuDeviceTotalMem_v2(out, 0)) > 1 << 28);
    cuDeviceTotalMem_v2(null_mut(), 0).is(INVALID_VALUE);

    (1..=CU_DEVICE_ATTRIBUTE_HOST_NUMA_MULTINODE_IPC_SUPPORTED)
        .for_each(|which| _ = attribute(which));
    cuDeviceGetAttribute(sink(), 0, 0).is(INVALID_VALUE);
    cuDeviceGetAttribute(sink(), 9999, 0).is(INVALID_VALUE);
    cuDeviceGetAttribute(sink(), 1, NO_DEVICE).is(INVALID_DEVICE);
    for (which, expected) in [
        (CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32),
        (CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, 64),
        (CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, i32::MAX),
        (CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, 65535),
        (CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 1),
        (CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, 1),
        (CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH, 1),
        (CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 1),
        (CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 1),
        (CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, 0),
    ] {
        same((which, attribute(which)), (which, expected));
    }
    let properties = get(|out| cuDeviceGetProperties(out, 0));
    same(
        [
            properties.maxThreadsPerBlock,
            properties.sharedMemPerBlock,
            properties.totalConstantMemory,
        ],
        [1024, 49152, 65536],
    );
    let minor = get(|out| cuDeviceComputeCapability(sink(), out, 0));
    same(minor, attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
    holds(get(|out| cuDeviceGetTexture1DLinearMaxWidth(out, CU_AD_FORMAT_FLOAT, 4, 0)) >= 1 << 26);
    cuDeviceGetTexture1DLinearMaxWidth(sink(), CU_AD_FORMAT_FLOAT, 3, 0).is(INVALID_VALUE);
    same(get(|out| cuDeviceGetExecAffinitySupport(out, CU_EXEC_AFFINITY_TYPE_SM_COUNT, 0)), 0);

    cuDeviceGetPCIBusId(name.as_mut_ptr(), 32, 0);
    let [domain, bus, slot] = [
        CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID,
        CU_DEVICE_ATTRIBUTE_PCI_BUS_ID,
        CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID,
    ]
    .map(attribute);
    same(text(name.as_ptr()), format!("{domain:04X}:{bus:02X}:{slot:02X}.0"));
    same(get(|out| cuDeviceGetByPCIBusId(out, name.as_ptr())), 0);
    cuDeviceGetByPCIBusId(sink(), c"0fff:fe:1f.0".as_ptr()).is(INVALID_DEVICE);
    cuDeviceGetByPCIBusId(sink(), c"nonsense".as_ptr()).is(INVALID_VALUE);
    cuDeviceGetPCIBusId(name.as_mut_ptr(), 4, 0).is(INVALID_VALUE);

    same(get(|out| cuDeviceCanAccessPeer(out, 0, 0)), 0);
    cuDeviceCanAccessPeer(sink(), 0, NO_DEVICE).is(INVALID_DEVICE);
    cuDeviceGetP2PAttribute(sink(), CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED, 0, 0)
        .is(INVALID_DEVICE);
    holds(get(|out| cuDeviceGetHostAtomicCapabilities(out, &CU_ATOMIC_OPERATION_CAS, 1, 0)) < 128);
    cuDeviceGetHostAtomicCapabilities(sink(), &99, 1, 0).is(INVALID_VALUE);
    cuDeviceGetP2PAtomicCapabilities(sink(), &CU_ATOMIC_OPERATION_CAS, 1, 0, 0).is(INVALID_DEVICE);

    let context = start();
    cuProfilerStart();
    cuProfilerStop();
    cuCtxEnablePeerAccess(context, 0).is(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
    cuCtxDisablePeerAccess(context).is(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
}

fn two_devices() {
    let first = start();
    on_nvidia_stop_unless(get(|out| cuDeviceGetCount(out)) > 1, "the machine has one GPU");
    same(get(|out| cuDeviceCanAccessPeer(out, 0, 1)), 1);
    same(
        get(|out| cuDeviceGetP2PAttribute(out, CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED, 0, 1)),
        1,
    );
    holds(
        get(|out| cuDeviceGetP2PAtomicCapabilities(out, &CU_ATOMIC_OPERATION_CAS, 1, 0, 1)) < 128,
    );
    let here = Digits::new();
    let second = get(|out| cuCtxCreate_v2(out, 0, 1));
    let there = Digits::new();
    same(
        get(|out: *mut c_int| {
            cuPointerGetAttribute(out.cast(), CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, there.address)
        }),
        1,
    );
    there.append(4, null_mut());
    cuMemcpyPeer(here.address, first, there.address, second, 4);

    cuCtxEnablePeerAccess(first, 1).is(INVALID_VALUE);
    cuCtxEnablePeerAccess(first, 0);
    cuCtxEnablePeerAccess(first, 0).is(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
    Digits { address: here.address, ..there }.append(2, null_mut());
    cuCtxSynchronize();
    cuCtxDisablePeerAccess(first);
    cuCtxDisablePeerAccess(first).is(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);

    // A pool's memory is opened to a peer by itself.
    let pool = get(|out| cuDeviceGetDefaultMemPool(out, 0));
    same(get(|out| cuMemPoolGetAccess(out, pool, &mut location(1))), CU_MEM_ACCESS_FLAGS_PROT_NONE);
    cuMemPoolSetAccess(
        pool,
        &CUmemAccessDesc { location: location(1), flags: CU_MEM_ACCESS_FLAGS_PROT_READWRITE },
        1,
    );
    let pooled =
        Digits { address: get(|out| cuMemAllocFromPoolAsync(out, 4, pool, null_mut())), ..there };
    cuMemsetD32Async(pooled.address, 6, 1, null_mut());
    pooled.append(1, null_mut());
    same(pooled.take(), 61);
    cuCtxSetCurrent(first);
    same(here.take(), 42);
}
