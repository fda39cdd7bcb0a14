//! The types of matrix elements, and the scalars that multiply them.

use std::ffi::c_void;

use half::{bf16, f16};
use library_types::cuda::*;

use crate::{Argument, Error, Result, Stream, Untyped, unsupported};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// Only in a kernel's registers.
    Bool,
    I8,
    U8,
    I32,
    I64,
    F16,
    Bf16,
    F32,
    F64,
    /// Complex, with parts of this many bits.
    C16,
    CBf16,
    C32,
    C64,
}

const CODES: [(Type, cudaDataType); 12] = [
    (Type::F32, CUDA_R_32F),
    (Type::F64, CUDA_R_64F),
    (Type::F16, CUDA_R_16F),
    (Type::I8, CUDA_R_8I),
    (Type::C32, CUDA_C_32F),
    (Type::C64, CUDA_C_64F),
    (Type::C16, CUDA_C_16F),
    (Type::U8, CUDA_R_8U),
    (Type::I32, CUDA_R_32I),
    (Type::Bf16, CUDA_R_16BF),
    (Type::CBf16, CUDA_C_16BF),
    (Type::I64, CUDA_R_64I),
];

const COMPLEX: [(Type, Type); 4] = [
    (Type::F16, Type::C16),
    (Type::Bf16, Type::CBf16),
    (Type::F32, Type::C32),
    (Type::F64, Type::C64),
];

impl Type {
    pub fn new(code: cudaDataType) -> Result<Self> {
        match CODES.iter().find(|row| row.1 == code) {
            Some(row) => Ok(row.0),
            None => unsupported(format_args!("the cudaDataType {}", code.0)),
        }
    }

    pub fn code(self) -> cudaDataType {
        CODES.iter().find(|row| row.0 == self).expect("only registers hold a Bool").1
    }

    /// The type of a complex number's parts.
    pub fn real(self) -> Self {
        COMPLEX.iter().find(|row| row.1 == self).map_or(self, |row| row.0)
    }

    pub fn complex(self) -> Self {
        COMPLEX.iter().find(|row| row.0 == self).map_or(self, |row| row.1)
    }

    pub fn is_complex(self) -> bool {
        self.real() != self
    }

    pub fn is_float(self) -> bool {
        self.complex().is_complex()
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::F16 | Self::Bf16 => 2,
            Self::I32 | Self::F32 | Self::C16 | Self::CBf16 => 4,
            Self::I64 | Self::F64 | Self::C32 => 8,
            Self::C64 => 16,
        }
    }

    /// The type that arithmetic on this one is done in.
    pub fn wide(self) -> Self {
        match self {
            Self::I8 | Self::U8 => Self::I32,
            Self::F16 | Self::Bf16 => Self::F32,
            Self::C16 | Self::CBf16 => Self::C32,
            other => other,
        }
    }

    /// The address of the element `index` places after the one at `address`.
    pub fn offset(self, address: u64, index: i64) -> u64 {
        address.wrapping_add_signed(index.wrapping_mul(self.bytes() as i64))
    }
}

impl Argument<'_, cudaDataType, Error> for Type {
    unsafe fn from_raw(&code: &cudaDataType) -> Result<Self> {
        Self::new(code)
    }
}

/// A number that a call was given by pointer.
#[derive(Clone, Copy, PartialEq)]
pub enum Scalar {
    /// The real and imaginary parts, as they were when the call was made.
    Host(Type, [f64; 2]),
    Device(Type, u64),
}

impl Scalar {
    pub fn real(ty: Type, value: f64) -> Self {
        Self::Host(ty, [value, 0.0])
    }

    /// # Safety
    /// Unless it is null or on the device, `pointer` must point to a number of this type.
    pub unsafe fn read(ty: Type, pointer: Untyped, on_device: bool) -> Result<Self> {
        if on_device {
            return crate::ensure(!pointer.is_null()).map(|()| Self::Device(ty, pointer.address()));
        }
        // SAFETY: the caller's promise.
        Self::decode(ty, &unsafe { pointer.list().read(ty.bytes()) }?)
    }

    fn decode(ty: Type, bytes: &[u8]) -> Result<Self> {
        let mut parts = [0.0; 2];
        for (part, bytes) in parts.iter_mut().zip(bytes.chunks(ty.real().bytes())) {
            let bits = bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
            *part = match ty.real() {
                Type::F16 => f16::from_bits(bits as u16).into(),
                Type::Bf16 => bf16::from_bits(bits as u16).into(),
                Type::F32 => f32::from_bits(bits as u32).into(),
                Type::F64 => f64::from_bits(bits),
                Type::I32 => (bits as i32).into(),
                other => return unsupported(format_args!("a scalar of type {other:?}")),
            };
        }
        Ok(Self::Host(ty, parts))
    }

    /// Waits for the stream, if the value is on the device.
    pub fn on_host(self, stream: Stream) -> Result<Self> {
        let Self::Device(ty, address) = self else { return Ok(self) };
        let mut bytes = vec![0_u8; ty.bytes()];
        // SAFETY: the bytes outlive the wait, and the program said that the address is the device's.
        unsafe { stream.copy(bytes.as_mut_ptr() as u64, address, bytes.len()) }?;
        stream.synchronize()?;
        Self::decode(ty, &bytes)
    }

    pub fn ty(self) -> Type {
        let (Self::Host(ty, _) | Self::Device(ty, _)) = self;
        ty
    }

    pub fn is_on_device(self) -> bool {
        matches!(self, Self::Device(..))
    }

    /// Whether the host can tell that it has this value.
    pub fn is(self, value: f64) -> bool {
        matches!(self, Self::Host(_, parts) if parts == [value, 0.0])
    }

    /// The value as C lays it out, or the device's address.
    pub fn bits(self) -> u128 {
        let (ty, parts) = match self {
            Self::Host(ty, parts) => (ty.real(), parts),
            Self::Device(_, address) => return address.into(),
        };
        let [low, high] = parts.map(|part| match ty {
            Type::F16 => f16::from_f64(part).to_bits().into(),
            Type::Bf16 => bf16::from_f64(part).to_bits().into(),
            Type::F32 => (part as f32).to_bits().into(),
            Type::F64 => part.to_bits().into(),
            _ => u128::from(part as i32 as u32),
        });
        low | high << (8 * ty.bytes())
    }

    /// Gives `call` the pointers that ROCm takes for these, in the matching pointer mode.
    pub fn with_pointers<T, const N: usize>(
        scalars: [Self; N],
        call: impl FnOnce([*const c_void; N]) -> T,
    ) -> T {
        let bits = scalars.map(Self::bits);
        call(std::array::from_fn(|index| match scalars[index] {
            Self::Device(_, address) => address as _,
            Self::Host(..) => (&raw const bits[index]).cast(),
        }))
    }
}
