//! PTX's fundamental types and state spaces.

/// How the bits of a [`Type`] are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Predicate,
    Bits,
    Unsigned,
    Signed,
    Float,
    /// A texture, sampler or surface reference.
    Opaque,
}

macro_rules! types {
    ($($variant:ident $name:literal $class:ident $bits:literal $count:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Type { $($variant,)* }

        impl Type {
            /// The type with this name, written without its dot.
            pub fn named(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub fn class(self) -> Class {
                match self { $(Self::$variant => Class::$class,)* }
            }

            /// The width of the whole value, all packed elements together.
            pub fn bits(self) -> u32 {
                match self { $(Self::$variant => $bits,)* }
            }

            /// How many elements are packed in one value.
            pub fn packed(self) -> u32 {
                match self { $(Self::$variant => $count,)* }
            }
        }
    };
}

types! {
    Pred "pred" Predicate 1 1,
    B1 "b1" Bits 1 1,
    B8 "b8" Bits 8 1,
    B16 "b16" Bits 16 1,
    B32 "b32" Bits 32 1,
    B64 "b64" Bits 64 1,
    B128 "b128" Bits 128 1,
    U2 "u2" Unsigned 2 1,
    U4 "u4" Unsigned 4 1,
    U8 "u8" Unsigned 8 1,
    U16 "u16" Unsigned 16 1,
    U32 "u32" Unsigned 32 1,
    U64 "u64" Unsigned 64 1,
    U16x2 "u16x2" Unsigned 32 2,
    S2 "s2" Signed 2 1,
    S4 "s4" Signed 4 1,
    S8 "s8" Signed 8 1,
    S16 "s16" Signed 16 1,
    S32 "s32" Signed 32 1,
    S64 "s64" Signed 64 1,
    S16x2 "s16x2" Signed 32 2,
    F16 "f16" Float 16 1,
    F16x2 "f16x2" Float 32 2,
    Bf16 "bf16" Float 16 1,
    Bf16x2 "bf16x2" Float 32 2,
    Tf32 "tf32" Float 32 1,
    F32 "f32" Float 32 1,
    F32x2 "f32x2" Float 64 2,
    F64 "f64" Float 64 1,
    E4m3 "e4m3" Float 8 1,
    E5m2 "e5m2" Float 8 1,
    E4m3x2 "e4m3x2" Float 16 2,
    E5m2x2 "e5m2x2" Float 16 2,
    TexRef "texref" Opaque 64 1,
    SamplerRef "samplerref" Opaque 64 1,
    SurfRef "surfref" Opaque 64 1,
}

impl Type {
    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    pub fn is_signed(self) -> bool {
        self.class() == Class::Signed
    }

    pub fn is_float(self) -> bool {
        self.class() == Class::Float
    }
}

/// Where a variable lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Reg,
    Param,
    Local,
    Shared,
    Global,
    Const,
}

impl Space {
    /// The space with this name, written without its dot.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "reg" => Self::Reg,
            "param" => Self::Param,
            "local" => Self::Local,
            "shared" => Self::Shared,
            "global" => Self::Global,
            "const" => Self::Const,
            _ => return None,
        })
    }
}
