//! Convolutions in which each channel has a small filter of its own. As products they would have one
//! column, so they are direct. A thread takes a patch of pixels, whose taps share most of their loads.

use std::collections::HashMap;

use kernel_builder::{
    Array, Blocks, Divisor, DivisorView, Grid, Parameter, Val, WARP, block, blocks,
    constant_parameter, for_each, kernel, range, thread, when, when_all,
};
use library_common::{Gpu, Queue, Result, Stream};
use tiled_gemm::{Shape, Sink, Split, count};

use super::implicit::Target;
use super::view::{Start, Walk, Walks};
use crate::backends::portable::views::GroupedView;
use crate::problem::{Blend, Convolution, Data, Direction};

/// The most taps of a filter, and multiply-adds of a patch. All are unrolled.
const MOST_TAPS: i64 = 81;
const MOST_TERMS: i64 = 400;

#[derive(Clone, Copy, Default, Hash)]
struct Axis {
    taps: i32,
    stride: i32,
    dilation: i32,
    padding: i32,
    /// The output pixels of a patch. For the data's gradient, it has `stride` input pixels for each.
    patch: i32,
}

/// All that the kernels are specialised for.
#[derive(Clone, Copy, Hash)]
pub struct Stencil {
    direction: Direction,
    is_flipped: bool,
    /// Neighbouring lanes have neighbouring channels, and not neighbouring patches.
    channels_last: bool,
    rank: usize,
    axes: [Axis; 3],
}
constant_parameter!(Stencil);

/// Where a multiply-add's input, tap and output are on each axis, from the patch's corner.
type Term = [Vec<i32>; 3];

impl Stencil {
    pub fn of(
        Convolution { direction, settings, tensors: [x, w, y] }: &Convolution,
    ) -> Option<Self> {
        let (rank, taps) = (settings.axes.len(), w.sizes[2..].iter().product::<i64>());
        let strides = settings.axes.iter().fold(1_i64, |all, axis| all.saturating_mul(axis.stride));
        let is_small = rank <= 3 && x.elements().max(y.elements()) < 1 << 30;
        let is_near = settings.axes.iter().all(|axis| axis.dilation < 1 << 16);
        if w.sizes[..2] != [settings.groups, 1]
            || !is_near
            || taps > MOST_TAPS
            || strides > 16
            || !is_small
        {
            return None;
        }
        let channels_last = x.sizes[1] > 1 && x.strides[1] == 1;
        let (mut axes, mut room) =
            ([Axis::default(); 3], (MOST_TERMS / taps).min(16 / strides * 2));
        room = room.min(if channels_last { 16 } else { 8 });
        for (index, axis) in settings.axes.iter().enumerate().rev() {
            // A wide patch would spread the lanes' loads over more cache lines.
            let is_flat = y.sizes[2..index + 2].iter().all(|&size| size == 1);
            let most = if index + 1 == rank && !channels_last && !is_flat { 2 } else { 4 };
            let patch = y.sizes[index + 2].min(room).min(most);
            room /= patch;
            let [taps, stride, dilation, padding, patch] =
                [w.sizes[index + 2], axis.stride, axis.dilation, axis.padding[0], patch]
                    .map(|number| number as i32);
            axes[index] = Axis { taps, stride, dilation, padding, patch };
        }
        Some(Self {
            direction: *direction,
            is_flipped: settings.is_flipped,
            channels_last,
            rank,
            axes,
        })
    }

    fn axes(&self) -> &[Axis] {
        &self.axes[..self.rank]
    }

    /// The pixels of a patch, in the input or the output.
    fn extent(self, axis: Axis) -> i32 {
        axis.patch * if self.direction == Direction::BackwardData { axis.stride } else { 1 }
    }

    fn terms(self) -> Vec<Term> {
        self.axes().iter().fold(vec![Term::default()], |terms, &axis| {
            let term =
                |pixel: i32, tap: i32| {
                    let reach = tap * axis.dilation - axis.padding;
                    let tap = if self.is_flipped { axis.taps - 1 - tap } else { tap };
                    match self.direction {
                        Direction::BackwardData => ((pixel - reach) % axis.stride == 0)
                            .then_some([pixel, tap, (pixel - reach) / axis.stride]),
                        _ => Some([pixel * axis.stride + reach, tap, pixel]),
                    }
                };
            let taps = |pixel| (0..axis.taps).filter_map(move |tap| term(pixel, tap));
            let extend =
                |old: &Term, new: [i32; 3]| [0, 1, 2].map(|i| [&old[i][..], &[new[i]]].concat());
            let here = || (0..self.extent(axis)).flat_map(taps);
            terms.iter().flat_map(|old| here().map(move |new| extend(old, new))).collect()
        })
    }

    /// Every position in the result's part of a patch, with the last axis changing fastest.
    fn positions(self) -> Vec<Vec<i32>> {
        self.axes().iter().fold(vec![Vec::new()], |positions, &axis| {
            let is_filter = self.direction == Direction::BackwardFilter;
            let here = 0..if is_filter { axis.taps } else { self.extent(axis) };
            let extend = |old: Vec<i32>| here.clone().map(move |new| [&old[..], &[new]].concat());
            positions.into_iter().flat_map(extend).collect()
        })
    }
}

/// One thread's part of the three tensors.
struct Patch<'a> {
    stencil: Stencil,
    tensors: &'a [GroupedView; 3],
    /// By tensor and axis.
    corners: [Vec<Val>; 3],
}

impl<'a> Patch<'a> {
    /// `place` has the image, and the patch's number on each axis of space.
    fn new(stencil: Stencil, tensors: &'a [GroupedView; 3], channel: Val, place: &[Val]) -> Self {
        let space = |scale: fn(&Axis) -> i32| {
            stencil.axes().iter().zip(&place[1..]).map(move |(axis, &number)| number * scale(axis))
        };
        let corners = [
            [place[0], channel].into_iter().chain(space(|it| it.patch * it.stride)).collect(),
            [channel, Val::int(0)].into_iter().chain(space(|_| 0)).collect(),
            [place[0], channel].into_iter().chain(space(|it| it.patch)).collect(),
        ];
        Self { stencil, tensors, corners }
    }

    /// The nearest element that exists, and the conditions under which it is the one asked for.
    fn at(&self, tensor: usize, position: &[i32]) -> (Array, Vec<Val>) {
        let (view, corner) = (&self.tensors[tensor], &self.corners[tensor]);
        let (mut offset, mut conditions) = (view.groups.offset(&corner[..2]), Vec::new());
        for (&step, axis) in position.iter().zip(2..) {
            let (mut place, size) = (corner[axis] + step, view.groups.sizes[axis].to(corner[0].ty));
            if tensor != 1 {
                conditions.push(place.is_below(size));
                place = place.is_below(size).select(place, 0);
            }
            offset = offset + place * view.groups.strides[axis];
        }
        (view.array().at_byte(offset * view.ty.bytes()), conditions)
    }

    /// Adds the patch's products to the sums, which are in the order of [`Stencil::positions`].
    fn add(&self, sums: &[Val]) {
        let result = self.stencil.direction as usize;
        let sums: HashMap<_, _> = self.stencil.positions().into_iter().zip(sums).collect();
        let mut loaded = HashMap::new();
        for term in self.stencil.terms() {
            let [a, b] = [1, 2].map(|next| (result + next) % 3).map(|tensor| {
                *loaded.entry((tensor, term[tensor].clone())).or_insert_with(|| {
                    let (at, conditions) = self.at(tensor, &term[tensor]);
                    let is_inside = conditions.into_iter().reduce(|all, one| all & one);
                    is_inside.map_or_else(|| at.get(0), |is_inside| is_inside.select(at.get(0), 0))
                })
            });
            let sum = sums[&term[result]];
            sum.set(a.fma(b, *sum));
        }
    }
}

/// The digits of a number, of which the last changes fastest.
fn digits(mut number: Val, sizes: &[DivisorView]) -> Vec<Val> {
    let mut digits = vec![number; sizes.len()];
    for (digit, size) in digits.iter_mut().zip(sizes).skip(1).rev() {
        (number, *digit) = size.divide(number);
    }
    digits[0] = number;
    digits
}

pub fn run(queue: &Queue, stencil: Stencil, data: &[Data; 3], blend: Blend) -> Result {
    let pixels =
        &data[if stencil.direction == Direction::BackwardData { 0 } else { 2 }].tensor.sizes;
    let along = |(&axis, &size)| count(size, stencil.extent(axis) as usize);
    let mut sizes = vec![pixels[0]];
    sizes.extend(stencil.axes().iter().zip(&pixels[2..]).map(along));
    if stencil.direction == Direction::BackwardFilter {
        return filter_gradient(queue, stencil, data, &sizes, blend);
    }
    let channel_digit = if stencil.channels_last { sizes.len() } else { 1 };
    sizes.insert(channel_digit, pixels[1]);
    let (tensors, all) = (data.each_ref().map(Data::whole), sizes.iter().product::<i64>());
    let (grid, all, sizes) =
        (Grid::over(all), all as i32, Vec::from_iter(sizes.into_iter().map(Divisor)));
    kernel!(
        "depthwise",
        queue.stream,
        grid,
        |stencil, channel_digit, all, sizes, blend, tensors| {
            for_each(all, |index| {
                let (mut place, result) = (digits(index, &sizes), stencil.direction as usize);
                let channel = place.remove(channel_digit);
                let (patch, positions) =
                    (Patch::new(stencil, &tensors, channel, &place), stencil.positions());
                let sums: Vec<_> =
                    positions.iter().map(|_| Val::zero(tensors[result].ty.wide())).collect();
                patch.add(&sums);
                for (position, sum) in positions.iter().zip(sums) {
                    let (at, conditions) = patch.at(result, position);
                    when_all(conditions, || blend.store(at, sum));
                }
            });
        }
    )
}

/// `sizes` counts the images, and the patches along each axis.
fn filter_gradient(
    queue: &Queue,
    stencil: Stencil,
    data: &[Data; 3],
    sizes: &[i64],
    blend: Blend,
) -> Result {
    let filter = &data[1].tensor;
    let walk = |axis| Walk::new(axis, filter.sizes[axis], 1);
    let walks = Walks {
        starts: vec![Start::default(); filter.sizes.len()],
        indices: [(2..filter.sizes.len()).map(walk).collect(), vec![walk(0)]],
        groups: walk(1),
    };
    let described = walks.over(&data[1], false);
    let ([taps, channels], patches) = (described.size, sizes.iter().product());
    let shape = Shape {
        size: [taps, channels, patches],
        batches: 1,
        is_uneven: false,
        ty: filter.ty.wide(),
        width: 1,
    };
    // A block is one warp, which has a channel or a channel for each lane.
    let (warps, turns) = match stencil.channels_last {
        true => (count(channels, WARP), patches),
        false => (channels, count(patches, WARP)),
    };
    let slices =
        (32 * Gpu::current()?.processors / warps).min(turns / 2).clamp(1, Split::most(shape));
    let target = Target::plain(described.matrix, blend);
    let Some(split) = Split::new(queue, shape, slices)? else {
        return sum_patches(queue.stream, stencil, Grid([warps, 1, 1]), data, sizes, &target);
    };
    sum_patches(queue.stream, stencil, Grid([warps, slices, 1]), data, sizes, &split.partials())?;
    split.finish(queue.stream, &target)
}

fn sum_patches(
    stream: Stream,
    stencil: Stencil,
    grid: Grid,
    data: &[Data; 3],
    sizes: &[i64],
    sink: &impl Parameter<OnDevice: Sink>,
) -> Result {
    let (tensors, all) = (data.each_ref().map(Data::whole), sizes.iter().product::<i64>() as i32);
    let (sizes, channels) =
        (Vec::from_iter(sizes.iter().copied().map(Divisor)), data[1].tensor.sizes[0] as i32);
    let grid = Blocks { grid, threads: WARP };
    kernel!("depthwise_filter", stream, grid, |stencil, all, channels, sizes, tensors, sink| {
        let sharing = if stencil.channels_last { 1 } else { WARP };
        let (channel, share) =
            (block(0) * (WARP / sharing) + thread() / sharing, thread() % sharing);
        let sums: Vec<_> =
            stencil.positions().iter().map(|_| Val::zero(tensors[1].ty.wide())).collect();
        range(block(1) * sharing + share, all, blocks(1) * sharing, |index| {
            Patch::new(stencil, &tensors, channel.min(channels - 1), &digits(index, &sizes))
                .add(&sums);
        });
        let total =
            |&sum| (0..sharing.ilog2()).fold(sum, |sum: Val, bit| sum + sum.exchange(1 << bit));
        let totals: Vec<_> = sums.iter().map(total).collect();
        when(share.eq(0) & channel.lt(channels), || {
            let sink = sink.member(Val::int(0));
            let column = sink.place(1, channel);
            for (tap, &total) in totals.iter().enumerate() {
                sink.store([&sink.place(0, Val::int(tap)), &column], &[total]);
            }
        });
    })
}
