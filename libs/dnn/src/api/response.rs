//! Local response normalisation.

use library_common::{MaybeOut, Result, Shared, Untyped, ensure, object};
use library_types::cudnn::*;

use super::arguments::blend;
use super::handle::Handle;
use crate::backends::portable::response;
use crate::problem::{Data, Response, Tensor};

object!(Response, InvalidValue, cudnnLRNDescriptor_t);

impl Default for Response {
    fn default() -> Self {
        Self { window: 5, alpha: 1e-4, beta: 0.75, k: 2.0 }
    }
}

pub fn set(response: Shared<Response>, window: u32, alpha: f64, beta: f64, k: f64) -> Result {
    ensure((CUDNN_LRN_MIN_N..=CUDNN_LRN_MAX_N).contains(&window))?;
    ensure(beta >= CUDNN_LRN_MIN_BETA && k >= CUDNN_LRN_MIN_K)?;
    *response.lock() = Response { window: window as i32, alpha, beta, k };
    Ok(())
}

pub fn describe(
    response: Response,
    window: MaybeOut<u32>,
    alpha: MaybeOut<f64>,
    beta: MaybeOut<f64>,
    k: MaybeOut<f64>,
) -> Result {
    window.set(response.window as u32);
    alpha.set(response.alpha);
    beta.set(response.beta);
    k.set(response.k);
    Ok(())
}

fn check(mode: cudnnLRNMode_t, x: &Tensor, others: &[&Tensor]) -> Result {
    ensure(mode == CUDNN_LRN_CROSS_CHANNEL_DIM1 && x.sizes.len() > 2)?;
    ensure(others.iter().all(|other| other.sizes == x.sizes))
}

pub unsafe fn forward(
    handle: Handle,
    response: Response,
    mode: cudnnLRNMode_t,
    alpha: Untyped,
    x: Tensor,
    x_at: u64,
    beta: Untyped,
    y: Tensor,
    y_at: u64,
) -> Result {
    check(mode, &x, &[&y])?;
    let blend = blend(&y, alpha, beta)?;
    response::run(
        handle.stream(),
        response,
        &Data::new(x, x_at)?,
        None,
        blend,
        &Data::new(y, y_at)?,
    )
}

/// What y holds is worked out again from x, in full precision.
pub unsafe fn backward(
    handle: Handle,
    response: Response,
    mode: cudnnLRNMode_t,
    alpha: Untyped,
    y: Tensor,
    _y_at: u64,
    dy: Tensor,
    dy_at: u64,
    x: Tensor,
    x_at: u64,
    beta: Untyped,
    dx: Tensor,
    dx_at: u64,
) -> Result {
    check(mode, &x, &[&y, &dy, &dx])?;
    let (blend, x, dy) = (blend(&dx, alpha, beta)?, Data::new(x, x_at)?, Data::new(dy, dy_at)?);
    response::run(handle.stream(), response, &x, Some(&dy), blend, &Data::new(dx, dx_at)?)
}
