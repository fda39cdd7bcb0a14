//! Images and samplers. A handle is the address of a descriptor, which HIP copies and kernels read.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use vgpu_core::image::{ALIGNMENT, Format, Image, Numeric, Sampler, Shape, Swizzle, Wrap};

use crate::agent::Agent;
use crate::api::{Error, Out, Status, apply, export, refuse};
use crate::generated::*;
use crate::records::Records;
use crate::runtime::chip;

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

/// The answer to one of this extension's queries about an agent. HIP reads every limit as 32-bit
/// words, although the header gives some as `size_t`.
pub fn limit(attribute: hsa_agent_info_t) -> Option<&'static [u32]> {
    Some(match attribute {
        HSA_EXT_AGENT_INFO_IMAGE_1D_MAX_ELEMENTS | HSA_EXT_AGENT_INFO_IMAGE_1DA_MAX_ELEMENTS => {
            &[MAX_WIDTH]
        }
        HSA_EXT_AGENT_INFO_IMAGE_1DB_MAX_ELEMENTS => &[MAX_BUFFER_TEXELS],
        HSA_EXT_AGENT_INFO_IMAGE_2D_MAX_ELEMENTS
        | HSA_EXT_AGENT_INFO_IMAGE_2DA_MAX_ELEMENTS
        | HSA_EXT_AGENT_INFO_IMAGE_2DDEPTH_MAX_ELEMENTS
        | HSA_EXT_AGENT_INFO_IMAGE_2DADEPTH_MAX_ELEMENTS => &[MAX_WIDTH; 2],
        HSA_EXT_AGENT_INFO_IMAGE_3D_MAX_ELEMENTS => &[MAX_WIDTH, MAX_WIDTH, MAX_DEPTH],
        HSA_EXT_AGENT_INFO_IMAGE_ARRAY_MAX_LAYERS => &[MAX_DEPTH],
        HSA_EXT_AGENT_INFO_MAX_IMAGE_RD_HANDLES => &[128],
        HSA_EXT_AGENT_INFO_MAX_IMAGE_RORW_HANDLES => &[64],
        HSA_EXT_AGENT_INFO_MAX_SAMPLER_HANDLERS => &[16],
        _ => return None,
    })
}

/// What the caller asks of an image, as opposed to the hardware's [`Descriptor`].
type Request = hsa_ext_image_descriptor_t;

impl Request {
    fn is_buffer(&self) -> bool {
        self.geometry == HSA_EXT_IMAGE_GEOMETRY_1DB
    }

    fn format(&self) -> Option<(Format, Swizzle)> {
        let (bits, numeric) = match self.format.channel_type {
            HSA_EXT_IMAGE_CHANNEL_TYPE_SNORM_INT8 => (8, Numeric::Snorm),
            HSA_EXT_IMAGE_CHANNEL_TYPE_SNORM_INT16 => (16, Numeric::Snorm),
            HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_INT8 => (8, Numeric::Unorm),
            HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_INT16 => (16, Numeric::Unorm),
            HSA_EXT_IMAGE_CHANNEL_TYPE_SIGNED_INT8 => (8, Numeric::Sint),
            HSA_EXT_IMAGE_CHANNEL_TYPE_SIGNED_INT16 => (16, Numeric::Sint),
            HSA_EXT_IMAGE_CHANNEL_TYPE_SIGNED_INT32 => (32, Numeric::Sint),
            HSA_EXT_IMAGE_CHANNEL_TYPE_UNSIGNED_INT8 => (8, Numeric::Uint),
            HSA_EXT_IMAGE_CHANNEL_TYPE_UNSIGNED_INT16 => (16, Numeric::Uint),
            HSA_EXT_IMAGE_CHANNEL_TYPE_UNSIGNED_INT32 => (32, Numeric::Uint),
            HSA_EXT_IMAGE_CHANNEL_TYPE_HALF_FLOAT => (16, Numeric::Float),
            HSA_EXT_IMAGE_CHANNEL_TYPE_FLOAT => (32, Numeric::Float),
            _ => return None,
        };
        // In a swizzle, 0 and 1 are those constants, and 4 to 7 are the stored channels.
        let (channels, swizzle, numeric) = match self.format.channel_order {
            HSA_EXT_IMAGE_CHANNEL_ORDER_A => (1, [0, 0, 0, 4], numeric),
            HSA_EXT_IMAGE_CHANNEL_ORDER_R => (1, [4, 0, 0, 1], numeric),
            HSA_EXT_IMAGE_CHANNEL_ORDER_RG => (2, [4, 5, 0, 1], numeric),
            HSA_EXT_IMAGE_CHANNEL_ORDER_RA => (2, [4, 0, 0, 5], numeric),
            HSA_EXT_IMAGE_CHANNEL_ORDER_RGBA => (4, [4, 5, 6, 7], numeric),
            HSA_EXT_IMAGE_CHANNEL_ORDER_BGRA => (4, [6, 5, 4, 7], numeric),
            HSA_EXT_IMAGE_CHANNEL_ORDER_ARGB => (4, [5, 6, 7, 4], numeric),
            HSA_EXT_IMAGE_CHANNEL_ORDER_SRGBA if numeric == Numeric::Unorm && !self.is_buffer() => {
                (4, [4, 5, 6, 7], Numeric::Srgb)
            }
            HSA_EXT_IMAGE_CHANNEL_ORDER_INTENSITY => (1, [4; 4], numeric),
            HSA_EXT_IMAGE_CHANNEL_ORDER_LUMINANCE => (1, [4, 4, 4, 1], numeric),
            _ => return None,
        };
        Some((Format::new(channels, bits, numeric)?, swizzle))
    }

    /// The tiled image that this asks for.
    fn image(&self, address: u64) -> Result<Image, Error> {
        if !chip().has_images {
            return Err(Error::IMAGE_FORMAT);
        }
        let (shape, size) = match self.geometry {
            HSA_EXT_IMAGE_GEOMETRY_1D | HSA_EXT_IMAGE_GEOMETRY_1DB => {
                (Shape::One, [self.width, 1, 1])
            }
            HSA_EXT_IMAGE_GEOMETRY_2D => (Shape::Two, [self.width, self.height, 1]),
            HSA_EXT_IMAGE_GEOMETRY_3D => (Shape::Three, [self.width, self.height, self.depth]),
            HSA_EXT_IMAGE_GEOMETRY_1DA => (Shape::OneArray, [self.width, 1, self.array_size]),
            HSA_EXT_IMAGE_GEOMETRY_2DA => {
                (Shape::TwoArray, [self.width, self.height, self.array_size])
            }
            _ => return Err(Error::IMAGE_FORMAT),
        };
        let limits =
            [if self.is_buffer() { MAX_BUFFER_TEXELS } else { MAX_WIDTH }, MAX_WIDTH, MAX_DEPTH];
        if size.iter().zip(limits).any(|(&size, limit)| size > limit as usize) {
            return Err(Error::IMAGE_SIZE);
        }
        let (format, swizzle) = self.format().ok_or(Error::IMAGE_FORMAT)?;
        Ok(Image {
            address,
            format,
            swizzle,
            shape,
            size: size.map(|size| size.max(1) as u32),
            first_layer: 0,
            levels: 1,
            pitch: None,
        })
    }

    fn publish(&self, image: &Image) -> Result<&'static Descriptor, Error> {
        let mut words = [0; 11];
        if self.is_buffer() {
            words[..4].copy_from_slice(&image.encode_as_buffer(chip().generation));
        } else if image.address.is_multiple_of(ALIGNMENT) {
            words[..8].copy_from_slice(&image.encode(chip().generation));
        } else {
            return Err(Error::INVALID_ARGUMENT);
        }
        words[8..].copy_from_slice(&[
            self.format.channel_type,
            self.format.channel_order,
            image.size[0],
        ]);
        publish(&words)
    }
}

/// The permission does not change the layout or the descriptor, here or in the calls below.
#[apply(export)]
fn hsa_ext_image_data_get_info(
    agent: Agent,
    request: &Request,
    _permission: u32,
    info: Out<hsa_ext_image_data_info_t>,
) -> Status {
    agent.device()?;
    let size = request.image(0)?.bytes() as usize;
    info.set(hsa_ext_image_data_info_t { size, alignment: ALIGNMENT as usize })
}

#[apply(export)]
fn hsa_ext_image_create(
    agent: Agent,
    request: &Request,
    address: u64,
    _permission: u32,
    handle: Out<&Descriptor>,
) -> Status {
    agent.device()?;
    handle.set(request.publish(&request.image(address)?)?)
}

#[apply(export)]
fn hsa_ext_image_create_with_layout(
    agent: Agent,
    request: &Request,
    address: u64,
    _permission: u32,
    layout: u32,
    row_bytes: u64,
    slice_bytes: u64,
    handle: Out<&Descriptor>,
) -> Status {
    agent.device()?;
    if layout != HSA_EXT_IMAGE_DATA_LAYOUT_LINEAR {
        return Err(Error::INVALID_ARGUMENT);
    }
    let image = request.image(address)?;
    let (texel, least) = (
        u64::from(image.format.bytes()),
        u64::from(Image::least_pitch(image.format, image.size[0])),
    );
    let row_bytes = if row_bytes == 0 { least * texel } else { row_bytes };
    let most = if image.shape.has_pitch(chip().generation) { MAX_WIDTH.into() } else { least };
    let valid = row_bytes.is_multiple_of(ALIGNMENT)
        && (least..=most).contains(&(row_bytes / texel))
        && [0, row_bytes * u64::from(image.size[1])].contains(&slice_bytes);
    if !valid && !request.is_buffer() {
        return Err(Error::IMAGE_PITCH);
    }
    handle.set(request.publish(&Image { pitch: Some((row_bytes / texel) as u32), ..image })?)
}

#[apply(export)]
fn hsa_ext_image_destroy(agent: Agent, handle: Option<&'static Descriptor>) -> Status {
    agent.device()?;
    handle.map(|descriptor| DESCRIPTORS.give_back(descriptor)).ok_or(Error::INVALID_ARGUMENT)
}

/// `hsa_ext_sampler_descriptor_v2_t`, which is newer than the headers that `generated` is made from.
#[repr(C)]
struct SamplerRequest {
    coordinate_mode: u32,
    filter_mode: u32,
    address_modes: [u32; 3],
}

#[apply(export)]
fn hsa_ext_sampler_create(
    agent: Agent,
    request: &hsa_ext_sampler_descriptor_t,
    handle: Out<&Descriptor>,
) -> Status {
    let hsa_ext_sampler_descriptor_t { coordinate_mode, filter_mode, address_mode } = *request;
    let request = SamplerRequest { coordinate_mode, filter_mode, address_modes: [address_mode; 3] };
    hsa_ext_sampler_create_v2(agent, &request, handle)
}

#[apply(export)]
fn hsa_ext_sampler_create_v2(
    agent: Agent,
    request: &SamplerRequest,
    handle: Out<&Descriptor>,
) -> Status {
    agent.device()?;
    let unnormalized = match request.coordinate_mode {
        HSA_EXT_SAMPLER_COORDINATE_MODE_UNNORMALIZED => true,
        HSA_EXT_SAMPLER_COORDINATE_MODE_NORMALIZED => false,
        _ => return Err(Error::INVALID_ARGUMENT),
    };
    let linear = match request.filter_mode {
        HSA_EXT_SAMPLER_FILTER_MODE_NEAREST => false,
        HSA_EXT_SAMPLER_FILTER_MODE_LINEAR => true,
        _ => return Err(Error::INVALID_ARGUMENT),
    };
    let [x, y, z] = request.address_modes.map(|mode| match mode {
        HSA_EXT_SAMPLER_ADDRESSING_MODE_CLAMP_TO_EDGE => Ok(Wrap::Clamp),
        HSA_EXT_SAMPLER_ADDRESSING_MODE_CLAMP_TO_BORDER => Ok(Wrap::Border),
        HSA_EXT_SAMPLER_ADDRESSING_MODE_UNDEFINED | HSA_EXT_SAMPLER_ADDRESSING_MODE_REPEAT => {
            Ok(Wrap::Repeat)
        }
        HSA_EXT_SAMPLER_ADDRESSING_MODE_MIRRORED_REPEAT => Ok(Wrap::Mirror),
        _ => Err(Error::INVALID_ARGUMENT),
    });
    let sampler = Sampler { wrap: [x?, y?, z?], ..Sampler::new(x?, unnormalized, linear) };
    handle.set(publish(&sampler.encode(chip().generation))?)
}

#[apply(export)]
fn hsa_ext_sampler_destroy(agent: Agent, handle: Option<&'static Descriptor>) -> Status {
    hsa_ext_image_destroy(agent, handle)
}

#[apply(export)]
fn hsa_amd_image_create() -> Status {
    refuse("images from a graphics driver")
}

/// HIP copies images with its own kernels.
#[apply(export)]
fn hsa_ext_image_import() -> Status {
    refuse("hsa_ext_image_import")
}

#[apply(export)]
fn hsa_ext_image_export() -> Status {
    refuse("hsa_ext_image_export")
}
