//! Dropout.

use std::ffi::c_void;

use library_common::{MaybeOut, Out, Result, Shared, ensure, object};
use library_types::cudnn::cudnnDropoutDescriptor_t;

use super::handle::Handle;
use crate::backends::portable::dropout;
use crate::problem::{Data, Dropout, Tensor};

object!(Dropout, InvalidValue, cudnnDropoutDescriptor_t);

pub fn state_bytes(_: Handle, out: Out<usize>) -> Result {
    out.set(Dropout::STATE_BYTES)
}

pub fn mask_bytes(x: Tensor, out: Out<usize>) -> Result {
    out.set(x.elements() as usize)
}

/// With no state, only the probability changes.
pub fn restore(
    descriptor: Shared<Dropout>,
    _: Handle,
    probability: f32,
    state: u64,
    bytes: usize,
    seed: u64,
) -> Result {
    ensure((0.0..=1.0).contains(&probability) && (state == 0 || bytes >= Dropout::STATE_BYTES))?;
    let mut dropout = descriptor.lock();
    *dropout = Dropout { probability, seed, state: if state == 0 { dropout.state } else { state } };
    Ok(())
}

pub fn set(
    descriptor: Shared<Dropout>,
    handle: Handle,
    probability: f32,
    state: u64,
    bytes: usize,
    seed: u64,
) -> Result {
    let stream = handle.stream();
    restore(descriptor, handle, probability, state, bytes, seed)?;
    if state == 0 { Ok(()) } else { dropout::seed(stream, &Dropout { probability, seed, state }) }
}

pub fn describe(
    dropout: Dropout,
    _: Handle,
    probability: MaybeOut<f32>,
    state: MaybeOut<*mut c_void>,
    seed: MaybeOut<u64>,
) -> Result {
    probability.set(dropout.probability);
    state.set(dropout.state as _);
    seed.set(dropout.seed);
    Ok(())
}

pub fn run(
    is_forward: bool,
    handle: Handle,
    dropout: Dropout,
    x: Tensor,
    x_at: u64,
    y: Tensor,
    y_at: u64,
    mask: u64,
    bytes: usize,
) -> Result {
    ensure(x.elements() == y.elements() && mask != 0 && bytes >= x.elements() as usize)?;
    let run = if is_forward { dropout::forward } else { dropout::backward };
    run(handle.stream(), &dropout, mask, [&Data::new(x, x_at)?, &Data::new(y, y_at)?])
}
