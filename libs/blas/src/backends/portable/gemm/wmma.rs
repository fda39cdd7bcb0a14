//! Products of 16-bit floats on RDNA3's matrix units.

use kernel_builder::{
    Array, THREADS, Val, WARP, barrier, for_each_block, instruction, kernel, range, thread, when,
};
use library_common::{Result, Stream, Type};

use super::tiling::{corner, grid, tiles};
use crate::problem::{Matrix, MatrixView, OutputView, Product};

/// The side of the matrices that one instruction multiplies.
const FRAGMENT: usize = 16;

/// How much of each sum a block takes into shared memory at once.
const DEPTH: usize = 32;

/// Both operands have k along their rows in shared memory. The padding spreads rows over the banks.
const PITCH: usize = DEPTH + 8;

/// The elements in the widest load.
const WIDE: usize = 8;

/// Without matrix units the compiler makes these instructions of lane exchanges, which is slower than
/// the plain kernel.
pub fn suits(product: &Product) -> bool {
    matches!(product.a.ty, Type::F16 | Type::Bf16)
        && product.size[2] >= FRAGMENT as i64
        && Stream::has_matrix_unit() == Ok(true)
}

/// Whether every run of [`WIDE`] elements is aligned, and wholly inside the matrix or outside it.
fn allows_wide_loads(matrix: Matrix, size: [i64; 2]) -> bool {
    let along = usize::from(matrix.steps[0].0 != 1);
    let distances = [
        size[along],
        matrix.steps[1 - along].0,
        matrix.stride,
        matrix.offset,
        (matrix.address / 2) as i64,
    ];
    matrix.steps[along].0 == 1
        && !matrix.is_listed
        && distances.iter().all(|d| d % WIDE as i64 == 0)
}

pub fn multiply(stream: Stream, product: &Product) -> Result {
    let &Product { size: [m, n, k], batches, a, b, output, .. } = product;
    let count = |[rows, columns]: [usize; 2]| tiles(m, rows) * tiles(n, columns);
    // A block's tile, and how many of its warps lie along the rows.
    let (tile, down) = match n {
        ..=32 => ([128, 32], 8_usize),
        _ if m > 64 && n > 64 && count([128, 128]).saturating_mul(batches) >= 96 => ([128, 128], 2),
        _ => ([64, 64], 2),
    };
    let (b, size) = (b.transposed(), product.size.map(|size| size as i32));
    let wide = [allows_wide_loads(a, [m, k]), allows_wide_loads(b, [n, k])];
    kernel!(
        "gemm_wmma",
        stream,
        grid(count(tile), batches),
        |tile, down, wide, size, batches, a, b, output| {
            for_each_block(1, batches, |batch| {
                let (first, operands) = (corner(size[0], tile), [a, b]);
                let panel = |side: usize| {
                    Panel::new(
                        operands[side].member(batch),
                        wide[side],
                        tile[side],
                        first[side],
                        size[side],
                    )
                };
                block_tile(
                    [0, 1].map(panel),
                    [down, THREADS / WARP / down],
                    first,
                    size,
                    output.member(batch),
                );
            });
        }
    )
}

/// One load from an operand, and its way into shared memory.
struct Move {
    /// None if every thread takes part.
    is_used: Option<Val>,
    source: Array,
    k: Val,
    place: Val,
    held: Vec<Val>,
}

/// An operand's rows are those of the result, or its columns.
struct Panel {
    matrix: MatrixView,
    shared: Array,
    rows: usize,
    moves: Vec<Move>,
}

impl Panel {
    fn new(matrix: MatrixView, wide: bool, tile: usize, first: Val, rows: Val) -> Self {
        let (width, down) = (if wide { WIDE } else { 1 }, matrix.steps[0].is_one);
        let one = |start: usize| {
            let index = thread() * width + start;
            let (row, k) =
                if down { (index % tile, index / tile) } else { (index / DEPTH, index % DEPTH) };
            // Rows past the end repeat others, and their sums are dropped.
            let source = matrix.at((first + row).min(rows - if down { width } else { 1 }), k);
            let (ty, count) = if wide { (Type::I32, WIDE / 2) } else { (matrix.ty, 1) };
            Move {
                is_used: (start + THREADS * width > tile * DEPTH).then(|| index.lt(tile * DEPTH)),
                source: Array { ty, ..source },
                k,
                place: row * PITCH + k,
                held: (0..count).map(|_| Val::zero(ty)).collect(),
            }
        };
        let moves = (0..tile * DEPTH).step_by(THREADS * width).map(one).collect();
        Self { matrix, shared: Array::shared(matrix.ty, tile * PITCH), rows: tile, moves }
    }

    fn each(&self, action: impl Fn(&Move)) {
        for one in &self.moves {
            match one.is_used {
                Some(is_used) => when(is_used, || action(one)),
                None => action(one),
            }
        }
    }

    /// `end` is given if the sums may end within this turn.
    fn fetch(&self, start: Val, end: Option<Val>) {
        let distance = self.matrix.steps[1].value * start * self.matrix.ty.bytes();
        self.each(|Move { source, k, held, .. }| {
            let load = || {
                let source = Array { address: source.address + distance, ..*source };
                held.iter()
                    .zip(source.get_many(0, held.len()))
                    .for_each(|(held, new)| held.set(new));
            };
            let Some(end) = end else { return load() };
            held.iter().for_each(|held| held.set(0));
            when((start + *k).lt(end), load);
        });
    }

    fn publish(&self) {
        self.each(|Move { source, place, held, .. }| {
            let to = self.shared.from(*place);
            if held.len() == 1 || !self.matrix.steps[0].is_one {
                return Array { ty: source.ty, ..to }.set_many(0, held);
            }
            for (index, pair) in held.iter().enumerate() {
                let halves = [(); 2].map(|()| Val::new(to.ty));
                instruction(format_args!("mov.b32 {}, {pair}", Val::list(&halves)));
                (0..2).for_each(|half| to.set((2 * index + half) * PITCH, halves[half]));
            }
        });
    }

    /// `role` is `a` or `b`, with its layout.
    fn fragment(&self, role: (&str, &str), row: Val, k: usize) -> String {
        let (ty, count) = if self.matrix.ty == Type::F16 { ("f16", 8) } else { ("bf16", 4) };
        let registers = Val::list(&(0..count).map(|_| Val::new(Type::I32)).collect::<Vec<_>>());
        let ((name, layout), address) = (role, self.shared.from(row * PITCH + k).address);
        instruction(format_args!(
            "wmma.load.{name}.sync.aligned.{layout}.m16n16k16.shared.{ty} {registers}, [{address}], {PITCH}"
        ));
        registers
    }
}

fn block_tile(
    panels: [Panel; 2],
    warps: [usize; 2],
    first: [Val; 2],
    [m, n, k]: [Val; 3],
    output: OutputView,
) {
    let (warp, lane) = (thread() / WARP, thread() % WARP);
    // Where each of this warp's fragments is in the tile, along the rows and along the columns.
    let starts = [(0, warp % warps[0]), (1, warp / warps[0])].map(|(side, along)| {
        let share = panels[side].rows / warps[side];
        (0..share).step_by(FRAGMENT).map(|offset| along * share + offset).collect::<Vec<_>>()
    });
    let zeros = |_| Val::list(&[(); 8].map(|()| Val::zero(Type::F32)));
    let sums: Vec<_> = (0..starts[0].len() * starts[1].len()).map(zeros).collect();
    let types = if panels[0].matrix.ty == Type::F16 { "f32.f32" } else { "f32.bf16.bf16.f32" };

    let fetch = |start: Val| {
        let is_whole = (start + DEPTH).le(k);
        when(is_whole, || panels.iter().for_each(|panel| panel.fetch(start, None)));
        when(!is_whole & start.lt(k), || {
            panels.iter().for_each(|panel| panel.fetch(start, Some(k)))
        });
    };
    fetch(Val::int(0));
    range(0, k, DEPTH, |start| {
        barrier();
        panels.iter().for_each(Panel::publish);
        barrier();
        fetch(start + DEPTH);
        for depth in (0..DEPTH).step_by(FRAGMENT) {
            let [a, b] = [(0, ("a", "row")), (1, ("b", "col"))].map(|(side, role)| {
                starts[side]
                    .iter()
                    .map(|&row| panels[side].fragment(role, row, depth))
                    .collect::<Vec<_>>()
            });
            for (index, sum) in sums.iter().enumerate() {
                let (a, b) = (&a[index % a.len()], &b[index / a.len()]);
                instruction(format_args!(
                    "wmma.mma.sync.aligned.row.col.m16n16k16.{types} {sum}, {a}, {b}, {sum}"
                ));
            }
        }
    });

    // PTX does not say which lane has which sum, so they pass through shared memory.
    let area = FRAGMENT * FRAGMENT;
    let staged = Array::shared(Type::F32, THREADS / WARP * area).from(warp * area);
    for (index, sum) in sums.iter().enumerate() {
        let address = staged.address;
        instruction(format_args!("bar.warp.sync -1"));
        instruction(format_args!(
            "wmma.store.d.sync.aligned.col.m16n16k16.shared.f32 [{address}], {sum}, {FRAGMENT}"
        ));
        instruction(format_args!("bar.warp.sync -1"));
        let row = first[0] + starts[0][index % starts[0].len()] + lane % FRAGMENT;
        let left = first[1] + starts[1][index / starts[0].len()];
        when(row.lt(m), || {
            range(lane / FRAGMENT, (n - left).min(FRAGMENT), WARP / FRAGMENT, |column| {
                output.store(row, left + column, staged.get(column * FRAGMENT + lane % FRAGMENT));
            });
        });
    }
}
