//! The convolution calls from before the graph API.

use library_common::{
    Argument, Error, List, Out, OutList, Result, Shared, Untyped, ensure, object,
};
use library_types::cudnn::*;

use super::arguments::{DataType, blend, factor, is_flipped, read, write, write_4d};
use super::handle::Handle;
use super::pointwise::Function;
use crate::backends::portable::{convolution, pointwise};
use crate::problem::{Blend, Convolution, Data, Direction, Formula, Kind, Settings, Tensor};

#[derive(Clone)]
pub struct Descriptor {
    settings: Settings,
    /// It allows short cuts, which we need not take.
    math: cudnnMathType_t,
}
object!(Descriptor, InvalidValue, cudnnConvolutionDescriptor_t);

impl Default for Descriptor {
    fn default() -> Self {
        Self { settings: Settings::default(), math: CUDNN_DEFAULT_MATH }
    }
}

pub unsafe fn set(
    descriptor: Shared<Descriptor>,
    rank: i32,
    paddings: List<i32>,
    strides: List<i32>,
    dilations: List<i32>,
    mode: cudnnConvolutionMode_t,
    compute: DataType,
) -> Result {
    let paddings = read(&paddings, rank)?;
    descriptor.lock().settings.change(
        [&paddings, &paddings, &read(&strides, rank)?, &read(&dilations, rank)?],
        is_flipped(mode)?,
        compute.0,
    )
}

pub fn set_2d(
    descriptor: Shared<Descriptor>,
    h_padding: i64,
    w_padding: i64,
    h_stride: i64,
    w_stride: i64,
    h_dilation: i64,
    w_dilation: i64,
    mode: cudnnConvolutionMode_t,
    compute: DataType,
) -> Result {
    let paddings = [h_padding, w_padding];
    descriptor.lock().settings.change(
        [&paddings, &paddings, &[h_stride, w_stride], &[h_dilation, w_dilation]],
        is_flipped(mode)?,
        compute.0,
    )
}

pub unsafe fn describe(
    Descriptor { settings, .. }: Descriptor,
    room: i32,
    rank: Out<i32>,
    paddings: OutList<i32>,
    strides: OutList<i32>,
    dilations: OutList<i32>,
    mode: Out<cudnnConvolutionMode_t>,
    compute: Out<cudnnDataType_t>,
) -> Result {
    for (which, list) in [paddings, strides, dilations].iter().enumerate() {
        let values =
            settings.axes.iter().map(|axis| [axis.padding[0], axis.stride, axis.dilation][which]);
        write(list, room, &values.collect::<Vec<_>>())?;
    }
    rank.set(settings.axes.len() as i32)?;
    mode.set(if settings.is_flipped { CUDNN_CONVOLUTION } else { CUDNN_CROSS_CORRELATION })?;
    compute.set(DataType(settings.compute).code())
}

pub fn set_groups(descriptor: Shared<Descriptor>, groups: i64) -> Result {
    ensure(groups > 0).map(|()| descriptor.lock().settings.groups = groups)
}

pub fn groups(Descriptor { settings, .. }: Descriptor, out: Out<i32>) -> Result {
    out.set(settings.groups as i32)
}

pub unsafe fn output(
    Descriptor { settings, .. }: Descriptor,
    x: Tensor,
    filter: Tensor,
    room: i32,
    out: OutList<i32>,
) -> Result {
    write(&out, room, &settings.output(&x, &filter)?)
}

pub fn output_2d(
    Descriptor { settings, .. }: Descriptor,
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

pub fn set_math(descriptor: Shared<Descriptor>, math: cudnnMathType_t) -> Result {
    ensure(math.0 <= CUDNN_FMA_MATH.0)?;
    descriptor.lock().math = math;
    Ok(())
}

pub fn math(descriptor: Descriptor, out: Out<cudnnMathType_t>) -> Result {
    out.set(descriptor.math)
}

/// Whichever algorithm a program names, it gets our one.
pub struct Algorithm;

/// How a search reports an algorithm. Each direction has its own structure.
pub trait Performance {
    const DIRECTION: Direction;

    /// There is nothing to compare our algorithm with, so it is not timed.
    fn of_ours(math: cudnnMathType_t) -> Self;
}

/// A row has a direction, its types, and the name that we offer our algorithm under.
macro_rules! directions {
    ($($direction:ident: $algorithm:ty, $performance:ty, $ours:ident;)*) => {$(
        impl Argument<'_, $algorithm, Error> for Algorithm {
            unsafe fn from_raw(_: &$algorithm) -> Result<Self> {
                Ok(Self)
            }
        }

        impl Performance for $performance {
            const DIRECTION: Direction = Direction::$direction;

            fn of_ours(math: cudnnMathType_t) -> Self {
                let determinism = CUDNN_DETERMINISTIC;
                Self { algo: $ours, determinism, mathType: math, ..Self::default() }
            }
        }
    )*};
}

directions! {
    Forward: cudnnConvolutionFwdAlgo_t, cudnnConvolutionFwdAlgoPerf_t,
        CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
    BackwardData: cudnnConvolutionBwdDataAlgo_t, cudnnConvolutionBwdDataAlgoPerf_t,
        CUDNN_CONVOLUTION_BWD_DATA_ALGO_1;
    BackwardFilter: cudnnConvolutionBwdFilterAlgo_t, cudnnConvolutionBwdFilterAlgoPerf_t,
        CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1;
}

pub fn choose<P: Performance>(
    _: Handle,
    first: Tensor,
    second: Tensor,
    Descriptor { settings, math }: Descriptor,
    result: Tensor,
    wanted: i32,
    count: Out<i32>,
    out: Out<P>,
) -> Result {
    Convolution::new(P::DIRECTION, settings, in_order(P::DIRECTION, [first, second, result]))?;
    ensure(wanted > 0)?;
    out.set(P::of_ours(math))?;
    count.set(1)
}

pub fn choose_with_data<P: Performance>(
    handle: Handle,
    first: Tensor,
    _: u64,
    second: Tensor,
    _: u64,
    descriptor: Descriptor,
    result: Tensor,
    _: u64,
    wanted: i32,
    count: Out<i32>,
    out: Out<P>,
    _workspace: u64,
    _: usize,
) -> Result {
    choose(handle, first, second, descriptor, result, wanted, count, out)
}

/// What MIOpen needs, we allocate.
pub fn workspace(
    _: Handle,
    _first: Tensor,
    _second: Tensor,
    _: Descriptor,
    _result: Tensor,
    _: Algorithm,
    bytes: Out<usize>,
) -> Result {
    bytes.set(0)
}

pub unsafe fn run(
    direction: Direction,
    handle: Handle,
    alpha: Untyped,
    first: Tensor,
    first_at: u64,
    second: Tensor,
    second_at: u64,
    Descriptor { settings, .. }: Descriptor,
    _: Algorithm,
    _workspace: u64,
    _: usize,
    beta: Untyped,
    result: Tensor,
    result_at: u64,
) -> Result {
    let blend = blend(&result, alpha, beta)?;
    let convolution =
        Convolution::new(direction, settings, in_order(direction, [first, second, result]))?;
    handle.context.convolve(
        &convolution,
        in_order(direction, [first_at, second_at, result_at]),
        blend,
    )
}

/// `y = activation(alpha convolution + z_scale z + bias)`, where z may be y.
pub unsafe fn fused(
    handle: Handle,
    alpha: Untyped,
    x: Tensor,
    x_at: u64,
    filter: Tensor,
    filter_at: u64,
    Descriptor { settings, .. }: Descriptor,
    _: Algorithm,
    _workspace: u64,
    _: usize,
    z_scale: Untyped,
    z: Tensor,
    z_at: u64,
    bias: Tensor,
    bias_at: u64,
    activation: Function,
    y: Tensor,
    y_at: u64,
) -> Result {
    let (alpha, z_scale, result) =
        (factor(&y, alpha)?, factor(&y, z_scale)?, Data::new(y.clone(), y_at)?);
    let (blend, bias) = (|beta| Blend::of(y.ty, 1.0, beta), Data::new(bias, bias_at)?);
    let convolution = Convolution::new(Direction::Forward, settings, [x, filter, y.clone()])?;
    handle.context.convolve(
        &convolution,
        [x_at, filter_at, y_at],
        Blend::of(y.ty, alpha, if z_at == y_at { z_scale } else { 0.0 }),
    )?;
    let apply = |formula, operand, beta| {
        pointwise::run(handle.stream(), formula, vec![operand], blend(beta), &result)
    };
    if z_at != y_at && z_scale != 0.0 {
        apply(Formula::of(Kind::Identity), (z_scale, Data::new(z, z_at)?), 1.0)?;
    }
    apply(Formula::of(Kind::Identity), (1.0, bias), 1.0)?;
    apply(activation.formula, (1.0, result.clone()), 0.0)
}

pub unsafe fn bias_gradient(
    handle: Handle,
    alpha: Untyped,
    dy: Tensor,
    dy_at: u64,
    beta: Untyped,
    bias: Tensor,
    bias_at: u64,
) -> Result {
    ensure(dy.sizes.get(1) == Some(&bias.elements()) && bias.sizes.get(1) == dy.sizes.get(1))?;
    let blend = blend(&bias, alpha, beta)?;
    convolution::bias_gradient(
        handle.stream(),
        &Data::new(dy, dy_at)?,
        blend,
        &Data::new(bias, bias_at)?,
    )
}
