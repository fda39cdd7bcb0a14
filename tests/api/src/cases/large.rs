//! Sizes that do not fit in 32 bits.

use crate::fixtures::*;

cases!(slow_huge_grid, slow_huge_copies);

/// HIP takes fewer than 2^32 threads along x.
fn slow_huge_grid() {
    const BLOCKS: u32 = (1 << 22) + 3;
    start();
    let (shape, out) = (function(load(KERNELS), c"shape"), upload(&[0_u32; 8]));
    launch(shape, BLOCKS, 1024, null_mut(), &[at(&out)]);
    same(download(out, 2), vec![BLOCKS; 2]);
}

fn slow_huge_copies() {
    const WORDS: usize = (1 << 30) + 1024;
    const FAR: u64 = 4 * WORDS as u64 - 4;
    start();
    let device = get(|out| cuMemAlloc_v2(out, 4 * WORDS));
    same(get(|size| cuMemGetAddressRange_v2(null_mut(), size, device + FAR)), 4 * WORDS);
    cuMemsetD32_v2(device, 7, WORDS);
    let mut host = download::<u32>(device, WORDS);
    holds(host.chunks(1024).all(|chunk| chunk == [7; 1024]));
    host[WORDS - 1] = 8;
    cuMemcpyHtoD_v2(device, host.as_ptr().cast(), 4 * WORDS);
    same(word(device + FAR), 8);

    // The last of five rows is 4 GiB from the first.
    cuMemsetD2D32_v2(device, 1 << 30, 9, 1, 5);
    let mut column = [0_u32; 5];
    cuMemcpy2D_v2(&CUDA_MEMCPY2D {
        srcMemoryType: CU_MEMORYTYPE_DEVICE,
        srcDevice: device,
        srcPitch: 1 << 30,
        dstMemoryType: CU_MEMORYTYPE_HOST,
        dstHost: column.as_mut_ptr().cast(),
        dstPitch: 4,
        WidthInBytes: 4,
        Height: 5,
        ..Default::default()
    });
    same((column, word(device + (1 << 32))), ([9; 5], 9));
}
