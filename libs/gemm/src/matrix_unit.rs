//! The engine for matrix units. Each warp has a part of the tile, in fragments of 16 by 16.

use kernel_builder::{Array, Val, WARP, barrier, instruction, range, thread, warp_barrier, when};
use library_common::Type;

use crate::plan::Tiling;
use crate::tile::{Engine, Outlet};
use crate::{Sink, WIDEST};

pub const FRAGMENT: usize = 16;

pub struct MatrixUnit {
    tiling: Tiling,
    /// The warp's first row and column in the tile.
    corner: [Val; 2],
    /// By column and by row: for each of a fragment's two `mma`, its four sums. Our rows are PTX's
    /// columns, so that a lane's pairs of sums are neighbours in the result.
    sums: Vec<Vec<[[Val; 4]; 2]>>,
}

/// Between the columns of staged sums. The padding spreads the lanes' stores over the banks.
fn staging_pitch(tiling: Tiling) -> usize {
    tiling.part()[0] + 8
}

/// The shared memory that the sums pass through, one fragment's columns at a time.
pub fn staging_bytes(tiling: Tiling) -> usize {
    tiling.threads() / WARP * FRAGMENT * staging_pitch(tiling) * tiling.ty.bytes()
}

impl Engine for MatrixUnit {
    fn new(tiling: Tiling) -> Self {
        let (warp, part, down) = (thread() / WARP, tiling.part(), tiling.parts[0]);
        let fragment = |_| [(); 2].map(|()| [(); 4].map(|()| Val::zero(tiling.ty)));
        let column = |_| (0..part[0] / FRAGMENT).map(fragment).collect();
        let sums = (0..part[1] / FRAGMENT).map(column).collect();
        Self { tiling, corner: [warp % down * part[0], warp / down * part[1]], sums }
    }

    fn multiply(&self, panels: [Array; 2], meanwhile: impl Fn()) {
        let (layouts, lane) = (self.tiling.shares.map(|share| share.layout), thread() % WARP);
        let opcode = match layouts[0].ty {
            Type::F16 => "m16n8k16.row.col.f32.f16.f16.f32",
            Type::Bf16 => "m16n8k16.row.col.f32.bf16.bf16.f32",
            _ => "m16n8k32.row.col.s32.s8.s8.s32",
        };
        let (cell, depth) = (layouts[0].cell, layouts[0].depth);
        let starts = [0, 1].map(|side| {
            let (line, k) = (self.corner[side] + lane % FRAGMENT, lane / FRAGMENT * cell);
            panels[side].at_byte(layouts[side].offset(line, k))
        });
        for k in (0..depth).step_by(2 * cell) {
            let load = |side: usize, fragment: usize| {
                let at = starts[side].at_byte(layouts[side].offset(fragment * FRAGMENT, k)).address;
                let registers = [(); 4].map(|()| Val::new(Type::I32));
                let list = Val::list(&registers);
                instruction(format_args!(
                    "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {list}, [{at}]"
                ));
                registers
            };
            let first = load(1, 0);
            let rows: Vec<_> = (0..self.sums[0].len()).map(|row| load(0, row)).collect();
            if k == 0 {
                meanwhile();
            }
            for (column, sums) in self.sums.iter().enumerate() {
                let a = Val::list(&if column == 0 { first } else { load(1, column) });
                for (row, sums) in rows.iter().zip(sums) {
                    for (half, sums) in sums.iter().enumerate() {
                        let (b, c) = (Val::list(&[row[half], row[half + 2]]), Val::list(sums));
                        instruction(format_args!("mma.sync.aligned.{opcode} {c}, {a}, {b}, {c}"));
                    }
                }
            }
        }
    }

    /// The sums pass through shared memory, so that a warp's stores cover whole cache lines and the
    /// sink's code is in a loop.
    fn finish(&self, shared: Array, outlet: &Outlet<impl Sink>) {
        let (ty, rows, lane) = (self.tiling.ty, self.tiling.part()[0], thread() % WARP);
        let (pitch, width) = (staging_pitch(self.tiling), outlet.width);
        let staged = shared.of(ty).from(thread() / WARP * (FRAGMENT * pitch));
        let down = (rows / width).min(WARP);
        let runs = (0..rows).step_by(down * width).map(|start| {
            let row = lane % down * width + start;
            (row, outlet.locate(0, self.corner[0] + row))
        });
        let runs: Vec<_> = runs.collect();
        barrier();
        for (fragment, sums) in self.sums.iter().enumerate() {
            warp_barrier();
            let ours = staged.from(lane / 4 * pitch + lane % 4 * 2);
            for (eighth, sums) in sums.iter().flatten().enumerate() {
                ours.set_many(8 * eighth, &sums[..2]);
                ours.set_many(8 * eighth + 8 * pitch, &sums[2..]);
            }
            warp_barrier();
            let left = self.corner[1] + fragment * FRAGMENT;
            // Several columns are read before the first is needed.
            let (across, room) = (WARP / down, (outlet.room(1) - left).min(FRAGMENT));
            let together = (FRAGMENT / across).min(4 / runs.len());
            range(lane / down, room, together * across, |first| {
                let columns = (0..together).map(|index| first + index * across);
                let read = |at: Array| {
                    let each = width.min(WIDEST / ty.bytes());
                    Vec::from_iter((0..width).step_by(each).flat_map(|row| at.get_many(row, each)))
                };
                let of_column = |column: Val| {
                    let sums = runs.iter().map(|(row, _)| read(staged.from(column * pitch + *row)));
                    (outlet.locate(1, left + column), Vec::from_iter(sums))
                };
                for ((has_column, column), sums) in Vec::from_iter(columns.map(of_column)) {
                    for ((_, (has_row, row)), sums) in runs.iter().zip(sums) {
                        when(has_column & *has_row, || outlet.sink.store([row, &column], &sums));
                    }
                }
            });
        }
    }
}
