//! The engine for every type and GPU. Each thread has a part of the tile, which it makes by multiply-adds,
//! or by dot products if a cell has several elements.

use kernel_builder::{Array, Piece, Val, range, thread, when};
use library_common::Type;

use crate::plan::Tiling;
use crate::tile::{Engine, Outlet};
use crate::{Sink, WIDEST};

pub struct Lanes {
    tiling: Tiling,
    /// The thread's position among those along the rows, and along the columns.
    position: [Val; 2],
    /// By column and by row.
    sums: Vec<Vec<Val>>,
}

impl Lanes {
    /// How many of a thread's lines are neighbours, and so are read together.
    fn run(&self, side: usize) -> usize {
        self.tiling.part()[side].min(WIDEST / self.tiling.ty.bytes())
    }

    /// Where one of the thread's lines is in the tile.
    fn line(&self, side: usize, index: usize) -> Val {
        let run = self.run(side);
        self.position[side] * run + (index / run * self.tiling.parts[side] * run + index % run)
    }
}

/// Adds the products of two cells to a sum.
fn dot(ty: Type, a: Val, b: Val, sum: Val) -> Val {
    match ty {
        Type::I8 => Val::of(sum.ty, format_args!("dp4a.s32.s32"), format_args!("{a}, {b}, {sum}")),
        // PTX has no such instruction. The compiler makes one of these operations, which it may fuse.
        Type::F16 => (0..2).fold(sum, |sum, half| {
            Piece::of(&[a], ty, half).value() * Piece::of(&[b], ty, half).value() + sum
        }),
        _ => a.fma(b, sum),
    }
}

impl Engine for Lanes {
    fn new(tiling: Tiling) -> Self {
        let ([rows, columns], down) = (tiling.part(), tiling.parts[0]);
        let column = |_| (0..rows).map(|_| Val::zero(tiling.ty)).collect();
        let sums = (0..columns).map(column).collect();
        Self { tiling, position: [thread() % down, thread() / down], sums }
    }

    fn multiply(&self, panels: [Array; 2], meanwhile: impl Fn()) {
        meanwhile();
        let (layouts, part) = (self.tiling.shares.map(|share| share.layout), self.tiling.part());
        let (ty, cells) = (layouts[0].ty, layouts[0].depth / layouts[0].cell);
        let cell_type = if layouts[0].cell == 1 { ty } else { Type::I32 };
        let unrolled = (128 / (part[0] * part[1])).min(cells);
        range(0, Val::int(cells), unrolled, |first| {
            for cell in 0..unrolled {
                let [rows, columns] = [0, 1].map(|side| {
                    let lines = panels[side].at_byte((first + cell) * layouts[side].pitch());
                    let run = self.run(side);
                    let read = |index| lines.of(cell_type).get_many(self.line(side, index), run);
                    (0..part[side]).step_by(run).flat_map(read).collect::<Vec<_>>()
                });
                for (sums, &b) in self.sums.iter().zip(&columns) {
                    sums.iter().zip(&rows).for_each(|(&sum, &a)| sum.set(dot(ty, a, b, sum)));
                }
            }
        });
    }

    fn finish(&self, _: Array, outlet: &Outlet<impl Sink>) {
        let width = outlet.width.min(self.run(0));
        let starts = (0..self.tiling.part()[0]).step_by(width);
        let runs: Vec<_> = starts.map(|row| outlet.locate(0, self.line(0, row))).collect();
        for (index, sums) in self.sums.iter().enumerate() {
            let (is_inside, column) = outlet.locate(1, self.line(1, index));
            when(is_inside, || {
                for ((is_inside, row), sums) in runs.iter().zip(sums.chunks(width)) {
                    when(*is_inside, || outlet.sink.store([row, &column], sums));
                }
            });
        }
    }
}
