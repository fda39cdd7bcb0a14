//! Pooling.

use library_common::handle::Shared;
use library_common::kernel::{Grid, Val, coordinates, for_each, product, repeat, when};
use library_common::{List, Out, Result, Type, Untyped, ensure, kernel, object, parameters};

use crate::data::{Blend, Data, GroupedView, is_inside};
use crate::handle::Handle;
use crate::tensor::{Tensor, read, write, write_4d};

parameters! {
    #[derive(Default)]
    Window => WindowView {
        is_average: bool,
        counts_padding: bool,
        keeps_nan: bool,
        /// For each axis of space: the size, the padding and the stride.
        axes: Vec<[i32; 3]>,
    }
}

#[derive(Clone, Default)]
pub struct Pooling(Window);
object!(Pooling, InvalidValue);

impl Pooling {
    fn new(mode: i32, nan: i32, axes: Vec<[i32; 3]>) -> Result<Self> {
        ensure((0..4).contains(&mode) && matches!(nan, 0 | 1))?;
        ensure(axes.iter().all(|&[size, padding, stride]| size > 0 && padding >= 0 && stride > 0))?;
        Ok(Self(Window {
            is_average: matches!(mode, 1 | 2),
            counts_padding: mode == 1,
            keeps_nan: nan == 1,
            axes,
        }))
    }

    fn output(&self, x: &Tensor) -> Result<Vec<i64>> {
        ensure(x.sizes.len() == self.0.axes.len() + 2)?;
        let mut sizes = x.sizes.clone();
        for (length, axis) in sizes[2..].iter_mut().zip(&self.0.axes) {
            let [size, padding, stride] = axis.map(i64::from);
            *length = (*length + 2 * padding - size).div_euclid(stride) + 1;
        }
        Ok(sizes)
    }

    /// Frameworks that round the output's size up pass one that is larger than we would compute.
    fn check(&self, x: &Tensor, y: &Tensor) -> Result {
        ensure(self.output(x)?.len() == y.sizes.len() && x.sizes[..2] == y.sizes[..2])
    }
}

impl WindowView {
    /// Visits the elements of x that an output covers, each with its number in the window.
    fn scan(&self, x: &GroupedView, output: &[Val], visit: impl FnOnce(Val, Val)) {
        let sizes: Vec<_> = self.axes.iter().map(|axis| axis[0]).collect();
        repeat(product(&sizes), |tap| {
            let mut places = output.to_vec();
            for ((place, [_, padding, stride]), offset) in
                places[2..].iter_mut().zip(&self.axes).zip(coordinates(tap, &sizes))
            {
                *place = *place * *stride - *padding + offset;
            }
            when(is_inside(&places, &x.groups.sizes), || visit(tap, x.place(&places).get(0)));
        });
    }

    /// The first of the largest elements, and its number.
    fn largest(&self, x: &GroupedView, output: &[Val]) -> [Val; 2] {
        let [best, best_tap] =
            [Val::constant(x.ty.wide(), f64::NEG_INFINITY), Val::constant(Type::I32, -1.0)];
        self.scan(x, output, |tap, value| {
            let wins = value.gt(best) | value.eq(best) & best_tap.lt(0);
            when(if self.keeps_nan { wins | value.ne(value) } else { wins }, || {
                best.set(value);
                best_tap.set(tap);
            });
        });
        [best, best_tap]
    }

    /// What an average divides by.
    fn area(&self, sizes: &[Val], output: &[Val]) -> Val {
        let side = |((&[size, padding, stride], &length), &place): ((&[Val; 3], &Val), &Val)| {
            let start = place * stride - padding;
            if self.counts_padding {
                size
            } else {
                ((start + size).min(length) - start.max(0)).max(1)
            }
        };
        product(&self.axes.iter().zip(&sizes[2..]).zip(&output[2..]).map(side).collect::<Vec<_>>())
    }
}

pub fn set(
    pooling: Shared<Pooling>,
    mode: i32,
    nan: i32,
    rank: i32,
    sizes: List<i32>,
    paddings: List<i32>,
    strides: List<i32>,
) -> Result {
    let lists = [read(&sizes, rank)?, read(&paddings, rank)?, read(&strides, rank)?];
    let axes = (0..rank as usize).map(|axis| lists.each_ref().map(|list| list[axis] as i32));
    Pooling::new(mode, nan, axes.collect()).map(|new| *pooling.lock() = new)
}

#[rustfmt::skip]
pub fn set_2d(
    pooling: Shared<Pooling>, mode: i32, nan: i32, h: i32, w: i32, h_padding: i32, w_padding: i32, h_stride: i32, w_stride: i32,
) -> Result {
    Pooling::new(mode, nan, vec![[h, h_padding, h_stride], [w, w_padding, w_stride]]).map(|new| *pooling.lock() = new)
}

pub fn output(pooling: Pooling, x: Tensor, room: i32, out: List<i32>) -> Result {
    write(&out, room, &pooling.output(&x)?)
}

pub fn output_2d(
    pooling: Pooling,
    x: Tensor,
    n: Out<i32>,
    c: Out<i32>,
    h: Out<i32>,
    w: Out<i32>,
) -> Result {
    write_4d([n, c, h, w], &pooling.output(&x)?)
}

#[rustfmt::skip]
pub fn forward(
    handle: Handle, pooling: Pooling, alpha: Untyped, x: Tensor, x_at: u64, beta: Untyped, y: Tensor, y_at: u64,
) -> Result {
    pooling.check(&x, &y)?;
    let (window, blend, grid) = (pooling.0, Blend::new(&y, alpha, beta)?, Grid::over(y.elements()));
    let (x, y) = (Data::new(x, x_at)?.whole(), Data::new(y, y_at)?.whole());
    kernel!("pool", handle.stream, grid, |window, blend, x, y| for_each(product(&y.groups.sizes), |index| {
        let (output, sum) = (coordinates(index, &y.groups.sizes), Val::zero(x.ty.wide()));
        if !window.is_average {
            return blend.store(y.place(&output), window.largest(&x, &output)[0]);
        }
        window.scan(&x, &output, |_, value| sum.set(sum + value));
        blend.store(y.place(&output), sum / window.area(&x.groups.sizes, &output));
    }))
}

/// Each input gathers from the outputs that cover it, so the result is always the same.
#[rustfmt::skip]
pub fn backward(
    handle: Handle, pooling: Pooling, alpha: Untyped, _y: Option<Tensor>, _y_at: u64, dy: Tensor, dy_at: u64,
    x: Option<Tensor>, x_at: u64, beta: Untyped, dx: Tensor, dx_at: u64,
) -> Result {
    pooling.check(&dx, &dy)?;
    let x = if pooling.0.is_average { None } else { Some(Data::new(x.filter(|x| x.sizes == dx.sizes).unwrap_or_default(), x_at)?.whole()) };
    let (window, blend, grid) = (pooling.0, Blend::new(&dx, alpha, beta)?, Grid::over(dx.elements()));
    let (dy, dx) = (Data::new(dy, dy_at)?.whole(), Data::new(dx, dx_at)?.whole());
    kernel!("pool_backward", handle.stream, grid, |window, blend, x, dy, dx| for_each(product(&dx.groups.sizes), |index| {
        let (input, sum) = (coordinates(index, &dx.groups.sizes), Val::zero(dx.ty.wide()));
        let reaches: Vec<_> = window.axes.iter().map(|&[size, _, stride]| (size + stride - 1) / stride).collect();
        repeat(product(&reaches), |turn| {
            let (mut output, mut tap, mut is_covered) = (input.clone(), Val::int(0), turn.ge(0));
            for ((place, &[size, padding, stride]), back) in output[2..].iter_mut().zip(&window.axes).zip(coordinates(turn, &reaches)) {
                let offset = (*place + padding) % stride + back * stride;
                (*place, tap, is_covered) = ((*place + padding) / stride - back, tap * size + offset, is_covered & offset.lt(size));
            }
            when(is_covered & is_inside(&output, &dy.groups.sizes), || {
                let gradient = dy.place(&output).get(0);
                sum.set(sum + match &x {
                    Some(x) => window.largest(x, &output)[1].eq(tap).select(gradient, 0),
                    None => gradient / window.area(&dx.groups.sizes, &output),
                });
            });
        });
        blend.store(dx.place(&input), sum);
    }))
}
