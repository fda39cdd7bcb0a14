//! Softmax, and its logarithm.

use kernel_builder::{Val, kernel};
use library_common::{Result, Stream};

use super::views::Teams;
use crate::problem::{Blend, Data, Over};

/// The tensors are x and y.
pub fn forward(
    stream: Stream,
    is_log: bool,
    over: Over,
    blend: Blend,
    tensors: [Data; 2],
) -> Result {
    let (team, grid) = Teams::new(&tensors[0], over.axes());
    let [x, y] = tensors.map(|data| data.grouped(over.axes()));
    kernel!("softmax", stream, grid, |team, is_log, blend, x, y| team.each_group(|group| {
        let top = team.fold(
            Val::constant(x.ty.wide(), f64::NEG_INFINITY),
            |a, b| a.max(b),
            |member| x.get(group, member),
        );
        let total = team.sum(x.ty, |member| (x.get(group, member) - top).exp());
        team.each_member(|member| {
            let shifted = x.get(group, member) - top;
            blend.store(
                y.at(group, member),
                if is_log { shifted - total.ln() } else { shifted.exp() / total },
            );
        });
    }))
}

/// The tensors are y, dy and dx.
pub fn backward(
    stream: Stream,
    is_log: bool,
    over: Over,
    blend: Blend,
    tensors: [Data; 3],
) -> Result {
    let (team, grid) = Teams::new(&tensors[0], over.axes());
    let [y, dy, dx] = tensors.map(|data| data.grouped(over.axes()));
    kernel!("softmax_backward", stream, grid, |team, is_log, blend, y, dy, dx| {
        team.each_group(|group| {
            let total = team.sum(y.ty, |member| {
                dy.get(group, member) * if is_log { Val::int(1) } else { y.get(group, member) }
            });
            team.each_member(|member| {
                let (y, dy) = (y.get(group, member), dy.get(group, member));
                blend.store(
                    dx.at(group, member),
                    if is_log { dy - y.exp() * total } else { y * (dy - total) },
                );
            });
        })
    })
}
