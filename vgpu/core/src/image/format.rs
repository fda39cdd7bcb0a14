//! Texel formats: conversion between the bits in memory and the channels in registers.

use super::block::{self, Compression, Decoded};
use super::{Swizzle, Texel};
use crate::Cause;
use crate::float::F16;
use Numeric::*;
use vgpu_isa::Generation;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Numeric {
    Unorm,
    Snorm,
    Uint,
    Sint,
    Float,
    /// Like `Unorm`, with the sRGB curve on the colours.
    Srgb,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Format {
    /// On gfx11.
    code: u8,
    /// On gfx9, where the kind of number has a code of its own.
    data_format: u8,
    channels: u8,
    bits: u8,
    numeric: Numeric,
    /// The other fields then describe a texel that has been decoded to bytes.
    compression: Option<Compression>,
}

/// Channels, bits in each, gfx9's data format, and gfx11's code for each kind of number that the
/// layout has.
type Layout = (u8, u8, u8, &'static [(Numeric, u8)]);

const LAYOUTS: [Layout; 9] = [
    (1, 8, 1, &[(Unorm, 1), (Snorm, 2), (Uint, 5), (Sint, 6)]),
    (2, 8, 3, &[(Unorm, 14), (Snorm, 15), (Uint, 18), (Sint, 19)]),
    (4, 8, 10, &[(Unorm, 42), (Snorm, 43), (Uint, 46), (Sint, 47), (Srgb, 66)]),
    (1, 16, 2, &[(Unorm, 7), (Snorm, 8), (Uint, 11), (Sint, 12), (Float, 13)]),
    (2, 16, 5, &[(Unorm, 23), (Snorm, 24), (Uint, 27), (Sint, 28), (Float, 29)]),
    (4, 16, 12, &[(Unorm, 51), (Snorm, 52), (Uint, 55), (Sint, 56), (Float, 57)]),
    (1, 32, 4, &[(Uint, 20), (Sint, 21), (Float, 22)]),
    (2, 32, 11, &[(Uint, 48), (Sint, 49), (Float, 50)]),
    (4, 32, 14, &[(Uint, 61), (Sint, 62), (Float, 63)]),
];

impl Format {
    fn all() -> impl Iterator<Item = Self> {
        let plain = LAYOUTS.into_iter().flat_map(|(channels, bits, data_format, codes)| {
            let compression = None;
            codes.iter().map(move |&(numeric, code)| Self {
                code,
                data_format,
                channels,
                bits,
                numeric,
                compression,
            })
        });
        let compressed = block::FORMATS.into_iter().zip(block::FIRST_CODE..);
        plain.chain(compressed.map(|((compression, numeric), code)| Self {
            code,
            data_format: block::FIRST_DATA_FORMAT + (code - block::FIRST_CODE) / 2,
            channels: 4,
            bits: 8,
            numeric,
            compression: Some(compression),
        }))
    }

    pub fn new(channels: u8, bits: u8, numeric: Numeric) -> Option<Self> {
        Self::all().find(|format| {
            (format.channels, format.bits, format.numeric) == (channels, bits, numeric)
        })
    }

    pub(super) fn from_codes(codes: [u32; 2], generation: Generation) -> Result<Self, Cause> {
        Self::all()
            .find(|format| format.codes(generation) == codes)
            .ok_or(Cause::Descriptor("its format is invalid, packed or scaled"))
    }

    /// What a descriptor's two fields for the format hold.
    pub(super) fn codes(self, generation: Generation) -> [u32; 2] {
        let code = u32::from(self.code);
        if generation.is_gfx9() {
            let number_format = match (self.numeric, self.compression) {
                (_, Some(Compression::Bc6 { signed })) => signed.into(),
                (Unorm, _) => 0,
                (Snorm, _) => 1,
                (Uint, _) => 4,
                (Sint, _) => 5,
                (Float, _) => 7,
                (Srgb, _) => 9,
            };
            return [self.data_format.into(), number_format];
        }
        // gfx11 closed the gaps in gfx10's numbering.
        let gaps = match code {
            _ if generation >= Generation::Gfx11 => 0,
            ..30 => 0,
            30..64 => 14,
            _ if self.compression.is_none() => 64,
            _ => 60,
        };
        [code + gaps, 0]
    }

    /// Of an element, which is a texel or a block of them.
    pub fn bytes(self) -> u32 {
        self.compression.map_or(u32::from(self.channels * self.bits / 8), Compression::bytes)
    }

    /// The logarithm of the texels along each side of an element.
    pub(super) fn side_bits(self) -> u32 {
        self.compression.map_or(0, |_| block::SIDE.ilog2())
    }

    pub(crate) fn is_integer(self) -> bool {
        matches!(self.numeric, Uint | Sint)
    }

    pub(crate) fn one(self) -> u32 {
        if self.is_integer() { 1 } else { 1f32.to_bits() }
    }

    fn unsigned_max(self) -> u32 {
        u32::MAX >> (32 - self.bits)
    }

    /// The channels of one of an element's texels.
    #[inline]
    pub(crate) fn read(self, element: u128, index: usize) -> Texel {
        match self.compression.map(|it| it.decode(self.numeric, element, index)) {
            None => self.unpack(element),
            Some(Decoded::Bytes(texel)) => self.unpack(texel.into()),
            Some(Decoded::Floats(channels)) => channels.map(f32::to_bits),
        }
    }

    /// The channels in a texel's bits, of which those past its size are zero.
    #[inline]
    fn unpack(self, texel: u128) -> Texel {
        if self.bits == 32 {
            return [0, 32, 64, 96].map(|shift| (texel >> shift) as u32);
        }
        let (max, unused) = (self.unsigned_max(), 32 - self.bits);
        std::array::from_fn(|channel| {
            let bits = if channel < self.channels.into() {
                (texel >> (channel * usize::from(self.bits))) as u32 & max
            } else {
                0
            };
            let (signed, fraction) = ((bits << unused) as i32 >> unused, bits as f32 / max as f32);
            match self.numeric {
                Float if self.bits == 16 => F16(bits as u16).single().to_bits(),
                Float | Uint => bits,
                Sint => signed as u32,
                Snorm => (signed as f32 / (max / 2) as f32).max(-1.0).to_bits(),
                Srgb if channel < 3 && fraction <= 0.04045 => (fraction / 12.92).to_bits(),
                Srgb if channel < 3 => ((fraction + 0.055) / 1.055).powf(2.4).to_bits(),
                Unorm | Srgb => fraction.to_bits(),
            }
        })
    }

    /// Values that the format cannot hold saturate.
    pub(crate) fn pack(self, channels: Texel) -> Result<u128, Cause> {
        if self.compression.is_some() {
            return Err(Cause::Descriptor("its format is compressed, and cannot be stored to"));
        }
        let (max, mut texel) = (self.unsigned_max(), 0);
        for (channel, &value) in channels[..self.channels.into()].iter().enumerate() {
            let (float, signed_max) = (f32::from_bits(value), (max / 2) as i32);
            let bits = match self.numeric {
                Float if self.bits == 16 => F16::from_single(float).0.into(),
                Float => value,
                Uint => value.min(max),
                Sint => (value as i32).clamp(!signed_max, signed_max) as u32,
                Unorm => (float.clamp(0.0, 1.0) * max as f32).round_ties_even() as u32,
                Snorm => {
                    (float.clamp(-1.0, 1.0) * signed_max as f32).round_ties_even() as i32 as u32
                }
                Srgb => return Err(Cause::Unsupported("a store to an sRGB image")),
            };
            texel |= u128::from(bits & max) << (channel * usize::from(self.bits));
        }
        Ok(texel)
    }

    pub(crate) fn swizzled(self, stored: Texel, swizzle: Swizzle) -> Texel {
        swizzle.map(|selector| match selector {
            4.. => stored[usize::from(selector - 4)],
            1 => self.one(),
            _ => 0,
        })
    }

    /// The stored channels that would give `texel` back.
    pub(crate) fn unswizzled(texel: Texel, swizzle: Swizzle) -> Texel {
        [4, 5, 6, 7].map(|stored| {
            swizzle
                .iter()
                .position(|&selector| selector == stored)
                .map_or(0, |channel| texel[channel])
        })
    }

    /// A channel as the 16 bits that a `d16` instruction returns.
    pub(crate) fn narrowed(self, channel: u32) -> u32 {
        if self.is_integer() {
            channel & 0xffff
        } else {
            F16::from_single(f32::from_bits(channel)).0.into()
        }
    }

    pub(crate) fn widened(self, half: u16) -> u32 {
        match self.numeric {
            Uint => half.into(),
            Sint => half as i16 as u32,
            _ => F16(half).single().to_bits(),
        }
    }
}
