//! Orders the rows of a triangle, on the host. A row's *level* is one more than the highest among the rows
//! that it needs, so the rows of a level can be worked on together. No kernel waits for another block.

use std::ops::Range;

use kernel_builder::{
    Grid, THREADS, Val, Vector, barrier, block, blocks, parameters, range, thread,
};
use library_common::{Result, Stream, Type, ensure, unsupported};

use super::lists::Lists;
use super::offsets;
use crate::problem::{Fill, Format, Sparse};

/// What a diagonal with no entry has in place of its number.
pub const ABSENT: i32 = -1;

/// The entries of a triangle, by row.
pub struct Pattern {
    fill: Fill,
    /// Where each row's start in the next two lists.
    pub starts: Vec<i32>,
    /// Of those off the diagonal: the column, and the entry's number in the matrix.
    pub columns: Vec<i32>,
    pub entries: Vec<i32>,
    pub diagonals: Vec<i32>,
}

impl Pattern {
    /// The matrix may have any format, and need not be sorted.
    pub fn read(stream: Stream, a: &Sparse, fill: Fill) -> Result<Self> {
        let (rows, base) = (a.size[0], a.base as i64);
        ensure(rows == a.size[1])?;
        if rows.max(a.count) >= i32::MAX.into() {
            return unsupported("2^31 rows or entries");
        }
        let minors = offsets::read(stream, a.list(1), a.count)?;
        let majors = if a.format == Format::Coo {
            offsets::read(stream, a.list(0), a.count)?
        } else {
            let offsets = offsets::read(stream, a.list(0), if rows > 0 { rows + 1 } else { 0 })?;
            ensure(
                offsets.is_sorted()
                    && offsets.iter().all(|at| (base..=base + a.count).contains(at)),
            )?;
            let lines = (base..).zip(offsets.windows(2));
            lines.flat_map(|(line, ends)| (ends[0]..ends[1]).map(move |_| line)).collect()
        };
        ensure(majors.iter().chain(&minors).all(|index| (base..base + rows).contains(index)))?;
        let (of_rows, of_columns) =
            if a.format == Format::Csc { (minors, majors) } else { (majors, minors) };
        let (mut diagonals, mut inside) = (vec![ABSENT; rows as usize], Vec::new());
        for (entry, (row, column)) in (0..).zip(of_rows.into_iter().zip(of_columns)) {
            if row == column {
                diagonals[(row - base) as usize] = entry;
            } else if (column < row) == (fill == Fill::Lower) {
                inside.push(((row - base) as i32, ((column - base) as i32, entry)));
            }
        }
        inside.sort_by_key(|&(row, _)| row);
        let start = |row| inside.partition_point(|&(other, _)| other < row) as i32;
        let starts = (0..=rows as i32).map(start).collect();
        let (columns, entries) = inside.into_iter().map(|(_, rest)| rest).unzip();
        Ok(Self { fill, starts, columns, entries, diagonals })
    }

    /// The rows by level, and where each level starts among them.
    fn order(&self) -> [Vec<i32>; 2] {
        let rows = self.diagonals.len();
        let mut levels = vec![0; rows];
        for step in 0..rows {
            let row = if self.fill == Fill::Lower { step } else { rows - 1 - step };
            let needed = &self.columns[self.starts[row] as usize..self.starts[row + 1] as usize];
            levels[row] = needed.iter().map(|&other| levels[other as usize] + 1).max().unwrap_or(0);
        }
        let mut order: Vec<_> = (0..rows as i32).collect();
        order.sort_by_key(|&row| levels[row as usize]);
        let is_start = |&at: &usize| {
            at == 0 || at == rows || levels[order[at] as usize] != levels[order[at - 1] as usize]
        };
        let starts = (0..=rows).filter(is_start).map(|at| at as i32).collect();
        [order, starts]
    }
}

/// A level with more rows than this gets a launch of its own. One block goes through a run of others.
const NARROW: i32 = 2 * THREADS as i32;

pub struct Schedule {
    order: Lists<2>,
    /// The levels of each launch, and the rows of the widest.
    launches: Vec<(Range<i32>, i32)>,
}

parameters! {
    #[derive(Copy)]
    Stage => StageView {
        /// The rows by level, and where each level starts among them.
        order: [Vector; 2],
        levels: [i32; 2],
    }
}

impl Schedule {
    pub fn new(stream: Stream, pattern: &Pattern) -> Result<Self> {
        let ([rows, starts], mut launches) = (pattern.order(), Vec::<(Range<i32>, i32)>::new());
        for (level, width) in (0..).zip(starts.windows(2).map(|ends| ends[1] - ends[0])) {
            match launches.last_mut() {
                Some((levels, widest)) if width.max(*widest) <= NARROW => levels.end += 1,
                _ => launches.push((level..level + 1, width)),
            }
        }
        Ok(Self { order: Lists::new(stream, [&rows, &starts])?, launches })
    }

    /// Each launch, and its blocks if a row takes this many threads.
    pub fn stages(&self, threads: i64) -> impl Iterator<Item = (Stage, i64)> {
        self.launches.iter().map(move |(levels, width)| {
            let Grid([blocks, ..]) =
                Grid::over(if levels.len() == 1 { threads * i64::from(*width) } else { 1 });
            (Stage { order: self.order.lists, levels: [levels.start, levels.end] }, blocks)
        })
    }
}

impl StageView {
    /// Gives `body` each row with each number below `parts`. A team of this many neighbouring threads gets the same.
    pub fn each_row(self, parts: Val, team: usize, body: impl FnOnce(Val, Val)) {
        let ([rows, starts], teams) = (self.order, THREADS / team);
        range(self.levels[0], self.levels[1], 1, |level| {
            let (first, own) = (starts.get(level), block(0) * teams + thread() / team);
            let count = (starts.get(level + 1) - first).to(Type::I64) * parts;
            range(own, count, blocks(0) * teams, |item| {
                body(rows.get(first + item / parts), item % parts)
            });
            barrier();
        });
    }
}
