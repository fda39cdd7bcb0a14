//! Tensor and filter descriptors.

use library_common::{List, Out, OutList, Result, Shared, ensure, object, unsupported};
use library_types::cudnn::*;

use super::arguments::{DataType, read, write, write_4d};
use crate::problem::Tensor;

object!(Tensor, InvalidValue, cudnnTensorDescriptor_t, cudnnFilterDescriptor_t);

fn set_packed(
    tensor: &Shared<Tensor>,
    format: cudnnTensorFormat_t,
    DataType(ty): DataType,
    sizes: Vec<i64>,
) -> Result {
    if format == CUDNN_TENSOR_NCHW_VECT_C {
        return unsupported("channels in vectors");
    }
    ensure(matches!(format, CUDNN_TENSOR_NCHW | CUDNN_TENSOR_NHWC))?;
    Tensor::packed(ty, sizes, format == CUDNN_TENSOR_NHWC).map(|new| *tensor.lock() = new)
}

pub unsafe fn set(
    tensor: Shared<Tensor>,
    format: cudnnTensorFormat_t,
    ty: DataType,
    rank: i32,
    sizes: List<i32>,
) -> Result {
    set_packed(&tensor, format, ty, read(&sizes, rank)?)
}

pub fn set_4d(
    tensor: Shared<Tensor>,
    format: cudnnTensorFormat_t,
    ty: DataType,
    n: i64,
    c: i64,
    h: i64,
    w: i64,
) -> Result {
    set_packed(&tensor, format, ty, vec![n, c, h, w])
}

pub unsafe fn set_filter(
    tensor: Shared<Tensor>,
    ty: DataType,
    format: cudnnTensorFormat_t,
    rank: i32,
    sizes: List<i32>,
) -> Result {
    set(tensor, format, ty, rank, sizes)
}

pub fn set_filter_4d(
    tensor: Shared<Tensor>,
    ty: DataType,
    format: cudnnTensorFormat_t,
    k: i64,
    c: i64,
    h: i64,
    w: i64,
) -> Result {
    set_4d(tensor, format, ty, k, c, h, w)
}

pub unsafe fn set_strided(
    tensor: Shared<Tensor>,
    ty: DataType,
    rank: i32,
    sizes: List<i32>,
    strides: List<i32>,
) -> Result {
    Tensor::new(ty.0, read(&sizes, rank)?, read(&strides, rank)?).map(|new| *tensor.lock() = new)
}

pub fn set_4d_strided(
    tensor: Shared<Tensor>,
    ty: DataType,
    n: i64,
    c: i64,
    h: i64,
    w: i64,
    n_stride: i64,
    c_stride: i64,
    h_stride: i64,
    w_stride: i64,
) -> Result {
    Tensor::new(ty.0, vec![n, c, h, w], vec![n_stride, c_stride, h_stride, w_stride])
        .map(|new| *tensor.lock() = new)
}

pub unsafe fn describe(
    tensor: Tensor,
    room: i32,
    ty: Out<cudnnDataType_t>,
    rank: Out<i32>,
    sizes: OutList<i32>,
    strides: OutList<i32>,
) -> Result {
    ty.set(DataType(tensor.ty).code())?;
    rank.set(tensor.sizes.len() as i32)?;
    write(&sizes, room, &tensor.sizes)?;
    write(&strides, room, &tensor.strides)
}

#[rustfmt::skip]
pub fn describe_4d(
    tensor: Tensor, ty: Out<cudnnDataType_t>, n: Out<i32>, c: Out<i32>, h: Out<i32>, w: Out<i32>,
    n_stride: Out<i32>, c_stride: Out<i32>, h_stride: Out<i32>, w_stride: Out<i32>,
) -> Result {
    ty.set(DataType(tensor.ty).code())?;
    write_4d([n, c, h, w], &tensor.sizes)?;
    write_4d([n_stride, c_stride, h_stride, w_stride], &tensor.strides)
}

fn describe_layout(
    filter: &Tensor,
    ty: Out<cudnnDataType_t>,
    format: Out<cudnnTensorFormat_t>,
) -> Result {
    ty.set(DataType(filter.ty).code())?;
    let channels_first = Tensor::packed(filter.ty, filter.sizes.clone(), false)? == *filter;
    format.set(if channels_first { CUDNN_TENSOR_NCHW } else { CUDNN_TENSOR_NHWC })
}

pub unsafe fn describe_filter(
    filter: Tensor,
    room: i32,
    ty: Out<cudnnDataType_t>,
    format: Out<cudnnTensorFormat_t>,
    rank: Out<i32>,
    sizes: OutList<i32>,
) -> Result {
    describe_layout(&filter, ty, format)?;
    rank.set(filter.sizes.len() as i32)?;
    write(&sizes, room, &filter.sizes)
}

pub fn describe_filter_4d(
    filter: Tensor,
    ty: Out<cudnnDataType_t>,
    format: Out<cudnnTensorFormat_t>,
    k: Out<i32>,
    c: Out<i32>,
    h: Out<i32>,
    w: Out<i32>,
) -> Result {
    describe_layout(&filter, ty, format)?;
    write_4d([k, c, h, w], &filter.sizes)
}

pub fn bytes(tensor: Tensor, out: Out<usize>) -> Result {
    out.set(tensor.extent() as usize * tensor.ty.bytes())
}
