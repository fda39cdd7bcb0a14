//! Convolutions. They are direct, and take any strides.

use kernel_builder::{
    Grid, Val, coordinates, for_each, for_each_block, for_each_thread, kernel, parameters, product,
    repeat, sum_block, thread, when,
};
use library_common::{Result, Stream};

use super::views::{Teams, is_inside, padded};
use crate::problem::{Blend, Convolution, Data, Direction};

parameters! {
    Geometry => GeometryView {
        is_flipped: bool,
        /// For each axis of space: the padding before it, the stride and the dilation.
        axes: Vec<[i32; 3]>,
        /// The input's channels and the output's, in one group.
        channels: [i32; 2],
    }
}

impl GeometryView {
    /// How far along each axis of the input a tap of the filter is from its output's corner.
    fn shifts(&self, tap: &[Val], sizes: &[Val]) -> Vec<Val> {
        let shift = |((&[padding, _, dilation], &tap), &size): ((&[Val; 3], &Val), &Val)| {
            (if self.is_flipped { size - 1 - tap } else { tap }) * dilation - padding
        };
        self.axes.iter().zip(tap).zip(sizes).map(shift).collect()
    }

    fn input_of(&self, output: &[Val], shifts: &[Val]) -> Vec<Val> {
        self.axes
            .iter()
            .zip(output)
            .zip(shifts)
            .map(|((axis, &place), &shift)| place * axis[1] + shift)
            .collect()
    }

    /// -1 on an axis where no output has this tap on this input.
    fn output_of(&self, input: &[Val], shifts: &[Val]) -> Vec<Val> {
        let place = |((axis, &place), &shift): ((&[Val; 3], &Val), &Val)| {
            let (distance, stride) = (place - shift, axis[1]);
            (distance.ge(0) & (distance % stride).eq(0)).select(distance / stride, -1)
        };
        self.axes.iter().zip(input).zip(shifts).map(place).collect()
    }
}

pub fn run(stream: Stream, convolution: &Convolution, data: &[Data; 3], blend: Blend) -> Result {
    let (Convolution { direction, settings, .. }, filter) = (convolution, &data[1].tensor);
    let axes = settings
        .axes
        .iter()
        .map(|axis| [axis.padding[0], axis.stride, axis.dilation].map(|value| value as i32));
    let channels = [filter.sizes[1].try_into()?, (filter.sizes[0] / settings.groups).try_into()?];
    let geometry = Geometry { is_flipped: settings.is_flipped, axes: axes.collect(), channels };
    let ([x, w, y], elements) = (data.each_ref().map(Data::whole), convolution.result().elements());
    if *direction == Direction::BackwardFilter {
        // A block sums each weight's gradient.
        return kernel!(
            "convolve_filter",
            stream,
            Grid::of_blocks(elements),
            |geometry, blend, x, w, y| {
                for_each_block(0, product(&w.groups.sizes), |index| {
                    let (weight, sum) =
                        (coordinates(index, &w.groups.sizes), Val::zero(w.ty.wide()));
                    let shifts = geometry.shifts(&weight[2..], &w.groups.sizes[2..]);
                    let channel =
                        weight[0] / geometry.channels[1] * geometry.channels[0] + weight[1];
                    let sizes = [&y.groups.sizes[..1], &y.groups.sizes[2..]].concat();
                    for_each_thread(product(&sizes), |index| {
                        let mut output = coordinates(index, &sizes);
                        let input =
                            [vec![output[0], channel], geometry.input_of(&output[1..], &shifts)]
                                .concat();
                        output.insert(1, weight[0]);
                        sum.set(padded(&x, &input).fma(y.place(&output).get(0), sum));
                    });
                    let total = sum_block(sum);
                    when(thread().eq(0), || blend.store(w.place(&weight), total));
                });
            }
        );
    }

    // A thread makes a few channels of the result at one place, so that they share what it reads.
    let is_forward = *direction == Direction::Forward;
    let (source, result) = if is_forward { (x, y) } else { (y, x) };
    let width: usize = 1 << channels[usize::from(is_forward)].trailing_zeros().min(3);
    kernel!(
        "convolve",
        stream,
        Grid::over(elements / width as i64),
        |is_forward, width, geometry, blend, source, w, result| {
            let [read, made] =
                [!is_forward, is_forward].map(|side| geometry.channels[usize::from(side)]);
            let mut sizes = result.groups.sizes.clone();
            sizes[1] = sizes[1] / width;
            for_each(product(&sizes), |index| {
                let mut place = coordinates(index, &sizes);
                let (first, taps) = (place[1] * width, &w.groups.sizes[2..]);
                let (group, sums) = (
                    first / made,
                    (0..width).map(|_| Val::zero(result.ty.wide())).collect::<Vec<_>>(),
                );
                // The filter's first two axes are the output's channels, and the input's within a group.
                let (corner, [made_step, read_step]) = match is_forward {
                    true => ([first, Val::int(0)], [0, 1].map(|axis| w.groups.strides[axis])),
                    false => {
                        ([group * read, first % made], [1, 0].map(|axis| w.groups.strides[axis]))
                    }
                };
                repeat(product(taps), |tap| {
                    let (tap, from) = (coordinates(tap, taps), &place[2..]);
                    let shifts = geometry.shifts(&tap, taps);
                    let space = if is_forward {
                        geometry.input_of(from, &shifts)
                    } else {
                        geometry.output_of(from, &shifts)
                    };
                    let other = [vec![place[0], group * read], space].concat();
                    when(is_inside(&other, &source.groups.sizes), || {
                        let (values, weights) =
                            (source.place(&other), w.place(&[&corner, &tap[..]].concat()));
                        repeat(read, |channel| {
                            let value = values.get(channel * source.groups.strides[1]);
                            for (index, sum) in sums.iter().enumerate() {
                                sum.set(value.fma(
                                    weights.get(channel * read_step + made_step * index),
                                    *sum,
                                ));
                            }
                        });
                    });
                });
                for (index, &sum) in sums.iter().enumerate() {
                    place[1] = first + index;
                    blend.store(result.place(&place), sum);
                }
            });
        }
    )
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
