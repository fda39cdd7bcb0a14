//! What instructions do, whatever their encoding. An operation is named after its mnemonic on gfx11,
//! or on the first generation that has it.

use crate::Type;

/// The operands of an ALU operation.
#[derive(Clone, Copy, Debug)]
pub struct Signature {
    pub name: &'static str,
    pub sources: &'static [Type],
    pub result: Option<Type>,
    pub special: Option<Trait>,
}

/// What sets an ALU operation apart from those that only map sources to a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trait {
    /// The last source is the destination.
    Accumulates,
    /// The second source is a literal.
    LiteralFactor,
    /// The third source is a literal.
    LiteralAddend,
    /// A second result holds one bit per lane.
    WritesMask,
    /// The result goes to a scalar register.
    WritesScalar,
    /// Runs in the transcendental unit.
    Transcendental,
    /// Multiplies matrices that are spread over the wave.
    Matrix,
}

macro_rules! alu_operations {
    (@optional) => { None };
    (@optional $value:expr) => { Some($value) };
    (
        $(#[$doc:meta])* $table:ident;
        $($name:ident($($source:ident),*) $(-> $result:ident)? $([$special:ident])?;)*
    ) => {
        $(#[$doc])*
        #[allow(non_camel_case_types, reason = "the variants are the manual's mnemonics")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $table {
            $($name,)*
        }

        impl $table {
            pub fn signature(self) -> &'static super::Signature {
                match self {
                    $(Self::$name => &super::Signature {
                        name: stringify!($name),
                        sources: &[$(crate::Type::$source),*],
                        result: alu_operations!(@optional $(crate::Type::$result)?),
                        special: alu_operations!(@optional $(super::Trait::$special)?),
                    },)*
                }
            }
        }
    };
}

pub(crate) mod matrix;
pub(crate) mod memory;
mod scalar;
mod vector;

pub use matrix::{Element, Mfma};
pub use scalar::ScalarOp;
pub use vector::VectorOp;
