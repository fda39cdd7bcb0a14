//! Products by plain multiply-adds, for every type and GPU.

use kernel_builder::{
    Array, THREADS, Val, barrier, for_each_block, kernel, or_zero, range, thread, when,
};
use library_common::{Result, Stream, Type};

use super::tiling::{corner, grid, tiles};
use crate::problem::{MatrixView, OutputView, Product};

/// A block's threads form a square of this side, and each has a patch of the block's tile.
const SIDE: usize = 16;

/// How much of each sum a block takes into shared memory at once.
const DEPTH: usize = 16;

/// The rows and columns of a thread's patch. Larger ones do more for each load, but there must be
/// tiles enough to fill a GPU, and registers enough for the sums.
fn patch(product: &Product) -> [usize; 2] {
    let ([m, n, _], bytes) = (product.size, product.compute.wide().bytes());
    let most = if bytes > 8 { 2 } else { 4 };
    let fit = |size| (tiles(size, SIDE) as usize).next_power_of_two().min(most);
    let is_plentiful = |[rows, columns]: &[usize; 2]| {
        bytes == 4
            && (tiles(m, SIDE * rows) * tiles(n, SIDE * columns)).saturating_mul(product.batches)
                >= 96
    };
    let grow = |size| if size >= 256 { 8 } else { fit(size) };
    Some([grow(m), grow(n)]).filter(is_plentiful).unwrap_or([fit(m), fit(n)])
}

/// One operand's way into shared memory. Its rows are those of the result, or its columns.
struct Panel {
    matrix: MatrixView,
    /// Element `(row, k)` is at `k * pitch + row`.
    shared: Array,
    pitch: usize,
    /// The elements that this thread moves: the row in the tile and in the matrix, and k.
    places: Vec<[Val; 3]>,
    patch: usize,
    /// How many rows of a patch are adjacent, and so are read together.
    run: usize,
}

impl Panel {
    fn new(matrix: MatrixView, ty: Type, patch: usize, first: Val, rows: Val) -> Self {
        let (tile, run) = (SIDE * patch, patch.min(16 / ty.bytes()));
        let place = |turn: usize| {
            let index = thread() + turn * THREADS;
            let (row, k) = if matrix.steps[0].is_one {
                (index % tile, index / tile)
            } else {
                (index / DEPTH, index % DEPTH)
            };
            // Rows past the end repeat the last, and their sums are dropped.
            [row, (first + row).min(rows - 1), k]
        };
        // The padding spreads a column over the banks.
        let pitch = tile + run;
        let places = (0..tile * DEPTH / THREADS).map(place).collect();
        Self { matrix, shared: Array::shared(ty, DEPTH * pitch), pitch, places, patch, run }
    }

    fn fetch(&self, [_, row, k]: [Val; 3], start: Val) -> Val {
        let matrix = self.matrix;
        match matrix.triangle {
            // The first part of the address is then the same in every turn.
            None => matrix.at(row, k).get(matrix.steps[1].value * start).conj_if(matrix.conjugate),
            Some(_) => matrix.get(row, start + k),
        }
    }

    /// Where a row of the patch of thread `along` is in the tile.
    fn row(&self, along: Val, index: usize) -> Val {
        along * self.run + (index / self.run * SIDE * self.run + index % self.run)
    }

    fn read(&self, along: Val, k: Val) -> Vec<Val> {
        let run =
            |index| self.shared.from(k * self.pitch).get_many(self.row(along, index), self.run);
        (0..self.patch).step_by(self.run).flat_map(run).collect()
    }
}

pub fn multiply(stream: Stream, product: &Product) -> Result {
    let &Product { batches, a, b, output, .. } = product;
    let (size, ty, patch) =
        (product.size.map(|size| size as i32), product.compute.wide(), patch(product));
    let blocks = tiles(product.size[0], SIDE * patch[0]) * tiles(product.size[1], SIDE * patch[1]);
    kernel!("gemm", stream, grid(blocks, batches), |ty, patch, size, batches, a, b, output| {
        for_each_block(1, batches, |batch| {
            tile(
                ty,
                patch,
                size,
                [a.member(batch), b.member(batch).transposed()],
                output.member(batch),
            );
        });
    })
}

fn tile(
    ty: Type,
    patch: [usize; 2],
    size: [Val; 3],
    operands: [MatrixView; 2],
    output: OutputView,
) {
    let [m, n, k] = size;
    let first = corner(m, patch.map(|patch| SIDE * patch));
    let panels =
        [0, 1].map(|side| Panel::new(operands[side], ty, patch[side], first[side], size[side]));
    let along = [thread() % SIDE, thread() / SIDE];

    let zeros = |count| (0..count).map(|_| Val::zero(ty).variable()).collect::<Vec<_>>();
    let moves =
        panels.iter().flat_map(|panel| panel.places.iter().map(move |&place| (panel, place)));
    let moves: Vec<_> = moves.clone().zip(zeros(moves.count())).collect();
    let fetch = |start: Val| {
        let is_whole = (start + DEPTH).le(k);
        when(is_whole, || {
            moves.iter().for_each(|((panel, place), held)| held.set(panel.fetch(*place, start)))
        });
        when(!is_whole & start.lt(k), || {
            for ((panel, place), held) in &moves {
                held.set(or_zero((start + place[2]).lt(k), ty, || panel.fetch(*place, start)));
            }
        });
    };

    let sums = zeros(patch[0] * patch[1]);
    fetch(Val::int(0));
    range(0, k, DEPTH, |start| {
        barrier();
        for ((panel, [row, _, k]), held) in &moves {
            panel.shared.set(*k * panel.pitch + *row, *held);
        }
        barrier();
        // These loads are in flight during the arithmetic.
        fetch(start + DEPTH);
        let unrolled = (128 / sums.len()).min(DEPTH);
        range(0, Val::int(DEPTH), unrolled, |depth| {
            for step in 0..unrolled {
                let [a, b] = [0, 1].map(|side| panels[side].read(along[side], depth + step));
                for (index, sum) in sums.iter().enumerate() {
                    sum.set(a[index % patch[0]].fma(b[index / patch[0]], *sum));
                }
            }
        });
    });

    for (index, sums) in sums.chunks(patch[0]).enumerate() {
        let column = first[1] + panels[1].row(along[1], index);
        when(column.lt(n), || {
            for (index, &sum) in sums.iter().enumerate() {
                let row = first[0] + panels[0].row(along[0], index);
                when(row.lt(m), || output.store(row, column, sum));
            }
        });
    }
}
