//! Does arithmetic on accumulators in the wide layout.
//!
//! If the same operation makes each register of a group, it can as well be done to the wide forms of
//! its arguments. Every element then gets the same operations as before, in another lane.

use rustc_hash::FxHashSet;

use super::{Group, MERGES, Pass, Piece, Place, Role};
use crate::ir::{Accumulator, BlockId, Cast, Op, Ty, Value};
use crate::passes::matrix::layout::ELEMENTS;
use crate::passes::matrix::numbering::is_arithmetic;

/// A longer chain of operations is converted part of the way along.
const MOST_DEPTH: usize = 256;

/// The cheapest way to the wide form of a group that has an accumulator's shape.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// It has one already, or comes from accumulators through a merge.
    Accumulator,
    /// Every element is the same value.
    Uniform,
    Memory,
    /// From the wide forms of its arguments, of which so many come from accumulators.
    Arithmetic {
        accumulators: usize,
    },
    /// It must be converted.
    Registers,
}

impl Source {
    fn accumulates(self) -> bool {
        matches!(self, Self::Accumulator | Self::Arithmetic { accumulators: 1.. })
    }
}

impl Group {
    fn is_half(&self) -> bool {
        self.role == Role::Accumulator(Accumulator::Half)
    }

    pub fn distinct_registers(&self) -> usize {
        let is_first = |&(index, it): &(usize, &Value)| !self.registers[..index].contains(it);
        self.registers.iter().enumerate().filter(is_first).count()
    }
}

impl Pass<'_> {
    /// Widens the arithmetic in which accumulators meet. Only its result then needs converting.
    pub(super) fn join_accumulators(&mut self, groups: Vec<Group>) {
        // The `denormals` pass reads an operation and its flush together, so no conversion may part them.
        let flushes =
            self.function.placed().filter(|&it| matches!(self.function[it].op, Op::Flush { .. }));
        let flushed = FxHashSet::from_iter(flushes.map(|it| self.function.args(it)[0]));
        for group in groups {
            let (first, mut joining) = (group.registers[0], group.clone());
            while let Op::Flush { .. } = self.function[joining.registers[0]].op
                && self.block_of_arithmetic(&joining).is_some()
            {
                joining = self.arguments(&joining).swap_remove(0);
            }
            if self.is_word(&group)
                && !group.registers.iter().any(|it| flushed.contains(it))
                && matches!(self.source(&joining, 0), Source::Arithmetic { accumulators: 2.. })
                && self.source(&group, 0).accumulates()
            {
                self.wide_form(group, self.sites[first].block, Place::After(first));
            }
        }
    }

    fn is_word(&self, group: &Group) -> bool {
        let ty = self.function[group.registers[0]].ty;
        ty.total_bits() == 32 && ty.space().is_none()
    }

    pub(super) fn source(&mut self, group: &Group, depth: usize) -> Source {
        if let Some(&known) = self.sources.get(group) {
            return known;
        }
        let first = group.registers[0];
        let is_uniform = group.distinct_registers() == 1
            && self.addresses.patterns.of(self.function, first).is_uniform();
        let source = if self.whole(group).is_some() || self.merges_accumulators(group) {
            Source::Accumulator
        } else if is_uniform && !group.is_half() {
            Source::Uniform
        } else if !group.is_half() && self.find_elements(group).is_some() {
            Source::Memory
        } else {
            self.by_arithmetic(group, depth).unwrap_or(Source::Registers)
        };
        self.sources.insert(group.clone(), source);
        source
    }

    fn merges_accumulators(&self, group: &Group) -> bool {
        let (mut pending, mut seen) = (vec![group.clone()], FxHashSet::default());
        while let Some(next) = pending.pop().filter(|_| seen.len() < MERGES) {
            if let Some(block) = self.merging_block(&next).filter(|_| seen.insert(next.clone())) {
                pending.extend(self.cfg.incoming(block).iter().map(|&it| self.passed(&next, it)));
            } else if !seen.is_empty()
                && next.registers.iter().all(|it| self.accumulated.contains(it))
            {
                return self.can_merge(group).is_some();
            }
        }
        false
    }

    /// The block in which one operation makes all the registers, with the whole warp there.
    fn block_of_arithmetic(&self, group: &Group) -> Option<BlockId> {
        let first = group.registers[0];
        let types = |value| {
            let values = [value].into_iter().chain(self.function.args(value).iter().copied());
            values.map(|it| self.function[it].ty)
        };
        let kind =
            |it: Value| (self.function[it].op, self.function[it].flags, self.sites[it].block);
        let is_alike = |&it: &Value| kind(it) == kind(first) && types(it).eq(types(first));
        let (op, _, block) = kind(first);
        (is_arithmetic(op)
            && group.registers.iter().all(is_alike)
            // The halves of a register are in different lanes, so nothing may mix them.
            && (!group.is_half() || types(first).all(|ty| ty == Ty::F16.times(2)))
            && self.convergence.is_together(block))
        .then_some(block)
    }

    fn arguments(&self, group: &Group) -> Vec<Group> {
        let at = |index| group.registers.iter().map(move |&it| self.function.args(it)[index]);
        let count = self.function.args(group.registers[0]).len();
        (0..count).map(|index| self.group(group.role, at(index))).collect()
    }

    fn by_arithmetic(&mut self, group: &Group, depth: usize) -> Option<Source> {
        let block = self.block_of_arithmetic(group).filter(|_| depth < MOST_DEPTH)?;
        let (mut accumulators, mut converted) = (0, Vec::new());
        let mut arguments = self.arguments(group);
        arguments.dedup();
        for argument in arguments {
            let source = self.source(&argument, depth + 1);
            accumulators += usize::from(source.accumulates());
            converted.extend((source == Source::Registers).then_some(argument));
        }
        let pays = match accumulators {
            // Numbers for rows or columns serve several tiles, so they are better converted apart.
            0 => converted.iter().all(|it| it.distinct_registers() < group.distinct_registers()),
            _ => converted.len() <= accumulators && self.convergence.is_complete(block),
        };
        (pays && converted.iter().all(|it| self.is_word(it)))
            .then_some(Source::Arithmetic { accumulators })
    }

    /// The wide form of a group that needs no conversion, for use at `place`, which is in `block`.
    pub(super) fn compute(&mut self, group: &Group, block: BlockId, place: Place) -> Option<Value> {
        let place = match self.source(group, 0) {
            Source::Accumulator | Source::Registers => return None,
            Source::Uniform => place,
            Source::Memory | Source::Arithmetic { .. } => self.after(group),
        };
        let elements = self.elements(group, block, place);
        Some(self.whole(group).unwrap_or_else(|| self.pack(group, elements, place)))
    }

    /// Makes a wide accumulator of a group's elements. Later uses of the group take it from that.
    fn pack(&mut self, group: &Group, elements: [Value; ELEMENTS], place: Place) -> Value {
        let ty = group.role.wide_type(self.layout);
        let mut wide = self.function.make(Op::Constant(0), ty, []);
        for (index, mut element) in (0..).zip(elements) {
            if group.is_half() {
                element = self.add(place, Op::Cast(Cast::FloatWiden), Ty::F32, &[element]);
            }
            let word = self.cast(place, element, Ty::I32);
            wide = self.add(place, Op::Insert(index), ty, &[wide, word]);
        }
        if self.source(group, 0).accumulates() {
            let (accumulator, count) = (group.accumulator(), group.registers.len());
            let pieces = (0..count).map(|index| Piece { wide, accumulator, index, count });
            self.derive(place, &Vec::from_iter(group.registers.iter().copied().zip(pieces)));
        }
        wide
    }

    /// The elements that a lane has of the group's wide form.
    fn elements(&mut self, group: &Group, block: BlockId, place: Place) -> [Value; ELEMENTS] {
        if let Some(&known) = self.computed.get(group) {
            return known;
        }
        let elements = match self.source(group, 0) {
            Source::Uniform => [group.registers[0]; ELEMENTS],
            Source::Memory => self.load_elements(group).expect("they were found before"),
            Source::Arithmetic { .. } => self.repeat_arithmetic(group),
            Source::Accumulator | Source::Registers => {
                let wide = self.wide_form(group.clone(), block, place);
                return std::array::from_fn(|index| {
                    let word = self.add(place, Op::Extract(index as u8), Ty::I32, &[wide]);
                    if !group.is_half() {
                        return word;
                    }
                    let single = self.cast(place, word, Ty::F32);
                    self.add(place, Op::Cast(Cast::FloatNarrow), Ty::F16, &[single])
                });
            }
        };
        self.computed.insert(group.clone(), elements);
        elements
    }

    fn repeat_arithmetic(&mut self, group: &Group) -> [Value; ELEMENTS] {
        let (first, place) = (group.registers[0], self.after(group));
        let (inst, block) = (self.function[first], self.sites[first].block);
        let scalar = |ty: Ty| if group.is_half() { ty.element() } else { ty };
        let types = Vec::from_iter(
            self.function.args(first).iter().map(|&it| scalar(self.function[it].ty)),
        );
        let arguments: Vec<_> =
            self.arguments(group).iter().map(|it| self.elements(it, block, place)).collect();
        let mut elements = [first; ELEMENTS];
        for index in 0..ELEMENTS {
            let is_same = |&earlier: &usize| arguments.iter().all(|it| it[earlier] == it[index]);
            if let Some(earlier) = (0..index).find(is_same) {
                elements[index] = elements[earlier];
                continue;
            }
            let args =
                arguments.iter().zip(&types).map(|(it, &ty)| self.cast(place, it[index], ty));
            let args = Vec::from_iter(args);
            elements[index] = self.add(place, inst.op, scalar(inst.ty), &args);
            let made = &mut self.function.insts[elements[index]];
            (made.flags, made.at) = (inst.flags, inst.at);
        }
        let has_other_uses = group.registers.iter().any(|&it| self.uses[it] > 1);
        if has_other_uses && self.is_word(group) && self.source(group, 0).accumulates() {
            self.pack(group, elements, place);
        }
        elements
    }
}
