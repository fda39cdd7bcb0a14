//! Systems with a few diagonals, by elimination with partial pivoting. A thread takes a system.

use kernel_builder::{Array, Grid, Val, for_each, kernel, or_zero, repeat};
use library_common::{Result, Stream};

use crate::problem::{Banded, BandedView};

/// The upper factors need this much.
pub fn buffer_bytes(problem: &Banded) -> usize {
    problem.rows as usize
        * problem.systems as usize
        * (problem.diagonals.len() - 1)
        * problem.ty.bytes()
}

impl BandedView {
    fn at(&self, address: Val, [down, across]: [Val; 2], row: Val, system: Val) -> Array {
        Array { address, ty: self.ty }.from(down * row + across * system)
    }

    /// A row's elements from a diagonal on, as many as there are diagonals, and then its right side.
    fn equation(&self, system: Val, row: Val, first: usize) -> Vec<Val> {
        let (width, exists) = (self.diagonals.len(), row.lt(self.rows));
        let element = |which: usize| match self.diagonals.get(which) {
            Some(&diagonal) => {
                or_zero(exists & (row + which - width / 2).lt(self.rows), self.ty, || {
                    self.at(diagonal, self.steps, row, system).get(0)
                })
            }
            None => Val::zero(self.ty),
        };
        let side =
            or_zero(exists, self.ty, || self.at(self.sides, self.side_steps, row, system).get(0));
        (first..first + width).map(element).chain([side]).collect()
    }
}

pub fn solve(stream: Stream, problem: &Banded, buffer: u64) -> Result {
    kernel!("solve_banded", stream, Grid::over(problem.systems), |problem, buffer| {
        let BandedView { ty, rows, systems, .. } = problem;
        let (width, reach) = (problem.diagonals.len(), problem.diagonals.len() / 2);
        for_each(systems, |system| {
            let side = |row| problem.at(problem.sides, problem.side_steps, row, system);
            let upper = |row: Val, index: usize| {
                Array { address: buffer, ty }
                    .from((row * (width - 1) + (index - 1)) * systems + system)
            };
            // The equations that may give the next pivot, each from the pivot's column on.
            let start = |row: usize| problem.equation(system, Val::int(row), reach - row);
            let window: Vec<_> = (0..=reach).map(start).collect();
            repeat(rows, |row| {
                for other in &window[1..] {
                    let is_larger = other[0].abs().gt(window[0][0].abs());
                    for (&top, &low) in window[0].iter().zip(other) {
                        let swapped = [is_larger.select(low, top), is_larger.select(top, low)];
                        top.set(swapped[0]);
                        low.set(swapped[1]);
                    }
                }
                let scaled: Vec<_> =
                    window[0][1..].iter().map(|&value| value / window[0][0]).collect();
                (1..width).for_each(|index| upper(row, index).set(0, scaled[index - 1]));
                side(row).set(0, scaled[width - 1]);
                let reduced = |other: &Vec<Val>| {
                    let terms = other[1..].iter().zip(&scaled);
                    let mut rest: Vec<_> =
                        terms.map(|(&own, &top)| (-other[0]).fma(top, own)).collect();
                    rest.insert(width - 1, Val::zero(ty));
                    rest
                };
                let mut next: Vec<_> = window[1..].iter().map(reduced).collect();
                next.push(problem.equation(system, row + reach + 1, 0));
                window.iter().flatten().zip(next.concat()).for_each(|(old, new)| old.set(new));
            });
            let later: Vec<_> = (1..width).map(|_| Val::zero(ty)).collect();
            repeat(rows, |step| {
                let row = rows - 1 - step;
                let take_off =
                    |rest, (index, &x): (usize, &Val)| (-upper(row, index).get(0)).fma(x, rest);
                let x = (1..).zip(&later).fold(side(row).get(0), take_off);
                side(row).set(0, x);
                (1..later.len()).rev().for_each(|index| later[index].set(later[index - 1]));
                later[0].set(x);
            });
        });
    })
}
