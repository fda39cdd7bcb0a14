//! Convolutions. They take any strides.

mod depthwise;
mod filter;
mod implicit;
mod view;

use kernel_builder::kernel;
use library_common::{Queue, Result, Stream};

use super::views::Teams;
use crate::problem::{Blend, Convolution, Data};

/// The tensors are in the convolution's order.
pub fn run(queue: &Queue, convolution: &Convolution, data: &[Data; 3], blend: Blend) -> Result {
    match depthwise::Stencil::of(convolution) {
        Some(stencil) => depthwise::run(queue, stencil, data, blend),
        None => implicit::run(queue, convolution, data, blend),
    }
}

/// The sum of `dy` over all but its channels.
pub fn bias_gradient(stream: Stream, dy: &Data, blend: Blend, bias: &Data) -> Result {
    let within = |axis| axis != 1;
    let (team, grid) = Teams::new(dy, within);
    let (dy, bias) = (dy.grouped(within), bias.flat());
    kernel!("bias_gradient", stream, grid, |team, blend, dy, bias| {
        team.each_group(|channel| {
            let sum = team.sum(dy.ty, |member| dy.get(channel, member));
            team.once(|| blend.store(bias.group(channel), sum));
        });
    })
}
