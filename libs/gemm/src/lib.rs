//! The matrix product that our cuBLAS and our cuDNN's convolutions share.
//!
//! A caller gives the [`Shape`] of a batch of products, [`Factors`] that say where each element of the
//! operands is, and a [`Sink`] for the sums. A *line* of the first operand is a row of the result, a line
//! of the second is a column, and `k` counts along a line. Rows should be neighbours in the result's memory.
//!
//! A block makes one *tile* of the result. In each *turn* it moves a *panel* of each operand into shared
//! memory, starts to load the next, and multiplies.
//!
//! | Module | Job |
//! | --- | --- |
//! | `plan` | Chooses the tile, and into how many slices k is split, by estimating their cost |
//! | `panel` | Shares the loads among threads, and lays panels out in shared memory |
//! | `matrix_unit`, `lanes` | The two engines, which multiply panels and hand the sums to the sink |
//! | `tile` | The kernel |
//! | `split` | Adds up the slices' sums, in a fixed order |

mod lanes;
mod matrix_unit;
mod panel;
mod plan;
mod split;
mod tile;

use kernel_builder::{Array, Parameter, Val};
use library_common::{Gpu, Queue, Result, Type};
pub use split::{Partials, Split};

/// No size or count of batches may be above this. The kernels count in 32 bits, and overshoot.
pub const LARGEST: i64 = i32::MAX as i64 - (1 << 16);

/// The most bytes that one access moves.
pub const WIDEST: usize = 16;

/// No kernel gains from a longer [run](Access::runs).
pub const LONGEST_RUN: usize = 128;

#[derive(Clone, Copy)]
pub struct Shape {
    /// The rows and columns of the result, and the length of the longest sum.
    pub size: [i64; 3],
    pub batches: i64,
    /// Some of the batch's products have shorter sums.
    pub is_uneven: bool,
    /// The type of the sums.
    pub ty: Type,
    /// The sink takes aligned runs of this many rows, or of a smaller power of two.
    pub width: usize,
}

/// The two indices of an operand.
#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Index {
    Line,
    K,
}

/// How an operand can be read. The counts are powers of two.
#[derive(Clone, Copy)]
pub struct Access {
    pub ty: Type,
    /// The index whose neighbours are nearer in memory.
    pub along: Index,
    /// One access can load aligned runs of this many of those neighbours.
    pub width: usize,
    /// By index: aligned runs of this many elements are [evenly spaced](Operand::step), and are all
    /// inside the operand or all outside it.
    pub runs: [usize; 2],
    /// How many coordinates its places have.
    pub coordinates: usize,
}

/// What one index adds to the position of an element.
#[derive(Clone)]
pub struct Place {
    pub index: Val,
    /// In bytes, for [`Array::at_byte`].
    pub offset: Val,
    /// The element exists if the sums of both indices' coordinates are within the limits.
    pub coordinates: Vec<Val>,
}

impl Place {
    /// The conditions under which an element exists.
    pub fn conditions([first, second]: [&Self; 2], limits: &[Val]) -> Vec<Val> {
        let coordinates = first.coordinates.iter().zip(&second.coordinates);
        coordinates.zip(limits).map(|((&a, &b), &limit)| (a + b).is_below(limit)).collect()
    }
}

/// An operand of one product, inside a kernel. Elements that do not exist count as 0.
pub trait Operand {
    fn array(&self) -> Array;

    fn place(&self, index: Index, value: Val) -> Place;

    /// The bytes between neighbours in a run.
    fn step(&self, index: Index) -> Val;

    fn limits(&self) -> Vec<Val> {
        Vec::new()
    }

    /// As [`Array::get_packed`], for the elements that start at this line and k.
    fn load(&self, at: Array, count: usize, _indices: [Val; 2]) -> Vec<Val> {
        at.get_packed(count)
    }
}

/// The operands of a batch of products, inside a kernel.
pub trait Factors {
    /// Those of one product, and the length of its sums.
    fn member(&self, batch: Val) -> ([impl Operand; 2], Val);
}

/// What finishes and stores sums, inside a kernel.
pub trait Sink {
    type Place;

    fn member(&self, batch: Val) -> Self;

    /// `side` is 0 for a row, and 1 for a column.
    fn place(&self, side: usize, index: Val) -> Self::Place;

    /// Takes the sums of a run of rows.
    fn store(&self, places: [&Self::Place; 2], sums: &[Val]);
}

/// Queues a batch of products, none of whose sizes is 0. The name is the kernel's.
pub fn multiply(
    name: &str,
    queue: &Queue,
    shape: Shape,
    accesses: [Access; 2],
    factors: &impl Parameter<OnDevice: Factors>,
    sink: &impl Parameter<OnDevice: Sink>,
) -> Result {
    let (tiling, slices) = plan::choose(Gpu::current()?, shape, accesses);
    let Some(split) = Split::new(queue, shape, slices)? else {
        return tile::run(name, queue.stream, shape, tiling, 1, factors, sink);
    };
    tile::run(name, queue.stream, split.shape(), tiling, slices, factors, &split.partials())?;
    split.finish(queue.stream, sink)
}

/// How many parts of this size cover a whole.
pub fn count(whole: i64, part: usize) -> i64 {
    (whole + part as i64 - 1) / part as i64
}
