//! Spatial transformers. A grid has an x and a y for each place of an output, and -1 and 1 are the centres
//! of the input's outermost pixels.

use kernel_builder::{
    Grid, Val, Vector, View, coordinates, for_each, kernel, or_zero, repeat, when,
};
use library_common::{Error, Queue, Result, Scalar, Stream, Type};

use super::views::{GroupedView, Teams, is_inside};
use super::{expression, pointwise};
use crate::problem::{Arena, Blend, Data, Formula, Kind};

/// What the affine map is applied to, at a place in an image of this height and width.
fn source(ty: Type, place: Val, [height, width]: [Val; 2]) -> [Val; 3] {
    // A single row or column is at -1, as in NVIDIA's library.
    let spread = |index: Val, size: Val| {
        let steps = (size - 1).max(1);
        (index * 2 - steps).to(ty) / steps
    };
    [spread(place % width, width), spread(place / width, height), Val::constant(ty, 1.0)]
}

/// `grid` is packed, with the axes image, y, x and coordinate. Each image has a map of 2 by 3.
pub fn make_grid(stream: Stream, maps: u64, grid: &Data) -> Result {
    let (ty, sizes, elements) = (grid.tensor.ty, &grid.tensor.sizes, grid.tensor.elements());
    let (count, size) = (grid.size(elements), [sizes[1], sizes[2]].map(|size| grid.size(size)));
    let [maps, grid] = [maps, grid.address].map(|address| Vector::dense(ty, address));
    kernel!("affine_grid", stream, Grid::over(elements), |count, size, maps, grid| {
        for_each(count, |index| {
            let at = coordinates(index, &[count, size[0] * size[1], Val::int(2)]);
            let (row, [x, y, _]) =
                (maps.at((at[0] * 2 + at[2]) * 3), source(grid.ty.wide(), at[1], size));
            grid.set(index, row.get(0).fma(x, row.get(1).fma(y, row.get(2))));
        });
    })
}

/// The gradient of the maps, from that of the grid.
pub fn grid_backward(stream: Stream, grid: &Data, maps: u64) -> Result {
    let (sizes, is_within) = (&grid.tensor.sizes, |axis| matches!(axis, 1 | 2));
    let ((team, blocks), size) =
        (Teams::new(grid, is_within), [1, 2].map(|axis| grid.size(sizes[axis])));
    let (maps, grid) = (Vector::dense(grid.tensor.ty, maps), grid.grouped(is_within));
    kernel!("affine_grid_backward", stream, blocks, |team, size, grid, maps| team.each_group(
        |row| {
            for column in 0..3 {
                let term =
                    |place| grid.get(row, place) * source(grid.ty.wide(), place, size)[column];
                let sum = team.sum(grid.ty, term);
                team.once(|| maps.set(row * 3 + column, sum));
            }
        }
    ))
}

/// One of the four pixels round a point.
struct Corner {
    /// Its y and x.
    at: [Val; 2],
    weight: Val,
    /// The weight's derivatives by the grid's x and y.
    slopes: [Val; 2],
}

fn corners(grid: View, point: Val, sizes: &[Val]) -> [Corner; 4] {
    let axes = [(0, sizes[3]), (1, sizes[2])].map(|(coordinate, size)| {
        let scale = (size - 1).to(grid.ty.wide()) * 0.5;
        // Far outside the image, every point is alike.
        let at = ((grid.get(point * 2 + coordinate) + 1) * scale).max(-2).min(size + 1);
        let nearest = at.to(size.ty);
        let first = nearest.to(at.ty).gt(at).select(nearest - 1, nearest);
        let part = at - first.to(at.ty);
        [(first, -part + 1, -scale), (first + 1, part, scale)]
    });
    [(0, 0), (1, 0), (0, 1), (1, 1)].map(|(right, down)| {
        let ((x, x_weight, x_slope), (y, y_weight, y_slope)) = (axes[0][right], axes[1][down]);
        Corner {
            at: [y, x],
            weight: x_weight * y_weight,
            slopes: [x_slope * y_weight, y_slope * x_weight],
        }
    })
}

impl Corner {
    fn place(&self, image: Val, channel: Val) -> [Val; 4] {
        [image, channel, self.at[0], self.at[1]]
    }
}

fn pixel(x: &GroupedView, place: &[Val]) -> Val {
    or_zero(is_inside(place, &x.groups.sizes), x.ty.wide(), || x.place(place).get(0))
}

pub fn sample(stream: Stream, x: &Data, grid: u64, blend: Blend, y: &Data) -> Result {
    let (elements, grid) = (y.tensor.elements(), Vector::dense(x.tensor.ty, grid));
    let (count, x, y) = (y.size(elements), x.whole(), y.whole());
    kernel!("sample", stream, Grid::over(elements), |count, x, grid, blend, y| for_each(
        count,
        |index| {
            let (at, sizes) = (coordinates(index, &y.groups.sizes), &y.groups.sizes);
            let point = (at[0] * sizes[2] + at[2]) * sizes[3] + at[3];
            let add = |sum, corner: Corner| {
                corner.weight.fma(pixel(&x, &corner.place(at[0], at[1])), sum)
            };
            let sum =
                corners(grid, point, &x.groups.sizes).into_iter().fold(Val::zero(x.ty.wide()), add);
            blend.store(y.place(&at), sum);
        }
    ))
}

/// The grids are the grid and its gradient. The blends are for `dx` and for that gradient.
pub fn sample_backward(
    queue: &Queue,
    [x, dy, dx]: [&Data; 3],
    grids: [u64; 2],
    [blend, grid_blend]: [Blend; 2],
) -> Result {
    let (stream, ty) = (queue.stream, x.tensor.ty);
    let scale = |source: &Data, blend| {
        pointwise::run(stream, Formula::of(Kind::Identity), vec![(1.0, source.clone())], blend, dx)
    };
    // Points add to their pixels atomically, which halves would do with too much rounding.
    let lease = (ty != ty.wide()).then(|| {
        queue.lease(dx.tensor.elements() as usize * ty.wide().bytes())?.ok_or(Error::OutOfMemory)
    });
    let lease = lease.transpose()?;
    let (sums, alpha) = match &lease {
        Some(lease) => (
            Arena::at(lease.address).take(ty.wide(), &dx.tensor.sizes)?,
            Scalar::real(ty.wide(), 1.0),
        ),
        None => (dx.clone(), blend.alpha),
    };
    match blend.beta.filter(|_| lease.is_none()) {
        Some(beta) => scale(dx, Blend { alpha: beta, beta: None })?,
        None => expression::clear(stream, &sums)?,
    }
    let points = dy.tensor.elements() / dy.tensor.sizes[1];
    let (count, grids) = (dy.size(points), grids.map(|address| Vector::dense(ty, address)));
    let tensors = [x, dy, &sums].map(Data::whole);
    kernel!(
        "sample_backward",
        stream,
        Grid::over(points),
        |count, tensors, grids, alpha, grid_blend| {
            let [x, dy, sums] = &tensors;
            for_each(count, |point| {
                let sizes = &dy.groups.sizes;
                let at = coordinates(point, &[sizes[0], sizes[2], sizes[3]]);
                let (corners, slopes) = (
                    corners(grids[0], point, &x.groups.sizes),
                    [(); 2].map(|()| Val::zero(sums.ty)),
                );
                repeat(sizes[1], |channel| {
                    let dy = dy.place(&[at[0], channel, at[1], at[2]]).get(0);
                    for corner in &corners {
                        let place = corner.place(at[0], channel);
                        when(is_inside(&place, &x.groups.sizes), || {
                            sums.place(&place).add_atomically(0, alpha * dy * corner.weight);
                            let term = dy * x.place(&place).get(0);
                            slopes
                                .iter()
                                .zip(corner.slopes)
                                .for_each(|(&sum, slope)| sum.set(term.fma(slope, sum)));
                        });
                    }
                });
                (0..2)
                    .for_each(|axis| grid_blend.store(grids[1].at(point * 2 + axis), slopes[axis]));
            });
        }
    )?;
    if lease.is_some() { scale(&sums, blend) } else { Ok(()) }
}
