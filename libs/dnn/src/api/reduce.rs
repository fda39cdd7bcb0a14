//! `cudnnReduceTensor`.

use library_common::{
    Enumeration, Out, Result, Shared, Type, Untyped, ensure, enumeration, object, unsupported,
};
use library_types::cudnn::*;

use super::arguments::{DataType, blend, keeps_nan, nan_mode};
use super::handle::Handle;
use crate::backends::portable::reduce;
use crate::problem::{Data, Expression, Fold, Kind, Reduction, Tensor};

enumeration!(cudnnReduceTensorOp_t => Fold {
    CUDNN_REDUCE_TENSOR_ADD => Sum,
    CUDNN_REDUCE_TENSOR_MUL => Product,
    CUDNN_REDUCE_TENSOR_MIN => Minimum,
    CUDNN_REDUCE_TENSOR_MAX => Maximum,
    CUDNN_REDUCE_TENSOR_AMAX => LargestMagnitude,
    CUDNN_REDUCE_TENSOR_AVG => Mean,
    CUDNN_REDUCE_TENSOR_NORM1 => SumOfMagnitudes,
    CUDNN_REDUCE_TENSOR_NORM2 => Length,
    CUDNN_REDUCE_TENSOR_MUL_NO_ZEROS => ProductWithoutZeros,
});

#[derive(Clone)]
pub struct Descriptor {
    reduction: Reduction,
    compute: DataType,
    indices: cudnnReduceTensorIndices_t,
    index_type: cudnnIndicesType_t,
}
object!(Descriptor, InvalidValue, cudnnReduceTensorDescriptor_t);

impl Default for Descriptor {
    fn default() -> Self {
        Self {
            reduction: Reduction::of(Fold::Sum),
            compute: DataType(Type::F32),
            indices: CUDNN_REDUCE_TENSOR_NO_INDICES,
            index_type: CUDNN_32BIT_INDICES,
        }
    }
}

impl Descriptor {
    fn index_bytes(&self, result: &Tensor) -> usize {
        let has =
            self.indices == CUDNN_REDUCE_TENSOR_FLATTENED_INDICES && self.reduction.fold.picks();
        if has { result.elements() as usize * size_of::<u32>() } else { 0 }
    }
}

pub fn set(
    descriptor: Shared<Descriptor>,
    fold: Fold,
    compute: DataType,
    nan: cudnnNanPropagation_t,
    indices: cudnnReduceTensorIndices_t,
    index_type: cudnnIndicesType_t,
) -> Result {
    ensure(matches!(
        indices,
        CUDNN_REDUCE_TENSOR_NO_INDICES | CUDNN_REDUCE_TENSOR_FLATTENED_INDICES
    ))?;
    if indices == CUDNN_REDUCE_TENSOR_FLATTENED_INDICES && index_type != CUDNN_32BIT_INDICES {
        return unsupported("indices that are not of 32 bits");
    }
    let reduction = Reduction { fold, keeps_nan: keeps_nan(nan)? };
    *descriptor.lock() = Descriptor { reduction, compute, indices, index_type };
    Ok(())
}

pub fn describe(
    descriptor: Descriptor,
    fold: Out<cudnnReduceTensorOp_t>,
    compute: Out<cudnnDataType_t>,
    nan: Out<cudnnNanPropagation_t>,
    indices: Out<cudnnReduceTensorIndices_t>,
    index_type: Out<cudnnIndicesType_t>,
) -> Result {
    fold.set(descriptor.reduction.fold.to_c())?;
    compute.set(descriptor.compute.code())?;
    nan.set(nan_mode(descriptor.reduction.keeps_nan))?;
    indices.set(descriptor.indices)?;
    index_type.set(descriptor.index_type)
}

pub fn index_bytes(
    _: Handle,
    descriptor: Descriptor,
    _: Tensor,
    c: Tensor,
    out: Out<usize>,
) -> Result {
    out.set(descriptor.index_bytes(&c))
}

/// The handle has the little memory that slices need.
pub fn workspace(_: Handle, _: Descriptor, _: Tensor, _: Tensor, out: Out<usize>) -> Result {
    out.set(0)
}

pub unsafe fn run(
    handle: Handle,
    descriptor: Descriptor,
    indices: u64,
    index_bytes: usize,
    _workspace: u64,
    _: usize,
    alpha: Untyped,
    a: Tensor,
    a_at: u64,
    beta: Untyped,
    c: Tensor,
    c_at: u64,
) -> Result {
    let (needed, blend) = (descriptor.index_bytes(&c), blend(&c, alpha, beta)?);
    ensure(needed == 0 || indices != 0 && index_bytes >= needed)?;
    let (a, c) = (Data::new(a, a_at)?, Data::new(c, c_at)?);
    c.clone().broadcast(&a.tensor.sizes)?;
    let ty = if descriptor.compute.0 == Type::F64 { Type::F64 } else { a.tensor.ty };
    let source = Expression::from(a).then(Kind::Identity, ty);
    let indices = if needed == 0 { 0 } else { indices };
    reduce::run(&handle.context.queue, descriptor.reduction, &source, blend, &c, indices)
}
