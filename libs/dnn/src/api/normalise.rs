//! Batch normalisation.

use library_common::{Argument, Error, Out, Result, Shared, Untyped, ensure, unsupported};
use library_types::cudnn::*;

use super::arguments::blend;
use super::handle::Handle;
use crate::backends::portable::normalise;
use crate::problem::{Data, Feature, Normalisation, Tensor};

impl Argument<'_, cudnnBatchNormMode_t, Error> for Feature {
    unsafe fn from_raw(&mode: &cudnnBatchNormMode_t) -> Result<Self> {
        match mode {
            CUDNN_BATCHNORM_PER_ACTIVATION => Ok(Self::Activation),
            CUDNN_BATCHNORM_SPATIAL | CUDNN_BATCHNORM_SPATIAL_PERSISTENT => Ok(Self::Channel),
            _ => Err(Error::InvalidValue),
        }
    }
}

/// Checks that the tensors agree, that `list` has a value for each feature, and that the lists which
/// the call needs are there.
fn check(feature: Feature, tensors: &[&Tensor], list: &Tensor, needed: &[u64]) -> Result {
    let expected = feature.features(tensors[0])?;
    ensure(tensors.iter().all(|tensor| tensor.sizes == tensors[0].sizes) && !needed.contains(&0))?;
    ensure(list.ty == expected.ty && list.sizes == expected.sizes && list.is_packed(false))
}

pub fn derive(out: Shared<Tensor>, x: Tensor, feature: Feature) -> Result {
    feature.features(&x).map(|list| *out.lock() = list)
}

fn check_unfused(operations: cudnnBatchNormOps_t) -> Result {
    if operations == CUDNN_BATCHNORM_OPS_BN { Ok(()) } else { unsupported("a fused activation") }
}

pub unsafe fn infer(
    handle: Handle,
    feature: Feature,
    alpha: Untyped,
    beta: Untyped,
    x: Tensor,
    x_at: u64,
    y: Tensor,
    y_at: u64,
    list: Tensor,
    scale: u64,
    bias: u64,
    mean: u64,
    variance: u64,
    epsilon: f64,
) -> Result {
    let lists = [scale, bias, mean, variance];
    check(feature, &[&x, &y], &list, &lists)?;
    let stretch = |at| Data::new(list.clone(), at)?.broadcast(&x.sizes);
    let lists = lists.into_iter().map(stretch).collect::<Result<Vec<_>>>()?;
    let blend = blend(&y, alpha, beta)?;
    let (x, y) = (Data::new(x, x_at)?, Data::new(y, y_at)?);
    normalise::infer(handle.stream(), &x, &lists, epsilon, blend, &y)
}

pub unsafe fn train(
    handle: Handle,
    feature: Feature,
    alpha: Untyped,
    beta: Untyped,
    x: Tensor,
    x_at: u64,
    y: Tensor,
    y_at: u64,
    list: Tensor,
    scale: u64,
    bias: u64,
    momentum: f64,
    running_mean: u64,
    running_variance: u64,
    epsilon: f64,
    saved_mean: u64,
    saved_inverse: u64,
) -> Result {
    check(feature, &[&x, &y], &list, &[scale, bias])?;
    let blend = blend(&y, alpha, beta)?;
    let tensors = [Data::new(x, x_at)?, Data::new(y, y_at)?];
    let lists = [scale, bias, running_mean, running_variance, saved_mean, saved_inverse];
    handle.context.train(&Normalisation { feature, tensors, list, lists, blend, epsilon }, momentum)
}

pub unsafe fn train_ex(
    handle: Handle,
    feature: Feature,
    operations: cudnnBatchNormOps_t,
    alpha: Untyped,
    beta: Untyped,
    x: Tensor,
    x_at: u64,
    _z: cudnnTensorDescriptor_t,
    _z_at: u64,
    y: Tensor,
    y_at: u64,
    list: Tensor,
    scale: u64,
    bias: u64,
    momentum: f64,
    running_mean: u64,
    running_variance: u64,
    epsilon: f64,
    saved_mean: u64,
    saved_inverse: u64,
    _: cudnnActivationDescriptor_t,
    _workspace: u64,
    _: usize,
    _reserve: u64,
    _: usize,
) -> Result {
    check_unfused(operations)?;
    train(
        handle,
        feature,
        alpha,
        beta,
        x,
        x_at,
        y,
        y_at,
        list,
        scale,
        bias,
        momentum,
        running_mean,
        running_variance,
        epsilon,
        saved_mean,
        saved_inverse,
    )
}

pub unsafe fn backward(
    handle: Handle,
    feature: Feature,
    alpha: Untyped,
    beta: Untyped,
    list_alpha: Untyped,
    list_beta: Untyped,
    x: Tensor,
    x_at: u64,
    dy: Tensor,
    dy_at: u64,
    dx: Tensor,
    dx_at: u64,
    list: Tensor,
    scale: u64,
    scale_gradient: u64,
    bias_gradient: u64,
    epsilon: f64,
    saved_mean: u64,
    saved_inverse: u64,
) -> Result {
    check(feature, &[&x, &dy, &dx], &list, &[scale, scale_gradient, bias_gradient])?;
    let (blend, list_blend) = (blend(&dx, alpha, beta)?, blend(&dx, list_alpha, list_beta)?);
    let tensors = [Data::new(x, x_at)?, Data::new(dy, dy_at)?, Data::new(dx, dx_at)?];
    let lists = [scale, scale_gradient, bias_gradient, saved_mean, saved_inverse];
    let step = Normalisation { feature, tensors, list, lists, blend, epsilon };
    handle.context.train_backward(&step, list_blend)
}

pub unsafe fn backward_ex(
    handle: Handle,
    feature: Feature,
    operations: cudnnBatchNormOps_t,
    alpha: Untyped,
    beta: Untyped,
    list_alpha: Untyped,
    list_beta: Untyped,
    x: Tensor,
    x_at: u64,
    _y: cudnnTensorDescriptor_t,
    _y_at: u64,
    dy: Tensor,
    dy_at: u64,
    _dz: cudnnTensorDescriptor_t,
    _dz_at: u64,
    dx: Tensor,
    dx_at: u64,
    list: Tensor,
    scale: u64,
    _bias: u64,
    scale_gradient: u64,
    bias_gradient: u64,
    epsilon: f64,
    saved_mean: u64,
    saved_inverse: u64,
    _: cudnnActivationDescriptor_t,
    _workspace: u64,
    _: usize,
    _reserve: u64,
    _: usize,
) -> Result {
    check_unfused(operations)?;
    backward(
        handle,
        feature,
        alpha,
        beta,
        list_alpha,
        list_beta,
        x,
        x_at,
        dy,
        dy_at,
        dx,
        dx_at,
        list,
        scale,
        scale_gradient,
        bias_gradient,
        epsilon,
        saved_mean,
        saved_inverse,
    )
}

// No step needs memory of the program's, so these three ask for none.

/// A descriptor that the size does not depend on. Several of them may be null.
type Unread = cudnnTensorDescriptor_t;

pub fn training_workspace(
    _: Handle,
    _: Feature,
    _: cudnnBatchNormOps_t,
    _x: Unread,
    _z: Unread,
    _y: Unread,
    _list: Unread,
    _: cudnnActivationDescriptor_t,
    bytes: Out<usize>,
) -> Result {
    bytes.set(0)
}

pub fn backward_workspace(
    _: Handle,
    _: Feature,
    _: cudnnBatchNormOps_t,
    _x: Unread,
    _y: Unread,
    _dy: Unread,
    _dz: Unread,
    _dx: Unread,
    _list: Unread,
    _: cudnnActivationDescriptor_t,
    bytes: Out<usize>,
) -> Result {
    bytes.set(0)
}

pub fn reserve_space(
    _: Handle,
    _: Feature,
    _: cudnnBatchNormOps_t,
    _: cudnnActivationDescriptor_t,
    _x: Unread,
    bytes: Out<usize>,
) -> Result {
    bytes.set(0)
}
