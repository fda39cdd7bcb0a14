//! The convolution calls from before the graph API. Whichever algorithm a program names, it gets
//! our choice.

use library_common::handle::Shared;
use library_common::{List, Out, Result, Untyped, ensure, kernel};

use super::{Convolution, Direction, Settings};
use crate::data::{Blend, Data, Teams, factor};
use crate::handle::Handle;
use crate::pointwise::{self, Formula, Function, Kind};
use crate::tensor::{DataType, Tensor, read, write, write_4d};

#[rustfmt::skip]
pub fn set(
    settings: Shared<Settings>, rank: i32, paddings: List<i32>, strides: List<i32>, dilations: List<i32>, mode: i32, compute: DataType,
) -> Result {
    let paddings = read(&paddings, rank)?;
    settings.lock().change([&paddings, &paddings, &read(&strides, rank)?, &read(&dilations, rank)?], mode, compute.0)
}

#[rustfmt::skip]
pub fn set_2d(
    settings: Shared<Settings>, h_padding: i64, w_padding: i64, h_stride: i64, w_stride: i64,
    h_dilation: i64, w_dilation: i64, mode: i32, compute: DataType,
) -> Result {
    let paddings = [h_padding, w_padding];
    settings.lock().change([&paddings, &paddings, &[h_stride, w_stride], &[h_dilation, w_dilation]], mode, compute.0)
}

#[rustfmt::skip]
pub fn describe(
    settings: Settings, room: i32, rank: Out<i32>, paddings: List<i32>, strides: List<i32>, dilations: List<i32>,
    mode: Out<i32>, compute: Out<i32>,
) -> Result {
    for (which, list) in [paddings, strides, dilations].iter().enumerate() {
        let values = settings.axes.iter().map(|axis| [axis.padding[0], axis.stride, axis.dilation][which]);
        write(list, room, &values.collect::<Vec<_>>())?;
    }
    rank.set(settings.axes.len() as i32)?;
    mode.set(i32::from(!settings.is_flipped))?;
    compute.set(DataType(settings.compute).code())
}

pub fn set_groups(settings: Shared<Settings>, groups: i64) -> Result {
    ensure(groups > 0).map(|()| settings.lock().groups = groups)
}

pub fn groups(settings: Settings, out: Out<i32>) -> Result {
    out.set(settings.groups as i32)
}

pub fn set_math(settings: Shared<Settings>, math: i32) -> Result {
    ensure((0..4).contains(&math)).map(|()| settings.lock().math = math)
}

pub fn math(settings: Settings, out: Out<i32>) -> Result {
    out.set(settings.math)
}

pub fn output(settings: Settings, x: Tensor, filter: Tensor, room: i32, out: List<i32>) -> Result {
    write(&out, room, &settings.output(&x, &filter)?)
}

pub fn output_2d(
    settings: Settings,
    x: Tensor,
    filter: Tensor,
    n: Out<i32>,
    c: Out<i32>,
    h: Out<i32>,
    w: Out<i32>,
) -> Result {
    write_4d([n, c, h, w], &settings.output(&x, &filter)?)
}

/// A call gives the two tensors that it reads, then its result.
fn in_order<T>(direction: Direction, [first, second, result]: [T; 3]) -> [T; 3] {
    match direction {
        Direction::Forward => [first, second, result],
        Direction::BackwardData => [result, first, second],
        Direction::BackwardFilter => [first, result, second],
    }
}

pub fn algorithm_count(_: Handle, out: Out<i32>) -> Result {
    out.set(1)
}

#[derive(Default)]
#[repr(C)]
struct Performance {
    algorithm: i32,
    status: i32,
    milliseconds: f32,
    bytes: u64,
    is_deterministic: i32,
    math: i32,
    reserved: [i32; 3],
}

/// There is nothing to compare the one algorithm with, so it is not timed.
#[rustfmt::skip]
pub fn choose(
    direction: Direction, _: Handle, first: Tensor, second: Tensor, settings: Settings, result: Tensor,
    wanted: i32, count: Out<i32>, out: Untyped,
) -> Result {
    let math = settings.math;
    Convolution::new(direction, settings, in_order(direction, [first, second, result]))?;
    ensure(wanted > 0)?;
    out.set(Performance { algorithm: 1, is_deterministic: 1, math, ..Default::default() })?;
    count.set(1)
}

#[rustfmt::skip]
pub fn choose_with_data(
    direction: Direction, handle: Handle, first: Tensor, _: u64, second: Tensor, _: u64, settings: Settings, result: Tensor, _: u64,
    wanted: i32, count: Out<i32>, out: Untyped, _workspace: u64, _: u64,
) -> Result {
    choose(direction, handle, first, second, settings, result, wanted, count, out)
}

#[rustfmt::skip]
pub fn run(
    direction: Direction, handle: Handle, alpha: Untyped, first: Tensor, first_at: u64, second: Tensor, second_at: u64,
    settings: Settings, _algorithm: i32, _workspace: u64, _: u64, beta: Untyped, result: Tensor, result_at: u64,
) -> Result {
    let blend = Blend::new(&result, alpha, beta)?;
    let convolution = Convolution::new(direction, settings, in_order(direction, [first, second, result]))?;
    convolution.run(&handle, in_order(direction, [first_at, second_at, result_at]), blend)
}

/// `y = activation(alpha convolution + z_scale z + bias)`, where z may be y.
#[rustfmt::skip]
pub fn fused(
    handle: Handle, alpha: Untyped, x: Tensor, x_at: u64, filter: Tensor, filter_at: u64, settings: Settings,
    _algorithm: i32, _workspace: u64, _: u64, z_scale: Untyped, z: Tensor, z_at: u64,
    bias: Tensor, bias_at: u64, activation: Function, y: Tensor, y_at: u64,
) -> Result {
    let (alpha, z_scale, result) = (factor(&y, alpha)?, factor(&y, z_scale)?, Data::new(y.clone(), y_at)?);
    let (blend, bias) = (|beta| Blend::of(y.ty, 1.0, beta), Data::new(bias, bias_at)?);
    let convolution = Convolution::new(Direction::Forward, settings, [x, filter, y.clone()])?;
    convolution.run(&handle, [x_at, filter_at, y_at], Blend::of(y.ty, alpha, if z_at == y_at { z_scale } else { 0.0 }))?;
    let apply = |formula, operand, beta| pointwise::run(handle.stream, formula, vec![operand], blend(beta), &result);
    if z_at != y_at && z_scale != 0.0 {
        apply(Formula::of(Kind::Identity), (z_scale, Data::new(z, z_at)?), 1.0)?;
    }
    apply(Formula::of(Kind::Identity), (1.0, bias), 1.0)?;
    apply(activation.formula, (1.0, result.clone()), 0.0)
}

pub fn bias_gradient(
    handle: Handle,
    alpha: Untyped,
    dy: Tensor,
    dy_at: u64,
    beta: Untyped,
    bias: Tensor,
    bias_at: u64,
) -> Result {
    ensure(dy.sizes.get(1) == Some(&bias.elements()) && bias.sizes.get(1) == dy.sizes.get(1))?;
    let (blend, dy, within) =
        (Blend::new(&bias, alpha, beta)?, Data::new(dy, dy_at)?, |axis| axis != 1);
    let ((team, grid), dy, bias) =
        (Teams::new(&dy, within), dy.grouped(within), Data::new(bias, bias_at)?.flat());
    kernel!("bias_gradient", handle.stream, grid, |team, blend, dy, bias| {
        team.each_group(|channel| {
            let sum = team.sum(dy.ty, |member| dy.get(channel, member));
            team.once(|| blend.store(bias.group(channel), sum));
        });
    })
}
