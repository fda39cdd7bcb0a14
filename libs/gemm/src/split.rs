//! Splitting k, for a result that has too few tiles to fill the GPU.
//!
//! Each slice's sums go to memory, and a second kernel adds them in a fixed order. So every run gives
//! the same bits.

use kernel_builder::{
    Array, Blocks, Divisor, Grid, Parameter, Val, alignment, block, kernel, parameters, range,
    thread, when,
};
use library_common::{Lease, Queue, Result, Stream, Type};

use crate::{Shape, Sink, WIDEST, count};

/// Of a block that adds slices.
const THREADS: usize = 64;

/// The most memory that the slices' sums take. It is what PyTorch offers cuBLASLt.
const MOST_BYTES: i64 = 32 << 20;

parameters! {
    /// Sums by slice, batch, column and row. As a sink, it takes the slice from the grid's second axis.
    #[derive(Copy)]
    Partials => PartialsView {
        ty: Type,
        address: u64,
        rows: i32,
        /// The sums of one product, and of one slice.
        areas: [i32; 2],
    }
}

impl PartialsView {
    fn at(self, index: Val) -> Array {
        Array { address: self.address, ty: self.ty }.at_byte(index * self.ty.bytes())
    }
}

impl Sink for PartialsView {
    type Place = Val;

    fn member(&self, batch: Val) -> Self {
        Self { address: self.at(batch * self.areas[0] + block(1) * self.areas[1]).address, ..*self }
    }

    fn place(&self, side: usize, index: Val) -> Val {
        if side == 0 { index } else { index * self.rows }
    }

    fn store(&self, [&row, &column]: [&Val; 2], sums: &[Val]) {
        self.at(row + column).set_run(sums);
    }
}

pub struct Split {
    shape: Shape,
    slices: i64,
    memory: Lease,
}

impl Split {
    /// The most slices that a product may have.
    pub fn most(Shape { size: [m, n, _], batches, ty, .. }: Shape) -> i64 {
        (MOST_BYTES / ty.bytes() as i64 / m / n / batches).clamp(1, 256)
    }

    /// None if there is one slice, or no memory for more.
    pub fn new(queue: &Queue, shape: Shape, slices: i64) -> Result<Option<Self>> {
        if slices == 1 {
            return Ok(None);
        }
        let sums = shape.size[0] * shape.size[1] * shape.batches * slices;
        let memory = queue.lease(sums as usize * shape.ty.bytes())?;
        Ok(memory.map(|memory| Self { shape, slices, memory }))
    }

    /// The product's shape, with the partial sums as its sink.
    pub fn shape(&self) -> Shape {
        let width = alignment(WIDEST / self.shape.ty.bytes(), [self.shape.size[0]]);
        Shape { width, ..self.shape }
    }

    pub fn partials(&self) -> Partials {
        let Shape { size: [m, n, _], batches, ty, .. } = self.shape;
        let areas = [m * n, m * n * batches].map(|area| area as i32);
        Partials { ty, address: self.memory.address, rows: m as i32, areas }
    }

    pub fn finish(self, stream: Stream, sink: &impl Parameter<OnDevice: Sink>) -> Result {
        let (Shape { size: [m, n, _], batches, .. }, partials) = (self.shape, self.partials());
        // Few sums are spread over more threads and more processors.
        let (all, slices) = (m * n * batches, self.slices as i32);
        let width = if all < 1 << 16 { 1 } else { self.shape.width.min(self.shape().width) };
        // This many loads are in flight together.
        let together = (slices as usize).next_power_of_two().min(32);
        let grid = Blocks { grid: Grid([count(all, width * THREADS), 1, 1]), threads: THREADS };
        let size = [m, n].map(Divisor);
        kernel!("add_slices", stream, grid, |width, together, slices, size, partials, sink| {
            let run = block(0) * THREADS + thread();
            when((run * width).lt(partials.areas[1]), || {
                let sums: Vec<_> = (0..width).map(|_| Val::zero(partials.ty)).collect();
                range(0, slices, together, |first| {
                    for slice in (0..together).map(|index| first + index) {
                        let at = slice.min(slices - 1) * partials.areas[1] + run * width;
                        for (&sum, term) in sums.iter().zip(partials.at(at).get_run(width)) {
                            sum.set(sum + slice.lt(slices).select(term, 0));
                        }
                    }
                });
                let (rest, row) = size[0].divide(run * width);
                let (batch, column) = size[1].divide(rest);
                let sink = sink.member(batch);
                sink.store([&sink.place(0, row), &sink.place(1, column)], &sums);
            });
        })
    }
}
