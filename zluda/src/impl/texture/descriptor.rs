//! The hardware's descriptors. HIP makes them, and we set the fields that it has no way to ask for.
//! AMD's manuals give their places under "Image Resource", "Image Sampler" and "Buffer Resource".

use ptx::interface::{DescriptorLayout, ImageSupport, TextureFlag};

use super::resource::{Level, Resource, Shape, Storage};
use super::sampling::Sampling;
use crate::r#impl::array::compression::Compression;
use crate::r#impl::array::format::Format;
use crate::r#impl::device::Device;
use crate::prelude::*;

/// A field's first bit, and its size.
#[derive(Clone, Copy)]
struct Field(usize, usize);

/// One for each channel of the result.
const SWIZZLE: [Field; 4] = [Field(96, 3), Field(99, 3), Field(102, 3), Field(105, 3)];
/// The swizzle's codes for a constant, and for the stored channels.
const MISSING: [usize; 4] = [0, 0, 0, 1];
const STORED: [usize; 4] = [4, 5, 6, 7];

/// The fields of an image's descriptor that differ between generations.
struct ImageFields {
    width: Field,
    height: Field,
    /// The last layer, or in RDNA's plain 2D images the pitch.
    depth: Field,
    first_layer: Field,
    format: Field,
    /// The code of each compressed format, by its position in CUDA's order.
    compressed: fn(usize) -> usize,
}

const RDNA1: ImageFields = ImageFields {
    width: Field(62, 14),
    height: Field(78, 14),
    depth: Field(128, 16),
    first_layer: Field(144, 13),
    format: Field(52, 9),
    compressed: |position| 169 + position,
};

const RDNA3: ImageFields =
    ImageFields { format: Field(52, 8), compressed: |position| 109 + position, ..RDNA1 };

const GCN5: ImageFields = ImageFields {
    width: Field(64, 14),
    height: Field(78, 14),
    depth: Field(128, 13),
    first_layer: Field(160, 13),
    format: Field(52, 10),
    // A data format comes before a number format. The second of a pair is signed, or sRGB.
    compressed: |position| {
        let second = if (6..12).contains(&position) { 1 } else { 9 };
        (35 + position / 2) | (position % 2 * second) << 6
    },
};

fn image_fields(layout: DescriptorLayout) -> ImageFields {
    match layout {
        DescriptorLayout::Gcn3 => ImageFields { depth: Field(173, 13), ..GCN5 },
        DescriptorLayout::Gcn5 => GCN5,
        DescriptorLayout::Rdna1 | DescriptorLayout::Rdna2 => RDNA1,
        DescriptorLayout::Rdna3 => RDNA3,
        DescriptorLayout::Rdna4 => ImageFields { format: Field(49, 8), ..RDNA3 },
    }
}

const BUFFER_ADDRESS: Field = Field(0, 48);
const BUFFER_STRIDE: Field = Field(48, 14);
const BUFFER_ELEMENTS: Field = Field(64, 32);
/// These two are gfx9's.
const BUFFER_NUMBER_FORMAT: Field = Field(108, 3);
const BUFFER_DATA_FORMAT: Field = Field(111, 4);

const ADDRESS_MODES: [Field; 3] = [Field(0, 3), Field(3, 3), Field(6, 3)];
const MAGNIFYING_FILTER: Field = Field(84, 2);
const BORDER_COLOR: Field = Field(126, 2);

impl Field {
    fn set(self, words: &mut [u32], value: usize) {
        let Self(first, size) = self;
        for (index, bit) in (first..first + size).enumerate() {
            let word = &mut words[bit / 32];
            *word = *word & !(1 << (bit % 32)) | ((value >> index & 1) as u32) << (bit % 32);
        }
    }
}

/// Whether an image descriptor can describe this pitched memory.
pub fn takes_pitch(device: &Device, format: Format, size: [usize; 2], pitch: usize) -> bool {
    let (limits, [width, height]) = (&device.properties, size);
    let [widest, highest] = limits.maxTexture2D.map(|limit| limit as usize);
    let least = (width * format.bytes()).next_multiple_of(limits.texturePitchAlignment);
    let most = match device.target.descriptor_layout() {
        // It has no field for the pitch.
        DescriptorLayout::Rdna1 => least,
        DescriptorLayout::Gcn3
        | DescriptorLayout::Gcn5
        | DescriptorLayout::Rdna2
        | DescriptorLayout::Rdna3
        | DescriptorLayout::Rdna4 => widest * format.bytes(),
    };
    device.target.images() != ImageSupport::None
        && width < widest
        && height < highest
        && pitch.is_multiple_of(limits.texturePitchAlignment)
        && (least..=most).contains(&pitch)
}

pub struct Descriptors {
    pub image: [u32; 8],
    pub sampler: [u32; 4],
}

impl Descriptors {
    /// Those of one level, with the HIP object that they came from, if any.
    pub fn new(
        device: &Device,
        resource: &Resource,
        level: &Level,
        sampling: &Sampling,
    ) -> Result<(Option<hip::Texture>, Self)> {
        let (format, [width, _, depth]) = (resource.format, level.extent);
        let flags = match format.compression {
            Some(_) => sampling.flags & CU_TRSF_NORMALIZED_COORDINATES | CU_TRSF_READ_AS_INTEGER,
            None => sampling.flags,
        };
        // Quirk: HIP refuses a filter that the GPU cannot apply, and leaves out a buffer's.
        let is_in_code = sampling.flags & TextureFlag::SampledInCode as c_uint != 0;
        let filter = if is_in_code { CU_TR_FILTER_MODE_POINT } else { sampling.filter };
        let (source, rows) = (source(resource, level), resource.rows_of(level));
        let (hip, mut this) = match (device.target.images(), &source) {
            (ImageSupport::None, &hip::Source::Linear { address, .. }) => {
                (None, Self::of_buffer(address, format, flags))
            }
            _ => {
                let hip = hip::Texture::new(device.gpu, &source, flags, filter)?;
                let this = Self { image: hip.image, sampler: hip.sampler };
                (Some(hip), this)
            }
        };
        this.set_addressing(sampling);
        if is_in_code {
            MAGNIFYING_FILTER.set(&mut this.sampler, sampling.filter as usize);
        }
        let layout = device.target.descriptor_layout();
        let fields = image_fields(layout);
        // GCN 3 gives a buffer's size in bytes.
        let unit = if layout == DescriptorLayout::Gcn3 { format.bytes() } else { 1 };
        match (resource.shape, level.array()) {
            (Shape::Linear, _) => {
                BUFFER_ELEMENTS.set(&mut this.image, (width * unit).min(u32::MAX as usize))
            }
            _ if let Some(rows) = rows => {
                if rows.bytes > u32::MAX as usize {
                    return unsupported("a texture over more than 4 GiB of pitched memory");
                }
                BUFFER_ELEMENTS.set(&mut this.image, rows.bytes / format.bytes() * unit);
            }
            (Shape::Array { first_layer, is_layered: true, is_cube, .. }, Some(array)) => {
                let end = first_layer + if is_cube { 6 * depth } else { depth };
                fields.first_layer.set(&mut this.image, first_layer);
                fields.depth.set(&mut this.image, end.min(array.description.Depth) - 1);
            }
            _ => {}
        }
        if let Some(compression) = format.compression {
            this.compress(device, compression, level, sampling.flags & CU_TRSF_SRGB != 0);
        }
        Ok((hip, this))
    }

    /// Quirk: HIP makes no texture for a GPU without images, though that can still convert a buffer's
    /// elements.
    fn of_buffer(address: u64, format: Format, flags: c_uint) -> Self {
        /// By the size of a channel, then by their number.
        const DATA_FORMATS: [[usize; 3]; 3] = [[1, 3, 10], [2, 5, 12], [4, 11, 14]];
        let (mut image, channels) = ([0; 8], format.texel.channels as usize);
        let number_format = match flags & TextureFlag::ReadsIntegers as c_uint {
            _ if format.is_float() => 7,
            0 => usize::from(format.is_signed()),
            _ => 4 + usize::from(format.is_signed()),
        };
        let of_size = DATA_FORMATS[format.channel_bytes().ilog2() as usize];
        BUFFER_ADDRESS.set(&mut image, address as usize);
        BUFFER_STRIDE.set(&mut image, format.bytes());
        BUFFER_NUMBER_FORMAT.set(&mut image, number_format);
        BUFFER_DATA_FORMAT.set(&mut image, of_size[channels.ilog2() as usize]);
        set_swizzle(&mut image, channels);
        Self { image, sampler: [0; 4] }
    }

    /// Quirk: HIP gives every axis the first axis's address mode, and has one border colour.
    fn set_addressing(&mut self, sampling: &Sampling) {
        /// The hardware's codes for wrap, clamp, mirror and border, in CUDA's order.
        const CODES: [usize; 4] = [0, 2, 1, 6];
        for (field, mode) in ADDRESS_MODES.into_iter().zip(sampling.address_modes) {
            field.set(&mut self.sampler, CODES[mode as usize]);
        }
        BORDER_COLOR.set(&mut self.sampler, sampling.built_in_border.unwrap_or(0));
    }

    /// Quirk: HIP has no compressed formats. The hardware lays blocks out as it does integers of
    /// their size, so an image of those needs only another format, and its size in texels.
    fn compress(&mut self, device: &Device, compression: Compression, level: &Level, srgb: bool) {
        let (image, [width, height, depth]) = (&mut self.image, level.extent);
        let fields = image_fields(device.target.descriptor_layout());
        let position = compression.format - CU_AD_FORMAT_BC1_UNORM + c_uint::from(srgb);
        fields.format.set(image, (fields.compressed)(position as usize));
        fields.width.set(image, width - 1);
        fields.height.set(image, height - 1);
        set_swizzle(image, compression.channels as usize);
        if depth == 0 {
            // RDNA's pitch counted blocks. Without one, the hardware works it out.
            fields.depth.set(image, 0);
        }
    }
}

fn set_swizzle(descriptor: &mut [u32], channels: usize) {
    for (channel, field) in SWIZZLE.into_iter().enumerate() {
        field.set(descriptor, if channel < channels { STORED[channel] } else { MISSING[channel] });
    }
}

fn source<'a>(resource: &Resource, level: &'a Level) -> hip::Source<'a> {
    let (format, [width, height, _]) = (resource.format, level.extent);
    let (texel, bytes) = (format.texel, format.bytes());
    // A buffer may be larger than HIP takes, so its size is set afterwards.
    let buffer = |address| hip::Source::Linear { address, texel, bytes };
    match (&level.storage, resource.shape) {
        (Storage::Array(array), _) => match &array.hip {
            hip::Array::Image(image) if array.format.texel == texel => {
                hip::Source::Array(image, CU_RES_VIEW_FORMAT_NONE)
            }
            hip::Array::Image(image) => hip::Source::Array(image, format.as_view()),
            hip::Array::Linear { .. } => {
                buffer(resource.rows_of(level).expect("such an array is rows").address)
            }
        },
        (&Storage::Memory(address), Shape::Pitched { pitch }) => {
            hip::Source::Pitched { address, texel, width, height, pitch }
        }
        (&Storage::Memory(address), _) => buffer(address),
    }
}
