//! The hardware's descriptors. HIP makes them, and we set the fields that it has no way to ask for.
//! AMD's manuals give their places under "Image Resource", "Image Sampler" and "Buffer Resource".

use ptx::interface::DescriptorLayout;

use super::resource::{Level, Resource, Shape, Storage};
use super::sampling::Sampling;
use crate::r#impl::array::compression::Compression;
use crate::r#impl::array::format::Format;
use crate::r#impl::device::Device;
use crate::prelude::*;

/// A field's first bit, and its size.
#[derive(Clone, Copy)]
struct Field(usize, usize);

const WIDTH: Field = Field(62, 14);
const HEIGHT: Field = Field(78, 14);
/// One for each channel of the result.
const SWIZZLE: [Field; 4] = [Field(96, 3), Field(99, 3), Field(102, 3), Field(105, 3)];
/// The last layer, or in a plain 2D image the pitch.
const DEPTH: Field = Field(128, 16);
const FIRST_LAYER: Field = Field(144, 13);

const BUFFER_ELEMENTS: Field = Field(64, 32);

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

/// The format's field, and the code for BC1. The other compressed formats follow in CUDA's order.
fn formats(layout: DescriptorLayout) -> (Field, c_uint) {
    match layout {
        DescriptorLayout::Rdna1 | DescriptorLayout::Rdna2 => (Field(52, 9), 169),
        DescriptorLayout::Rdna3 => (Field(52, 8), 109),
        DescriptorLayout::Rdna4 => (Field(49, 8), 109),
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
        DescriptorLayout::Rdna2 | DescriptorLayout::Rdna3 | DescriptorLayout::Rdna4 => {
            widest * format.bytes()
        }
    };
    width < widest
        && height < highest
        && pitch.is_multiple_of(limits.texturePitchAlignment)
        && (least..=most).contains(&pitch)
}

pub struct Descriptors {
    pub image: [u32; 8],
    pub sampler: [u32; 4],
}

impl Descriptors {
    /// Those of one level, with the HIP object that they came from.
    pub fn new(
        device: &Device,
        resource: &Resource,
        level: &Level,
        sampling: &Sampling,
    ) -> Result<(hip::Texture, Self)> {
        let (format, [width, height, depth]) = (resource.format, level.extent);
        let flags = match format.compression {
            Some(_) => sampling.flags & CU_TRSF_NORMALIZED_COORDINATES | CU_TRSF_READ_AS_INTEGER,
            None => sampling.flags,
        };
        let hip = hip::Texture::new(device.gpu, &source(resource, level), flags, sampling.filter)?;
        let mut this = Self { image: hip.image, sampler: hip.sampler };
        this.set_addressing(sampling);
        match (resource.shape, level.array()) {
            (Shape::Linear, _) => BUFFER_ELEMENTS.set(&mut this.image, width),
            (Shape::Rows { pitch }, _) => {
                let bytes = pitch * (height - 1) + width * format.bytes();
                if bytes > u32::MAX as usize {
                    return unsupported("a texture over more than 4 GiB of pitched memory");
                }
                BUFFER_ELEMENTS.set(&mut this.image, bytes / format.bytes());
                // HIP leaves out a buffer's filter, which kernels read from here.
                MAGNIFYING_FILTER.set(&mut this.sampler, sampling.filter as usize);
            }
            (Shape::Array { first_layer, is_layered: true, is_cube, .. }, Some(array)) => {
                let end = first_layer + if is_cube { 6 * depth } else { depth };
                FIRST_LAYER.set(&mut this.image, first_layer);
                DEPTH.set(&mut this.image, end.min(array.description.Depth) - 1);
            }
            _ => {}
        }
        if let Some(compression) = format.compression {
            this.compress(device, compression, level, sampling.flags & CU_TRSF_SRGB != 0);
        }
        Ok((hip, this))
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
        /// The swizzle's codes for a constant, and for the stored channels.
        const MISSING: [usize; 4] = [0, 0, 0, 1];
        const STORED: [usize; 4] = [4, 5, 6, 7];
        let (image, [width, height, depth]) = (&mut self.image, level.extent);
        let (field, first_code) = formats(device.target.descriptor_layout());
        let code = first_code + (compression.format - CU_AD_FORMAT_BC1_UNORM) + c_uint::from(srgb);
        field.set(image, code as usize);
        WIDTH.set(image, width - 1);
        HEIGHT.set(image, height - 1);
        for (channel, field) in SWIZZLE.into_iter().enumerate() {
            let is_stored = channel < compression.channels as usize;
            field.set(image, if is_stored { STORED[channel] } else { MISSING[channel] });
        }
        if depth == 0 {
            // The pitch counted blocks. Without one, the hardware works it out.
            DEPTH.set(image, 0);
        }
    }
}

fn source<'a>(resource: &Resource, level: &'a Level) -> hip::Source<'a> {
    let (format, [width, height, _]) = (resource.format, level.extent);
    let (texel, bytes) = (format.texel, format.bytes());
    match (&level.storage, resource.shape) {
        (Storage::Array(array), _) if array.format.texel == texel => {
            hip::Source::Array(&array.hip, CU_RES_VIEW_FORMAT_NONE)
        }
        (Storage::Array(array), _) => hip::Source::Array(&array.hip, format.as_view()),
        (&Storage::Memory(address), Shape::Pitched { pitch }) => {
            hip::Source::Pitched { address, texel, width, height, pitch }
        }
        // A buffer may be larger than HIP takes, so its size is set afterwards.
        (&Storage::Memory(address), _) => hip::Source::Linear { address, texel, bytes },
    }
}
