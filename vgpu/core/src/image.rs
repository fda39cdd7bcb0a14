//! Image and sampler descriptors, and how texels lie in memory.
//!
//! The descriptors have the hardware's layout, because compiled code reads them. The tiling is our
//! own: as on hardware it is not linear, and only image instructions can make sense of it.

mod block;
mod format;
mod sampler;

pub use format::{Format, Numeric};
pub use sampler::{Sampler, Wrap};

pub(crate) use sampler::Point;

use crate::Cause;

/// Of an image's address, and of the rows of a linear image.
pub const ALIGNMENT: u64 = 256;
/// Tiles are this many texels square, in Z order.
const TILE: u32 = 8;
/// `SW_64KB_R_X`, which stands for our tiling.
const TILED: u32 = 27;

/// Four channels, as they are in registers.
pub type Texel = [u32; 4];

/// Where each channel of a result comes from: 0 and 1 are constants, 4 to 7 the stored channels.
pub type Swizzle = [u8; 4];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    One = 8,
    Two,
    Three,
    Cube,
    OneArray,
    TwoArray,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Image {
    pub address: u64,
    pub format: Format,
    pub swizzle: Swizzle,
    pub shape: Shape,
    /// Width, height, and depth or layers.
    pub size: [u32; 3],
    /// The layers before this one are out of sight, and [`Self::size`] does not count them.
    pub first_layer: u32,
    pub levels: u32,
    /// Texels from row to row of a linear image; nothing for a tiled one.
    pub pitch: Option<u32>,
}

/// Where a texel is stored.
#[derive(Clone, Copy)]
pub(crate) struct Location {
    pub address: u64,
    /// Which of a compressed block's texels it is.
    pub index: usize,
}

fn field(word: u32, low: u32, bits: u32) -> u32 {
    word >> low & !(u32::MAX << bits)
}

fn swizzle_bits(swizzle: Swizzle) -> u32 {
    (0..4).map(|channel| u32::from(swizzle[channel]) << (3 * channel)).sum()
}

fn swizzle_of(word: u32) -> Swizzle {
    [0, 3, 6, 9].map(|low| field(word, low, 3) as u8)
}

/// The descriptor that AMD's runtime makes for a buffer of texels.
pub fn buffer_descriptor(address: u64, format: Format, swizzle: Swizzle, texels: u32) -> [u32; 4] {
    // It gives the size in bytes, although the hardware compares it with the index. So an index a
    // little past the end does not read zero.
    let (stride, records) = (format.bytes(), texels * format.bytes());
    [
        address as u32,
        (address >> 32) as u32 | stride << 16,
        records,
        swizzle_bits(swizzle) | format.code() << 12,
    ]
}

/// The format and swizzle in the last word of a buffer descriptor.
pub(crate) fn buffer_format(word: u32) -> Result<(Format, Swizzle), Cause> {
    Ok((Format::from_code(field(word, 12, 6))?, swizzle_of(word)))
}

impl Shape {
    /// Whether the descriptor has a pitch where other shapes have their depth.
    pub fn is_flat(self) -> bool {
        matches!(self, Self::One | Self::Two)
    }

    fn is_line(self) -> bool {
        matches!(self, Self::One | Self::OneArray)
    }
}

impl Image {
    /// The smallest pitch of a linear image.
    pub fn least_pitch(format: Format, width: u32) -> u32 {
        width.next_multiple_of(ALIGNMENT as u32 / format.bytes())
    }

    pub fn encode(&self) -> [u32; 8] {
        let ([width, height, depth], last_level) =
            (self.size.map(|size| size - 1), self.levels - 1);
        let tiling = if self.pitch.is_some() { 0 } else { TILED };
        [
            (self.address >> 8) as u32,
            (self.address >> 40) as u32 | last_level << 16 | self.format.code() << 20 | width << 30,
            width >> 2 | height << 14,
            swizzle_bits(self.swizzle)
                | last_level << 16
                | tiling << 20
                | (self.shape as u32) << 28,
            match self.shape.is_flat() {
                true => self.pitch.map_or(width, |pitch| pitch - 1),
                false => (self.first_layer + depth) | self.first_layer << 16,
            },
            0,
            0,
            0,
        ]
    }

    pub(crate) fn decode(words: [u32; 8]) -> Result<Self, Cause> {
        use Shape::*;
        let shape = [One, Two, Three, Cube, OneArray, TwoArray]
            .into_iter()
            .find(|&shape| shape as u32 == words[3] >> 28);
        let shape = shape.ok_or(Cause::Descriptor("it does not describe an image"))?;
        if field(words[3], 12, 4) != 0 {
            return Err(Cause::Unsupported("an image view with a first level"));
        }
        let first_layer =
            if matches!(shape, One | Two | Three) { 0 } else { field(words[4], 16, 13) };
        let format = Format::from_code(field(words[1], 20, 8))?;
        let width = (words[1] >> 30 | field(words[2], 0, 12) << 2) + 1;
        let height = if shape.is_line() { 1 } else { field(words[2], 14, 14) + 1 };
        let least_pitch = Self::least_pitch(format, width.div_ceil(1 << format.side_bits()));
        let (depth, pitch) = match field(words[4], 0, 14) + 1 {
            pitch if shape.is_flat() => (1, if pitch > width { pitch } else { least_pitch }),
            end if end > first_layer => (end - first_layer, least_pitch),
            _ => return Err(Cause::Descriptor("its first layer is after its last")),
        };
        Ok(Self {
            address: u64::from(words[0]) << 8 | u64::from(words[1] & 0xff) << 40,
            format,
            swizzle: swizzle_of(words[3]),
            shape,
            size: [width, height, depth],
            first_layer,
            levels: field(words[3], 16, 4) + 1,
            pitch: (field(words[3], 20, 5) == 0).then_some(pitch),
        })
    }

    pub fn level_size(&self, level: u32) -> [u32; 3] {
        let [width, height, depth] = self.size.map(|size| (size >> level).max(1));
        [width, height, if self.shape == Shape::Three { depth } else { self.size[2] }]
    }

    /// The elements that a level takes in each direction, with padding.
    fn padded_size(&self, level: u32) -> [u64; 3] {
        let [width, height, depth] = self.level_size(level);
        let [width, height] =
            [width, height].map(|size| ((size - 1) >> self.format.side_bits()) + 1);
        match self.pitch {
            Some(pitch) => [pitch, height, depth],
            None if self.shape.is_line() => [width.next_multiple_of(TILE * TILE), 1, depth],
            None => [width.next_multiple_of(TILE), height.next_multiple_of(TILE), depth],
        }
        .map(u64::from)
    }

    fn elements_before(&self, level: u32) -> u64 {
        (0..level).map(|level| self.padded_size(level).iter().product::<u64>()).sum()
    }

    pub fn bytes(&self) -> u64 {
        self.elements_before(self.levels) * u64::from(self.format.bytes())
    }

    /// Nothing for a position outside the image.
    #[inline]
    pub(crate) fn locate(&self, level: u32, position: [u32; 3]) -> Option<Location> {
        if level >= self.levels
            || position.iter().zip(self.level_size(level)).any(|(&at, size)| at >= size)
        {
            return None;
        }
        let ([x, y, z], [width, height, _], tile) =
            (position.map(u64::from), self.padded_size(level), u64::from(TILE));
        let (bits, z) = (self.format.side_bits(), z + u64::from(self.first_layer));
        let within = |at: u64| at & !(u64::MAX << bits);
        let (index, x, y) = ((within(y) << bits | within(x)) as usize, x >> bits, y >> bits);
        let spread = |at: u64| [0, 1, 4, 5, 16, 17, 20, 21][(at % tile) as usize];
        let z_order = |x: u64, y: u64| -> u64 { spread(x) | spread(y) << 1 };
        let in_slice = match self.pitch {
            Some(_) => y * width + x,
            None if self.shape.is_line() => x / (tile * tile) * tile * tile + z_order(x, x / tile),
            None => y / tile * tile * width + x / tile * tile * tile + z_order(x, y),
        };
        let element = self.elements_before(level) + z * width * height + in_slice;
        Some(Location { address: self.address + element * u64::from(self.format.bytes()), index })
    }
}
