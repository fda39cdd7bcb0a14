//! The kernel, in which a block makes one tile from one slice of k.

use kernel_builder::{
    Array, Blocks, Divisor, DivisorView, Grid, Parameter, Val, barrier, block, kernel, parameters,
    range_at_least_once,
};
use library_common::{Result, Stream, Type};

use crate::lanes::Lanes;
use crate::matrix_unit::MatrixUnit;
use crate::panel::Panel;
use crate::plan::Tiling;
use crate::{Factors, Shape, Sink, count};

/// What holds a tile's sums in registers.
pub trait Engine {
    /// The sums start at 0.
    fn new(tiling: Tiling) -> Self;

    /// Adds the product of two panels in shared memory.
    ///
    /// It calls `meanwhile` when its first reads are in flight.
    fn multiply(&self, panels: [Array; 2], meanwhile: impl Fn());

    /// Gives the sums to the sink. It may use the shared memory, which other warps may still be reading.
    fn finish(&self, shared: Array, outlet: &Outlet<impl Sink>);
}

/// A sink, as seen from one tile.
pub struct Outlet<S> {
    pub sink: S,
    pub width: usize,
    first: [Val; 2],
    size: [Val; 2],
}

impl<S: Sink> Outlet<S> {
    /// The result's rows or columns from the tile's first on.
    pub fn room(&self, side: usize) -> Val {
        self.size[side] - self.first[side]
    }

    /// Whether a row or column of the tile is inside the result, and its place.
    pub fn locate(&self, side: usize, index: Val) -> (Val, S::Place) {
        (index.lt(self.room(side)), self.sink.place(side, self.first[side] + index))
    }
}

/// Blocks cross a band of this many columns of tiles before they go down it, so that those which run
/// together find each other's panels in the cache.
const BAND: usize = 8;

/// The most blocks along a grid's last axis.
const MOST_BATCHES: usize = 65535;

parameters! {
    /// What the blocks of one launch share among them.
    Work => WorkView {
        size: [i32; 2],
        columns_of_tiles: i32,
        tiles_in_band: Divisor,
        /// The length of a slice of k.
        slice: i32,
        first_batch: i32,
        width: usize,
    }
}

pub fn run(
    name: &str,
    stream: Stream,
    shape: Shape,
    tiling: Tiling,
    slices: i64,
    factors: &impl Parameter<OnDevice: Factors>,
    sink: &impl Parameter<OnDevice: Sink>,
) -> Result {
    let Shape { size: [m, n, k], batches, .. } = shape;
    let ([down, across], depth) = (tiling.tiles(shape), tiling.depth());
    (0..batches).step_by(MOST_BATCHES).try_for_each(|first| {
        let work = Work {
            size: [m as i32, n as i32],
            columns_of_tiles: across as i32,
            tiles_in_band: Divisor(down * across.min(BAND as i64)),
            slice: (count(count(k, depth), slices as usize) * depth as i64) as i32,
            first_batch: first as i32,
            width: shape.width.min(8),
        };
        let grid = Grid([down * across, slices, (batches - first).min(MOST_BATCHES as i64)]);
        let blocks = Blocks { grid, threads: tiling.threads() };
        kernel!(name, stream, blocks, |tiling, work, factors, sink| match tiling.uses_matrix_unit {
            true => make::<MatrixUnit>(tiling, work, factors, sink),
            false => make::<Lanes>(tiling, work, factors, sink),
        })
    })
}

/// The first row and column of this block's tile.
fn corner(tile: [usize; 2], work: &WorkView) -> [Val; 2] {
    let (band, within) = work.tiles_in_band.divide(block(0));
    let across = (work.columns_of_tiles - band * BAND).min(BAND);
    let (row, column) = DivisorView::from(across).divide(within);
    [row * tile[0], (band * BAND + column) * tile[1]]
}

fn make<E: Engine>(tiling: Tiling, work: WorkView, factors: impl Factors, sink: impl Sink) {
    let (first, batch) = (corner(tiling.tile(), &work), work.first_batch + block(2));
    let (operands, k) = factors.member(batch);
    let start = block(1) * work.slice;
    let end = (start + work.slice).min(k);

    let (shares, shared) = (tiling.shares, Array::shared(Type::I8, tiling.shared_bytes()));
    let arrays = [0, shares[0].layout.bytes()].map(|at| shared.at_byte(at).of(shares[0].layout.ty));
    let panels = [0, 1].map(|side| {
        Panel::new(&operands[side], shares[side], arrays[side], first[side], work.size[side])
    });
    let fetch = |start| panels.iter().for_each(|panel| panel.fetch(start, end));

    let engine = E::new(tiling);
    fetch(start);
    range_at_least_once(start, end, tiling.depth(), |start| {
        barrier();
        panels.iter().for_each(Panel::publish);
        barrier();
        // These loads are in flight during the arithmetic.
        engine.multiply(arrays, || fetch(start + tiling.depth()));
    });
    let (sink, WorkView { width, size, .. }) = (sink.member(batch), work);
    engine.finish(shared, &Outlet { sink, width, first, size });
}
