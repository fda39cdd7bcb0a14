//! Convolutions as matrix products, whose operands are [views](super::view) of the tensors.
//!
//! | Direction | One side of the result | The other | k |
//! | --- | --- | --- | --- |
//! | Forward | Output pixels | Output channels | Taps and input channels |
//! | Backward data | Input pixels | Input channels | Taps and output channels |
//! | Backward filter | Taps and input channels | Output channels | Output pixels |
//!
//! Each group is a product of the batch. With a stride, so is each *phase* of the data's gradient: the
//! input pixels that are a whole number of strides apart, and so meet the same taps.

use kernel_builder::{Divisor, Val, parameters, when_all};
use library_common::{Queue, Result, unsupported};
use tiled_gemm::{Factors, Index, LARGEST, Operand, Place, Shape, Sink, count};

use super::filter;
use super::view::{Matrix, MatrixView, Start, Walk, Walks};
use crate::problem::{Axis, Blend, Convolution, Data, Direction, Tensor};

/// The axes of every tensor, before those of space. A filter's first axis has the output's channels.
const BATCH: usize = 0;
const CHANNELS: usize = 1;

parameters! {
    /// An axis of the data's gradient that has a stride.
    #[derive(Copy)]
    Phases => PhasesView {
        axis: usize,
        is_flipped: bool,
        stride: Divisor,
        /// Taps that are this far apart meet the same phase.
        period: Divisor,
        taps: i32,
        dilation: i32,
        padding: i32,
    }
}

/// What one phase makes of an axis.
struct Phase {
    axis: usize,
    taps: Val,
    /// The starts of the input, the filter and the output.
    shifts: [Val; 3],
}

impl PhasesView {
    /// Phases are numbered by their first tap. If the stride and the dilation have a common factor, the
    /// phases after the period are those that no tap meets.
    fn phase(self, number: Val) -> Phase {
        let (gap, tap) = self.period.divide(number);
        let taps = self.period.divide(self.taps - tap + self.period.value - 1).0;
        // The first output's tap is on this input, counted from a whole number of strides before 0.
        let strides = self.stride.divide(self.padding).0 + 1;
        let met = tap * self.dilation + gap + strides * self.stride.value - self.padding;
        let (passed, input) = self.stride.divide(met);
        let shifts = [input, if self.is_flipped { -tap } else { tap }, strides - passed];
        Phase { axis: self.axis, taps: gap.eq(0).select(taps, 0), shifts }
    }
}

parameters! {
    /// One of the convolution's tensors in every product of the batch.
    Members => MembersView {
        tensor: usize,
        matrix: Matrix,
        phases: Vec<Phases>,
    }
}

impl MembersView {
    fn member(&self, mut batch: Val) -> MatrixView {
        let mut matrix = self.matrix.clone();
        for phases in &self.phases {
            let (rest, number) = phases.stride.divide(batch);
            let Phase { axis, taps, shifts } = phases.phase(number);
            matrix.shift(axis, shifts[self.tensor]);
            matrix.resize(axis, taps);
            batch = rest;
        }
        matrix.of_group(batch)
    }
}

parameters! {
    Sources => SourcesView {
        sides: [Members; 2],
    }
}

impl Factors for SourcesView {
    fn member(&self, batch: Val) -> ([impl Operand; 2], Val) {
        let sides = self.sides.each_ref().map(|side| side.member(batch));
        let k = sides[0].length(Index::K);
        (sides, k)
    }
}

parameters! {
    Target => TargetView {
        members: Members,
        blend: Blend,
    }
}

impl Target {
    /// For a result that has no phases.
    pub fn plain(matrix: Matrix, blend: Blend) -> Self {
        Self { members: Members { tensor: 0, matrix, phases: Vec::new() }, blend }
    }
}

impl Sink for TargetView {
    type Place = Place;

    fn member(&self, batch: Val) -> Self {
        let mut member = self.clone();
        member.members.matrix = self.members.member(batch);
        member
    }

    fn place(&self, side: usize, index: Val) -> Place {
        self.members.matrix.place([Index::Line, Index::K][side], index)
    }

    fn store(&self, places: [&Place; 2], sums: &[Val]) {
        let matrix = &self.members.matrix;
        when_all(Place::conditions(places, &matrix.limits()), || {
            self.blend.store_run(matrix.array().at_byte(places[0].offset + places[1].offset), sums);
        });
    }
}

fn common_factor(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { common_factor(b, a % b) }
}

/// The walks of the input, the filter and the output, and the phases.
///
/// The indices are `[pixels, taps and channels]`, `[channels, taps and channels]` and `[pixels, channels]`,
/// where for the data's gradient the input and the output have changed places.
fn describe(convolution: &Convolution, channels_last: bool) -> ([Walks; 3], Vec<Phases>) {
    let Convolution { direction, settings, tensors: [x, w, y] } = convolution;
    let is_backward = *direction == Direction::BackwardData;
    let (inputs, outputs) = (w.sizes[CHANNELS], w.sizes[BATCH] / settings.groups);
    // By tensor: what is read with taps, the filter, and what is not.
    let mut starts = [(); 3].map(|()| vec![Start::default(); 2]);
    let mut pixels = [(); 2].map(|()| vec![Walk::new(BATCH, x.sizes[BATCH], 1)]);
    let (mut taps, mut phases) = ([Vec::new(), Vec::new()], Vec::new());
    for (&Axis { padding: [padding, _], stride, dilation }, axis) in settings.axes.iter().zip(2..) {
        let (length, turn) = (w.sizes[axis], if settings.is_flipped { -1 } else { 1 });
        let at = |place| Start { place, ..Start::default() };
        let mut start = [at(-padding), at(if settings.is_flipped { length - 1 } else { 0 }), at(0)];
        let (mut pixel, mut pixel_steps) = (y.sizes[axis], [stride, 1]);
        let (mut tap, mut tap_steps) = (Walk::new(axis, length, 0), [dilation, turn]);
        if is_backward {
            let common = common_factor(stride, dilation);
            let period = stride / common;
            (pixel, pixel_steps) = (count(x.sizes[axis], stride as usize), [1, stride]);
            (tap.size, tap.varies) = (count(length, period as usize), stride > 1);
            (tap_steps, start[0]) = ([-dilation / common, turn * period], at(padding));
            if stride > 1 {
                let passed = [(period - 1) * dilation + common - 1, 0];
                let shifts = passed.map(|passed| -(passed - padding).div_euclid(stride));
                start[0] = Start { place: 0, shifts };
                start[1].shifts = [-period, period];
                start[2].shifts = [0, stride - 1];
                phases.push(Phases {
                    axis,
                    is_flipped: settings.is_flipped,
                    stride: Divisor(stride),
                    period: Divisor(period),
                    taps: length as i32,
                    dilation: dilation as i32,
                    padding: padding as i32,
                });
            }
        }
        starts.iter_mut().zip(start).for_each(|(starts, start)| starts.push(start));
        for side in 0..2 {
            pixels[side].push(Walk::new(axis, pixel, pixel_steps[side]));
            taps[side].push(Walk { step: tap_steps[side], ..tap });
        }
    }

    // The channels that are read with taps and those that are not, each with its axis of the filter.
    let mut channels = [(inputs, CHANNELS), (outputs, BATCH)];
    if is_backward {
        channels.reverse();
    }
    let [(read, read_axis), (other, other_axis)] = channels;
    let with_channels = |mut taps: Vec<Walk>, axis| {
        taps.insert(if channels_last { taps.len() } else { 0 }, Walk::new(axis, read, 1));
        taps
    };
    let groups = |axis, step| Walk::new(axis, settings.groups, step);
    let ([read_pixels, other_pixels], [read_taps, filter_taps]) = (pixels, taps);
    let [read_starts, filter_starts, other_starts] = starts;
    let mut walks = [
        Walks {
            starts: read_starts,
            indices: [read_pixels, with_channels(read_taps, CHANNELS)],
            groups: groups(CHANNELS, read),
        },
        Walks {
            starts: filter_starts,
            indices: [vec![Walk::new(other_axis, other, 1)], with_channels(filter_taps, read_axis)],
            groups: groups(BATCH, outputs),
        },
        Walks {
            starts: other_starts,
            indices: [other_pixels, vec![Walk::new(CHANNELS, other, 1)]],
            groups: groups(CHANNELS, other),
        },
    ];
    if is_backward {
        walks.reverse();
    }
    (walks, phases)
}

pub fn run(queue: &Queue, convolution: &Convolution, data: &[Data; 3], blend: Blend) -> Result {
    let Convolution { direction, settings, tensors } = convolution;
    let result = *direction as usize;
    let image = &tensors[if *direction == Direction::BackwardData { 2 } else { 0 }];
    // Runs of channels at one tap share the test for padding.
    let channels_last =
        image.sizes[CHANNELS] / settings.groups % 4 == 0 || image.strides[CHANNELS] == 1;
    let (mut walks, phases) = describe(convolution, channels_last);
    let is_long = |walks: &Vec<Walk>| {
        walks.iter().fold(1_i64, |all, walk| all.saturating_mul(walk.size)) > LARGEST
    };
    let is_wide = |tensor: &Tensor| tensor.sizes.iter().any(|&size| size >= 1 << 30);
    let batches = phases.iter().fold(settings.groups, |all, it| all.saturating_mul(it.stride.0));
    if walks.iter().flat_map(|walks| &walks.indices).any(is_long)
        || tensors.iter().any(is_wide)
        || batches > LARGEST
    {
        return unsupported("an axis of 2^30 or more, or 2^31 or more pixels in a batch");
    }

    // The sources of the result's first index and of its second, each as lines by k.
    let mut sources = match direction {
        Direction::Forward => [0, 1],
        Direction::BackwardData => [2, 1],
        Direction::BackwardFilter => {
            [0, 2].into_iter().for_each(|tensor| walks[tensor].indices.reverse());
            [2, 0]
        }
    };
    // A filter has no padding, and each phase stays within its taps.
    let view = |walks: &[Walks; 3], tensor: usize, data| walks[tensor].over(data, tensor != 1);
    let steps = view(&walks, result, &data[result]).steps;
    if steps[1] < steps[0] {
        walks[result].indices.reverse();
        sources.reverse();
    }

    let wants_copy = channels_last && result != 1;
    let copy = if wants_copy { filter::with_channels_last(queue, &data[1])? } else { None };
    let data = [&data[0], copy.as_ref().map_or(&data[1], |(copy, _)| copy), &data[2]];
    let [first, second, made] = [sources[0], sources[1], result].map(|tensor| {
        let described = view(&walks, tensor, data[tensor]);
        let members = Members { tensor, matrix: described.matrix, phases: phases.clone() };
        (members, described.size, described.access)
    });
    let shape = Shape {
        size: [made.1[0], made.1[1], first.1[1]],
        batches,
        is_uneven: phases.iter().any(|it| i64::from(it.taps) % it.period.0 != 0),
        ty: tensors[result].ty.wide(),
        width: if made.2.along == Index::Line { made.2.width } else { 1 },
    };
    let (sources, target) =
        (Sources { sides: [first.0, second.0] }, Target { members: made.0, blend });
    tiled_gemm::multiply("convolve", queue, shape, [first.2, second.2], &sources, &target)
}
