//! Types of values.

/// AMDGPU's address spaces, with its numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    Generic = 0,
    Global = 1,
    Shared = 3,
    Constant = 4,
    Private = 5,
}

impl Space {
    /// Whether an address here is the same number as the generic address of the same byte.
    pub const fn is_flat(self) -> bool {
        !matches!(self, Self::Shared | Self::Private)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Kind {
    #[default]
    Void,
    Int,
    Float,
    Pointer(Space),
}

/// A scalar, or a vector of `len` of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ty {
    pub kind: Kind,
    /// The width of one element.
    pub bits: u8,
    pub len: u8,
}

impl Default for Ty {
    fn default() -> Self {
        Self::VOID
    }
}

impl Ty {
    pub const VOID: Self = Self { kind: Kind::Void, bits: 0, len: 1 };
    pub const I1: Self = Self::int(1);
    pub const I16: Self = Self::int(16);
    pub const I32: Self = Self::int(32);
    pub const I64: Self = Self::int(64);
    pub const F16: Self = Self::float(16);
    pub const F32: Self = Self::float(32);
    pub const F64: Self = Self::float(64);

    pub const fn int(bits: u32) -> Self {
        Self { kind: Kind::Int, bits: bits as u8, len: 1 }
    }

    pub const fn float(bits: u32) -> Self {
        Self { kind: Kind::Float, bits: bits as u8, len: 1 }
    }

    pub const fn pointer(space: Space) -> Self {
        Self { kind: Kind::Pointer(space), bits: if space.is_flat() { 64 } else { 32 }, len: 1 }
    }

    pub const fn times(self, len: u32) -> Self {
        Self { len: len as u8, ..self }
    }

    pub fn element(self) -> Self {
        self.times(1)
    }

    /// The width of one element.
    pub fn width(self) -> u32 {
        self.bits.into()
    }

    pub fn total_bits(self) -> u32 {
        self.width() * u32::from(self.len)
    }

    pub fn bytes(self) -> u32 {
        self.total_bits().div_ceil(8)
    }

    /// Integers of the same width and number.
    pub fn as_int(self) -> Self {
        Self { kind: Kind::Int, ..self }
    }

    pub fn is_int(self) -> bool {
        self.kind == Kind::Int
    }

    pub fn is_float(self) -> bool {
        self.kind == Kind::Float
    }

    pub fn space(self) -> Option<Space> {
        match self.kind {
            Kind::Pointer(space) => Some(space),
            Kind::Void | Kind::Int | Kind::Float => None,
        }
    }

    /// The bits that a constant of this type can have set.
    pub fn mask(self) -> u64 {
        u64::MAX >> 64u32.saturating_sub(self.width().max(1))
    }

    /// The fraction bits of a floating-point type.
    pub fn fraction_bits(self) -> u32 {
        match self.bits {
            16 => 10,
            32 => 23,
            _ => 52,
        }
    }
}
