//! Image and sampler descriptors, and how texels lie in memory.
//!
//! The descriptors have the hardware's layout, because compiled code reads them. The tiling is our
//! own: as on hardware it is not linear, and only image instructions can make sense of it.

mod block;
mod format;
mod layout;
mod sampler;

pub use format::{Format, Numeric};
pub use sampler::{Sampler, Wrap};

pub(crate) use sampler::Point;

use crate::Cause;
use layout::{ADDRESS, Field, Layout, SHAPE, SWIZZLE, TILING};
use vgpu_isa::Generation;

/// Of an image's address, and of the rows of a linear image.
pub const ALIGNMENT: u64 = 256;
/// Tiles are this many texels square, in Z order.
const TILE: u32 = 8;
/// Stands for our tiling. It is `SW_64KB_R_X` before gfx12.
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

fn set_all<const COUNT: usize>(words: &mut [u32], fields: [Field; COUNT], values: [u32; COUNT]) {
    fields.into_iter().zip(values).for_each(|(field, value)| field.set(words, value));
}

fn swizzle_of(words: &[u32]) -> Swizzle {
    SWIZZLE.map(|field| field.get(words) as u8)
}

fn check_resource_level(field: Field, words: &[u32]) -> Result<(), Cause> {
    match field.exists() && field.get(words) == 0 {
        true => Err(Cause::Descriptor("its resource level is not set")),
        false => Ok(()),
    }
}

/// The format and swizzle in a buffer's descriptor.
pub(crate) fn buffer_format(
    words: &[u32; 4],
    generation: Generation,
) -> Result<(Format, Swizzle), Cause> {
    let layout = Layout::of(generation);
    check_resource_level(layout.buffer_resource_level, words)?;
    let codes = layout.buffer_format.map(|field| field.get(words));
    Ok((Format::from_codes(codes, generation)?, swizzle_of(words)))
}

impl Shape {
    fn is_flat(self) -> bool {
        matches!(self, Self::One | Self::Two)
    }

    /// Whether its descriptor has room for a pitch. If not, the pitch is the least possible.
    pub fn has_pitch(self, generation: Generation) -> bool {
        Layout::of(generation).pitch.exists() && (self.is_flat() || generation.is_gfx9())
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

    /// The descriptor that AMD's runtime makes for a buffer of the first row's texels.
    pub fn encode_as_buffer(&self, generation: Generation) -> [u32; 4] {
        // It gives the size in bytes, although the hardware compares it with the index. So an index a
        // little past the end does not read zero.
        let (layout, stride) = (Layout::of(generation), self.format.bytes());
        let high = (self.address >> 32) as u32 | stride << 16;
        let mut words = [self.address as u32, high, self.size[0] * stride, 0];
        set_all(&mut words, SWIZZLE, self.swizzle.map(u32::from));
        set_all(&mut words, layout.buffer_format, self.format.codes(generation));
        layout.buffer_resource_level.set(&mut words, 1);
        words
    }

    pub fn encode(&self, generation: Generation) -> [u32; 8] {
        let (layout, mut words) = (Layout::of(generation), [0; 8]);
        let [width, height, depth] = self.size.map(|size| size - 1);
        set_all(&mut words, ADDRESS, [8, 40].map(|low| (self.address >> low) as u32));
        set_all(&mut words, layout.format, self.format.codes(generation));
        set_all(&mut words, SWIZZLE, self.swizzle.map(u32::from));
        let pitch = self.pitch.map_or(width, |pitch| pitch - 1);
        for (field, value) in [
            (SHAPE, self.shape as u32),
            (TILING, if self.pitch.is_some() { 0 } else { TILED }),
            (layout.width, width),
            (layout.height, height),
            (layout.depth, self.first_layer + depth),
            (layout.pitch, if self.shape.has_pitch(generation) { pitch } else { 0 }),
            (layout.first_layer, self.first_layer),
            (layout.last_level, self.levels - 1),
            (layout.max_level, self.levels - 1),
            (layout.resource_level, 1),
        ] {
            field.set(&mut words, value);
        }
        words
    }

    pub(crate) fn decode(words: &[u32; 8], generation: Generation) -> Result<Self, Cause> {
        use Shape::*;
        let (layout, get) = (Layout::of(generation), |field: Field| field.get(words));
        let shape = [One, Two, Three, Cube, OneArray, TwoArray]
            .into_iter()
            .find(|&shape| shape as u32 == get(SHAPE));
        let shape = shape.ok_or(Cause::Descriptor("it does not describe an image"))?;
        check_resource_level(layout.resource_level, words)?;
        if get(layout.first_level) != 0 {
            return Err(Cause::Unsupported("an image view with a first level"));
        }
        let first_layer =
            if matches!(shape, One | Two | Three) { 0 } else { get(layout.first_layer) };
        let format = Format::from_codes(layout.format.map(get), generation)?;
        let width = get(layout.width) + 1;
        let height = if shape.is_line() { 1 } else { get(layout.height) + 1 };
        let depth = match get(layout.depth) + 1 {
            _ if shape.is_flat() => 1,
            end if end > first_layer => end - first_layer,
            _ => return Err(Cause::Descriptor("its first layer is after its last")),
        };
        let pitch = match get(layout.pitch) + 1 {
            pitch if shape.has_pitch(generation) && pitch > width => pitch,
            _ => Self::least_pitch(format, width.div_ceil(1 << format.side_bits())),
        };
        let [low, high] = ADDRESS.map(get).map(u64::from);
        Ok(Self {
            address: low << 8 | high << 40,
            format,
            swizzle: swizzle_of(words),
            shape,
            size: [width, height, depth],
            first_layer,
            levels: get(layout.last_level) + 1,
            pitch: (get(TILING) == 0).then_some(pitch),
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
