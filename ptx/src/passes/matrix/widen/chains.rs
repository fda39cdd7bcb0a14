//! Follows accumulators forwards, to find the instructions that do the same to each of their registers.

use rustc_hash::FxHashMap;

use super::{Group, Pass, Role};
use crate::ir::{Accumulator, Cast, Op, Value};
use crate::passes::matrix::numbering::is_arithmetic;

/// The results of one step, for each of an accumulator's registers that has taken it.
struct Step {
    accumulator: Accumulator,
    registers: Vec<Option<Value>>,
}

impl Pass<'_> {
    /// Marks the values that come from accumulators, and returns the groups among them.
    pub(super) fn find_chains(&mut self) -> Vec<Group> {
        let (mut steps, mut known) = (Vec::<Step>::new(), FxHashMap::default());
        // The step and the register that each value is.
        let mut labels: FxHashMap<Value, (usize, usize)> = FxHashMap::default();
        let mut products = FxHashMap::default();
        for &value in self.cfg.order.iter().flat_map(|&block| &self.function[block].insts) {
            let op = self.function[value].op;
            if let Some(piece) = self.pieces.get(&value) {
                let step = *products.entry(piece.wide).or_insert_with(|| {
                    steps.push(Step {
                        accumulator: piece.accumulator,
                        registers: vec![None; piece.count],
                    });
                    steps.len() - 1
                });
                labels.insert(value, (step, piece.index));
            } else if is_arithmetic(op) && op != Op::Cast(Cast::Bits) {
                let args = self.function.args(value).iter();
                let labelled =
                    args.filter_map(|&it| labels.get(&self.function.without_bitcasts(it)));
                let Some(&(from, index)) = labelled.max() else { continue };
                // A register may take the same kind of step several times. The first are a group.
                let (accumulator, count) = (steps[from].accumulator, steps[from].registers.len());
                let (kind, times) = known.entry((from, op)).or_insert((Vec::new(), vec![0; count]));
                if times[index] == kind.len() {
                    kind.push(steps.len());
                    steps.push(Step { accumulator, registers: vec![None; count] });
                }
                let step = kind[times[index]];
                times[index] += 1;
                steps[step].registers[index] = Some(value);
                labels.insert(value, (step, index));
            }
        }
        self.accumulated = labels.into_keys().collect();
        let whole = |Step { accumulator, registers }| {
            let registers = registers.into_iter().collect::<Option<_>>()?;
            Some(Group { role: Role::Accumulator(accumulator), registers })
        };
        steps.into_iter().filter_map(whole).collect()
    }
}
