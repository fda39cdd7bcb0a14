//! The loss of connectionist temporal classification (CTC), in logarithms. Every run gives the same bits.
//!
//! A sample with `n` labels has `2n + 1` *states*: the labels, with a blank on either side of each.

use kernel_builder::{
    Array, Grid, Val, Vector, barrier, block, for_each_block, for_each_thread, kernel, or_zero,
    parameters, repeat, sum_block, thread, when,
};
use library_common::{Result, Stream, Type};

use super::{expression, softmax};
use crate::problem::{Arena, Blend, Ctc, Data, Expression, Kind, Over, Tensor};

const IMPOSSIBLE: f64 = f64::NEG_INFINITY;

pub struct Workspace {
    /// The logarithms of the probabilities.
    logarithms: Data,
    /// By direction, sample, time and state, the logarithm of the probability of all paths up to and
    /// including that state. The second direction has its times and states reversed.
    paths: Data,
    /// Where each sample's labels start.
    starts: Data,
    /// For each sample, the logarithm of the probability of its labels.
    totals: Data,
}

impl Workspace {
    pub fn new(arena: &mut Arena, input: &Tensor, most_labels: i64) -> Result<Self> {
        let (ty, times, samples) = (input.ty.wide(), input.sizes[0], input.sizes[1]);
        Ok(Self {
            logarithms: arena.take(ty, &input.sizes)?,
            paths: arena.take(ty, &[2, samples, times, 2 * most_labels + 1])?,
            starts: arena.take(Type::I32, &[samples])?,
            totals: arena.take(ty, &[samples])?,
        })
    }
}

parameters! {
    #[derive(Copy)]
    Batch => BatchView {
        /// The times, the samples and the classes.
        sizes: [i32; 3],
        most_labels: i32,
        /// As in [`Ctc`].
        lists: [Vector; 3],
        logarithms: Vector,
        paths: Vector,
        starts: Vector,
        totals: Vector,
    }
}

/// Counts and labels that are out of range are clamped, so that nothing else is read or written.
impl BatchView {
    fn labels(self, sample: Val) -> Val {
        self.lists[1].get(sample).max(0).min(self.most_labels)
    }

    fn length(self, sample: Val) -> Val {
        self.lists[2].get(sample).max(0).min(self.sizes[0])
    }

    fn label(self, position: Val) -> Val {
        self.lists[0].get(position).max(0).min(self.sizes[2] - 1)
    }

    fn logarithms(self, time: Val, sample: Val) -> Array {
        self.logarithms.at((time.to(Type::I64) * self.sizes[1] + sample) * self.sizes[2])
    }

    fn paths(self, direction: Val, sample: Val, time: Val) -> Array {
        let row = (direction * self.sizes[1] + sample).to(Type::I64) * self.sizes[0] + time;
        self.paths.at(row * (self.most_labels * 2 + 1))
    }
}

fn or_impossible(condition: Val, ty: Type, value: impl FnOnce() -> Val) -> Val {
    condition.select(or_zero(condition, ty, value), IMPOSSIBLE)
}

/// The logarithm of a sum, from those of its terms.
fn add_logarithms(terms: &[Val]) -> Val {
    let top = terms[1..].iter().fold(terms[0], |top, &term| top.max(term));
    let base = top.eq(IMPOSSIBLE).select(Val::zero(top.ty), top);
    base + terms.iter().fold(Val::zero(top.ty), |sum, &term| sum + (term - base).exp()).ln()
}

pub fn run(stream: Stream, problem: &Ctc, space: &Workspace) -> Result {
    let (input, ty) = (&problem.input, space.logarithms.tensor.ty);
    if problem.needs_softmax {
        let tensors = [input, &space.logarithms].map(|data| data.permuted(&[0, 2, 1]));
        softmax::forward(stream, true, Over::Channels, Blend::plain(ty), tensors)?;
    } else {
        let logarithms = Expression::from(input.clone()).then(Kind::Logarithm, ty);
        expression::store(stream, &logarithms, &space.logarithms)?;
    }
    let (sizes, list) =
        (&input.tensor.sizes, |data: &Data| Vector::dense(data.tensor.ty, data.address));
    let batch = Batch {
        sizes: [0, 1, 2].map(|axis| sizes[axis] as i32),
        most_labels: problem.most_labels as i32,
        lists: problem.lists.map(|address| Vector::dense(Type::I32, address)),
        logarithms: list(&space.logarithms),
        paths: list(&space.paths),
        starts: list(&space.starts),
        totals: list(&space.totals),
    };
    let (costs, directions) =
        (Vector::dense(input.tensor.ty, problem.costs), 1 + i64::from(problem.gradients.is_some()));
    kernel!("ctc_paths", stream, Grid([sizes[1], directions, 1]), |batch, costs| {
        let (sample, direction) = (block(0), block(1));
        let (start, total) = add_paths(batch, sample, direction);
        when(thread().eq(0) & direction.eq(0), || {
            batch.starts.set(sample, start);
            batch.totals.set(sample, total);
            costs.set(sample, total.eq(IMPOSSIBLE).select(Val::zero(total.ty), -total));
        });
    })?;
    let Some(gradients) = &problem.gradients else { return Ok(()) };
    let (skips, rows) = (problem.skips_impossible, sizes[0] * sizes[1]);
    let (of_scores, gradients) = (problem.needs_softmax, gradients.grouped(|axis| axis == 2));
    kernel!("ctc_gradient", stream, Grid::of_blocks(rows), |batch, skips, of_scores, gradients| {
        for_each_block(0, batch.sizes[0] * batch.sizes[1], |row| {
            let (time, sample) = (row / batch.sizes[1], row % batch.sizes[1]);
            let is_possible = batch.totals.get(sample).ne(IMPOSSIBLE);
            let (is_live, logarithms) =
                (is_possible & time.lt(batch.length(sample)), batch.logarithms(time, sample));
            when(if skips { is_possible } else { row.ge(0) }, || {
                for_each_thread(batch.sizes[2], |class| {
                    let probability = is_live.select(logarithms.get(class).exp(), 0);
                    gradients
                        .at(row, class)
                        .set(0, if of_scores { probability } else { Val::int(0) });
                });
            });
            barrier();
            when(is_live, || {
                each_occupancy(batch, time, sample, |class, share| {
                    let probability = logarithms.get(class).exp();
                    let of_probability = share.ne(0).select(-share / probability, 0);
                    gradients
                        .at(row, class)
                        .set(0, if of_scores { probability - share } else { of_probability });
                });
            });
        });
    })
}

/// A block fills in one direction of a sample. Returns where its labels start, and their total.
fn add_paths(batch: BatchView, sample: Val, direction: Val) -> (Val, Val) {
    let earlier = Val::int(0);
    for_each_thread(sample, |other| earlier.set(earlier + batch.lists[1].get(other).max(0)));
    let (start, length, ty) = (sum_block(earlier), batch.length(sample), batch.paths.ty);
    let states = batch.labels(sample) * 2 + 1;
    let turned = |index: Val, count: Val| direction.eq(0).select(index, count - 1 - index);
    let class = |state: Val| {
        or_zero((state & 1).eq(1) & state.gt(0), Type::I32, || {
            batch.label(start + turned(state, states) / 2)
        })
    };
    // Before the first time, every path is at the first blank.
    let before = |time: Val, state: Val, is_reachable: Val| {
        let is_stored = is_reachable & state.ge(0) & time.gt(0);
        let stored =
            or_impossible(is_stored, ty, || batch.paths(direction, sample, time - 1).get(state));
        (is_reachable & time.eq(0) & state.eq(0)).select(Val::zero(ty), stored)
    };
    let always = sample.ge(0);
    repeat(length, |time| {
        for_each_thread(states, |state| {
            let own = class(state);
            let can_skip = (state & 1).eq(1) & own.ne(class(state - 2));
            let ways = [(0, always), (1, always), (2, can_skip)]
                .map(|(back, can)| before(time, state - back, can));
            let here = batch.logarithms(turned(time, length), sample).get(own);
            batch.paths(direction, sample, time).set(state, add_logarithms(&ways) + here);
        });
        barrier();
    });
    (start, add_logarithms(&[1, 2].map(|back| before(length, states - back, always))))
}

/// A block gives `take` the blank and each class among the labels, with the probability of being in it
/// at this time.
fn each_occupancy(batch: BatchView, time: Val, sample: Val, take: impl Fn(Val, Val)) {
    let (labels, start, total) =
        (batch.labels(sample), batch.starts.get(sample), batch.totals.get(sample));
    let forward = batch.paths(Val::int(0), sample, time);
    let backward = batch.paths(Val::int(1), sample, batch.length(sample) - 1 - time);
    let share = |state: Val, class: Val| {
        // Both directions have counted this time's probability.
        let here = batch.logarithms(time, sample).get(class);
        let both = forward.get(state) + backward.get(labels * 2 - state);
        here.eq(IMPOSSIBLE).select(Val::zero(here.ty), (both - here - total).exp())
    };
    let (blank, blanks) = (Val::int(0), Val::zero(total.ty));
    for_each_thread(labels + 1, |gap| blanks.set(blanks + share(gap * 2, blank)));
    for_each_thread(labels, |position| {
        let (class, sum, first) =
            (batch.label(start + position), Val::zero(total.ty), position.variable());
        repeat(labels, |other| {
            when(batch.label(start + other).eq(class), || {
                sum.set(sum + share(other * 2 + 1, class));
                first.set(first.min(other));
            });
        });
        when(first.eq(position) & class.eq(0), || blanks.set(blanks + sum));
        when(first.eq(position) & class.ne(0), || take(class, sum));
    });
    let blanks = sum_block(blanks);
    when(thread().eq(0), || take(blank, blanks));
}
