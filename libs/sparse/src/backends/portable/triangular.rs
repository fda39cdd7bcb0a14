//! Solving with a sparse triangle, level by level.

use kernel_builder::{
    Grid, Val, Vector, WARP, for_each, for_each_block, kernel, or_zero, range, reduce_warp, thread,
    when,
};
use library_common::{Result, Stream, ensure};

use super::levels::{ABSENT, Pattern, Schedule};
use super::lists::{Lists, Owned};
use crate::problem::{Diagonal, Fill, Operation, Sparse, System};

/// The most right sides that a block takes at once.
const TOGETHER: i64 = 16;

/// A triangle, after its operation. It has its own copy of the values, as NVIDIA's analysis has.
pub struct Triangle {
    matrix: Sparse,
    schedule: Schedule,
    /// Those of a [`Pattern`].
    pattern: Lists<4>,
    /// How many entries are off the diagonal.
    count: i64,
    /// Off the diagonal, and on it.
    values: [Owned; 2],
}

impl Triangle {
    pub fn new(stream: Stream, a: &Sparse, operation: Operation) -> Result<Self> {
        let is_lower = (a.triangle.fill == Fill::Lower) == (operation == Operation::None);
        let (matrix, ty) = (a.after(operation), a.types[2].wide());
        let pattern =
            Pattern::read(stream, &matrix, if is_lower { Fill::Lower } else { Fill::Upper })?;
        let (Pattern { starts, columns, entries, diagonals, .. }, count) =
            (&pattern, pattern.columns.len() as i64);
        let triangle = Self {
            matrix,
            schedule: Schedule::new(stream, &pattern)?,
            pattern: Lists::new(stream, [starts, columns, entries, diagonals])?,
            count,
            values: [Owned::new(ty, count)?, Owned::new(ty, a.size[0])?],
        };
        triangle.set_values(stream, a.addresses[2]).map(|()| triangle)
    }

    /// From an array like the matrix's own.
    pub fn set_values(&self, stream: Stream, address: u64) -> Result {
        let [_, _, entries, diagonals] = self.pattern.lists;
        self.take(stream, 0, Some(entries), address)?;
        self.take(stream, 1, Some(diagonals), address)
    }

    /// From a vector.
    pub fn set_diagonal(&self, stream: Stream, address: u64) -> Result {
        self.take(stream, 1, None, address)
    }

    fn take(&self, stream: Stream, which: usize, entries: Option<Vector>, address: u64) -> Result {
        let (count, to) = ([self.count, self.matrix.size[0]][which], self.values[which].list);
        let (from, conjugate) =
            (Vector::dense(self.matrix.types[2], address), self.matrix.conjugate);
        kernel!("take_values", stream, Grid::over(count), |count, conjugate, entries, from, to| {
            for_each(count, |index| {
                let entry = entries.map_or(index, |entries| entries.get(index));
                to.set(
                    index,
                    or_zero(entry.ne(ABSENT), to.ty, || from.get(entry)).conj_if(conjugate),
                );
            });
        })
    }

    pub fn solve(&self, stream: Stream, system: &System) -> Result {
        let (&System { alpha, sides: [b, x], .. }, rows) = (system, self.matrix.size[0]);
        let b = b.after(system.b_operation.unwrap_or(Operation::None));
        ensure(b.size == x.size && x.size[0] == rows)?;
        let ([starts, columns, ..], values) = (self.pattern.lists, self.values[0].list);
        let diagonal =
            (self.matrix.triangle.diagonal == Diagonal::Stored).then_some(self.values[1].list);
        // A warp shares each row if they are long.
        let team = if self.count > rows * WARP as i64 / 2 { WARP } else { 1 };
        let (together, groups) = (x.size[1].min(TOGETHER), (x.size[1] + TOGETHER - 1) / TOGETHER);
        self.schedule.stages(together * team as i64).try_for_each(|(stage, blocks)| {
            let grid = Grid([blocks, groups.min(u16::MAX.into()), 1]);
            kernel!(
                "solve_levels",
                stream,
                grid,
                |team, stage, groups, starts, columns, values, diagonal, alpha, b, x| {
                    for_each_block(1, groups, |group| {
                        let (first, zero) = (group * TOGETHER as usize, Val::int(0));
                        stage.each_row(
                            (x.size[1] - first).min(TOGETHER as usize),
                            team,
                            |row, side| {
                                let (side, sum, lane) =
                                    (first + side, Val::zero(values.ty), thread() % team);
                                range(starts.get(row) + lane, starts.get(row + 1), team, |entry| {
                                    sum.set(
                                        values
                                            .get(entry)
                                            .fma(x.get(zero, columns.get(entry), side), sum),
                                    );
                                });
                                let [sum] = if team == 1 {
                                    [sum]
                                } else {
                                    reduce_warp([sum], |[a], [b]| [a + b])
                                };
                                when(lane.eq(0), || {
                                    let rest = alpha * b.get(zero, row, side) - sum;
                                    x.at(zero, row, side)
                                        .set(0, diagonal.map_or(rest, |it| rest / it.get(row)));
                                });
                            },
                        );
                    });
                }
            )
        })
    }
}
