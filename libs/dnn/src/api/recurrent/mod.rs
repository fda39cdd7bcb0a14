//! Running a recurrent network.
//!
//! The samples' lengths come from the descriptors. The copy of them on the device is not read, as
//! in NVIDIA's library since 8.9.1.

pub mod network;
pub mod sequences;

use library_common::{MaybeOut, Nullable, Result, ensure};
use library_types::cudnn::*;
use network::Descriptor;

use super::handle::Handle;
use crate::backends::portable::recurrent::{Call, States};
use crate::problem::recurrent::{Cell, Network, Sequences, Spaces};
use crate::problem::{Arena, Blend, Data, Tensor};

fn is_training(mode: cudnnForwardMode_t) -> Result<bool> {
    ensure(matches!(mode, CUDNN_FWD_MODE_INFERENCE | CUDNN_FWD_MODE_TRAINING))?;
    Ok(mode == CUDNN_FWD_MODE_TRAINING)
}

pub fn space_sizes(
    _: Handle,
    descriptor: Descriptor,
    mode: cudnnForwardMode_t,
    x: sequences::Descriptor,
    work_bytes: MaybeOut<usize>,
    reserve_bytes: MaybeOut<usize>,
) -> Result {
    let (network, x) = (descriptor.network()?, x.sequences()?);
    let [mut work, mut reserve, mut inference] = [0; 3].map(Arena::at);
    Spaces::new(&network, &x, &mut work, is_training(mode)?.then_some(&mut reserve))?;
    // Programs ask once, for training, and then use that workspace for inference too.
    Spaces::new(&network, &x, &mut inference, None)?;
    work_bytes.set(work.bytes.max(inference.bytes) as usize);
    reserve_bytes.set(reserve.bytes as usize);
    Ok(())
}

/// The program's memory, as an address and a size.
type Buffer = (u64, usize);

/// Also returns the output's sequences. Inference has no reserve.
fn prepare<'a>(
    handle: &'a Handle,
    descriptor: &Descriptor,
    [x, y]: [sequences::Descriptor; 2],
    [weights, work]: [Buffer; 2],
    reserve: Option<Buffer>,
) -> Result<(Call<'a>, Sequences)> {
    let (network, x, y) = (descriptor.network()?, x.sequences()?, y.sequences()?);
    ensure((y.ty, y.steps, &y.lengths) == (x.ty, x.steps, &x.lengths))?;
    ensure(y.width == network.width_into(network.layers))?;
    ensure(weights.0 != 0 && weights.1 >= network.weight_bytes())?;
    let (mut in_work, mut in_reserve) = (Arena::at(work.0), reserve.map(|it| Arena::at(it.0)));
    let spaces = Spaces::new(&network, &x, &mut in_work, in_reserve.as_mut())?;
    in_work.check(work.1)?;
    in_reserve.zip(reserve).map_or(Ok(()), |(arena, reserve)| arena.check(reserve.1))?;
    Ok((Call { queue: &handle.context.queue, network, x, spaces, weights: weights.0 }, y))
}

/// Checks the hidden and cell states at these addresses. Only an LSTM has the second.
fn states(call: &Call, tensors: [&Option<Tensor>; 2], addresses: [u64; 2]) -> Result<States> {
    let Network { cell, ty, layers, directions, hidden, output, .. } = call.network;
    let state = |which: usize, width: i64| {
        let tensor = tensors[which].clone().unwrap_or_default();
        ensure(
            tensor.ty == ty
                && tensor.sizes.starts_with(&[layers * directions, call.x.batch(), width]),
        )?;
        ensure(tensor.sizes[3..].iter().all(|&size| size == 1))?;
        Data::new(tensor.permuted(&[0, 1, 2]), addresses[which])
    };
    let hidden_state = (addresses[0] != 0).then(|| state(0, output)).transpose()?;
    Ok([
        hidden_state,
        (addresses[1] != 0 && cell == Cell::Lstm).then(|| state(1, hidden)).transpose()?,
    ])
}

pub fn forward(
    handle: Handle,
    descriptor: Descriptor,
    mode: cudnnForwardMode_t,
    _lengths: u64,
    x: sequences::Descriptor,
    x_at: u64,
    y: sequences::Descriptor,
    y_at: u64,
    Nullable(h): Nullable<Tensor>,
    hx: u64,
    hy: u64,
    Nullable(c): Nullable<Tensor>,
    cx: u64,
    cy: u64,
    weight_bytes: usize,
    weights: u64,
    work_bytes: usize,
    work: u64,
    reserve_bytes: usize,
    reserve: u64,
) -> Result {
    ensure(x_at != 0 && y_at != 0)?;
    let reserve = is_training(mode)?.then_some((reserve, reserve_bytes));
    let buffers = [(weights, weight_bytes), (work, work_bytes)];
    let (call, y) = prepare(&handle, &descriptor, [x, y], buffers, reserve)?;
    let states = [states(&call, [&h, &c], [hx, cx])?, states(&call, [&h, &c], [hy, cy])?];
    call.forward(x_at, (&y, y_at), states)
}

/// The reserve has its own copies of y, hx and cx.
pub fn backward(
    handle: Handle,
    descriptor: Descriptor,
    _lengths: u64,
    y: sequences::Descriptor,
    _y_at: u64,
    dy: u64,
    x: sequences::Descriptor,
    dx: u64,
    Nullable(h): Nullable<Tensor>,
    _hx: u64,
    dhy: u64,
    dhx: u64,
    Nullable(c): Nullable<Tensor>,
    _cx: u64,
    dcy: u64,
    dcx: u64,
    weight_bytes: usize,
    weights: u64,
    work_bytes: usize,
    work: u64,
    reserve_bytes: usize,
    reserve: u64,
) -> Result {
    ensure(dx != 0 && dy != 0)?;
    let buffers = [(weights, weight_bytes), (work, work_bytes)];
    let (call, y) = prepare(&handle, &descriptor, [x, y], buffers, Some((reserve, reserve_bytes)))?;
    let states = [states(&call, [&h, &c], [dhx, dcx])?, states(&call, [&h, &c], [dhy, dcy])?];
    call.backward(dx, (&y, dy), states)
}

/// The reserve has its own copies of x, hx and y.
pub fn weight_gradients(
    handle: Handle,
    descriptor: Descriptor,
    mode: cudnnWgradMode_t,
    _lengths: u64,
    x: sequences::Descriptor,
    _x_at: u64,
    _h: cudnnTensorDescriptor_t,
    _hx: u64,
    y: sequences::Descriptor,
    _y_at: u64,
    weight_bytes: usize,
    gradients: u64,
    work_bytes: usize,
    work: u64,
    reserve_bytes: usize,
    reserve: u64,
) -> Result {
    ensure(matches!(mode, CUDNN_WGRAD_MODE_ADD | CUDNN_WGRAD_MODE_SET))?;
    let buffers = [(gradients, weight_bytes), (work, work_bytes)];
    let (call, _) = prepare(&handle, &descriptor, [x, y], buffers, Some((reserve, reserve_bytes)))?;
    call.weight_gradients(Blend::of(call.network.ty, 1.0, f64::from(mode == CUDNN_WGRAD_MODE_ADD)))
}
