//! cuBLASLt's descriptors, which are all lists of numbered attributes.

use library_common::object::{HasHandle, RawHandle};
use library_common::{
    Argument, Error, MaybeOut, Object, Out, Result, Shared, Untyped, ensure, object, unsupported,
};
use library_types::cublas::*;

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

struct Attribute {
    kind: Kind,
    name: &'static str,
    number: u32,
    bytes: usize,
    default: i64,
    usage: Use,
}

/// One of NVIDIA's enumerations of attributes. Each kind of descriptor has its own.
pub trait Name: Copy {
    const KIND: Kind;

    fn number(self) -> u32;
}

/// An attribute as an argument.
pub struct Named<N>(N);

impl<N: Name> Argument<'_, N, Error> for Named<N> {
    unsafe fn from_raw(&name: &N) -> Result<Self> {
        Ok(Self(name))
    }
}

/// A row has an attribute, its size in bytes, its default value, and what we do with it.
macro_rules! attributes {
    ($($kind:ident($type:ty) { $($name:ident: $bytes:literal, $default:expr, $usage:ident;)* })*) => {
        $(impl Name for $type {
            const KIND: Kind = Kind::$kind;

            fn number(self) -> u32 {
                self.0
            }
        })*

        const ATTRIBUTES: &[Attribute] = &[$($(Attribute {
            kind: Kind::$kind,
            name: stringify!($name),
            number: { let name: $type = $name; name.0 },
            bytes: $bytes,
            default: $default as i64,
            usage: Use::$usage,
        },)*)*];
    };
}

const ANY_REDUCTION: cublasLtReductionScheme_t = CUBLASLT_REDUCTION_SCHEME_MASK;

attributes! {
    MatrixLayout(cublasLtMatrixLayoutAttribute_t) {
        CUBLASLT_MATRIX_LAYOUT_TYPE: 4, 0, Read;
        CUBLASLT_MATRIX_LAYOUT_ORDER: 4, 0, Read;
        CUBLASLT_MATRIX_LAYOUT_ROWS: 8, 0, Read;
        CUBLASLT_MATRIX_LAYOUT_COLS: 8, 0, Read;
        CUBLASLT_MATRIX_LAYOUT_LD: 8, 0, Read;
        CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT: 4, 1, Read;
        CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET: 8, 0, Read;
        CUBLASLT_MATRIX_LAYOUT_PLANE_OFFSET: 8, 0, Fixed;
        CUBLASLT_MATRIX_LAYOUT_BATCH_MODE: 4, 0, Read;
    }
    MatmulDesc(cublasLtMatmulDescAttributes_t) {
        CUBLASLT_MATMUL_DESC_COMPUTE_TYPE: 4, 0, Read;
        CUBLASLT_MATMUL_DESC_SCALE_TYPE: 4, 0, Read;
        CUBLASLT_MATMUL_DESC_POINTER_MODE: 4, 0, Read;
        CUBLASLT_MATMUL_DESC_TRANSA: 4, 0, Read;
        CUBLASLT_MATMUL_DESC_TRANSB: 4, 0, Read;
        CUBLASLT_MATMUL_DESC_TRANSC: 4, 0, Fixed;
        CUBLASLT_MATMUL_DESC_FILL_MODE: 4, CUBLAS_FILL_MODE_FULL.0, Fixed;
        CUBLASLT_MATMUL_DESC_EPILOGUE: 4, CUBLASLT_EPILOGUE_DEFAULT.0, Read;
        CUBLASLT_MATMUL_DESC_BIAS_POINTER: 8, 0, Read;
        CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE: 8, 0, Read;
        CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER: 8, 0, Read;
        CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD: 8, 0, Read;
        CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE: 8, 0, Read;
        CUBLASLT_MATMUL_DESC_ALPHA_VECTOR_BATCH_STRIDE: 8, 0, Read;
        CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET: 4, 0, Hint;
        CUBLASLT_MATMUL_DESC_A_SCALE_POINTER: 8, 0, Fixed;
        CUBLASLT_MATMUL_DESC_B_SCALE_POINTER: 8, 0, Fixed;
        CUBLASLT_MATMUL_DESC_C_SCALE_POINTER: 8, 0, Fixed;
        CUBLASLT_MATMUL_DESC_D_SCALE_POINTER: 8, 0, Fixed;
        CUBLASLT_MATMUL_DESC_AMAX_D_POINTER: 8, 0, Fixed;
        CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE: 4, -1, Read;
        CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_POINTER: 8, 0, Fixed;
        CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_AMAX_POINTER: 8, 0, Fixed;
        CUBLASLT_MATMUL_DESC_FAST_ACCUM: 1, 0, Hint;
        CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE: 4, -1, Read;
        CUBLASLT_MATMUL_DESC_A_SCALE_MODE: 4, 0, Fixed;
        CUBLASLT_MATMUL_DESC_B_SCALE_MODE: 4, 0, Fixed;
        CUBLASLT_MATMUL_DESC_C_SCALE_MODE: 4, 0, Fixed;
        CUBLASLT_MATMUL_DESC_D_SCALE_MODE: 4, 0, Fixed;
        CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_MODE: 4, 0, Fixed;
        CUBLASLT_MATMUL_DESC_D_OUT_SCALE_POINTER: 8, 0, Fixed;
        CUBLASLT_MATMUL_DESC_D_OUT_SCALE_MODE: 4, 0, Fixed;
    }
    MatmulPreference(cublasLtMatmulPreferenceAttributes_t) {
        CUBLASLT_MATMUL_PREF_SEARCH_MODE: 4, 0, Hint;
        CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES: 8, 0, Hint;
        CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK: 4, ANY_REDUCTION.0, Hint;
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES: 4, 256, Hint;
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES: 4, 256, Hint;
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES: 4, 256, Hint;
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES: 4, 256, Hint;
        CUBLASLT_MATMUL_PREF_MAX_WAVES_COUNT: 4, 0, Hint;
        CUBLASLT_MATMUL_PREF_IMPL_MASK: 8, -1, Hint;
    }
    MatrixTransformDesc(cublasLtMatrixTransformDescAttributes_t) {
        CUBLASLT_MATRIX_TRANSFORM_DESC_SCALE_TYPE: 4, 0, Read;
        CUBLASLT_MATRIX_TRANSFORM_DESC_POINTER_MODE: 4, 0, Read;
        CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSA: 4, 0, Read;
        CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSB: 4, 0, Read;
    }
}

fn position<N: Name>(name: N) -> Option<usize> {
    ATTRIBUTES.iter().position(|row| row.kind == N::KIND && row.number == name.number())
}

#[derive(Clone)]
pub struct Descriptor {
    kind: Kind,
    /// In the order of [`ATTRIBUTES`].
    values: [i64; ATTRIBUTES.len()],
}
object!(
    Descriptor,
    InvalidValue,
    cublasLtMatrixLayout_t,
    cublasLtMatmulDesc_t,
    cublasLtMatmulPreference_t,
    cublasLtMatrixTransformDesc_t
);

impl Descriptor {
    fn new<N: Name>(given: &[(N, i64)]) -> Self {
        let mut values = std::array::from_fn(|index| ATTRIBUTES[index].default);
        for &(name, value) in given {
            values[position(name).expect("the table has it")] = value;
        }
        Self { kind: N::KIND, values }
    }

    /// Checks that it is of this kind, and asks for nothing that we lack.
    pub fn check(&self, kind: Kind) -> Result {
        ensure(self.kind == kind)?;
        let mut all = ATTRIBUTES.iter().zip(self.values);
        match all
            .find(|(attribute, value)| attribute.usage == Use::Fixed && attribute.default != *value)
        {
            Some((attribute, _)) => unsupported(format_args!("the attribute {}", attribute.name)),
            None => Ok(()),
        }
    }

    pub fn get(&self, name: impl Name) -> i64 {
        self.values[position(name).expect("the table has it")]
    }

    /// The value of an attribute that holds an enumeration.
    pub fn code(&self, name: impl Name) -> u32 {
        self.get(name) as u32
    }

    fn position<N: Name>(&self, name: N) -> Result<usize> {
        position(name).filter(|_| self.kind == N::KIND).ok_or(Error::InvalidValue)
    }

    /// The program owns the memory, and never says when it is done with it. So its address is
    /// the handle.
    fn place<T>(self, memory: *mut T, bytes: usize) -> Result
    where
        Self: HasHandle<*mut T>,
    {
        ensure(!memory.is_null() && bytes >= size_of::<cublasLtMatrixLayoutOpaque_t>())?;
        self.register_as(memory.number())
    }
}

/// Reads an integer of up to 8 bytes.
pub unsafe fn read(buffer: Untyped, given: usize, bytes: usize) -> Result<i64> {
    ensure(given == bytes)?;
    let value = buffer
        .list::<u8>()
        .read(bytes)?
        .into_iter()
        .rfold(0, |value, byte| value << 8 | i64::from(byte));
    Ok(value << (64 - 8 * bytes) >> (64 - 8 * bytes))
}

/// With no room, it only says how much is needed.
pub unsafe fn write(
    value: i64,
    bytes: usize,
    buffer: Untyped,
    room: usize,
    written: MaybeOut<usize>,
) -> Result {
    written.set(bytes);
    ensure(room == 0 || room >= bytes)?;
    buffer.out_list().fill(bytes.min(room), value.to_le_bytes())
}

pub unsafe fn set<N: Name>(
    descriptor: Shared<Descriptor>,
    Named(name): Named<N>,
    buffer: Untyped,
    bytes: usize,
) -> Result {
    let mut descriptor = descriptor.lock();
    let position = descriptor.position(name)?;
    descriptor.values[position] = read(buffer, bytes, ATTRIBUTES[position].bytes)?;
    Ok(())
}

pub unsafe fn get<N: Name>(
    descriptor: Descriptor,
    Named(name): Named<N>,
    buffer: Untyped,
    room: usize,
    written: MaybeOut<usize>,
) -> Result {
    let position = descriptor.position(name)?;
    write(descriptor.values[position], ATTRIBUTES[position].bytes, buffer, room, written)
}

/// Defines the two ways to make a kind of descriptor: in our memory, and in the program's.
macro_rules! constructors {
    ($($create:ident, $init:ident($raw:ty $(, $parameter:ident: $type:ty)*) => $made:expr;)*) => {$(
        pub fn $create(out: Out<$raw>, $($parameter: $type),*) -> Result {
            $made.register(out)
        }

        pub fn $init(memory: $raw, bytes: usize, $($parameter: $type),*) -> Result {
            $made.place(memory, bytes)
        }
    )*};
}

constructors! {
    create_layout, init_layout(
        cublasLtMatrixLayout_t, ty: cudaDataType, rows: u64, columns: u64, leading: i64
    ) => Descriptor::new(&[
            (CUBLASLT_MATRIX_LAYOUT_TYPE, ty.0.into()),
            (CUBLASLT_MATRIX_LAYOUT_ROWS, rows as i64),
            (CUBLASLT_MATRIX_LAYOUT_COLS, columns as i64),
            (CUBLASLT_MATRIX_LAYOUT_LD, leading),
        ]);
    create_matmul, init_matmul(cublasLtMatmulDesc_t, compute: cublasComputeType_t, scale: cudaDataType)
        => Descriptor::new(&[
            (CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, compute.0.into()),
            (CUBLASLT_MATMUL_DESC_SCALE_TYPE, scale.0.into()),
        ]);
    create_preference, init_preference(cublasLtMatmulPreference_t)
        => Descriptor::new::<cublasLtMatmulPreferenceAttributes_t>(&[]);
    create_transform, init_transform(cublasLtMatrixTransformDesc_t, scale: cudaDataType)
        => Descriptor::new(&[(CUBLASLT_MATRIX_TRANSFORM_DESC_SCALE_TYPE, scale.0.into())]);
}
