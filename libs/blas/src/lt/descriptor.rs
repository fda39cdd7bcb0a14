//! cuBLASLt's descriptors, which are all lists of numbered attributes.

use library_common::handle::Shared;
use library_common::{
    Error, MaybeOut, Object, Out, Raw, Result, Untyped, ensure, object, unsupported,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    MatrixLayout,
    MatmulDesc,
    MatmulPreference,
    MatrixTransformDesc,
}

#[derive(Clone, Copy, PartialEq)]
enum Use {
    /// Whoever takes the descriptor reads it.
    Read,
    /// It only steers NVIDIA's choice of kernel.
    Hint,
    /// Only its default is supported.
    Fixed,
}

pub struct Attribute {
    kind: Kind,
    name: &'static str,
    number: i32,
    bytes: usize,
    default: i64,
    usage: Use,
}

macro_rules! attributes {
    ($($kind:ident { $($name:ident = $number:literal: $bytes:literal, $default:literal, $usage:ident;)* })*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        #[derive(Clone, Copy)]
        pub enum Name {
            $($($name,)*)*
        }

        const ATTRIBUTES: &[Attribute] = &[$($(Attribute {
            kind: Kind::$kind,
            name: stringify!($name),
            number: $number,
            bytes: $bytes,
            default: $default,
            usage: Use::$usage,
        },)*)*];
    };
}

attributes! {
    MatrixLayout {
        TYPE = 0: 4, 0, Read;
        ORDER = 1: 4, 0, Read;
        ROWS = 2: 8, 0, Read;
        COLS = 3: 8, 0, Read;
        LD = 4: 8, 0, Read;
        BATCH_COUNT = 5: 4, 1, Read;
        STRIDED_BATCH_OFFSET = 6: 8, 0, Read;
        PLANE_OFFSET = 7: 8, 0, Fixed;
        BATCH_MODE = 8: 4, 0, Read;
    }
    MatmulDesc {
        COMPUTE_TYPE = 0: 4, 0, Read;
        SCALE_TYPE = 1: 4, 0, Read;
        POINTER_MODE = 2: 4, 0, Read;
        TRANSA = 3: 4, 0, Read;
        TRANSB = 4: 4, 0, Read;
        TRANSC = 5: 4, 0, Fixed;
        FILL_MODE = 6: 4, 2, Fixed;
        EPILOGUE = 7: 4, 1, Read;
        BIAS_POINTER = 8: 8, 0, Read;
        BIAS_BATCH_STRIDE = 10: 8, 0, Read;
        EPILOGUE_AUX_POINTER = 11: 8, 0, Read;
        EPILOGUE_AUX_LD = 12: 8, 0, Read;
        EPILOGUE_AUX_BATCH_STRIDE = 13: 8, 0, Read;
        ALPHA_VECTOR_BATCH_STRIDE = 14: 8, 0, Read;
        SM_COUNT_TARGET = 15: 4, 0, Hint;
        A_SCALE_POINTER = 17: 8, 0, Fixed;
        B_SCALE_POINTER = 18: 8, 0, Fixed;
        C_SCALE_POINTER = 19: 8, 0, Fixed;
        D_SCALE_POINTER = 20: 8, 0, Fixed;
        AMAX_D_POINTER = 21: 8, 0, Fixed;
        EPILOGUE_AUX_DATA_TYPE = 22: 4, -1, Read;
        EPILOGUE_AUX_SCALE_POINTER = 23: 8, 0, Fixed;
        EPILOGUE_AUX_AMAX_POINTER = 24: 8, 0, Fixed;
        FAST_ACCUM = 25: 1, 0, Hint;
        BIAS_DATA_TYPE = 26: 4, -1, Read;
        A_SCALE_MODE = 31: 4, 0, Fixed;
        B_SCALE_MODE = 32: 4, 0, Fixed;
        C_SCALE_MODE = 33: 4, 0, Fixed;
        D_SCALE_MODE = 34: 4, 0, Fixed;
        EPILOGUE_AUX_SCALE_MODE = 35: 4, 0, Fixed;
        D_OUT_SCALE_POINTER = 36: 8, 0, Fixed;
        D_OUT_SCALE_MODE = 37: 4, 0, Fixed;
    }
    MatmulPreference {
        SEARCH_MODE = 0: 4, 0, Hint;
        MAX_WORKSPACE_BYTES = 1: 8, 0, Hint;
        REDUCTION_SCHEME_MASK = 3: 4, 7, Hint;
        MIN_ALIGNMENT_A_BYTES = 5: 4, 256, Hint;
        MIN_ALIGNMENT_B_BYTES = 6: 4, 256, Hint;
        MIN_ALIGNMENT_C_BYTES = 7: 4, 256, Hint;
        MIN_ALIGNMENT_D_BYTES = 8: 4, 256, Hint;
        MAX_WAVES_COUNT = 9: 4, 0, Hint;
        IMPL_MASK = 12: 8, -1, Hint;
    }
    MatrixTransformDesc {
        TRANSFORM_SCALE_TYPE = 0: 4, 0, Read;
        TRANSFORM_POINTER_MODE = 1: 4, 0, Read;
        TRANSFORM_TRANSA = 2: 4, 0, Read;
        TRANSFORM_TRANSB = 3: 4, 0, Read;
    }
}

#[derive(Clone)]
pub struct Descriptor {
    kind: Kind,
    /// By [`Name`].
    values: [i64; ATTRIBUTES.len()],
}
object!(Descriptor, InvalidValue);

impl Descriptor {
    fn new(kind: Kind, given: &[(Name, i64)]) -> Self {
        let mut values = std::array::from_fn(|index| ATTRIBUTES[index].default);
        given.iter().for_each(|&(name, value)| values[name as usize] = value);
        Self { kind, values }
    }

    /// Checks that it is of this kind, and asks for nothing that we lack.
    pub(crate) fn check(&self, kind: Kind) -> Result {
        ensure(self.kind == kind)?;
        let mut all = ATTRIBUTES.iter().zip(self.values);
        match all
            .find(|(attribute, value)| attribute.usage == Use::Fixed && attribute.default != *value)
        {
            Some((attribute, _)) => unsupported(format_args!("the attribute {}", attribute.name)),
            None => Ok(()),
        }
    }

    pub(crate) fn get(&self, name: Name) -> i64 {
        self.values[name as usize]
    }

    pub(crate) fn code(&self, name: Name) -> i32 {
        self.get(name) as i32
    }

    fn position(&self, kind: Kind, number: i32) -> Result<usize> {
        let is_it = |attribute: &Attribute| attribute.kind == kind && attribute.number == number;
        ATTRIBUTES.iter().position(is_it).filter(|_| self.kind == kind).ok_or(Error::InvalidValue)
    }

    /// The program owns the memory, and never says when it is done with it. So its address is the handle.
    fn place(self, memory: Raw, bytes: u64) -> Result {
        ensure(!memory.is_null() && bytes >= 64).map(|()| self.register_as(memory))
    }
}

/// Reads an integer of up to 8 bytes.
pub(crate) fn read(buffer: Untyped, given: u64, bytes: usize) -> Result<i64> {
    ensure(given == bytes as u64)?;
    let value = buffer
        .list::<u8>()
        .read(bytes)?
        .into_iter()
        .rfold(0, |value, byte| value << 8 | i64::from(byte));
    Ok(value << (64 - 8 * bytes) >> (64 - 8 * bytes))
}

/// With no room, it only says how much is needed.
pub(crate) fn write(
    value: i64,
    bytes: usize,
    buffer: Untyped,
    room: u64,
    written: MaybeOut<u64>,
) -> Result {
    written.set(bytes as u64);
    ensure(room == 0 || room >= bytes as u64)?;
    buffer.list().fill(bytes.min(room as usize), value.to_le_bytes())
}

pub fn set(
    kind: Kind,
    descriptor: Shared<Descriptor>,
    number: i32,
    buffer: Untyped,
    bytes: u64,
) -> Result {
    let mut descriptor = descriptor.lock();
    let position = descriptor.position(kind, number)?;
    descriptor.values[position] = read(buffer, bytes, ATTRIBUTES[position].bytes)?;
    Ok(())
}

pub fn get(
    kind: Kind,
    descriptor: Descriptor,
    number: i32,
    buffer: Untyped,
    room: u64,
    written: MaybeOut<u64>,
) -> Result {
    let position = descriptor.position(kind, number)?;
    write(descriptor.values[position], ATTRIBUTES[position].bytes, buffer, room, written)
}

macro_rules! constructors {
    ($($create:ident $init:ident $kind:ident($($parameter:ident: $type:ty => $name:ident),*);)*) => {$(
        pub fn $create(out: Out<Raw>, $($parameter: $type),*) -> Result {
            out.set(Descriptor::new(Kind::$kind, &[$((Name::$name, $parameter as i64)),*]).register())
        }

        pub fn $init(memory: Raw, bytes: u64, $($parameter: $type),*) -> Result {
            Descriptor::new(Kind::$kind, &[$((Name::$name, $parameter as i64)),*]).place(memory, bytes)
        }
    )*};
}

constructors! {
    create_layout init_layout MatrixLayout(ty: i32 => TYPE, rows: u64 => ROWS, columns: u64 => COLS, leading: i64 => LD);
    create_matmul init_matmul MatmulDesc(compute: i32 => COMPUTE_TYPE, scale: i32 => SCALE_TYPE);
    create_preference init_preference MatmulPreference();
    create_transform init_transform MatrixTransformDesc(scale: i32 => TRANSFORM_SCALE_TYPE);
}
