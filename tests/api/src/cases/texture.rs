//! Arrays, and texture and surface objects and references.

use std::ffi::CStr;

use crate::fixtures::*;

cases!(
    arrays,
    planar_arrays,
    compressed_arrays,
    texture_objects,
    destroyed_textures,
    texture_limits,
    mipmaps_and_surfaces,
    texture_references,
    graphs_follow_texture_references
);

const TEXTURES: &str = concat!(include_str!("../ptx/textures.ptx"), "\0");
const CLAMP: CUaddress_mode = CU_TR_ADDRESS_MODE_CLAMP;

/// An array of floats.
pub fn array_of([width, height, depth]: [usize; 3], flags: c_uint) -> CUDA_ARRAY3D_DESCRIPTOR {
    CUDA_ARRAY3D_DESCRIPTOR {
        Width: width,
        Height: height,
        Depth: depth,
        Format: CU_AD_FORMAT_FLOAT,
        NumChannels: 1,
        Flags: flags,
    }
}

pub fn new_array(description: CUDA_ARRAY3D_DESCRIPTOR) -> CUarray {
    get(|out| cuArray3DCreate_v2(out, &description))
}

fn floats_from(first: u32, count: usize) -> Vec<f32> {
    (first..).take(count).map(|value| value as f32).collect()
}

/// Fills an array of four-byte texels with floats that count up.
fn fill(array: CUarray, first: u32) -> CUarray {
    let shape = get(|out| cuArray3DGetDescriptor_v2(out, array));
    let values = floats_from(first, shape.Width * shape.Height * shape.Depth.max(1));
    cuMemcpy3D_v2(&CUDA_MEMCPY3D {
        srcMemoryType: CU_MEMORYTYPE_HOST,
        srcHost: values.as_ptr().cast(),
        srcPitch: shape.Width * 4,
        srcHeight: shape.Height,
        dstMemoryType: CU_MEMORYTYPE_ARRAY,
        dstArray: array,
        WidthInBytes: shape.Width * 4,
        Height: shape.Height,
        Depth: shape.Depth.max(1),
        ..Default::default()
    });
    array
}

pub fn resource_of(array: CUarray) -> CUDA_RESOURCE_DESC {
    let mut resource = CUDA_RESOURCE_DESC { resType: CU_RESOURCE_TYPE_ARRAY, ..Default::default() };
    resource.res.array.hArray = array;
    resource
}

fn texture(resource: CUDA_RESOURCE_DESC, sampling: CUDA_TEXTURE_DESC) -> CUtexObject {
    get(|out| cuTexObjectCreate(out, &resource, &sampling, null()))
}

/// Runs the kernels of textures.ptx.
struct Sampler {
    module: CUmodule,
    out: u64,
}

impl Sampler {
    fn new() -> Self {
        Self { module: load(TEXTURES), out: upload(&[0_u32]) }
    }

    #[track_caller]
    fn read<T>(&self, kernel: &CStr, object: u64, [x, y, z]: [T; 3]) -> f32 {
        launch(
            function(self.module, kernel),
            1,
            1,
            null_mut(),
            &[at(&self.out), at(&object), at(&x), at(&y), at(&z)],
        );
        f32::from_bits(word(self.out))
    }
}

fn arrays() {
    start();
    let flat =
        CUDA_ARRAY_DESCRIPTOR { Width: 5, Height: 3, Format: CU_AD_FORMAT_HALF, NumChannels: 2 };
    let array = get(|out| cuArrayCreate_v2(out, &flat));
    let read = get(|out| cuArrayGetDescriptor_v2(out, array));
    same((read.Width, read.Height, read.Format, read.NumChannels), (5, 3, CU_AD_FORMAT_HALF, 2));
    cuArrayDestroy(array);
    cuArrayDestroy(null_mut()).is(INVALID_HANDLE);
    cuArrayCreate_v2(sink(), &CUDA_ARRAY_DESCRIPTOR { NumChannels: 3, ..flat }).is(INVALID_VALUE);
    cuArrayCreate_v2(sink(), &CUDA_ARRAY_DESCRIPTOR { Format: 5, ..flat }).is(INVALID_VALUE);

    let (layered, cubemap) = (CUDA_ARRAY3D_LAYERED, CUDA_ARRAY3D_CUBEMAP);
    for (extent, flags) in [
        ([7, 0, 0], 0),
        ([7, 2, 3], CUDA_ARRAY3D_SURFACE_LDST),
        ([7, 0, 3], layered),
        ([4, 4, 12], layered | cubemap),
        ([7, 2, 0], CUDA_ARRAY3D_TEXTURE_GATHER),
    ] {
        let read = get(|out| cuArray3DGetDescriptor_v2(out, new_array(array_of(extent, flags))));
        same(([read.Width, read.Height, read.Depth], read.Flags), (extent, flags));
    }
    for (extent, flags) in [
        ([0, 1, 1], 0),
        ([4, 0, 3], 0),
        ([4, 4, 0], layered),
        ([4, 3, 6], cubemap),
        ([4, 4, 7], layered | cubemap),
        ([4, 4, 4], CUDA_ARRAY3D_TEXTURE_GATHER),
        ([1 << 24, 2, 0], 0),
        ([4, 4, 0], 1 << 20),
    ] {
        same(
            (extent, cuArray3DCreate_v2(sink(), &array_of(extent, flags)).code()),
            (extent, INVALID_VALUE),
        );
    }
    same(get(|out| cuArrayGetDescriptor_v2(out, new_array(array_of([2, 3, 4], 0)))).Height, 3);
}

fn planar_arrays() {
    start();
    let flags = CUDA_ARRAY3D_SURFACE_LDST | CUDA_ARRAY3D_VIDEO_ENCODE_DECODE;
    let video = CUDA_ARRAY3D_DESCRIPTOR { NumChannels: 3, ..array_of([8, 4, 0], flags) };
    for (format, samples, rows) in [
        (CU_AD_FORMAT_NV12, CU_AD_FORMAT_UNSIGNED_INT8, 2),
        (CU_AD_FORMAT_P216, CU_AD_FORMAT_UNSIGNED_INT16, 4),
    ] {
        let array = new_array(CUDA_ARRAY3D_DESCRIPTOR { Format: format, ..video });
        same(get(|out| cuArray3DGetDescriptor_v2(out, array)).Format, format);
        let planes = [0, 1].map(|index| get(|out| cuArrayGetPlane(out, array, index)));
        let shapes = planes.map(|plane| get(|out| cuArrayGetDescriptor_v2(out, plane)));
        same(
            shapes.map(|it| (it.Width, it.Height, it.Format, it.NumChannels)),
            [(8, 4, samples, 1), (4, rows, samples, 2)],
        );
        planes
            .iter()
            .zip([5, 6])
            .for_each(|(&plane, word)| _ = cuMemcpyHtoA_v2(plane, 4, at(&word), 4));
        same(
            planes.map(|plane| get(|out: *mut u32| cuMemcpyAtoH_v2(out.cast(), plane, 4, 4))),
            [5, 6],
        );
        cuArrayGetPlane(sink(), array, 2).is(INVALID_VALUE);
        cuArrayDestroy(array);
    }
    let odd = CUDA_ARRAY3D_DESCRIPTOR { Format: CU_AD_FORMAT_NV12, Width: 7, ..video };
    cuArray3DCreate_v2(sink(), &odd).is(INVALID_VALUE);
    cuArray3DCreate_v2(sink(), &CUDA_ARRAY3D_DESCRIPTOR { Width: 8, Flags: 0, ..odd })
        .is(INVALID_VALUE);
}

fn compressed_arrays() {
    start();
    let of = |extent, flags| CUDA_ARRAY3D_DESCRIPTOR {
        Format: CU_AD_FORMAT_BC1_UNORM,
        NumChannels: 4,
        ..array_of(extent, flags)
    };
    let whole = of([6, 6, 0], 0);
    cuArray3DCreate_v2(sink(), &of([8, 0, 0], 0)).is(INVALID_VALUE);
    cuArray3DCreate_v2(sink(), &of([8, 8, 0], CUDA_ARRAY3D_SURFACE_LDST)).is(NOT_SUPPORTED);
    cuArray3DCreate_v2(sink(), &CUDA_ARRAY3D_DESCRIPTOR { NumChannels: 2, ..whole })
        .is(INVALID_VALUE);
    // These have no texture units, so nothing can decode a block.
    if ["gfx942", "gfx950"].iter().any(|name| target().starts_with(name)) {
        cuArray3DCreate_v2(sink(), &whole).is(NOT_SUPPORTED);
        return;
    }
    let array = new_array(whole);
    same(get(|out| cuArray3DGetDescriptor_v2(out, array)).Width, 6);
    cuSurfObjectCreate(sink(), &resource_of(array)).is(INVALID_VALUE);

    // A copy counts bytes and rows of blocks. Each of these four blocks is black or white.
    let blocks: [u64; 4] = [0, 0, 0, 0xffff];
    let copy = CUDA_MEMCPY2D {
        srcMemoryType: CU_MEMORYTYPE_HOST,
        srcHost: blocks.as_ptr().cast(),
        srcPitch: 16,
        dstMemoryType: CU_MEMORYTYPE_ARRAY,
        dstArray: array,
        WidthInBytes: 16,
        Height: 2,
        ..Default::default()
    };
    cuMemcpy2D_v2(&copy);
    cuMemcpy2D_v2(&CUDA_MEMCPY2D { dstY: 1, ..copy }).is(INVALID_VALUE);
    cuMemcpy2D_v2(&CUDA_MEMCPY2D { WidthInBytes: 4, ..copy }).is(INVALID_VALUE);
    let sampler = Sampler::new();
    let picture = get(|out| cuModuleGetTexRef(out, sampler.module, c"picture".as_ptr()));
    cuTexRefSetArray(picture, array, CU_TRSA_OVERRIDE_FORMAT);
    same([3.5, 4.5_f32].map(|x| sampler.read(c"sample_picture", 0, [x, 5.5, 0.0])), [0.0, 1.0]);

    let srgb = new_array(CUDA_ARRAY3D_DESCRIPTOR { Format: CU_AD_FORMAT_BC1_UNORM_SRGB, ..whole });
    let decoding = CUDA_TEXTURE_DESC { flags: CU_TRSF_SRGB, ..Default::default() };
    cuTexObjectCreate(sink(), &resource_of(srgb), &Default::default(), null()).is(INVALID_VALUE);
    cuMemcpy2D_v2(&CUDA_MEMCPY2D { dstArray: srgb, srcHost: at(&[0x8000_u64; 4]), ..copy });
    let red = sampler.read(c"sample", texture(resource_of(srgb), decoding), [0.5, 0.5, 0.0_f32]);
    holds((red - 0.23).abs() < 0.005);

    // A view of integers shows what was last written to them.
    let integers = |format| {
        new_array(CUDA_ARRAY3D_DESCRIPTOR { Format: format, NumChannels: 2, ..of([2, 2, 0], 0) })
    };
    let (stored, signed) =
        (integers(CU_AD_FORMAT_UNSIGNED_INT32), integers(CU_AD_FORMAT_SIGNED_INT32));
    let view = CUDA_RESOURCE_VIEW_DESC {
        format: CU_RES_VIEW_FORMAT_UNSIGNED_BC1,
        width: 8,
        height: 8,
        ..Default::default()
    };
    let create = |out, array, view: CUDA_RESOURCE_VIEW_DESC| {
        cuTexObjectCreate(out, &resource_of(array), &Default::default(), &view)
    };
    let object = get(|out| create(out, stored, view));
    cuMemcpy2D_v2(&CUDA_MEMCPY2D {
        srcMemoryType: CU_MEMORYTYPE_ARRAY,
        srcArray: array,
        dstArray: stored,
        ..copy
    });
    same([3.5, 7.5_f32].map(|y| sampler.read(c"sample", object, [7.5, y, 0.0])), [0.0, 1.0]);
    create(sink(), signed, view).is(INVALID_VALUE);
    create(sink(), array, view).is(INVALID_VALUE);
    create(sink(), stored, CUDA_RESOURCE_VIEW_DESC { width: 7, ..view }).is(INVALID_VALUE);
}

/// Memory whose floats count up from 0.
fn pitched(width: usize, height: usize, pitch: usize) -> CUDA_RESOURCE_DESC {
    let mut resource =
        CUDA_RESOURCE_DESC { resType: CU_RESOURCE_TYPE_PITCH2D, ..Default::default() };
    let address = upload(&floats_from(0, 512));
    (resource.res.pitch2D.devPtr, resource.res.pitch2D.pitchInBytes) = (address, pitch);
    (resource.res.pitch2D.format, resource.res.pitch2D.numChannels) = (CU_AD_FORMAT_FLOAT, 1);
    (resource.res.pitch2D.width, resource.res.pitch2D.height) = (width, height);
    resource
}

fn destroyed_textures() {
    start();
    let sampler = Sampler::new();
    let array = fill(new_array(array_of([4, 4, 0], CUDA_ARRAY3D_SURFACE_LDST)), 0);
    for (resource, expected) in [(resource_of(array), 6.0), (pitched(4, 4, 32), 10.0)] {
        let object = texture(resource, Default::default());
        for _ in 0..2 {
            cuTexObjectDestroy(object);
            cuCtxSynchronize();
            same(sampler.read(c"sample", object, [2.5, 1.5, 0.0_f32]), expected);
            cuTexObjectGetResourceDesc(sink(), object).is(INVALID_VALUE);
        }
    }
    let surface = get(|out| cuSurfObjectCreate(out, &resource_of(array)));
    cuTexObjectDestroy(surface);
    cuSurfObjectGetResourceDesc(sink(), surface);
    cuSurfObjectDestroy(surface);
    cuSurfObjectDestroy(surface);
    cuTexObjectDestroy(100_000);
}

fn texture_limits() {
    start();
    same(attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT), 32);
    let widest = attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_PITCH) as usize;
    let (sampler, plain) = (Sampler::new(), CUDA_TEXTURE_DESC::default());
    let create = |resource, flags| {
        cuTexObjectCreate(sink(), &resource, &CUDA_TEXTURE_DESC { flags, ..plain }, null())
    };
    create(pitched(8, 1, widest), 0);
    create(pitched(8, 1, widest + 32), 0).is(INVALID_VALUE);
    create(pitched(8, 2, 48), 0).is(INVALID_VALUE);
    create(pitched(8, 2, 32), CU_TRSF_SEAMLESS_CUBEMAP).is(INVALID_VALUE);

    let longest = attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH) as usize;
    same(longest, 1 << 28);
    let mut linear = CUDA_RESOURCE_DESC { resType: CU_RESOURCE_TYPE_LINEAR, ..Default::default() };
    let address = get(|out| cuMemAlloc_v2(out, longest + 1));
    cuMemsetD8_v2(address + longest as u64 - 1, 255, 2);
    (linear.res.linear.devPtr, linear.res.linear.sizeInBytes) = (address, longest);
    (linear.res.linear.format, linear.res.linear.numChannels) = (CU_AD_FORMAT_UNSIGNED_INT8, 1);
    let fetch = |index: usize| sampler.read(c"fetch", texture(linear, plain), [index as u32, 0, 0]);
    same([fetch(longest - 1), fetch(longest)], [1.0, 0.0]);

    let picture = get(|out| cuModuleGetTexRef(out, sampler.module, c"picture".as_ptr()));
    let shape =
        CUDA_ARRAY_DESCRIPTOR { Width: 9, Height: 3, Format: CU_AD_FORMAT_FLOAT, NumChannels: 1 };
    let address = upload(&floats_from(0, 512));
    cuTexRefSetAddress2D_v3(picture, &shape, address, 32).is(INVALID_VALUE);
    cuTexRefSetAddress2D_v3(picture, &shape, address, 96);
    cuTexRefSetFilterMode(picture, CU_TR_FILTER_MODE_LINEAR);
    cuTexRefSetAddressMode(picture, 0, CU_TR_ADDRESS_MODE_BORDER);
    cuTexRefSetBorderColor(picture, [-100.0; 4].as_mut_ptr());
    // This is the process's first texture that is filtered in code, and its launch makes it.
    same([2.0, 0.0_f32].map(|x| sampler.read(c"sample_picture", 0, [x, 1.5, 0.0])), [25.5, -38.0]);

    let view = |flags, format, [first, last]: [c_uint; 2], last_level| {
        let view = CUDA_RESOURCE_VIEW_DESC {
            format,
            width: 2,
            height: 2,
            depth: 3,
            firstLayer: first,
            lastLayer: last,
            lastMipmapLevel: last_level,
            ..Default::default()
        };
        cuTexObjectCreate(
            sink(),
            &resource_of(new_array(array_of([2, 2, 3], flags))),
            &plain,
            &view,
        )
    };
    let (layered, floats) = (CUDA_ARRAY3D_LAYERED, CU_RES_VIEW_FORMAT_FLOAT_1X32);
    view(layered, floats, [1, 3], 0);
    view(layered, floats, [2, 1], 0).is(INVALID_VALUE);
    view(layered, floats, [0, 2], 1).is(INVALID_VALUE);
    view(layered, CU_RES_VIEW_FORMAT_NONE, [0, 2], 0).is(INVALID_VALUE);
    view(0, floats, [0, 2], 0).is(INVALID_VALUE);
}

fn texture_objects() {
    start();
    let (sampler, array) = (Sampler::new(), fill(new_array(array_of([4, 4, 0], 0)), 1));
    let sample = |object, x: f32, y: f32| sampler.read(c"sample", object, [x, y, 0.0]);
    let clamped = CUDA_TEXTURE_DESC { addressMode: [CLAMP; 3], ..Default::default() };
    let object = texture(resource_of(array), clamped);
    same([sample(object, 2.5, 1.5), sample(object, 9.0, -3.0)], [7.0, 4.0]);
    same(get(|out| cuTexObjectGetResourceDesc(out, object)).resType, CU_RESOURCE_TYPE_ARRAY);
    same(get(|out| cuTexObjectGetResourceViewDesc(out, object)).width, 0);
    cuTexObjectDestroy(object);
    cuTexObjectDestroy(0);
    same(
        sample(
            texture(
                resource_of(array),
                CUDA_TEXTURE_DESC { filterMode: CU_TR_FILTER_MODE_LINEAR, ..clamped },
            ),
            1.0,
            0.5,
        ),
        1.5,
    );

    // Each axis has its own address mode. The point is one and a half texels beyond the far corner.
    for (modes, border, expected) in [
        ([CU_TR_ADDRESS_MODE_WRAP, CLAMP], 0.0, 14.0),
        ([CU_TR_ADDRESS_MODE_MIRROR, CU_TR_ADDRESS_MODE_WRAP], 0.0, 7.0),
        ([CLAMP, CU_TR_ADDRESS_MODE_BORDER], 0.0, 0.0),
        ([CU_TR_ADDRESS_MODE_BORDER, CLAMP], 1.0, 1.0),
    ] {
        let sampling = CUDA_TEXTURE_DESC {
            addressMode: [modes[0], modes[1], CLAMP],
            flags: CU_TRSF_NORMALIZED_COORDINATES,
            borderColor: [border; 4],
            ..clamped
        };
        let object = texture(resource_of(array), sampling);
        same(sample(object, 1.375, 1.375), expected);
        same(get(|out| cuTexObjectGetTextureDesc(out, object)).addressMode, sampling.addressMode);
    }

    let integers = fill(
        new_array(CUDA_ARRAY3D_DESCRIPTOR {
            Format: CU_AD_FORMAT_UNSIGNED_INT32,
            ..array_of([4, 4, 0], 0)
        }),
        1,
    );
    let view = CUDA_RESOURCE_VIEW_DESC {
        format: CU_RES_VIEW_FORMAT_FLOAT_1X32,
        width: 4,
        height: 4,
        ..Default::default()
    };
    let object = get(|out| cuTexObjectCreate(out, &resource_of(integers), &clamped, &view));
    same(
        (sample(object, 0.5, 3.5), get(|out| cuTexObjectGetResourceViewDesc(out, object)).format),
        (13.0, view.format),
    );
    let create = |resource: &CUDA_RESOURCE_DESC, sampling: &CUDA_TEXTURE_DESC| {
        cuTexObjectCreate(sink(), resource, sampling, null())
    };
    create(
        &resource_of(integers),
        &CUDA_TEXTURE_DESC { filterMode: CU_TR_FILTER_MODE_LINEAR, ..clamped },
    );
    create(&resource_of(null_mut()), &clamped).is(INVALID_VALUE);
    create(&CUDA_RESOURCE_DESC { resType: 9, ..resource_of(array) }, &clamped).is(INVALID_VALUE);

    let mut linear = CUDA_RESOURCE_DESC { resType: CU_RESOURCE_TYPE_LINEAR, ..Default::default() };
    (linear.res.linear.devPtr, linear.res.linear.sizeInBytes) = (upload(&[0_u8, 51, 255, 0]), 4);
    (linear.res.linear.format, linear.res.linear.numChannels) = (CU_AD_FORMAT_UNSIGNED_INT8, 1);
    same(sampler.read(c"fetch", texture(linear, clamped), [2, 0, 0]), 1.0);
    let mut rows = pitched(100, 3, 512);
    same(sample(texture(rows, clamped), 5.5, 2.5), 261.0);
    // A texture may reach past its allocation.
    (linear.res.linear.sizeInBytes, rows.res.pitch2D.height) = (4096, 64);
    same(sampler.read(c"fetch", texture(linear, clamped), [2, 0, 0]), 1.0);
    same(sample(texture(rows, clamped), 5.5, 2.5), 261.0);
    rows.res.pitch2D.devPtr = upload(&floats_from(0, 512)) + 4;
    create(&rows, &clamped).is(INVALID_VALUE);
}

fn mipmaps_and_surfaces() {
    start();
    let sampler = Sampler::new();
    let mipmap = get(|out| cuMipmappedArrayCreate(out, &array_of([8, 2, 0], 0), 4));
    for (level, extent) in (0..).zip([(8, 2), (4, 1), (2, 1), (1, 1)]) {
        let array = fill(get(|out| cuMipmappedArrayGetLevel(out, mipmap, level)), 100 * level);
        let shape = get(|out| cuArray3DGetDescriptor_v2(out, array));
        same((shape.Width, shape.Height), extent);
    }
    cuMipmappedArrayGetLevel(sink(), mipmap, 4).is(INVALID_VALUE);
    let mut resource =
        CUDA_RESOURCE_DESC { resType: CU_RESOURCE_TYPE_MIPMAPPED_ARRAY, ..Default::default() };
    resource.res.mipmap.hMipmappedArray = mipmap;
    let sampling = CUDA_TEXTURE_DESC {
        flags: CU_TRSF_NORMALIZED_COORDINATES,
        maxMipmapLevelClamp: 2.0,
        ..Default::default()
    };
    let object = texture(resource, sampling);
    same(
        [0.0, 1.0, 3.0_f32].map(|level| sampler.read(c"sample_level", object, [0.9, 0.1, level])),
        [7.0, 103.0, 201.0],
    );
    cuTexObjectDestroy(object);
    cuMipmappedArrayDestroy(mipmap);
    cuMipmappedArrayDestroy(null_mut()).is(INVALID_HANDLE);

    let cube = texture(
        resource_of(fill(new_array(array_of([1, 1, 6], CUDA_ARRAY3D_CUBEMAP)), 0)),
        sampling,
    );
    same(
        [[-1.0, 0.1, 0.1], [0.1, 0.1, 1.0_f32]]
            .map(|direction| sampler.read(c"sample_cube", cube, direction)),
        [1.0, 4.0],
    );

    let array = fill(new_array(array_of([4, 4, 0], CUDA_ARRAY3D_SURFACE_LDST)), 0);
    let surface = get(|out| cuSurfObjectCreate(out, &resource_of(array)));
    same(
        [0.5_f32, 0.0].map(|new| sampler.read(c"exchange", surface, [8, 1, new.to_bits()])),
        [6.0, 0.5],
    );
    same(get(|out| cuSurfObjectGetResourceDesc(out, surface)).resType, CU_RESOURCE_TYPE_ARRAY);
    cuSurfObjectDestroy(surface);
    cuSurfObjectCreate(
        sink(),
        &CUDA_RESOURCE_DESC { resType: CU_RESOURCE_TYPE_LINEAR, ..Default::default() },
    )
    .is(INVALID_VALUE);

    let canvas = get(|out| cuModuleGetSurfRef(out, sampler.module, c"canvas".as_ptr()));
    cuModuleGetSurfRef(sink(), sampler.module, c"absent".as_ptr()).is(NOT_FOUND);
    cuSurfRefGetArray(sink(), canvas).is(INVALID_VALUE);
    cuSurfRefSetArray(canvas, new_array(array_of([4, 4, 0], 0)), 0).is(INVALID_VALUE);
    cuSurfRefSetArray(canvas, array, 0);
    same(
        (get(|out| cuSurfRefGetArray(out, canvas)), sampler.read(c"read_canvas", 0, [12, 3, 0])),
        (array, 15.0),
    );
}

/// A graph that is long enough for our driver to work out its launches in advance.
fn graphs_follow_texture_references() {
    start();
    let (sampler, stream) = (Sampler::new(), new_stream());
    let picture = get(|out| cuModuleGetTexRef(out, sampler.module, c"picture".as_ptr()));
    let arrays = [0, 100].map(|first| fill(new_array(array_of([4, 4, 0], 0)), first));
    cuTexRefSetArray(picture, arrays[0], CU_TRSA_OVERRIDE_FORMAT);
    let (kernel, place) = (function(sampler.module, c"sample_picture"), [1.5_f32, 2.5, 0.0]);
    let parameters = [at(&sampler.out), at(&0_u64), at(&place[0]), at(&place[1]), at(&place[2])];
    let record = || (0..50).for_each(|_| _ = launch(kernel, 1, 1, stream, &parameters));
    let executable = super::graph::instantiate(super::reuse::captured(stream, record));
    let sample = || {
        cuGraphLaunch(executable, stream);
        f32::from_bits(word(sampler.out))
    };
    same(sample(), 9.0);
    cuTexRefSetArray(picture, arrays[1], CU_TRSA_OVERRIDE_FORMAT);
    same([(); 5].map(|()| sample()), [109.0; 5]);
}

fn texture_references() {
    start();
    let sampler = Sampler::new();
    let sample = |x: f32, y: f32| sampler.read(c"sample_picture", 0, [x, y, 0.0]);
    let picture = get(|out| cuModuleGetTexRef(out, sampler.module, c"picture".as_ptr()));
    cuModuleGetTexRef(sink(), sampler.module, c"absent".as_ptr()).is(NOT_FOUND);
    cuParamSetTexRef(function(sampler.module, c"sample_picture"), CU_PARAM_TR_DEFAULT, picture)
        .is(if on_nvidia() { INVALID_VALUE } else { CUDA_SUCCESS });
    cuTexRefGetArray(sink(), picture).is(INVALID_VALUE);
    let array = fill(new_array(array_of([4, 4, 0], 0)), 0);
    cuTexRefSetArray(picture, array, CU_TRSA_OVERRIDE_FORMAT);
    same((get(|out| cuTexRefGetArray(out, picture)), sample(1.5, 2.5)), (array, 9.0));
    // Settings made after binding take effect.
    cuTexRefSetFlags(picture, CU_TRSF_NORMALIZED_COORDINATES);
    cuTexRefSetAddressMode(picture, 0, CU_TR_ADDRESS_MODE_WRAP);
    cuTexRefSetAddressMode(picture, 1, CLAMP);
    cuTexRefSetFilterMode(picture, CU_TR_FILTER_MODE_LINEAR);
    same(sample(1.25, 2.0), 12.5);
    same(get(|out| cuTexRefGetFlags(out, picture)), CU_TRSF_NORMALIZED_COORDINATES);
    same(get(|out| cuTexRefGetAddressMode(out, picture, 1)), CLAMP);
    same(get(|out| cuTexRefGetFilterMode(out, picture)), CU_TR_FILTER_MODE_LINEAR);
    cuTexRefSetAddressMode(picture, 3, CLAMP).is(INVALID_VALUE);
    cuTexRefSetFlags(picture, 0);
    cuTexRefSetFilterMode(picture, CU_TR_FILTER_MODE_POINT);

    let address = upload(&floats_from(0, 512));
    let shape =
        CUDA_ARRAY_DESCRIPTOR { Width: 100, Height: 2, Format: CU_AD_FORMAT_FLOAT, NumChannels: 1 };
    cuTexRefSetAddress2D_v3(picture, &shape, address, 512);
    same(sample(3.5, 1.5), 131.0);
    cuTexRefSetAddress2D_v2(picture, &shape, address, 1024);
    same(sample(3.5, 1.5), 259.0);
    cuTexRefSetAddress2D_v3(picture, &shape, address + 4, 512).is(INVALID_VALUE);
    cuTexRefSetFormat(picture, CU_AD_FORMAT_FLOAT, 2);
    same(get(|offset| cuTexRefSetAddress_v2(offset, picture, address + 8, 1024)), 8);
    same(sampler.read(c"fetch_picture", 0, [5, 0, 0]), 10.0);
    same(get(|out| cuTexRefGetAddress_v2(out, picture)), address);
    same(get(|channels| cuTexRefGetFormat(sink(), channels, picture)), 2);
    cuTexRefSetFormat(picture, CU_AD_FORMAT_FLOAT, 3).is(INVALID_VALUE);

    let own = get(|out| cuTexRefCreate(out));
    let mipmap = get(|out| cuMipmappedArrayCreate(out, &array_of([4, 4, 0], 0), 2));
    cuTexRefSetMipmappedArray(own, mipmap, CU_TRSA_OVERRIDE_FORMAT);
    cuTexRefSetMipmapFilterMode(own, CU_TR_FILTER_MODE_LINEAR);
    cuTexRefSetMipmapLevelBias(own, 0.5);
    cuTexRefSetMipmapLevelClamp(own, 0.25, 1.0);
    cuTexRefSetMaxAnisotropy(own, 4);
    cuTexRefSetBorderColor(own, [1.0; 4].as_mut_ptr());
    same(get(|out| cuTexRefGetMipmappedArray(out, own)), mipmap);
    same(get(|out| cuTexRefGetMipmapFilterMode(out, own)), CU_TR_FILTER_MODE_LINEAR);
    same(
        [
            get(|out| cuTexRefGetMipmapLevelBias(out, own)),
            get(|least| cuTexRefGetMipmapLevelClamp(least, sink(), own)),
        ],
        [0.5, 0.25],
    );
    same(get(|out| cuTexRefGetMaxAnisotropy(out, own)), 4);
    same(get(|out: *mut [f32; 4]| cuTexRefGetBorderColor(out.cast(), own)), [1.0; 4]);
    cuTexRefDestroy(own);
}
