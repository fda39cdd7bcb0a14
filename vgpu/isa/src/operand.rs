//! Operands and their types.

/// Numbers of the scalar registers that have names. They are gfx11's codes, on every generation.
pub mod sgpr {
    /// One past the last general register.
    pub const GENERAL: u8 = 106;
    pub const VCC: u8 = 106;
    pub const VCC_HI: u8 = 107;
    pub const TTMP0: u8 = 108;
    /// Reads as zero at any width and drops writes.
    pub const NULL: u8 = 124;
    pub const M0: u8 = 125;
    pub const EXEC: u8 = 126;
    pub const EXEC_HI: u8 = 127;
    /// Two pairs that have codes only on gfx9.
    pub const FLAT_SCRATCH: u8 = 160;
    pub const XNACK_MASK: u8 = 162;
    pub const SCC: u8 = 253;
}

/// How an operand's bits are read. `B` is an integer of either sign or plain bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    B16,
    F16,
    BF16,
    B16x2,
    F16x2,
    BF16x2,
    B32,
    F32,
    B64,
    /// Differs from `B64` only in that a literal is sign-extended.
    I64,
    F64,
    F32x2,
    B128,
    B256,
    B512,
    B1024,
    /// One bit per lane, in a scalar register.
    Mask,
    /// The same for 64 lanes, in two.
    WideMask,
}

impl Type {
    pub fn registers(self) -> u8 {
        match self {
            Self::B64 | Self::I64 | Self::F64 | Self::F32x2 | Self::WideMask => 2,
            Self::B128 => 4,
            Self::B256 => 8,
            Self::B512 => 16,
            Self::B1024 => 32,
            _ => 1,
        }
    }

    pub fn is_mask(self) -> bool {
        matches!(self, Self::Mask | Self::WideMask)
    }

    /// Whether the operand takes half a register.
    pub fn is_short(self) -> bool {
        matches!(self, Self::B16 | Self::F16 | Self::BF16)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Sgpr(u8),
    Vgpr(u8),
    Agpr(u8),
    /// An inline constant from -16 to 64.
    Integer(i8),
    /// An inline constant: an index into [`INLINE_FLOATS`].
    Float(u8),
    Literal(u32),
    Aperture(Aperture),
}

/// The ends of the address ranges in which flat instructions reach LDS and scratch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aperture {
    SharedBase,
    SharedLimit,
    PrivateBase,
    PrivateLimit,
}

/// The inline float constants as f64 and as f16 bits. The last is 1/2π.
pub const INLINE_FLOATS: [(f64, u16); 9] = [
    (0.5, 0x3800),
    (-0.5, 0xb800),
    (1.0, 0x3c00),
    (-1.0, 0xbc00),
    (2.0, 0x4000),
    (-2.0, 0xc000),
    (4.0, 0x4400),
    (-4.0, 0xc400),
    (f64::from_bits(0x3fc4_5f30_6dc9_c882), 0x3118),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    pub place: Place,
    pub ty: Type,
    /// Takes the high half of the register (`op_sel`). In a packed operation, for the low result.
    pub high: bool,
    pub neg: bool,
    pub abs: bool,
}

impl Operand {
    pub fn new(place: Place, ty: Type) -> Self {
        Self { place, ty, high: false, neg: false, abs: false }
    }

    /// The bits of an inline constant or literal, before modifiers.
    pub fn constant(&self) -> Option<u64> {
        Some(match (self.place, self.ty) {
            (Place::Integer(value), _) => value as u64,
            (Place::Float(index), ty) => {
                let (double, half) = INLINE_FLOATS[usize::from(index)];
                match ty {
                    Type::F16 | Type::F16x2 => half.into(),
                    Type::BF16 | Type::BF16x2 => ((double as f32).to_bits() >> 16).into(),
                    Type::B64 | Type::I64 | Type::F64 => double.to_bits(),
                    _ => (double as f32).to_bits().into(),
                }
            }
            (Place::Literal(bits), Type::F64) => u64::from(bits) << 32,
            (Place::Literal(bits), Type::I64) => bits as i32 as u64,
            (Place::Literal(bits), _) => bits.into(),
            (Place::Sgpr(_) | Place::Vgpr(_) | Place::Agpr(_) | Place::Aperture(_), _) => {
                return None;
            }
        })
    }

    pub fn registers(&self) -> Option<Registers> {
        match self.place {
            Place::Sgpr(first) => Some(Registers::scalar(first, self.ty.registers())),
            Place::Vgpr(first) if self.ty.is_short() => {
                Some(Registers::vector(first, 1).only(if self.high {
                    Half::High
                } else {
                    Half::Low
                }))
            }
            Place::Vgpr(first) => Some(Registers::vector(first, self.ty.registers())),
            Place::Agpr(first) => Some(Registers {
                file: File::Accumulator,
                ..Registers::vector(first, self.ty.registers())
            }),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum File {
    Scalar,
    Vector,
    /// CDNA's second vector file, which matrix and memory instructions can use.
    Accumulator,
}

/// A part of a vector register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Half {
    Whole,
    Low,
    High,
}

/// Consecutive registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Registers {
    pub file: File,
    pub first: u8,
    pub count: u8,
    /// A vector register may be used only in part.
    pub half: Half,
}

impl Registers {
    pub const fn scalar(first: u8, count: u8) -> Self {
        Self {
            file: File::Scalar,
            first,
            count: if matches!(first, sgpr::NULL | sgpr::SCC) { 1 } else { count },
            half: Half::Whole,
        }
    }

    pub fn vector(first: u8, count: u8) -> Self {
        Self { file: File::Vector, first, count, half: Half::Whole }
    }

    pub fn only(self, half: Half) -> Self {
        Self { half, ..self }
    }

    pub fn numbers(self) -> std::ops::Range<usize> {
        usize::from(self.first)..usize::from(self.first) + usize::from(self.count)
    }

    pub fn overlaps(self, other: Self) -> bool {
        let (ours, theirs) = (self.numbers(), other.numbers());
        self.file == other.file && ours.start < theirs.end && theirs.start < ours.end
    }
}
