//! CDNA's matrix fused multiply-adds. Each is named after its factors' elements, its size and depth,
//! and its blocks if it has several.

#![allow(non_upper_case_globals, reason = "the constants follow the manual's mnemonics")]

use crate::Type;

/// D = A × B + C in each of several blocks, where C and D are square.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mfma {
    /// Of A and B.
    pub element: Element,
    /// The rows and columns of D.
    pub size: u8,
    /// The terms of each sum.
    pub depth: u8,
    pub blocks: u8,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Element {
    I8,
    F16,
    BF16,
    F32,
    F64,
}

impl Element {
    pub fn bits(self) -> usize {
        match self {
            Self::I8 => 8,
            Self::F16 | Self::BF16 => 16,
            Self::F32 => 32,
            Self::F64 => 64,
        }
    }
}

impl Mfma {
    /// The elements that each lane holds of A or B, and of C or D.
    pub fn items(self) -> [usize; 2] {
        let rows = usize::from(self.size) * usize::from(self.blocks);
        [self.depth, self.size].map(|columns| rows * usize::from(columns) / 64)
    }

    /// The types of A and B, and of C and D.
    pub(crate) fn types(self) -> [Type; 2] {
        let ([factor, sum], bits) = (self.items(), self.element.bits());
        [factor * bits, sum * bits.max(32)].map(|bits| match bits {
            32 => Type::B32,
            64 => Type::B64,
            128 => Type::B128,
            256 => Type::B256,
            512 => Type::B512,
            _ => Type::B1024,
        })
    }
}

const fn mfma(element: Element, size: u8, depth: u8, blocks: u8) -> Mfma {
    Mfma { element, size, depth, blocks }
}

pub const bf16_4x2_16b: Mfma = mfma(Element::BF16, 4, 2, 16);
pub const bf16_4x4_16b: Mfma = mfma(Element::BF16, 4, 4, 16);
pub const bf16_16x2_4b: Mfma = mfma(Element::BF16, 16, 2, 4);
pub const bf16_16x4_4b: Mfma = mfma(Element::BF16, 16, 4, 4);
pub const bf16_16x8: Mfma = mfma(Element::BF16, 16, 8, 1);
pub const bf16_16x16: Mfma = mfma(Element::BF16, 16, 16, 1);
pub const bf16_32x2_2b: Mfma = mfma(Element::BF16, 32, 2, 2);
pub const bf16_32x4: Mfma = mfma(Element::BF16, 32, 4, 1);
pub const bf16_32x4_2b: Mfma = mfma(Element::BF16, 32, 4, 2);
pub const bf16_32x8: Mfma = mfma(Element::BF16, 32, 8, 1);
pub const f16_4x4_16b: Mfma = mfma(Element::F16, 4, 4, 16);
pub const f16_16x4_4b: Mfma = mfma(Element::F16, 16, 4, 4);
pub const f16_16x16: Mfma = mfma(Element::F16, 16, 16, 1);
pub const f16_32x4_2b: Mfma = mfma(Element::F16, 32, 4, 2);
pub const f16_32x8: Mfma = mfma(Element::F16, 32, 8, 1);
pub const f32_4x1_16b: Mfma = mfma(Element::F32, 4, 1, 16);
pub const f32_16x1_4b: Mfma = mfma(Element::F32, 16, 1, 4);
pub const f32_16x4: Mfma = mfma(Element::F32, 16, 4, 1);
pub const f32_32x1_2b: Mfma = mfma(Element::F32, 32, 1, 2);
pub const f32_32x2: Mfma = mfma(Element::F32, 32, 2, 1);
pub const f64_4x4_4b: Mfma = mfma(Element::F64, 4, 4, 4);
pub const f64_16x4: Mfma = mfma(Element::F64, 16, 4, 1);
pub const i8_4x4_16b: Mfma = mfma(Element::I8, 4, 4, 16);
pub const i8_16x4_4b: Mfma = mfma(Element::I8, 16, 4, 4);
pub const i8_16x16: Mfma = mfma(Element::I8, 16, 16, 1);
pub const i8_16x32: Mfma = mfma(Element::I8, 16, 32, 1);
pub const i8_32x4_2b: Mfma = mfma(Element::I8, 32, 4, 2);
pub const i8_32x8: Mfma = mfma(Element::I8, 32, 8, 1);
pub const i8_32x16: Mfma = mfma(Element::I8, 32, 16, 1);
