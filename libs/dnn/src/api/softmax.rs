//! Softmax.

use library_common::{Result, Untyped, ensure, enumeration};
use library_types::cudnn::*;

use super::arguments::blend;
use super::handle::Handle;
use crate::backends::portable::softmax;
use crate::problem::{Data, Over, Tensor};

enumeration!(cudnnSoftmaxMode_t => Over {
    CUDNN_SOFTMAX_MODE_INSTANCE => Instance,
    CUDNN_SOFTMAX_MODE_CHANNEL => Channels,
});

/// The "fast" algorithm gets the accurate one.
fn is_log(algorithm: cudnnSoftmaxAlgorithm_t) -> Result<bool> {
    ensure(matches!(algorithm, CUDNN_SOFTMAX_FAST | CUDNN_SOFTMAX_ACCURATE | CUDNN_SOFTMAX_LOG))?;
    Ok(algorithm == CUDNN_SOFTMAX_LOG)
}

pub unsafe fn forward(
    handle: Handle,
    algorithm: cudnnSoftmaxAlgorithm_t,
    over: Over,
    alpha: Untyped,
    x: Tensor,
    x_at: u64,
    beta: Untyped,
    y: Tensor,
    y_at: u64,
) -> Result {
    ensure(x.sizes == y.sizes)?;
    let blend = blend(&y, alpha, beta)?;
    let tensors = [Data::new(x, x_at)?, Data::new(y, y_at)?];
    softmax::forward(handle.stream(), is_log(algorithm)?, over, blend, tensors)
}

pub unsafe fn backward(
    handle: Handle,
    algorithm: cudnnSoftmaxAlgorithm_t,
    over: Over,
    alpha: Untyped,
    y: Tensor,
    y_at: u64,
    dy: Tensor,
    dy_at: u64,
    beta: Untyped,
    dx: Tensor,
    dx_at: u64,
) -> Result {
    ensure(y.sizes == dy.sizes && y.sizes == dx.sizes)?;
    let blend = blend(&dx, alpha, beta)?;
    let tensors = [Data::new(y, y_at)?, Data::new(dy, dy_at)?, Data::new(dx, dx_at)?];
    softmax::backward(handle.stream(), is_log(algorithm)?, over, blend, tensors)
}
