//! Copies between host memory, device memory and arrays.

use super::texture::{array_of, new_array};
use crate::fixtures::*;

cases!(linear_copies, box_copies, array_copies, batch_copies);

fn linear_copies() {
    let context = start();
    let (stream, values) = (new_stream(), counting(5000));
    let (source, host) = (upload(&values), values.as_ptr().cast::<c_void>());
    let check = |copy: &dyn Fn(u64) -> Status| {
        let to = upload(&[0_u32; 5001]);
        copy(to + 4);
        same(&download::<u32>(to, 5001)[1..], &values);
    };
    check(&|to| cuMemcpy(to, source, 20_000));
    check(&|to| cuMemcpy(to, host as u64, 20_000));
    check(&|to| cuMemcpyAsync(to, source, 20_000, stream));
    check(&|to| cuMemcpyHtoDAsync_v2(to, host, 20_000, stream));
    check(&|to| cuMemcpyDtoD_v2(to, source, 20_000));
    check(&|to| cuMemcpyDtoDAsync_v2(to, source, 20_000, stream));
    check(&|to| cuMemcpyPeer(to, context, source, context, 20_000));
    check(&|to| cuMemcpyPeerAsync(to, context, source, context, 20_000, stream));
    let staging = pinned(2);
    cuMemcpyDtoHAsync_v2(staging as *mut c_void, source + 28, 4, stream);
    cuMemcpyAsync(staging + 4, staging, 4, stream);
    cuStreamSynchronize(stream);
    same(peek(staging + 4), 7);
    same(get(|out: *mut u32| cuMemcpy(out as u64, host as u64 + 12, 4)), 3);

    cuMemcpyHtoD_v2(0, null(), 0);
    cuMemcpyHtoD_v2(0, host, 4).is(INVALID_VALUE);
    cuMemcpyHtoD_v2(source, null(), 4).is(INVALID_VALUE);
    cuMemcpyHtoD_v2(source + 4, host, 20_000).is(INVALID_VALUE);
    cuMemcpyHtoD_v2(sink::<u32>() as u64, host, 4).is(INVALID_VALUE);
    cuMemcpyDtoH_v2(null_mut(), source, 4).is(INVALID_VALUE);
    cuMemcpyDtoD_v2(source, source + 19_000, 2000).is(INVALID_VALUE);
    cuMemcpy(source, 0, 4).is(INVALID_VALUE);
}

/// A volume of 8 x 4 x 3 words with a box of 3 x 2 x `depth` copied into it from a counting one.
fn expected_volume(depth: u32) -> Vec<u32> {
    let value = |at: u32| {
        let inside =
            (2..5).contains(&(at % 8)) && (1..3).contains(&(at / 8 % 4)) && at / 32 < depth;
        // The source's corner is at (1, 2, 0) and the destination's at (2, 1, 0).
        if inside { at - 1 + 8 } else { 0 }
    };
    (0..96).map(value).collect()
}

/// Fills the fields that the 2D, 3D and peer structures share.
macro_rules! box_copy {
    ($type:ident, $to:expr, $from:expr $(, $field:ident: $value:expr)*) => {
        $type {
            srcMemoryType: CU_MEMORYTYPE_UNIFIED,
            srcDevice: $from,
            srcXInBytes: 4,
            srcY: 2,
            srcPitch: 32,
            dstMemoryType: CU_MEMORYTYPE_DEVICE,
            dstDevice: $to,
            dstXInBytes: 8,
            dstY: 1,
            dstPitch: 32,
            WidthInBytes: 12,
            Height: 2,
            $($field: $value,)*
            ..Default::default()
        }
    };
}

fn box_copies() {
    let context = start();
    let (stream, values) = (new_stream(), counting(96));
    let device = upload(&values);
    let flat = |to, from| box_copy!(CUDA_MEMCPY2D, to, from);
    let solid = |to, from| box_copy!(CUDA_MEMCPY3D, to, from, Depth: 2, srcHeight: 4, dstHeight: 4);
    let peer = |to| CUDA_MEMCPY3D_PEER {
        srcMemoryType: CU_MEMORYTYPE_DEVICE,
        ..box_copy!(CUDA_MEMCPY3D_PEER, to, device, Depth: 2, srcHeight: 4, dstHeight: 4, srcContext: context, dstContext: context)
    };
    let check = |depth, copy: &dyn Fn(u64) -> Status| {
        let to = upload(&[0_u32; 96]);
        copy(to);
        same(download(to, 96), expected_volume(depth));
    };
    for from in [device, values.as_ptr() as u64] {
        check(1, &|to| cuMemcpy2D_v2(&flat(to, from)));
        check(1, &|to| cuMemcpy2DUnaligned_v2(&flat(to, from)));
        check(1, &|to| cuMemcpy2DAsync_v2(&flat(to, from), stream));
        check(2, &|to| cuMemcpy3D_v2(&solid(to, from)));
        check(2, &|to| cuMemcpy3DAsync_v2(&solid(to, from), stream));
        let mut host = vec![0_u32; 96];
        cuMemcpy3D_v2(&CUDA_MEMCPY3D {
            dstMemoryType: CU_MEMORYTYPE_HOST,
            dstHost: host.as_mut_ptr().cast(),
            ..solid(0, from)
        });
        same(host, expected_volume(2));
        let host = pinned(96);
        cuMemcpy3DAsync_v2(
            &CUDA_MEMCPY3D {
                dstMemoryType: CU_MEMORYTYPE_HOST,
                dstHost: host as *mut c_void,
                ..solid(0, from)
            },
            stream,
        );
        cuStreamSynchronize(stream);
        same((0..96).map(|index| peek(host + 4 * index)).collect(), expected_volume(2));
    }
    check(2, &|to| cuMemcpy3DPeer(&peer(to)));
    check(2, &|to| cuMemcpy3DPeerAsync(&peer(to), stream));

    let to = upload(&[0_u32; 96]);
    cuMemcpy2D_v2(null()).is(INVALID_VALUE);
    cuMemcpy2D_v2(&CUDA_MEMCPY2D { Height: 0, ..flat(to, device) });
    cuMemcpy2D_v2(&CUDA_MEMCPY2D { dstPitch: 8, ..flat(to, device) }).is(INVALID_VALUE);
    cuMemcpy2D_v2(&CUDA_MEMCPY2D { dstY: 11, ..flat(to, device) }).is(INVALID_VALUE);
    cuMemcpy2D_v2(&CUDA_MEMCPY2D { dstMemoryType: 0, ..flat(to, device) }).is(INVALID_VALUE);
    cuMemcpy3D_v2(&CUDA_MEMCPY3D { dstHeight: 1, ..solid(to, device) }).is(INVALID_VALUE);
    cuMemcpy3D_v2(&CUDA_MEMCPY3D { dstZ: 2, ..solid(to, device) }).is(INVALID_VALUE);
}

fn array_copies() {
    start();
    let (stream, values) = (new_stream(), counting(96));
    let (host, device) = (values.as_ptr().cast::<c_void>(), upload(&values));
    let line = new_array(array_of([16, 0, 0], 0));
    cuMemcpyHtoA_v2(line, 0, host, 64);
    cuMemcpyDtoA_v2(line, 4, device + 80, 4);
    cuMemcpyHtoAAsync_v2(line, 8, host.wrapping_byte_add(120), 4, stream);
    cuStreamSynchronize(stream);
    let other = new_array(CUDA_ARRAY3D_DESCRIPTOR {
        Format: CU_AD_FORMAT_UNSIGNED_INT8,
        NumChannels: 4,
        ..array_of([16, 0, 0], 0)
    });
    cuMemcpyAtoA_v2(other, 16, line, 0, 16);
    same(get(|out: *mut [u32; 4]| cuMemcpyAtoH_v2(out.cast(), other, 16, 16)), [0, 20, 30, 3]);
    let staging = pinned(1);
    cuMemcpyAtoHAsync_v2(staging as *mut c_void, line, 60, 4, stream);
    cuStreamSynchronize(stream);
    same(peek(staging), 15);
    let out = upload(&[0_u32]);
    cuMemcpyAtoD_v2(out, line, 8, 4);
    same(word(out), 30);
    // Host memory need not be aligned to the texel.
    let mut bytes = [0_u8, 1, 2, 3, 4, 0, 0, 0, 0, 0, 0];
    cuMemcpyHtoA_v2(line, 0, bytes[1..].as_ptr().cast(), 4);
    cuMemcpyAtoH_v2(bytes[6..].as_mut_ptr().cast(), line, 0, 4);
    same(&bytes[5..], &[0, 1, 2, 3, 4, 0]);
    cuMemcpyHtoA_v2(line, 60, host, 8).is(INVALID_VALUE);
    cuMemcpyHtoA_v2(null_mut(), 0, host, 8).is(INVALID_VALUE);

    for (extent, flags) in [
        ([8, 12, 0], 0),
        ([8, 4, 3], 0),
        ([8, 4, 3], CUDA_ARRAY3D_LAYERED),
        ([8, 0, 12], CUDA_ARRAY3D_LAYERED),
        ([4, 4, 6], CUDA_ARRAY3D_CUBEMAP),
    ] {
        let [array, twin] = [(); 2].map(|()| new_array(array_of(extent, flags)));
        let [width, height, depth] = extent.map(|size| size.max(1));
        let whole = CUDA_MEMCPY3D {
            srcMemoryType: CU_MEMORYTYPE_ARRAY,
            srcArray: array,
            dstMemoryType: CU_MEMORYTYPE_ARRAY,
            dstArray: twin,
            WidthInBytes: width * 4,
            Height: height,
            Depth: depth,
            ..Default::default()
        };
        cuMemcpy3D_v2(&CUDA_MEMCPY3D {
            srcMemoryType: CU_MEMORYTYPE_HOST,
            srcHost: host,
            srcPitch: width * 4,
            srcHeight: height,
            dstArray: array,
            ..whole
        });
        cuMemcpy3D_v2(&whole);
        let last_two = CUDA_MEMCPY3D {
            srcArray: twin,
            srcXInBytes: width * 4 - 8,
            srcY: height - 1,
            srcZ: depth - 1,
            dstMemoryType: CU_MEMORYTYPE_DEVICE,
            dstDevice: upload(&[0_u32; 2]),
            dstPitch: 8,
            dstHeight: 1,
            WidthInBytes: 8,
            Height: 1,
            Depth: 1,
            ..whole
        };
        cuMemcpy3D_v2(&last_two);
        same((extent, download::<u32>(last_two.dstDevice, 2)), (extent, vec![94, 95]));
        cuMemcpy3D_v2(&CUDA_MEMCPY3D { srcZ: depth, ..last_two }).is(INVALID_VALUE);
    }
}

fn batch_copies() {
    start();
    let (stream, values) = (new_stream(), counting(96));
    let (device, out) = (upload(&values), upload(&[0_u32; 96]));
    let mut attributes = CUmemcpyAttributes {
        srcAccessOrder: CU_MEMCPY_SRC_ACCESS_ORDER_STREAM,
        ..Default::default()
    };
    let (mut to, mut from, mut sizes) =
        ([out, out + 8], [device + 20, values.as_ptr() as u64 + 36], [8, 4]);
    let (to, from, sizes) = (to.as_mut_ptr(), from.as_mut_ptr(), sizes.as_mut_ptr());
    cuMemcpyBatchAsync(to, from, sizes, 1, &mut attributes, &mut 0, 1, sink(), stream);
    same(download(out, 3), vec![5_u32, 6, 0]);
    cuMemcpyBatchAsync_v2(to, from, sizes, 2, &mut attributes, &mut 0, 1, stream);
    same(download(out, 3), vec![5_u32, 6, 9]);
    cuMemcpyBatchAsync_v2(to, from, sizes, 2, &mut attributes, &mut 1, 1, stream).is(INVALID_VALUE);
    cuMemcpyBatchAsync_v2(to, from, sizes, 2, sink(), &mut 0, 1, stream).is(INVALID_VALUE);
    cuMemcpyBatchAsync_v2(to, from, sizes, 2, &mut attributes, &mut 0, 1, CU_STREAM_LEGACY)
        .is(INVALID_VALUE);

    let pointer = |address| {
        let mut operand =
            CUmemcpy3DOperand { type_: CU_MEMCPY_OPERAND_TYPE_POINTER, ..Default::default() };
        (operand.op.ptr.ptr, operand.op.ptr.rowLength, operand.op.ptr.layerHeight) =
            (address, 8, 4);
        operand
    };
    let mut array = CUmemcpy3DOperand { type_: CU_MEMCPY_OPERAND_TYPE_ARRAY, ..Default::default() };
    array.op.array.array = new_array(array_of([8, 4, 3], 0));
    array.op.array.offset = CUoffset3D { x: 5, y: 0, z: 1 };
    let extent = CUextent3D { width: 3, height: 2, depth: 2 };
    let copy = |dst, src| CUDA_MEMCPY3D_BATCH_OP {
        src,
        dst,
        extent,
        srcAccessOrder: CU_MEMCPY_SRC_ACCESS_ORDER_STREAM,
        flags: 0,
    };
    let out = upload(&[0_u32; 96]);
    cuMemcpy3DBatchAsync(1, &mut copy(array, pointer(device + 17 * 4)), sink(), 0, stream);
    cuMemcpy3DBatchAsync_v2(1, &mut copy(pointer(out + 10 * 4), array), 0, stream);
    same(download(out, 96), expected_volume(2));
    cuMemcpy3DBatchAsync_v2(1, &mut copy(pointer(out), array), 1, stream).is(INVALID_VALUE);

    needs_symbol("cuMemcpyWithAttributesAsync");
    cuMemcpy3DWithAttributesAsync(&mut copy(pointer(out), array), 0, stream);
    cuMemcpyWithAttributesAsync(out + 4, device + 200, 4, &mut attributes, stream);
    same(download(out, 3), vec![17_u32, 50, 19]);
}
