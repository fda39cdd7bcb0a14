//! Images and samplers. A handle is the address of a descriptor, which HIP copies and kernels read.

use crate::agent::Agent;
use crate::api::{Answer, Error, Out, Status, refuse};
use crate::records::Records;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use vgpu_core::image::{
    ALIGNMENT, Format, Image, Numeric, Sampler, Shape, Swizzle, Wrap, buffer_descriptor,
};

const MAX_WIDTH: u32 = 16384;
const MAX_DEPTH: u32 = 8192;
const MAX_BUFFER_TEXELS: u32 = 1 << 27;

/// Eight words for the hardware. An image's are followed by its channel type, channel order and
/// width.
#[repr(C, align(64))]
#[derive(Default)]
struct Descriptor([AtomicU32; 12]);

static DESCRIPTORS: Records<Descriptor> = Records::new();

fn publish(words: &[u32]) -> Result<&'static Descriptor, Error> {
    let descriptor = DESCRIPTORS.take()?;
    for (index, word) in descriptor.0.iter().enumerate() {
        word.store(words.get(index).copied().unwrap_or(0), Relaxed);
    }
    Ok(descriptor)
}

/// HIP reads every limit as 32-bit words, although the header gives some as `size_t`.
pub fn limit(attribute: u32, answer: Answer) -> Status {
    match attribute {
        0x3000 | 0x3001 /* 1D, 1D array */ => answer.set(MAX_WIDTH),
        0x3002 /* 1D buffer */ => answer.set(MAX_BUFFER_TEXELS),
        0x3003..=0x3006 /* 2D, 2D array, and those with depth */ => answer.set([MAX_WIDTH; 2]),
        0x3007 /* 3D */ => answer.set([MAX_WIDTH, MAX_WIDTH, MAX_DEPTH]),
        0x3008 /* layers */ => answer.set(MAX_DEPTH),
        0x3009 /* read-only images */ => answer.set(128u32),
        0x300a /* writable images */ => answer.set(64u32),
        0x300b /* samplers */ => answer.set(16u32),
        _ => Err(Error::INVALID_ARGUMENT),
    }
}

/// `hsa_ext_image_descriptor_t`.
#[repr(C)]
struct Request {
    geometry: u32,
    width: u64,
    height: u64,
    depth: u64,
    layers: u64,
    channel_type: u32,
    channel_order: u32,
}

impl Request {
    fn is_buffer(&self) -> bool {
        self.geometry == 5
    }

    fn format(&self) -> Option<(Format, Swizzle)> {
        let (bits, numeric) = match self.channel_type {
            kind @ (0 | 1) => (8 << kind, Numeric::Snorm),
            kind @ (2 | 3) => (8 << (kind - 2), Numeric::Unorm),
            kind @ 8..=10 => (8 << (kind - 8), Numeric::Sint),
            kind @ 11..=13 => (8 << (kind - 11), Numeric::Uint),
            kind @ (14 | 15) => (16 << (kind - 14), Numeric::Float),
            _ => return None,
        };
        let (channels, swizzle, numeric) = match self.channel_order {
            0 /* A */ => (1, [0, 0, 0, 4], numeric),
            1 /* R */ => (1, [4, 0, 0, 1], numeric),
            3 /* RG */ => (2, [4, 5, 0, 1], numeric),
            5 /* RA */ => (2, [4, 0, 0, 5], numeric),
            8 /* RGBA */ => (4, [4, 5, 6, 7], numeric),
            9 /* BGRA */ => (4, [6, 5, 4, 7], numeric),
            10 /* ARGB */ => (4, [5, 6, 7, 4], numeric),
            14 /* sRGBA */ if numeric == Numeric::Unorm && !self.is_buffer() => (4, [4, 5, 6, 7], Numeric::Srgb),
            16 /* intensity */ => (1, [4; 4], numeric),
            17 /* luminance */ => (1, [4, 4, 4, 1], numeric),
            _ => return None,
        };
        Some((Format::new(channels, bits, numeric)?, swizzle))
    }

    /// The tiled image that this asks for.
    fn image(&self, address: u64) -> Result<Image, Error> {
        let (shape, size) = match self.geometry {
            0 | 5 => (Shape::One, [self.width, 1, 1]),
            1 => (Shape::Two, [self.width, self.height, 1]),
            2 => (Shape::Three, [self.width, self.height, self.depth]),
            3 => (Shape::OneArray, [self.width, 1, self.layers]),
            4 => (Shape::TwoArray, [self.width, self.height, self.layers]),
            _ => return Err(Error::IMAGE_FORMAT),
        };
        let limits =
            [if self.is_buffer() { MAX_BUFFER_TEXELS } else { MAX_WIDTH }, MAX_WIDTH, MAX_DEPTH];
        if size.iter().zip(limits).any(|(&size, limit)| size > limit.into()) {
            return Err(Error::IMAGE_SIZE);
        }
        let (format, swizzle) = self.format().ok_or(Error::IMAGE_FORMAT)?;
        Ok(Image {
            address,
            format,
            swizzle,
            shape,
            size: size.map(|size| size.max(1) as u32),
            levels: 1,
            pitch: None,
        })
    }

    fn publish(&self, image: &Image) -> Result<&'static Descriptor, Error> {
        let mut words = [0; 11];
        if self.is_buffer() {
            words[..4].copy_from_slice(&buffer_descriptor(
                image.address,
                image.format,
                image.swizzle,
                image.size[0],
            ));
        } else if image.address.is_multiple_of(ALIGNMENT) {
            words[..8].copy_from_slice(&image.encode());
        } else {
            return Err(Error::INVALID_ARGUMENT);
        }
        words[8..].copy_from_slice(&[self.channel_type, self.channel_order, image.size[0]]);
        publish(&words)
    }
}

/// The permission does not change the layout or the descriptor, here or in the calls below.
#[unsafe(no_mangle)]
extern "C" fn hsa_ext_image_data_get_info(
    agent: Agent,
    request: &Request,
    _permission: u32,
    size_and_alignment: Out<[u64; 2]>,
) -> Status {
    agent.device()?;
    size_and_alignment.set([request.image(0)?.bytes(), ALIGNMENT])
}

#[unsafe(no_mangle)]
extern "C" fn hsa_ext_image_create(
    agent: Agent,
    request: &Request,
    address: u64,
    _permission: u32,
    handle: Out<&Descriptor>,
) -> Status {
    agent.device()?;
    handle.set(request.publish(&request.image(address)?)?)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_ext_image_create_with_layout(
    agent: Agent,
    request: &Request,
    address: u64,
    _permission: u32,
    layout: u32,
    row_bytes: u64,
    slice_bytes: u64,
    handle: Out<&Descriptor>,
) -> Status {
    const LINEAR: u32 = 1;
    agent.device()?;
    if layout != LINEAR {
        return Err(Error::INVALID_ARGUMENT);
    }
    let image = request.image(address)?;
    let (texel, least) = (
        u64::from(image.format.bytes()),
        u64::from(Image::least_pitch(image.format, image.size[0])),
    );
    let row_bytes = if row_bytes == 0 { least * texel } else { row_bytes };
    // Only a 1D or 2D image has room in its descriptor for a pitch.
    let most = if image.shape.is_flat() { MAX_WIDTH.into() } else { least };
    let valid = row_bytes.is_multiple_of(ALIGNMENT)
        && (least..=most).contains(&(row_bytes / texel))
        && [0, row_bytes * u64::from(image.size[1])].contains(&slice_bytes);
    if !valid && !request.is_buffer() {
        return Err(Error::IMAGE_PITCH);
    }
    handle.set(request.publish(&Image { pitch: Some((row_bytes / texel) as u32), ..image })?)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_ext_image_destroy(agent: Agent, handle: Option<&'static Descriptor>) -> Status {
    agent.device()?;
    handle.map(|descriptor| DESCRIPTORS.give_back(descriptor)).ok_or(Error::INVALID_ARGUMENT)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_ext_sampler_create(
    agent: Agent,
    request: &[u32; 3],
    handle: Out<&Descriptor>,
) -> Status {
    agent.device()?;
    let &[normalized @ ..=1, linear @ ..=1, addressing] = request else {
        return Err(Error::INVALID_ARGUMENT);
    };
    let wrap = match addressing {
        1 => Wrap::Clamp,
        2 => Wrap::Border,
        0 /* undefined */ | 3 => Wrap::Repeat,
        4 => Wrap::Mirror,
        _ => return Err(Error::INVALID_ARGUMENT),
    };
    handle.set(publish(&Sampler::new(wrap, normalized == 0, linear == 1).encode())?)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_ext_sampler_destroy(agent: Agent, handle: Option<&'static Descriptor>) -> Status {
    hsa_ext_image_destroy(agent, handle)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_image_create() -> Status {
    refuse("images from a graphics driver")
}

/// HIP copies images with its own kernels.
#[unsafe(no_mangle)]
extern "C" fn hsa_ext_image_import() -> Status {
    refuse("hsa_ext_image_import")
}

#[unsafe(no_mangle)]
extern "C" fn hsa_ext_image_export() -> Status {
    refuse("hsa_ext_image_export")
}
