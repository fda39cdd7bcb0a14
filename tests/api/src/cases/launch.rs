//! Function attributes, occupancy, and every way to launch.

use crate::fixtures::*;

cases!(launches, multi_device_launch, function_attributes, occupancy, legacy_launches);

fn launch_shape(
    shape: CUfunction,
    out: u64,
    [x, y, z]: [u32; 3],
    block: [u32; 3],
    shared: u32,
) -> Status {
    cuLaunchKernel(
        shape,
        x,
        y,
        z,
        block[0],
        block[1],
        block[2],
        shared,
        null_mut(),
        &mut at(&out),
        null_mut(),
    )
}

fn config(blocks: u32, threads: u32, attributes: &mut [CUlaunchAttribute]) -> CUlaunchConfig {
    CUlaunchConfig {
        gridDimX: blocks,
        gridDimY: 1,
        gridDimZ: 1,
        blockDimX: threads,
        blockDimY: 1,
        blockDimZ: 1,
        attrs: attributes.as_mut_ptr(),
        numAttrs: attributes.len() as u32,
        ..Default::default()
    }
}

fn launch_attribute(
    id: CUlaunchAttributeID,
    set: impl FnOnce(&mut CUlaunchAttributeValue),
) -> CUlaunchAttribute {
    let mut attribute = CUlaunchAttribute { id, ..Default::default() };
    set(&mut attribute.value);
    attribute
}

fn launches() {
    start();
    let (module, out) = (load(KERNELS), upload(&[0_u32; 8]));
    let [shape, bounded, large, rendezvous] =
        [c"shape", c"bounded", c"large", c"rendezvous"].map(|name| function(module, name));
    launch_shape(shape, out, [5, 3, 2], [8, 4, 2], 100);
    same(download(out, 8), vec![5_u32, 5, 3, 2, 8, 4, 2, 100]);
    launch_shape(shape, out, [1, 65535, 1], [1, 1, 1], 0);
    same(download(out, 3), vec![1_u32, 1, 65535]);
    for (grid, block) in [
        ([0, 1, 1], [1; 3]),
        ([1, 65536, 1], [1; 3]),
        ([1 << 31, 1, 1], [1; 3]),
        ([1; 3], [1, 0, 1]),
        ([1; 3], [1025, 1, 1]),
        ([1; 3], [1, 1, 65]),
        ([1; 3], [64, 32, 1]),
    ] {
        launch_shape(shape, out, grid, block, 0).is(INVALID_VALUE);
    }
    launch_shape(shape, out, [1; 3], [1; 3], 49153).is(INVALID_VALUE);
    launch_shape(null_mut(), out, [1; 3], [1; 3], 0).is(INVALID_HANDLE);
    let parameters = [at(&9_u8), at(&out), at(&1.5_f32)];
    launch(bounded, 1, 64, null_mut(), &parameters);
    same(download(out, 2), vec![1.5_f32.to_bits(), 9]);
    launch(bounded, 1, 65, null_mut(), &parameters).is(INVALID_VALUE);
    launch(large, 1, 1, null_mut(), &[at(&out), counting(8000).as_mut_ptr().cast()]);
    same(word(out), 7999);

    let with_extra = |pointers, size: usize| {
        let block = [3, out, 77, 0, 0, 0, 0, 0];
        let mut extra = [
            CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT as *mut c_void,
            at(&block),
            CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT as *mut c_void,
            at(&size),
            null_mut(),
        ];
        cuLaunchKernel(bounded, 1, 1, 1, 1, 1, 1, 0, null_mut(), pointers, extra.as_mut_ptr())
    };
    with_extra(null_mut(), 20);
    same(download(out, 2), vec![77_u32, 3]);
    with_extra(null_mut(), 24).is(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
    with_extra(null_mut(), 64).is(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
    with_extra(null_mut(), 16);
    with_extra(parameters.as_ptr().cast_mut(), 20).is(INVALID_VALUE);
    cuLaunchKernel(bounded, 1, 1, 1, 1, 1, 1, 0, null_mut(), null_mut(), null_mut())
        .is(INVALID_VALUE);

    // A cooperative grid is resident whole, or its blocks would wait for each other for ever.
    let blocks = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) as u32
        * get(|out| cuOccupancyMaxActiveBlocksPerMultiprocessor(out, rendezvous, 1, 0)) as u32;
    let count = upload(&[0_u32]);
    let cooperate = |blocks| {
        cuLaunchCooperativeKernel(rendezvous, blocks, 1, 1, 1, 1, 1, 0, null_mut(), &mut at(&count))
    };
    cooperate(blocks);
    same(word(count), blocks);
    cooperate(blocks + 1).is(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);

    let event = get(|out| cuEventCreate(out, CU_EVENT_DISABLE_TIMING));
    let mut attributes = [
        launch_attribute(CU_LAUNCH_ATTRIBUTE_IGNORE, |_| ()),
        launch_attribute(CU_LAUNCH_ATTRIBUTE_PRIORITY, |value| value.priority = -1),
        launch_attribute(CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT, |value| {
            value.launchCompletionEvent.event = event
        }),
    ];
    cuLaunchKernelEx(&config(7, 3, &mut attributes), shape, &mut at(&out), null_mut());
    cuEventSynchronize(event);
    same(download(out, 5), vec![7_u32, 7, 1, 1, 3]);
    let cooperative =
        launch_attribute(CU_LAUNCH_ATTRIBUTE_COOPERATIVE, |value| value.cooperative = 1);
    cuLaunchKernelEx(
        &config(blocks + 1, 1, &mut [cooperative]),
        rendezvous,
        &mut at(&count),
        null_mut(),
    )
    .is(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
    cuLaunchKernelEx(
        &config(1, 1, &mut [launch_attribute(999, |_| ())]),
        shape,
        &mut at(&out),
        null_mut(),
    )
    .is(INVALID_VALUE);
    cuLaunchKernelEx(null(), shape, &mut at(&out), null_mut()).is(INVALID_VALUE);
}

fn multi_device_launch() {
    cuInit(0);
    let devices = get(|out| cuDeviceGetCount(out)).min(2);
    let prepare = |device| {
        let context = get(|out| cuCtxCreate_v2(out, 0, device));
        (context, Digits::new(), new_stream())
    };
    let parts: Vec<_> = (0..devices).map(prepare).collect();
    let describe = |&(_, digits, stream): &(_, Digits, _)| {
        let node = super::graph::appending!(CUDA_KERNEL_NODE_PARAMS, digits, 4);
        CUDA_LAUNCH_PARAMS {
            function: node.func,
            gridDimX: 1,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: 1,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: 0,
            hStream: stream,
            kernelParams: node.kernelParams,
        }
    };
    let mut launches: Vec<_> = parts.iter().map(describe).collect();
    // Each launch waits for the earlier work of every stream.
    let gate = Gate::new();
    gate.hold(parts.last().unwrap().2);
    cuLaunchCooperativeKernelMultiDevice(launches.as_mut_ptr(), devices as u32, 0);
    cuStreamQuery(parts[0].2).is(NOT_READY);
    gate.open();
    cuLaunchCooperativeKernelMultiDevice(launches.as_mut_ptr(), devices as u32, 3);
    for (context, digits, _) in parts {
        cuCtxSetCurrent(context);
        same(digits.take(), 44);
    }
    cuLaunchCooperativeKernelMultiDevice([launches[0]; 2].as_mut_ptr(), 2, 0).is(INVALID_VALUE);
    launches[0].hStream = null_mut();
    cuLaunchCooperativeKernelMultiDevice(launches.as_mut_ptr(), 1, 0).is(INVALID_HANDLE);
}

fn function_attributes() {
    const MAX_DYNAMIC: CUfunction_attribute = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    const CARVEOUT: CUfunction_attribute = CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT;
    start();
    let (module, out) = (load(KERNELS), upload(&[0_u32]));
    let (kernel, bounded) = (function(module, c"through_shared"), function(module, c"bounded"));
    let ask = |which| get(|out| cuFuncGetAttribute(out, which, kernel));
    for (which, expected) in [
        (CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024),
        (CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1024),
        (CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES, 16),
        (CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, 0),
        (CU_FUNC_ATTRIBUTE_PTX_VERSION, 80),
        (CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH, 0),
        (MAX_DYNAMIC, 47 << 10),
        (CARVEOUT, -1),
    ] {
        same((which, ask(which)), (which, expected));
    }
    holds((1..256).contains(&ask(CU_FUNC_ATTRIBUTE_NUM_REGS)));
    cuFuncGetAttribute(sink(), 99, kernel).is(INVALID_VALUE);
    cuFuncGetAttribute(sink(), CARVEOUT, null_mut()).is(INVALID_HANDLE);

    let use_shared = |bytes: u32| {
        cuLaunchKernel(
            kernel,
            1,
            1,
            1,
            1,
            1,
            1,
            bytes,
            null_mut(),
            [at(&out), at(&(bytes - 4))].as_mut_ptr(),
            null_mut(),
        )
    };
    let most = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) - 1024;
    use_shared(most as u32).is(INVALID_VALUE);
    cuFuncSetAttribute(kernel, MAX_DYNAMIC, most + 1).is(INVALID_VALUE);
    cuFuncSetAttribute(kernel, MAX_DYNAMIC, most);
    use_shared(most as u32);
    same(word(out), most as u32 - 4);
    cuFuncSetAttribute(kernel, CARVEOUT, 50);
    same([ask(MAX_DYNAMIC), ask(CARVEOUT)], [most, 50]);
    cuFuncSetAttribute(kernel, CARVEOUT, 101).is(INVALID_VALUE);
    cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_NUM_REGS, 1).is(INVALID_VALUE);
    cuFuncSetCacheConfig(kernel, CU_FUNC_CACHE_PREFER_SHARED);
    cuFuncSetCacheConfig(kernel, 9).is(INVALID_VALUE);
    cuFuncSetSharedMemConfig(kernel, CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE);

    same(&*text(get(|out| cuFuncGetName(out, bounded))), "bounded");
    same(
        [0, 1, 2].map(|index| get(|offset| cuFuncGetParamInfo(bounded, index, offset, null_mut()))),
        [0, 8, 16],
    );
    cuFuncGetParamInfo(bounded, 3, sink(), sink()).is(INVALID_VALUE);
    cuFuncLoad(bounded);
    same(get(|out| cuFuncIsLoaded(out, bounded)), CU_FUNCTION_LOADING_STATE_LOADED);
    needs_symbol("cuFuncGetParamCount");
    same(get(|out| cuFuncGetParamCount(bounded, out)), 3);
}

fn occupancy() {
    extern "C" fn large_blocks_do_not_fit(threads: c_int) -> usize {
        if threads > 256 { 1 << 20 } else { 0 }
    }
    start();
    let module = load(KERNELS);
    let (append, bounded) = (function(module, c"append"), function(module, c"bounded"));
    let multiprocessors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    let threads = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
    let blocks = |size, shared| {
        get(|out| {
            cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(out, append, size, shared, 0)
        })
    };
    same(blocks(256, 0), threads / 256);
    same(blocks(32, 0), attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR));
    same([blocks(2048, 0), blocks(32, 1 << 20)], [0, 0]);
    holds((1..blocks(32, 0)).contains(&blocks(32, 40_000)));
    cuOccupancyMaxActiveBlocksPerMultiprocessor(sink(), append, 0, 0).is(INVALID_VALUE);
    cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(sink(), append, 32, 0, 9)
        .is(INVALID_VALUE);

    let mut size = 0;
    let grid = get(|grid| cuOccupancyMaxPotentialBlockSize(grid, &mut size, append, None, 0, 0));
    same((grid, size), (multiprocessors * threads / 1024, 1024));
    same(get(|size| cuOccupancyMaxPotentialBlockSize(sink(), size, bounded, None, 0, 0)), 64);
    same(
        get(|size| {
            cuOccupancyMaxPotentialBlockSizeWithFlags(
                sink(),
                size,
                append,
                Some(large_blocks_do_not_fit),
                0,
                512,
                0,
            )
        }),
        256,
    );
    cuOccupancyMaxPotentialBlockSize(sink(), sink(), append, None, 0, -1).is(INVALID_VALUE);
    let spare = get(|out| cuOccupancyAvailableDynamicSMemPerBlock(out, append, 8, 128));
    holds(spare >= 4096 && blocks(128, spare - 2048) >= 8 && blocks(128, spare + 4096) < 8);
    cuOccupancyAvailableDynamicSMemPerBlock(sink(), append, 100, 1024).is(INVALID_VALUE);

    holds(
        get(|out| cuOccupancyMaxPotentialClusterSize(out, append, &config(8, 256, &mut []))) >= 1,
    );
    let one_block = launch_attribute(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, |value| {
        (value.clusterDim.x, value.clusterDim.y, value.clusterDim.z) = (1, 1, 1)
    });
    same(
        get(|out| cuOccupancyMaxActiveClusters(out, append, &config(8, 1024, &mut [one_block]))),
        grid,
    );
}

fn legacy_launches() {
    start();
    let (module, out) = (load(KERNELS), upload(&[0_u32; 8]));
    let (bounded, shape) = (function(module, c"bounded"), function(module, c"shape"));
    cuParamSeti(bounded, 0, 6);
    cuParamSetv(bounded, 8, at(&out), 8);
    cuParamSetf(bounded, 16, 2.5);
    cuParamSetSize(bounded, 20);
    cuFuncSetBlockShape(bounded, 1, 1, 1);
    cuLaunch(bounded);
    same(download(out, 2), vec![2.5_f32.to_bits(), 6]);
    cuParamSeti(bounded, 1 << 20, 6).is(INVALID_VALUE);
    cuParamSetSize(bounded, 1 << 20).is(INVALID_VALUE);
    cuFuncSetBlockShape(bounded, 0, 1, 1).is(INVALID_VALUE);

    cuParamSetv(shape, 0, at(&out), 8);
    cuParamSetSize(shape, 8);
    cuFuncSetBlockShape(shape, 4, 3, 2);
    cuFuncSetSharedSize(shape, 64);
    cuLaunchGrid(shape, 6, 5);
    same(download(out, 8), vec![6_u32, 6, 5, 1, 4, 3, 2, 64]);
    cuLaunchGridAsync(shape, 2, 1, new_stream());
    same(word(out), 2);
    cuLaunchGrid(shape, 0, 1).is(INVALID_VALUE);
}
