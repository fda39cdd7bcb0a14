//! How a texture is really read, and whether the hardware can do that.

use ptx::interface::{ImageSupport, Need, Needs, TextureFlag};

use super::resource::{Resource, Shape};
use crate::r#impl::array::format::Format;
use crate::r#impl::device::Device;
use crate::prelude::*;

pub struct Sampling {
    pub given: CUDA_TEXTURE_DESC,
    /// A bit for each [`TextureFlag`], and `CU_TRSF_SRGB` if the hardware is to convert.
    pub flags: c_uint,
    pub filter: CUfilter_mode,
    pub address_modes: [CUaddress_mode; 3],
    /// The bits that a kernel reads beyond the border.
    pub border: [u32; 4],
    /// Which of the hardware's three border colours that is.
    pub built_in_border: Option<usize>,
    /// None if the hardware can sample the texture.
    pub needs: Needs,
}

impl Sampling {
    pub fn new(given: &CUDA_TEXTURE_DESC, resource: &Resource, device: &Device) -> Result<Self> {
        check(given, resource)?;
        let (format, shape) = (resource.format.decoded(), resource.shape);
        let wants = |flag| given.flags & flag != 0;
        let (is_layered, is_cube, is_mipmap) = match shape {
            Shape::Array { is_layered, is_cube, is_mipmap, .. } => (is_layered, is_cube, is_mipmap),
            _ => (false, false, false),
        };
        let is_rows = resource.rows_of(&resource.levels[0]).is_some();
        let is_linear = shape == Shape::Linear;
        let is_seamless = wants(CU_TRSF_SEAMLESS_CUBEMAP);
        let is_normalized = wants(CU_TRSF_NORMALIZED_COORDINATES) || is_cube || is_mipmap;
        let is_unconverted =
            !format.normalized && (wants(CU_TRSF_READ_AS_INTEGER) || !format.can_normalize());
        let is_srgb = wants(CU_TRSF_SRGB)
            && format.texel.format == CU_AD_FORMAT_UNSIGNED_INT8
            && !is_unconverted;
        // AMD's runtime has sRGB only for images of four channels.
        let converts_in_code = is_srgb && (format.texel.channels < 4 || is_rows || is_linear);
        // NVIDIA's driver accepts a filter for integers, whose result it leaves undefined.
        let gives_integers = is_unconverted && !format.is_float();
        let filter =
            if gives_integers || is_linear { CU_TR_FILTER_MODE_POINT } else { given.filterMode };
        let address_modes = given.addressMode.map(|mode| {
            let clamps = is_seamless || !is_normalized && mode != CU_TR_ADDRESS_MODE_BORDER;
            if clamps { CU_TR_ADDRESS_MODE_CLAMP } else { mode }
        });

        let mut border = border_of(given.borderColor, format, gives_integers, is_srgb);
        let one = if gives_integers { 1 } else { 1_f32.to_bits() };
        let stored = ..format.texel.channels as usize;
        let built_in = [[0; 4], [0, 0, 0, one], [one; 4]];
        let built_in_border = built_in.iter().position(|color| color[stored] == border[stored]);
        if resource.is_opaque() {
            border[3] = one;
        }
        let [_, height, depth] = resource.levels[0].extent;
        let axes = if depth > 0 && !is_layered && !is_cube { 3 } else { 2 };
        let has_border = address_modes[..axes].contains(&CU_TR_ADDRESS_MODE_BORDER);
        // NVIDIA reads one dimension as two at y = 0, which is half way into the border.
        let filters_across_line = height == 0
            && !is_layered
            && filter == CU_TR_FILTER_MODE_LINEAR
            && address_modes[1] == CU_TR_ADDRESS_MODE_BORDER;
        let is_in_code = is_rows
            || device.target.images() == ImageSupport::Planes && depth > 0
            || is_seamless
            || converts_in_code
            || filters_across_line
            || has_border && built_in_border.is_none() && !is_linear;

        let flags = [
            (TextureFlag::ReadsIntegers as c_uint, is_unconverted),
            (TextureFlag::Normalized as c_uint, is_normalized),
            (CU_TRSF_SRGB, is_srgb && !converts_in_code),
            (TextureFlag::Seamless as c_uint, is_seamless),
            (TextureFlag::LinearMemory as c_uint, is_linear),
            (TextureFlag::Layered as c_uint, is_layered),
            (TextureFlag::Cube as c_uint, is_cube),
            (TextureFlag::SampledInCode as c_uint, is_in_code),
            (TextureFlag::Rows as c_uint, is_rows),
            (TextureFlag::SrgbInCode as c_uint, converts_in_code),
        ];
        let flags = flags.into_iter().filter(|&(_, is_set)| is_set).map(|(flag, _)| flag).sum();
        let repeats = |mode| matches!(mode, CU_TR_ADDRESS_MODE_WRAP | CU_TR_ADDRESS_MODE_MIRROR);
        let needs = [
            (Need::Rows, is_rows),
            (Need::Images, !is_rows && !is_linear),
            (Need::Srgb, converts_in_code),
            (Need::Repeat, address_modes[..axes].iter().copied().any(repeats)),
            (Need::Filter, filter == CU_TR_FILTER_MODE_LINEAR),
        ];
        let needs = needs.into_iter().filter(|&(_, is_needed)| is_needed && is_in_code);
        let needs = Needs(needs.map(|(need, _)| need as u8).sum());
        Ok(Self { given: *given, flags, filter, address_modes, border, built_in_border, needs })
    }
}

fn check(given: &CUDA_TEXTURE_DESC, resource: &Resource) -> Result {
    const FLAGS: c_uint = CU_TRSF_READ_AS_INTEGER
        | CU_TRSF_NORMALIZED_COORDINATES
        | CU_TRSF_SRGB
        | CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION
        | CU_TRSF_SEAMLESS_CUBEMAP;
    ensure(given.flags & !FLAGS == 0)?;
    ensure(given.addressMode.iter().all(|&mode| mode <= CU_TR_ADDRESS_MODE_BORDER))?;
    ensure(given.filterMode.max(given.mipmapFilterMode) <= CU_TR_FILTER_MODE_LINEAR)?;
    let is_cube = matches!(resource.shape, Shape::Array { is_cube: true, .. });
    ensure(is_cube || given.flags & CU_TRSF_SEAMLESS_CUBEMAP == 0)?;
    let needs_srgb = resource.array().is_some_and(|array| {
        array.format.compression.is_some_and(|plain| plain.format != array.description.Format)
    });
    ensure(!needs_srgb || given.flags & CU_TRSF_SRGB != 0)?;
    // Programs set this out of habit, and only `tex.grad` could use it, so the texture is still made.
    if given.maxAnisotropy > 1 {
        host::log::warning(
            "not supported: anisotropic filtering; `tex.grad` will filter isotropically",
        );
    }
    Ok(())
}

/// NVIDIA stores the border colour as a texel, so it has the format's range and precision.
fn border_of(color: [f32; 4], format: Format, gives_integers: bool, is_srgb: bool) -> [u32; 4] {
    let (channels, spare_bits) = (format.texel.channels as usize, 32 - 8 * format.channel_bytes());
    let steps = (u32::MAX >> spare_bits >> u32::from(format.is_signed())) as f32;
    let least = if format.is_signed() { -1.0 } else { 0.0 };
    // The value is first cut off four bits below a step. A tie goes toward zero, and a NaN gives zero.
    let fine_steps = (steps + 1.0) * 16.0;
    let quantize = |value: f32| {
        let scaled = (value.clamp(least, 1.0) * fine_steps).trunc() / fine_steps * steps;
        (scaled.abs() - 0.5).ceil().copysign(scaled) as i32 as f32 / steps
    };
    std::array::from_fn(|channel| {
        let (value, high_bits) = (color[channel], color[channel].to_bits() << spare_bits);
        match format.texel.format {
            _ if channel >= channels => 0,
            // An integer is given as its bits.
            _ if gives_integers && format.is_signed() => (high_bits as i32 >> spare_bits) as u32,
            _ if gives_integers => high_bits >> spare_bits,
            CU_AD_FORMAT_FLOAT => value.to_bits(),
            CU_AD_FORMAT_HALF => truncate_to_half(value).to_bits(),
            _ if is_srgb && channel < (channels - 1).max(1) => {
                from_srgb(quantize(to_srgb(value))).to_bits()
            }
            _ => quantize(value).to_bits(),
        }
    })
}

fn truncate_to_half(value: f32) -> f32 {
    const LARGEST: f32 = 65504.0;
    const LEAST_STEP: f32 = 1.0 / (1 << 24) as f32;
    if !value.is_finite() {
        return value;
    }
    let eleven_bits = f32::from_bits(value.clamp(-LARGEST, LARGEST).to_bits() & !0x1fff);
    (eleven_bits / LEAST_STEP).trunc() * LEAST_STEP
}

fn to_srgb(linear: f32) -> f32 {
    if linear <= 0.0031308 { linear * 12.92 } else { 1.055 * linear.powf(1.0 / 2.4) - 0.055 }
}

fn from_srgb(encoded: f32) -> f32 {
    if encoded <= 0.04045 { encoded / 12.92 } else { ((encoded + 0.055) / 1.055).powf(2.4) }
}
