//! Textures and surfaces, through HIP's copy kernels and AMD's device library.

use crate::harness::*;
use hip_runtime_sys::*;
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

static MODULE: LazyLock<Module> = LazyLock::new(|| Module::new(include_str!("kernels/images.hip")));

fn zeroed<T>() -> T {
    // SAFETY: this is used only for HIP's plain C structures.
    unsafe { std::mem::zeroed() }
}

/// Whether the chip has no images, in which case HIP must refuse to make one.
fn lacks_images() -> bool {
    let line = HIP_ARRAY3D_DESCRIPTOR {
        Width: 4,
        Format: HIP_AD_FORMAT_FLOAT,
        NumChannels: 1,
        ..zeroed()
    };
    let is_refused = try_hip!(hipArray3DCreate(&mut null_mut(), &line)).is_err();
    assert_eq!(is_refused, !chip().has_images);
    is_refused
}

struct Array {
    handle: hipArray_t,
    /// With 1 for the axes that the array lacks.
    size: [usize; 3],
    texel_bytes: usize,
}

impl Array {
    fn new<T>(size: [usize; 3], flags: u32, format: hipArray_Format, texels: &[T]) -> Self {
        let ([width, height, depth], mut handle) = (size, null_mut());
        let size = size.map(|size| size.max(1));
        let channels = (texels.len() / size.iter().product::<usize>()) as u32;
        let descriptor = HIP_ARRAY3D_DESCRIPTOR {
            Width: width,
            Height: height,
            Depth: depth,
            Format: format,
            NumChannels: channels,
            Flags: flags,
        };
        hip!(hipArray3DCreate(&mut handle, &descriptor));
        let array = Self { handle, size, texel_bytes: channels as usize * size_of::<T>() };
        let ends = HIP_MEMCPY3D {
            srcMemoryType: hipMemoryTypeHost,
            srcHost: texels.as_ptr().cast(),
            dstMemoryType: hipMemoryTypeArray,
            dstArray: handle,
            ..array.whole()
        };
        hip!(hipDrvMemcpy3D(&ends));
        array
    }

    fn whole(&self) -> HIP_MEMCPY3D {
        let row = self.size[0] * self.texel_bytes;
        // HIP counts the layers of a 1D array as rows.
        let [height, depth] =
            if self.size[1] == 1 { [self.size[2], 1] } else { [self.size[1], self.size[2]] };
        HIP_MEMCPY3D {
            srcPitch: row,
            dstPitch: row,
            srcHeight: height,
            dstHeight: height,
            WidthInBytes: row,
            Height: height,
            Depth: depth,
            ..zeroed()
        }
    }

    fn read<T: Clone + Default>(&self) -> Vec<T> {
        let mut texels = vec![
            T::default();
            self.size.iter().product::<usize>() * self.texel_bytes
                / size_of::<T>()
        ];
        let ends = HIP_MEMCPY3D {
            srcMemoryType: hipMemoryTypeArray,
            srcArray: self.handle,
            dstMemoryType: hipMemoryTypeHost,
            dstHost: texels.as_mut_ptr().cast(),
            ..self.whole()
        };
        hip!(hipDrvMemcpy3D(&ends));
        texels
    }

    fn resource(&self) -> hipResourceDesc {
        let mut resource = hipResourceDesc { resType: hipResourceTypeArray, ..zeroed() };
        resource.res.array.array = self.handle;
        resource
    }
}

/// Runs one of the fetching kernels on each point.
fn fetch(
    kernel: &str,
    resource: &hipResourceDesc,
    sampling: &hipTextureDesc,
    points: &[[f32; 4]],
) -> Vec<[f32; 4]> {
    let (mut texture, values) = (null_mut(), Buffer::from(points));
    hip!(hipCreateTextureObject(&mut texture, resource, sampling, null()));
    MODULE.run(kernel, 1, points.len() as u32, &[texture as u64, values.address()]);
    hip!(hipDestroyTextureObject(texture));
    values.read()
}

fn sampling(
    wrap: hipTextureAddressMode,
    filter: hipTextureFilterMode,
    normalized: bool,
) -> hipTextureDesc {
    hipTextureDesc {
        addressMode: [wrap; 3],
        filterMode: filter,
        normalizedCoords: normalized.into(),
        ..zeroed()
    }
}

/// A texel is the product of one factor for each axis, so each axis can be filtered on its own.
fn factor(axis: usize, index: usize) -> f32 {
    ((index * index + 3 * axis) % 7 + 1) as f32
}

fn separable_texels([width, height, depth]: [usize; 3]) -> Vec<f32> {
    let texel = |at: usize| {
        factor(0, at % width) * factor(1, at / width % height) * factor(2, at / width / height)
    };
    (0..width * height * depth).map(texel).collect()
}

/// Addressing and filtering on one axis, by the formulas of the OpenCL specification.
fn filtered_factor(axis: usize, size: usize, position: f32, sampling: &hipTextureDesc) -> f32 {
    let (wrap, size) = (sampling.addressMode[0], size as i32);
    let texel = |index: i32| {
        let mirrored = if index.div_euclid(size) % 2 == 0 { index } else { -1 - index };
        let index = [
            (hipAddressModeWrap, index.rem_euclid(size)),
            (hipAddressModeMirror, mirrored.rem_euclid(size)),
            (hipAddressModeClamp, index.clamp(0, size - 1)),
        ]
        .into_iter()
        .find_map(|(mode, index)| (mode == wrap).then_some(index))
        .unwrap_or(index);
        if (0..size).contains(&index) { factor(axis, index as usize) } else { 0.0 }
    };
    if sampling.filterMode == hipFilterModePoint {
        return texel(position.floor() as i32);
    }
    let (first, weight) = ((position - 0.5).floor() as i32, (position - 0.5).rem_euclid(1.0));
    (1.0 - weight) * texel(first) + weight * texel(first + 1)
}

#[test]
fn every_geometry_is_addressed_and_filtered() {
    if lacks_images() {
        return;
    }
    const LAYERED: u32 = 1;
    let geometries = [
        ("sample_1d", [37, 0, 0], 1, 0),
        ("sample_2d", [19, 11, 0], 2, 0),
        ("sample_3d", [9, 10, 5], 3, 0),
        ("sample_1d_layered", [21, 0, 3], 1, LAYERED),
        ("sample_2d_layered", [12, 9, 4], 2, LAYERED),
    ];
    let wraps = [
        (hipAddressModeClamp, false),
        (hipAddressModeBorder, false),
        (hipAddressModeClamp, true),
        (hipAddressModeWrap, true),
        (hipAddressModeMirror, true),
    ];
    for (kernel, size, axes, flags) in geometries {
        let array = Array::new(
            size,
            flags,
            HIP_AD_FORMAT_FLOAT,
            &separable_texels(size.map(|size| size.max(1))),
        );
        let size = array.size;
        assert_eq!(array.read::<f32>(), separable_texels(size), "{kernel}");
        // In texels: odd eighths, from one size before the image to one after it.
        let position = |axis: usize, word: u32| match axis {
            _ if axis < axes => {
                (word as usize % (12 * size[axis])) as f32 / 4.0 + 0.125 - size[axis] as f32
            }
            _ => (word as usize % size[axis]) as f32,
        };
        let positions: Vec<_> = random_words(3 * 256, 5)
            .chunks(3)
            .map(|words| [0, 1, 2].map(|axis| position(axis, words[axis])))
            .collect();
        for ((wrap, normalized), filter) in wraps
            .into_iter()
            .flat_map(|wrap| [(wrap, hipFilterModePoint), (wrap, hipFilterModeLinear)])
        {
            let sampling = sampling(wrap, filter, normalized);
            // On gfx90a, HIP refuses to filter an array that has a depth or layers.
            if (chip().name, filter) == ("gfx90a", hipFilterModeLinear) && size[2] > 1 {
                let resource = array.resource();
                try_hip!(hipCreateTextureObject(&mut null_mut(), &resource, &sampling, null()))
                    .unwrap_err();
                continue;
            }
            let scaled = |at: &[f32; 3], axis: usize| {
                if normalized && axis < axes { at[axis] / size[axis] as f32 } else { at[axis] }
            };
            let points: Vec<_> = positions
                .iter()
                .map(|at| [scaled(at, 0), scaled(at, 1), scaled(at, 2), 0.0])
                .collect();
            for (at, [value, ..]) in
                positions.iter().zip(fetch(kernel, &array.resource(), &sampling, &points))
            {
                let along = |axis| {
                    if axis < axes {
                        filtered_factor(axis, size[axis], at[axis], &sampling)
                    } else {
                        factor(axis, at[axis] as usize)
                    }
                };
                assert_eq!(
                    value,
                    (0..3).map(along).product(),
                    "{kernel} at {at:?}, wrap {wrap}, filter {filter}"
                );
            }
        }
    }
}

#[test]
fn formats_convert_as_direct3d_says() {
    if lacks_images() {
        return;
    }
    fn first_texel<T: Copy>(
        format: hipArray_Format,
        mode: hipTextureReadMode,
        channels: &[T],
    ) -> [f32; 4] {
        // HIP rounds a host address down to a whole texel, and the heap's are aligned.
        let channels = channels.to_vec();
        let (array, sampling) = (
            Array::new([1, 1, 0], 0, format, &channels),
            sampling(hipAddressModeClamp, hipFilterModePoint, false),
        );
        fetch(
            "sample_2d",
            &array.resource(),
            &hipTextureDesc { readMode: mode, ..sampling },
            &[[0.0; 4]],
        )[0]
    }
    let (raw, normalized) = (hipReadModeElementType, hipReadModeNormalizedFloat);
    assert_eq!(
        first_texel(HIP_AD_FORMAT_UNSIGNED_INT8, normalized, &[0u8, 51, 255, 102]),
        [0.0, 0.2, 1.0, 0.4]
    );
    assert_eq!(
        first_texel(HIP_AD_FORMAT_SIGNED_INT8, normalized, &[-128i8, -127, 127, 0]),
        [-1.0, -1.0, 1.0, 0.0]
    );
    assert_eq!(
        first_texel(HIP_AD_FORMAT_UNSIGNED_INT16, normalized, &[13107u16, 65535]),
        [0.2, 1.0, 0.0, 1.0]
    );
    assert_eq!(
        first_texel(HIP_AD_FORMAT_HALF, raw, &[0xc100u16, 1]),
        [-2.5, 2f32.powi(-24), 0.0, 1.0]
    );
    assert_eq!(
        first_texel(HIP_AD_FORMAT_FLOAT, raw, &[1.5f32, -2.0, 3.0, 1e30]),
        [1.5, -2.0, 3.0, 1e30]
    );
    assert_eq!(
        first_texel(HIP_AD_FORMAT_SIGNED_INT16, raw, &[-2i16]).map(f32::to_bits),
        [-2i32 as u32, 0, 0, 1]
    );
    assert_eq!(
        first_texel(HIP_AD_FORMAT_UNSIGNED_INT32, raw, &[u32::MAX, 7]).map(f32::to_bits),
        [u32::MAX, 7, 0, 1]
    );
}

#[test]
fn coordinates_may_have_16_bits() {
    if lacks_images() {
        return;
    }
    let array = Array::new([9, 10, 5], 0, HIP_AD_FORMAT_FLOAT, &separable_texels([9, 10, 5]));
    let sampling = sampling(hipAddressModeClamp, hipFilterModePoint, false);
    let texel = fetch("sample_3d_short", &array.resource(), &sampling, &[[7.5, 2.25, 3.75, 0.0]]);
    assert_eq!(texel[0][0], factor(0, 7) * factor(1, 2) * factor(2, 3));
}

#[test]
fn gather_gives_the_four_neighbours() {
    // gfx90a has no instruction for it.
    if lacks_images() || chip().name == "gfx90a" {
        return;
    }
    let array = Array::new(
        [16, 16, 0],
        0,
        HIP_AD_FORMAT_FLOAT,
        &(0..256).map(|index| index as f32).collect::<Vec<_>>(),
    );
    let sampling = sampling(hipAddressModeClamp, hipFilterModeLinear, false);
    assert_eq!(
        fetch("gather_2d", &array.resource(), &sampling, &[[8.0, 3.0, 0.0, 0.0]]),
        [[55.0, 56.0, 40.0, 39.0]]
    );
}

#[test]
fn linear_memory_is_a_texture_too() {
    if lacks_images() {
        return;
    }
    let texels = Buffer::from(&(0..640).map(|index| index as f32).collect::<Vec<_>>());
    let desc = hipChannelFormatDesc { x: 32, y: 0, z: 0, w: 0, f: hipChannelFormatKindFloat };
    let sampling = sampling(hipAddressModeClamp, hipFilterModePoint, false);
    let firsts = |values: Vec<[f32; 4]>| values.iter().map(|value| value[0]).collect::<Vec<_>>();

    let mut buffer = hipResourceDesc { resType: hipResourceTypeLinear, ..zeroed() };
    buffer.res.linear = hipResourceDesc__bindgen_ty_1__bindgen_ty_3 {
        devPtr: texels.pointer,
        desc,
        sizeInBytes: 2560,
    };
    assert_eq!(
        firsts(fetch("load_buffer", &buffer, &sampling, &[[0.0; 4], [639.0; 4], [1e6; 4]])),
        [0.0, 639.0, 0.0]
    );

    let mut pitched = hipResourceDesc { resType: hipResourceTypePitch2D, ..zeroed() };
    pitched.res.pitch2D = hipResourceDesc__bindgen_ty_1__bindgen_ty_4 {
        devPtr: texels.pointer,
        desc,
        width: 50,
        height: 5,
        pitchInBytes: 512,
    };
    let points = [[3.0, 2.0, 0.0, 0.0], [99.0; 4]];
    // RDNA1's descriptors have no pitch, so only the least will do.
    if chip().name == "gfx1010" {
        assert!(
            try_hip!(hipCreateTextureObject(&mut null_mut(), &pitched, &sampling, null())).is_err()
        );
    } else {
        assert_eq!(firsts(fetch("sample_2d", &pitched, &sampling, &points)), [259.0, 561.0]);
    }
    pitched.res.pitch2D.pitchInBytes = 256;
    assert_eq!(firsts(fetch("sample_2d", &pitched, &sampling, &points)), [131.0, 305.0]);
}

#[test]
fn surface_stores_saturate_and_stay_inside() {
    if lacks_images() {
        return;
    }
    const SURFACE: u32 = 2;
    let (array, mut surface) =
        (Array::new([10, 3, 0], SURFACE, HIP_AD_FORMAT_UNSIGNED_INT8, &[200u8; 30]), null_mut());
    hip!(hipCreateSurfaceObject(&mut surface, &array.resource()));
    MODULE.run("add_position", 4, 16, &[surface as u64]);
    let expected: Vec<u8> =
        (0..30).map(|index| 200u8.saturating_add(index % 10 * 5 + index / 10 * 10)).collect();
    assert_eq!(array.read::<u8>(), expected);
}
