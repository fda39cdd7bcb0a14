//! What textures and surfaces share: the record that a handle points to, and queries of it.
//!
//! The driver writes the record. It holds AMD's descriptors, and what they cannot say: HIP has no
//! mipmaps, so each level has a record of its own, and no cubemaps, so faces are layers.

use std::mem::offset_of;

use ptx_parser::{Operand, OperandKind, Type};

use super::table::{Family, form};
use super::{Instr, Lowered};
pub use crate::interface::TextureFlag as Flag;
use crate::interface::TextureRecord;
use crate::ir::{Access, Intrinsic, Space, Ty, Val};

pub const FAMILY: Family = Family {
    name: "Texture and surface queries",
    forms: &[
        form(
            "txq width|height|depth|array_size|channel_data_type|channel_order|normalized_coords|num_mipmap_levels|num_samples b32",
            "d [a]",
            query,
        ),
        form(
            "txq force_unnormalized_coords|filter_mode|addr_mode_0|addr_mode_1|addr_mode_2 b32",
            "d [a]",
            query,
        ),
        form("txq level width|height|depth b32", "d [a] lod", query),
        form(
            "suq width|height|depth|array_size|channel_data_type|channel_order|memory_layout b32",
            "d [a]",
            query,
        ),
        form("istypep texref|samplerref|surfref", "p:pred a:u64", is_of_type),
    ],
    refusals: &[],
};

/// The 32-bit fields of a [`TextureRecord`], by their offsets.
#[derive(Clone, Copy)]
#[repr(usize)]
pub enum Field {
    /// Address modes in three bits each, from bit 0 on.
    SamplerAddressing = offset_of!(TextureRecord, sampler),
    /// Bit 20 is set for linear filtering.
    SamplerFiltering = offset_of!(TextureRecord, sampler) + 8,
    Pitch = offset_of!(TextureRecord, pitch),
    Levels = offset_of!(TextureRecord, levels),
    BlendsLevels = offset_of!(TextureRecord, blends_levels),
    LevelBias = offset_of!(TextureRecord, level_bias),
    LowestLevel = offset_of!(TextureRecord, lowest_level),
    HighestLevel = offset_of!(TextureRecord, highest_level),
    Width = offset_of!(TextureRecord, width),
    Height = offset_of!(TextureRecord, height),
    Depth = offset_of!(TextureRecord, depth),
    Flags = offset_of!(TextureRecord, flags),
    ElementBytes = offset_of!(TextureRecord, texel_bytes),
    Channels = offset_of!(TextureRecord, channels),
    Format = offset_of!(TextureRecord, format),
}

pub const SIZES: [Field; 3] = [Field::Width, Field::Height, Field::Depth];

/// Values of [`Field::Format`]. Unsigned formats are 1 to 3, and signed ones count up likewise.
pub const SIGNED_8: u32 = 0x08;
pub const HALF: u32 = 0x10;
pub const FLOAT: u32 = 0x20;

/// An axis's address mode. AMD counts wrap, mirror, clamp, and 6 for the border.
#[derive(Clone, Copy)]
pub struct AddressMode<'a>(Val<'a>);

impl<'a> AddressMode<'a> {
    pub fn repeats(self) -> Val<'a> {
        self.0.lt(2)
    }

    pub fn mirrors(self) -> Val<'a> {
        self.0.eq(1)
    }

    pub fn has_border(self) -> Val<'a> {
        self.0.eq(6)
    }
}

#[derive(Clone, Copy)]
pub struct Record<'a>(Val<'a>);

impl<'a> Record<'a> {
    fn at(handle: Val<'a>) -> Self {
        Self(handle.to_pointer(Space::Constant))
    }

    pub fn level(self, level: Val<'a>) -> Self {
        Self(self.0.offset_by(level * size_of::<TextureRecord>() as u32))
    }

    pub fn get(self, field: Field) -> Val<'a> {
        self.0.offset(field as i64).load(Ty::I32, Access::INVARIANT)
    }

    pub fn has(self, flag: Flag) -> Val<'a> {
        (self.get(Field::Flags) & flag as u32).ne(0)
    }

    pub fn filters(self) -> Val<'a> {
        self.get(Field::SamplerFiltering).field(20, 1, false).ne(0)
    }

    pub fn address_mode(self, axis: usize) -> AddressMode<'a> {
        AddressMode(self.get(Field::SamplerAddressing).field(3 * axis as u32, 3, false))
    }

    pub fn border(self) -> Val<'a> {
        self.descriptor(offset_of!(TextureRecord, border) as i64, 4).bitcast(Ty::F32.times(4))
    }

    fn descriptor(self, offset: i64, words: u32) -> Val<'a> {
        self.0.offset(offset).load(Ty::I32.times(words), Access::INVARIANT.aligned(16))
    }

    pub fn image(self) -> Val<'a> {
        self.descriptor(offset_of!(TextureRecord, image) as i64, 8)
    }

    /// Reads a texture whose descriptor is a buffer's.
    pub fn element(self, index: Val<'a>) -> Val<'a> {
        let buffer = self.descriptor(offset_of!(TextureRecord, image) as i64, 4);
        let zero = index.like(0);
        index.b.call(Intrinsic::FetchLinear, Ty::F32.times(4), [buffer, index, zero, zero, zero])
    }

    /// With [`Flag::Rows`], the element at these coordinates. A layer counts as the last coordinate.
    pub fn index_of(self, place: &[Val<'a>]) -> Val<'a> {
        let row = match *place {
            [_, y] => y,
            [_, y, z] => z * self.get(Field::Height).max(1, false) + y,
            _ => return place[0],
        };
        row * self.get(Field::Pitch) + place[0]
    }

    /// The address of the buffer that its descriptor names.
    pub fn buffer(self) -> Val<'a> {
        let words = self.descriptor(offset_of!(TextureRecord, image) as i64, 2).packed();
        (words << 16 >> 16).to_pointer(Space::Global)
    }

    pub fn sampler(self) -> Val<'a> {
        self.descriptor(Field::SamplerAddressing as i64, 4)
    }
}

/// The shape of an image as AMD's instructions see it, and those instructions.
#[derive(Clone, Copy)]
pub struct Geometry {
    pub axes: usize,
    pub is_layered: bool,
    pub sample: Intrinsic,
    pub read: Intrinsic,
    pub write: Intrinsic,
    pub swap: Intrinsic,
}

impl Geometry {
    pub fn of(i: &Instr) -> Lowered<Self> {
        use Intrinsic::*;
        let geometry = |axes, is_layered, [sample, read, write, swap]: [Intrinsic; 4]| Self {
            axes,
            is_layered,
            sample,
            read,
            write,
            swap,
        };
        let layers = geometry(2, true, [Sample2dArray, Read2dArray, Write2dArray, Swap2dArray]);
        i.choice(&[
            ("1d", geometry(1, false, [Sample1d, Read1d, Write1d, Swap1d])),
            ("2d", geometry(2, false, [Sample2d, Read2d, Write2d, Swap2d])),
            ("3d", geometry(3, false, [Sample3d, Read3d, Write3d, Swap3d])),
            ("a1d", geometry(1, true, [Sample1dArray, Read1dArray, Write1dArray, Swap1dArray])),
            ("a2d", layers),
            ("cube", layers),
            ("acube", layers),
        ])
    }
}

impl<'a> Instr<'a> {
    /// Reads an operand `[handle]` or `[handle, coordinates]`.
    pub(super) fn image(&self, position: usize) -> Lowered<(Record<'a>, Option<&'a Operand>)> {
        let operand = &self.operands[position];
        let parts = match operand.kind {
            OperandKind::Address(list) => self.frame.body.operands(list),
            _ => &[],
        };
        match parts {
            [handle, rest @ ..] if rest.len() < 2 => {
                Ok((Record::at(self.read(handle, Type::U64)?), rest.first()))
            }
            [_, _, _] => {
                Err(self.unsupported("a sampler apart from its texture is a feature of OpenCL"))
            }
            _ => Err(self.expected("a texture or surface in brackets", operand)),
        }
    }

    /// The first `count` elements of a vector, which may be padded.
    pub(super) fn leading(&self, vector: &'a Operand, count: usize) -> Lowered<&'a [Operand]> {
        self.elements(vector)
            .get(..count)
            .ok_or_else(|| self.expected(&format!("a vector of {count}"), vector))
    }
}

/// The answers that name a format are OpenCL's numbers.
fn query<'a>(i: &Instr<'a>) -> Lowered {
    let (mut record, _) = i.image(1)?;
    if let Some(level) = i.optional_source(2)? {
        record = record.level(level.min(record.get(Field::Levels) - 1, false));
    }
    let number = |truth: Val<'a>| truth.to_width(32);
    let (depth, is_layered) = (record.get(Field::Depth), record.has(Flag::Layered));
    let axis = i.pick(&[("addr_mode_0", 0), ("addr_mode_1", 1), ("addr_mode_2", 2)]);
    i.result(
        match i.mnemonic.modifiers.iter().copied().find(|&word| word != "level").unwrap_or_default()
        {
            "width" => record.get(Field::Width),
            "height" => record.get(Field::Height).max(1, false),
            "depth" => depth,
            "array_size" => is_layered.select(depth, 0),
            "num_mipmap_levels" => record.get(Field::Levels),
            "normalized_coords" => number(record.has(Flag::Normalized)),
            "filter_mode" => number(record.filters()),
            "channel_data_type" => channel_data_type(record),
            "channel_order" => {
                let channels = record.get(Field::Channels);
                i.b.word(0x10b0).unless(channels.eq(2), 0x10b2).unless(channels.gt(2), 0x10b5)
            }
            _ if let Some(axis) = axis => {
                // PTX counts as AMD does, but has 3 for the border.
                record.address_mode(axis).0.min(3, false)
            }
            _ => i.b.word(0),
        },
    )
}

fn channel_data_type(record: Record) -> Val {
    let format = record.get(Field::Format);
    let (is_signed, size) = (format.ge(SIGNED_8), (format & 7) - format.lt(SIGNED_8).to_width(32));
    let integer = is_signed.select(format.like(0x10d7), 0x10da) + size;
    let normalized = is_signed.select(format.like(0x10d0), 0x10d2) + size;
    let stays_integer = record.has(Flag::ReadsIntegers) | record.has(Flag::Surface) | size.eq(2);
    stays_integer
        .select(integer, normalized)
        .unless(format.eq(HALF), 0x10dd)
        .unless(format.eq(FLOAT), 0x10de)
}

fn is_of_type(i: &Instr) -> Lowered {
    let is_surface = Record::at(i.source(1)?).has(Flag::Surface);
    i.result(match i.ty() {
        Type::SurfRef => is_surface,
        Type::TexRef => !is_surface,
        _ => i.b.truth(false),
    })
}
