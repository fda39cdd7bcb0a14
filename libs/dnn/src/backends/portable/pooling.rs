//! Pooling.

use kernel_builder::{Grid, Val, coordinates, for_each, kernel, product, repeat, when};
use library_common::{Result, Stream, Type};

use super::views::{GroupedView, is_inside};
use crate::problem::{Blend, Data, Window, WindowView};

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

pub fn forward(stream: Stream, window: Window, x: &Data, blend: Blend, y: &Data) -> Result {
    let (grid, x, y) = (Grid::over(y.tensor.elements()), x.whole(), y.whole());
    kernel!("pool", stream, grid, |window, blend, x, y| for_each(
        product(&y.groups.sizes),
        |index| {
            let (output, sum) = (coordinates(index, &y.groups.sizes), Val::zero(x.ty.wide()));
            if !window.is_average {
                return blend.store(y.place(&output), window.largest(&x, &output)[0]);
            }
            window.scan(&x, &output, |_, value| sum.set(sum + value));
            blend.store(y.place(&output), sum / window.area(&x.groups.sizes, &output));
        }
    ))
}

/// Each input gathers from the outputs that cover it, so the result is always the same. An average
/// needs no `x`.
pub fn backward(
    stream: Stream,
    window: Window,
    x: Option<&Data>,
    dy: &Data,
    blend: Blend,
    dx: &Data,
) -> Result {
    let grid = Grid::over(dx.tensor.elements());
    let (x, dy, dx) = (x.map(Data::whole), dy.whole(), dx.whole());
    kernel!("pool_backward", stream, grid, |window, blend, x, dy, dx| for_each(
        product(&dx.groups.sizes),
        |index| {
            let (input, sum) = (coordinates(index, &dx.groups.sizes), Val::zero(dx.ty.wide()));
            let reaches: Vec<_> =
                window.axes.iter().map(|&[size, _, stride]| (size + stride - 1) / stride).collect();
            repeat(product(&reaches), |turn| {
                let (mut output, mut tap, mut is_covered) =
                    (input.clone(), Val::int(0), turn.ge(0));
                for ((place, &[size, padding, stride]), back) in
                    output[2..].iter_mut().zip(&window.axes).zip(coordinates(turn, &reaches))
                {
                    let offset = (*place + padding) % stride + back * stride;
                    *place = (*place + padding) / stride - back;
                    tap = tap * size + offset;
                    is_covered = is_covered & offset.lt(size);
                }
                when(is_covered & is_inside(&output, &dy.groups.sizes), || {
                    let gradient = dy.place(&output).get(0);
                    sum.set(
                        sum + match &x {
                            Some(x) => window.largest(x, &output)[1].eq(tap).select(gradient, 0),
                            None => gradient / window.area(&dx.groups.sizes, &output),
                        },
                    );
                });
            });
            blend.store(dx.place(&input), sum);
        }
    ))
}
