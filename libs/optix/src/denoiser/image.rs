//! A program's images, as pixels of four floats.

use bytemuck::pod_read_unaligned;
use half::f16;

use crate::abi::Image;
use crate::error::{Result, ensure, unsupported};
use crate::memory::Memory;

/// Each format, its channels, and the bytes of each.
const FORMATS: [(u32, usize, usize); 6] = [
    (0x2207, 2, 2),
    (0x2201, 3, 2),
    (0x2202, 4, 2),
    (0x2208, 2, 4),
    (0x2203, 3, 4),
    (0x2204, 4, 4),
];

/// An image's bytes, with whatever lies between its pixels.
pub struct Stored {
    image: Image,
    pub channels: usize,
    channel_bytes: usize,
    pixel_stride: usize,
    bytes: Vec<u8>,
}

impl Stored {
    pub fn read(memory: Memory, what: &str, image: Image) -> Result<Self> {
        let Some(&(_, channels, channel_bytes)) = FORMATS.iter().find(|row| row.0 == image.format)
        else {
            return unsupported(format_args!("{what} in the pixel format {:#x}", image.format));
        };
        let [width, height, row_stride] =
            [image.width, image.height, image.row_stride].map(|it| it as usize);
        let pixel = channels * channel_bytes;
        let pixel_stride =
            if image.pixel_stride == 0 { pixel } else { image.pixel_stride as usize };
        let is_sound =
            width > 0 && height > 0 && pixel_stride >= pixel && row_stride >= width * pixel_stride;
        ensure(is_sound, format_args!("{what} must have pixels, and strides that hold them"))?;
        let bytes = (height - 1) * row_stride + (width - 1) * pixel_stride + pixel;
        Ok(Self {
            image,
            channels,
            channel_bytes,
            pixel_stride,
            bytes: memory.read(what, image.address, bytes)?,
        })
    }

    /// The offset of each pixel, by rows.
    fn offsets(&self) -> impl Iterator<Item = usize> + use<> {
        let (Image { width, height, row_stride, .. }, stride) = (self.image, self.pixel_stride);
        (0..height as usize).flat_map(move |y| {
            (0..width as usize).map(move |x| y * row_stride as usize + x * stride)
        })
    }

    /// Channels that the format lacks are 0, and a missing alpha is 1. An infinity, which the filter
    /// would spread over the image, is 0 too.
    pub fn pixels(&self) -> Vec<[f32; 4]> {
        let pixel = |offset: usize| {
            let mut pixel = [0.0, 0.0, 0.0, 1.0];
            let stored = self.bytes[offset..].chunks(self.channel_bytes).take(self.channels);
            for (channel, bytes) in pixel.iter_mut().zip(stored) {
                *channel = match *bytes {
                    [low, high] => f16::from_le_bytes([low, high]).to_f32(),
                    _ => pod_read_unaligned(bytes),
                };
            }
            pixel.map(|channel| if channel.is_finite() { channel } else { 0.0 })
        };
        self.offsets().map(pixel).collect()
    }

    pub fn write(mut self, memory: Memory, pixels: impl Iterator<Item = [f32; 4]>) -> Result {
        for (offset, pixel) in self.offsets().zip(pixels) {
            let stored = self.bytes[offset..].chunks_mut(self.channel_bytes).take(self.channels);
            for (channel, bytes) in pixel.into_iter().zip(stored) {
                match bytes.len() {
                    2 => bytes.copy_from_slice(&f16::from_f32(channel).to_le_bytes()),
                    _ => bytes.copy_from_slice(&channel.to_le_bytes()),
                }
            }
        }
        memory.write("the output", self.image.address, &self.bytes)
    }
}
