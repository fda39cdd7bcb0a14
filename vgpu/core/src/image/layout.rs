//! Where each generation's descriptors have their fields, after the manuals' tables "Image Resource",
//! "Image Sampler" and "Buffer Resource".

use vgpu_isa::Generation;

/// The first bit of a field, and how many it has.
#[derive(Clone, Copy)]
pub struct Field(pub usize, pub usize);

impl Field {
    /// For what a generation lacks: it reads as zero.
    const NONE: Self = Self(0, 0);

    pub fn exists(self) -> bool {
        self.1 > 0
    }

    pub fn get(self, words: &[u32]) -> u32 {
        let Self(first, bits) = self;
        let next = words.get(first / 32 + 1).copied().unwrap_or(0);
        let pair = u64::from(words[first / 32]) | u64::from(next) << 32;
        (pair >> (first % 32) & !(u64::MAX << bits)) as u32
    }

    /// The field must be clear.
    pub fn set(self, words: &mut [u32], value: u32) {
        let Self(first, bits) = self;
        for bit in 0..bits {
            words[(first + bit) / 32] |= (value >> bit & 1) << ((first + bit) % 32);
        }
    }
}

pub const ADDRESS: [Field; 2] = [Field(0, 32), Field(32, 8)];
/// In a buffer's descriptor too.
pub const SWIZZLE: [Field; 4] = [Field(96, 3), Field(99, 3), Field(102, 3), Field(105, 3)];
pub const TILING: Field = Field(116, 5);
pub const SHAPE: Field = Field(124, 4);

/// Sizes are held less one.
pub struct Layout {
    /// The data format and the number format. Since gfx10 one code stands for both.
    pub format: [Field; 2],
    pub width: Field,
    pub height: Field,
    /// Or the last layer.
    pub depth: Field,
    /// Since gfx10.3 this is the depth's field, in images that have no depth.
    pub pitch: Field,
    pub first_layer: Field,
    pub first_level: Field,
    pub last_level: Field,
    /// The last level of the image, of which the descriptor may show a part.
    pub max_level: Field,
    /// It must be set.
    pub resource_level: Field,
    pub buffer_format: [Field; 2],
    pub buffer_resource_level: Field,
    /// The least and the greatest level of detail, in a sampler.
    pub level_range: [Field; 2],
}

const GFX9: Layout = Layout {
    format: [Field(52, 6), Field(58, 4)],
    width: Field(64, 14),
    height: Field(78, 14),
    depth: Field(128, 13),
    pitch: Field(141, 16),
    first_layer: Field(160, 13),
    first_level: Field(108, 4),
    last_level: Field(112, 4),
    max_level: Field(188, 4),
    resource_level: Field::NONE,
    buffer_format: [Field(111, 4), Field(108, 3)],
    buffer_resource_level: Field::NONE,
    level_range: [Field(32, 12), Field(44, 12)],
};

const GFX10_1: Layout = Layout {
    format: [Field(52, 9), Field::NONE],
    width: Field(62, 14),
    pitch: Field::NONE,
    first_layer: Field(144, 13),
    max_level: Field(164, 4),
    resource_level: Field(95, 1),
    buffer_format: [Field(108, 7), Field::NONE],
    buffer_resource_level: Field(120, 1),
    ..GFX9
};

const GFX10_3: Layout = Layout { pitch: Field(128, 14), ..GFX10_1 };

const GFX11: Layout = Layout {
    format: [Field(52, 8), Field::NONE],
    max_level: Field(48, 4),
    resource_level: Field::NONE,
    buffer_format: [Field(108, 6), Field::NONE],
    buffer_resource_level: Field::NONE,
    ..GFX10_3
};

const GFX12: Layout = Layout {
    format: [Field(49, 8), Field::NONE],
    width: Field(62, 16),
    height: Field(78, 16),
    depth: Field(128, 14),
    pitch: Field(128, 16),
    first_level: Field(57, 5),
    last_level: Field(111, 5),
    max_level: Field(44, 5),
    level_range: [Field(32, 13), Field(45, 13)],
    ..GFX11
};

impl Layout {
    pub fn of(generation: Generation) -> &'static Self {
        match generation {
            Generation::Gfx9 | Generation::Gfx90a | Generation::Gfx942 => &GFX9,
            Generation::Gfx10_1 => &GFX10_1,
            Generation::Gfx10_3 => &GFX10_3,
            Generation::Gfx11 => &GFX11,
            Generation::Gfx12 => &GFX12,
        }
    }
}
