//! Pooling.

use library_common::{
    Error, List, Nullable, Out, OutList, Result, Shared, Untyped, ensure, object,
};
use library_types::cudnn::*;

use super::arguments::{blend, keeps_nan, read, write, write_4d};
use super::handle::Handle;
use crate::backends::portable::pooling;
use crate::problem::{Data, Tensor, Window};

object!(Window, InvalidValue, cudnnPoolingDescriptor_t);

fn window(
    mode: cudnnPoolingMode_t,
    nan: cudnnNanPropagation_t,
    axes: Vec<[i32; 3]>,
) -> Result<Window> {
    ensure(axes.iter().all(|&[size, padding, stride]| size > 0 && padding >= 0 && stride > 0))?;
    let (is_average, counts_padding) = match mode {
        CUDNN_POOLING_MAX | CUDNN_POOLING_MAX_DETERMINISTIC => (false, false),
        CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING => (true, true),
        CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING => (true, false),
        _ => return Err(Error::InvalidValue),
    };
    Ok(Window { is_average, counts_padding, keeps_nan: keeps_nan(nan)?, axes })
}

pub unsafe fn set(
    pooling: Shared<Window>,
    mode: cudnnPoolingMode_t,
    nan: cudnnNanPropagation_t,
    rank: i32,
    sizes: List<i32>,
    paddings: List<i32>,
    strides: List<i32>,
) -> Result {
    let lists = [read(&sizes, rank)?, read(&paddings, rank)?, read(&strides, rank)?];
    let axes = (0..rank as usize).map(|axis| lists.each_ref().map(|list| list[axis] as i32));
    window(mode, nan, axes.collect()).map(|new| *pooling.lock() = new)
}

pub fn set_2d(
    pooling: Shared<Window>,
    mode: cudnnPoolingMode_t,
    nan: cudnnNanPropagation_t,
    h: i32,
    w: i32,
    h_padding: i32,
    w_padding: i32,
    h_stride: i32,
    w_stride: i32,
) -> Result {
    window(mode, nan, vec![[h, h_padding, h_stride], [w, w_padding, w_stride]])
        .map(|new| *pooling.lock() = new)
}

pub unsafe fn output(pooling: Window, x: Tensor, room: i32, out: OutList<i32>) -> Result {
    write(&out, room, &pooling.output(&x)?)
}

pub fn output_2d(
    pooling: Window,
    x: Tensor,
    n: Out<i32>,
    c: Out<i32>,
    h: Out<i32>,
    w: Out<i32>,
) -> Result {
    write_4d([n, c, h, w], &pooling.output(&x)?)
}

pub unsafe fn forward(
    handle: Handle,
    window: Window,
    alpha: Untyped,
    x: Tensor,
    x_at: u64,
    beta: Untyped,
    y: Tensor,
    y_at: u64,
) -> Result {
    window.check(&x, &y)?;
    let blend = blend(&y, alpha, beta)?;
    pooling::forward(handle.stream(), window, &Data::new(x, x_at)?, blend, &Data::new(y, y_at)?)
}

pub unsafe fn backward(
    handle: Handle,
    window: Window,
    alpha: Untyped,
    _y: Nullable<Tensor>,
    _y_at: u64,
    dy: Tensor,
    dy_at: u64,
    Nullable(x): Nullable<Tensor>,
    x_at: u64,
    beta: Untyped,
    dx: Tensor,
    dx_at: u64,
) -> Result {
    window.check(&dx, &dy)?;
    let x = x.filter(|x| x.sizes == dx.sizes).ok_or(Error::InvalidValue);
    let x = if window.is_average { None } else { Some(Data::new(x?, x_at)?) };
    let blend = blend(&dx, alpha, beta)?;
    let (dy, dx) = (Data::new(dy, dy_at)?, Data::new(dx, dx_at)?);
    pooling::backward(handle.stream(), window, x.as_ref(), &dy, blend, &dx)
}
