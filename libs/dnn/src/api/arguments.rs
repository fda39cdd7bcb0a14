//! The arguments that many calls have.

use library_common::{
    Argument, Error, List, Out, OutList, Result, Type, Untyped, ensure, unsupported,
};
use library_types::cudnn::*;

use crate::problem::{Blend, MOST_AXES, Tensor};

const TYPES: [(cudnnDataType_t, Type); 8] = [
    (CUDNN_DATA_FLOAT, Type::F32),
    (CUDNN_DATA_DOUBLE, Type::F64),
    (CUDNN_DATA_HALF, Type::F16),
    (CUDNN_DATA_INT8, Type::I8),
    (CUDNN_DATA_INT32, Type::I32),
    (CUDNN_DATA_UINT8, Type::U8),
    (CUDNN_DATA_BFLOAT16, Type::Bf16),
    (CUDNN_DATA_INT64, Type::I64),
];

#[derive(Clone, Copy)]
pub struct DataType(pub Type);

impl DataType {
    pub fn new(code: cudnnDataType_t) -> Result<Self> {
        match TYPES.iter().find(|row| row.0 == code) {
            Some(row) => Ok(Self(row.1)),
            None => unsupported(format_args!("the cudnnDataType_t {}", code.0)),
        }
    }

    pub fn code(self) -> cudnnDataType_t {
        TYPES.iter().find(|row| row.1 == self.0).map_or(CUDNN_DATA_FLOAT, |row| row.0)
    }
}

impl Argument<'_, cudnnDataType_t, Error> for DataType {
    unsafe fn from_raw(&code: &cudnnDataType_t) -> Result<Self> {
        Self::new(code)
    }
}

pub fn keeps_nan(mode: cudnnNanPropagation_t) -> Result<bool> {
    ensure(matches!(mode, CUDNN_NOT_PROPAGATE_NAN | CUDNN_PROPAGATE_NAN))?;
    Ok(mode == CUDNN_PROPAGATE_NAN)
}

pub fn nan_mode(keeps_nan: bool) -> cudnnNanPropagation_t {
    if keeps_nan { CUDNN_PROPAGATE_NAN } else { CUDNN_NOT_PROPAGATE_NAN }
}

/// A true convolution turns the filter round, and a cross-correlation does not.
pub fn is_flipped(mode: cudnnConvolutionMode_t) -> Result<bool> {
    ensure(matches!(mode, CUDNN_CONVOLUTION | CUDNN_CROSS_CORRELATION))?;
    Ok(mode == CUDNN_CONVOLUTION)
}

/// A scalar on the host is a `double` for tensors of those, and otherwise a `float`.
pub unsafe fn factor(result: &Tensor, pointer: Untyped) -> Result<f64> {
    if result.ty == Type::F64 { pointer.get() } else { pointer.get::<f32>().map(f64::from) }
}

pub unsafe fn blend(result: &Tensor, alpha: Untyped, beta: Untyped) -> Result<Blend> {
    Ok(Blend::of(result.ty, factor(result, alpha)?, factor(result, beta)?))
}

/// A list with a number for each axis.
pub unsafe fn read(list: &List<i32>, count: i32) -> Result<Vec<i64>> {
    ensure((1..=MOST_AXES as i32).contains(&count))?;
    Ok(list.read(count as usize)?.into_iter().map(i64::from).collect())
}

pub unsafe fn write(list: &OutList<i32>, room: i32, values: &[i64]) -> Result {
    list.fill(room.try_into()?, values.iter().map(|&value| value as i32))
}

pub fn write_4d(outs: [Out<i32>; 4], values: &[i64]) -> Result {
    ensure(values.len() == 4)?;
    outs.iter().zip(values).try_for_each(|(out, &value)| out.set(value as i32))
}
