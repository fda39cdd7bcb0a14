//! Replaces each MMA by one on the wide forms of its operands and accumulator.

mod chains;
mod elementwise;
mod loads;

use elementwise::Source;
use index_vec::IndexVec;
use rustc_hash::{FxHashMap, FxHashSet};

use super::layout::ELEMENTS;
use super::{Addresses, Convergence, Layout};
use crate::ir::{Accumulator, BlockId, Cast, Cfg, ENTRY, Function, Matrix, Op, Side, Ty, Value};

/// How many merges are followed to see whether one needs no conversion.
const MERGES: usize = 64;

/// Registers that have one wide form: two tiles of an operand, the accumulator of one MMA or of a pair,
/// or what arithmetic combines with that.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Group {
    role: Role,
    registers: Vec<Value>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Role {
    Operand(Side),
    Accumulator(Accumulator),
}

impl Group {
    fn accumulator(&self) -> Accumulator {
        match self.role {
            Role::Accumulator(accumulator) => accumulator,
            Role::Operand(_) => unreachable!("arithmetic on operands is not widened"),
        }
    }
}

impl Role {
    fn wide_type(self, layout: Layout) -> Ty {
        Ty::I32.times(match self {
            Self::Operand(side) => layout.operand_words(side),
            Self::Accumulator(_) => ELEMENTS as u32,
        })
    }
}

/// A register whose value is part of a wide accumulator.
#[derive(Clone, Copy, PartialEq)]
struct Piece {
    wide: Value,
    accumulator: Accumulator,
    index: usize,
    /// How many pieces there are.
    count: usize,
}

/// Where a value is defined.
#[derive(Clone, Copy)]
struct Site {
    block: BlockId,
    /// Counts the function's instructions. It is 0 for any other value.
    position: usize,
    /// The position of the block's start, or of the latest side effect before the instruction.
    quiet_since: usize,
}

/// Where a new instruction goes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    /// Among the conversions of the block's parameters.
    Start(BlockId),
    /// After those.
    Head(BlockId),
    Before(Value),
    After(Value),
    End(BlockId),
}

struct Pass<'a> {
    function: &'a mut Function,
    cfg: &'a Cfg,
    convergence: &'a Convergence,
    addresses: &'a Addresses<'a>,
    layout: Layout,
    sites: IndexVec<Value, Site>,
    /// How often each value is used, as any type.
    uses: IndexVec<Value, u32>,
    bitcasts: FxHashMap<Value, Vec<Value>>,
    /// Each block parameter's block and position.
    parameters: FxHashMap<Value, (BlockId, usize)>,
    /// The results of MMAs, and of arithmetic on them.
    accumulated: FxHashSet<Value>,
    sources: FxHashMap<Group, Source>,
    computed: FxHashMap<Group, [Value; ELEMENTS]>,
    pieces: FxHashMap<Value, Piece>,
    /// With the block in which the wide form is available, unless it is wherever the group is.
    wide_forms: FxHashMap<(Group, Option<BlockId>), Value>,
    /// The groups of block parameters whose wide forms the edges do not pass yet, in order.
    merges: Vec<(BlockId, Group)>,
    added: FxHashMap<Place, Vec<Value>>,
    /// The register that each of these new values takes the place of, from where it is defined.
    replaces: FxHashMap<Value, Value>,
}

pub fn mmas(
    function: &mut Function,
    cfg: &Cfg,
    convergence: &Convergence,
    addresses: &Addresses,
    layout: Layout,
) {
    let mut pass = Pass {
        sites: function.per_value(Site { block: ENTRY, position: 0, quiet_since: 0 }),
        uses: function.per_value(0),
        bitcasts: FxHashMap::default(),
        addresses,
        function,
        cfg,
        convergence,
        layout,
        parameters: FxHashMap::default(),
        accumulated: FxHashSet::default(),
        sources: FxHashMap::default(),
        computed: FxHashMap::default(),
        pieces: FxHashMap::default(),
        wide_forms: FxHashMap::default(),
        merges: Vec::new(),
        added: FxHashMap::default(),
        replaces: FxHashMap::default(),
    };
    pass.count_uses();
    let mmas = pass.survey();
    let chains = pass.find_chains();
    pass.join_accumulators(chains);
    for (block, mma, wide) in mmas {
        pass.multiply(block, mma, wide);
    }
    let mut done = 0;
    for &block in &cfg.order {
        done = pass.pass_wide_forms(done);
        pass.follow_accumulators_into(block);
    }
    pass.pass_wide_forms(done);
    pass.finish();
}

impl Pass<'_> {
    fn count_uses(&mut self) {
        let function = &*self.function;
        let (bitcasts, others): (Vec<_>, Vec<_>) =
            function.placed().partition(|&value| function[value].op == Op::Cast(Cast::Bits));
        for value in bitcasts {
            self.bitcasts.entry(function.without_bitcasts(value)).or_default().push(value);
        }
        let args = others.into_iter().flat_map(|value| function.args(value)).copied();
        for value in args.chain(function.blocks.iter().flat_map(|block| block.terminator.uses())) {
            self.uses[function.without_bitcasts(value)] += 1;
        }
    }

    /// Returns each MMA with its block and the value that will be its wide form.
    fn survey(&mut self) -> Vec<(BlockId, Value, Value)> {
        let (mut mmas, mut halves) = (Vec::new(), FxHashMap::default());
        let (mut position, mut extracts) = (0, FxHashMap::<_, Vec<_>>::default());
        for &block in &self.cfg.order {
            let parameters = self.function[block].parameters.iter().enumerate();
            parameters.clone().for_each(|(_, &value)| self.sites[value].block = block);
            self.parameters.extend(parameters.map(|(index, &value)| (value, (block, index))));
            position += 1;
            let mut quiet_since = position;
            for value in self.function[block].insts.clone() {
                position += 1;
                let (op, args) = (self.function[value].op, self.function.args(value));
                self.sites[value] = Site { block, position, quiet_since };
                match op {
                    Op::Matrix(Matrix::Mma(operands, accumulator)) => {
                        let half = operands.steps() + accumulator.registers();
                        let count =
                            (args.len() - 2 * operands.steps()) / half * accumulator.registers();
                        let ty = Role::Accumulator(accumulator).wide_type(self.layout);
                        let wide =
                            self.function.make(Op::Matrix(Matrix::WideMma(operands)), ty, []);
                        halves.insert(value, Piece { wide, accumulator, index: 0, count });
                        mmas.push((block, value, wide));
                    }
                    Op::Matrix(Matrix::SecondHalf) => {
                        let first = halves[&args[0]];
                        halves
                            .insert(value, Piece { index: first.accumulator.registers(), ..first });
                    }
                    Op::Extract(index) if let Some(&half) = halves.get(&args[0]) => {
                        let piece = Piece { index: half.index + usize::from(index), ..half };
                        extracts.entry(half.wide).or_default().push((value, piece));
                    }
                    _ if op.has_effect() => quiet_since = position,
                    _ => {}
                }
            }
        }
        for &(_, mma, wide) in &mmas {
            self.derive(Place::After(mma), &extracts.remove(&wide).unwrap_or_default());
        }
        mmas
    }

    fn add(&mut self, place: Place, op: Op, ty: Ty, args: &[Value]) -> Value {
        let value = self.function.make(op, ty, args.iter().copied());
        self.added.entry(place).or_default().push(value);
        value
    }

    fn cast(&mut self, place: Place, value: Value, ty: Ty) -> Value {
        match self.function[value].ty == ty {
            true => value,
            false => self.add(place, Op::Cast(Cast::Bits), ty, &[value]),
        }
    }

    /// Makes registers come from the wide accumulator that they are pieces of.
    fn derive(&mut self, place: Place, registers: &[(Value, Piece)]) {
        let Some(&(_, Piece { wide, accumulator, .. })) = registers.first() else { return };
        let ty = Ty::I32.times(2 * accumulator.registers() as u32);
        let narrow =
            self.add(place, Op::Matrix(Matrix::NarrowAccumulator(accumulator)), ty, &[wide]);
        for &(register, piece) in registers {
            if *self.pieces.entry(register).or_insert(piece) == piece {
                let word = self.add(place, Op::Extract(piece.index as u8), Ty::I32, &[narrow]);
                let is_here = |it: &&Value| self.sites[**it].block == self.sites[register].block;
                let bitcasts = self.bitcasts.get(&register).into_iter().flatten().filter(is_here);
                for old in Vec::from_iter(bitcasts.copied().chain([register])) {
                    let new = self.add(place, Op::Cast(Cast::Bits), self.function[old].ty, &[word]);
                    self.replaces.insert(new, old);
                }
            }
        }
    }

    /// The place after the last of a group's instructions.
    fn after(&self, group: &Group) -> Place {
        let last = group.registers.iter().max_by_key(|&&register| self.sites[register].position);
        Place::After(*last.expect("a group has registers"))
    }

    fn group(&self, role: Role, registers: impl IntoIterator<Item = Value>) -> Group {
        let registers =
            registers.into_iter().map(|register| self.function.without_bitcasts(register));
        Group { role, registers: registers.collect() }
    }

    fn multiply(&mut self, block: BlockId, mma: Value, wide: Value) {
        let Op::Matrix(Matrix::Mma(operands, accumulator)) = self.function[mma].op else { return };
        let (steps, args) = (operands.steps(), self.function.args(mma).to_vec());
        let halves: Vec<_> = args[2 * steps..].chunks(steps + accumulator.registers()).collect();
        let (left, right) = (halves[0], halves[halves.len() - 1]);
        let a = (0..steps).map(|step| (Side::A, [args[2 * step], args[2 * step + 1]]));
        let b = (0..steps).map(|step| (Side::B, [left[step], right[step]]));
        let mut groups: Vec<_> =
            a.chain(b).map(|(side, tiles)| self.group(Role::Operand(side), tiles)).collect();
        let addends = halves.iter().flat_map(|half| &half[steps..]);
        groups.push(self.group(Role::Accumulator(accumulator), addends.copied()));
        let place = Place::Before(mma);
        let wide_forms: Vec<_> =
            groups.into_iter().map(|group| self.wide_form(group, block, place)).collect();
        self.function.redefine(wide, self.function[wide].op, &wide_forms);
        self.added.entry(place).or_default().push(wide);
    }

    /// The wide accumulator that the group is the first pieces of.
    fn whole(&self, group: &Group) -> Option<Value> {
        let first = *self.pieces.get(&group.registers[0])?;
        let is_next =
            |(index, register)| self.pieces.get(register) == Some(&Piece { index, ..first });
        (group.role == Role::Accumulator(first.accumulator)
            && group.registers.iter().enumerate().all(is_next))
        .then_some(first.wide)
    }

    fn is_zero(&self, group: &Group) -> bool {
        group.registers.iter().all(|&register| self.function.constant(register) == Some(0))
    }

    /// The block whose parameters the group is, if all lanes enter it by the same edge.
    fn merging_block(&self, group: &Group) -> Option<BlockId> {
        let home = |register| self.parameters.get(register).map(|found| found.0);
        let block = home(&group.registers[0])?;
        (group.registers.iter().all(|register| home(register) == Some(block))
            && (matches!(group.role, Role::Operand(_))
                || group.distinct_registers() == group.registers.len())
            && self.convergence.enters_together(self.function, self.cfg, block))
        .then_some(block)
    }

    /// What an edge passes to a group of block parameters.
    fn passed(&self, group: &Group, (from, edge): (BlockId, u32)) -> Group {
        let args = &self.function[from].terminator.edges[edge as usize].args;
        self.group(group.role, group.registers.iter().map(|value| args[self.parameters[value].1]))
    }

    /// The block at which the group can merge as a wide value. Where lanes may be missing, nothing
    /// that reaches it may need converting.
    fn can_merge(&self, group: &Group) -> Option<BlockId> {
        let (mut seen, mut pending) = (FxHashSet::default(), vec![group.clone()]);
        while let Some(group) = pending.pop() {
            if self.is_zero(&group) || self.whole(&group).is_some() || !seen.insert(group.clone()) {
                continue;
            }
            let block = self.merging_block(&group).filter(|_| seen.len() < MERGES)?;
            if !self.convergence.is_complete(block) {
                let edges = self.cfg.incoming(block).iter();
                pending.extend(edges.map(|&edge| self.passed(&group, edge)));
            }
        }
        self.merging_block(group)
    }

    /// The group in the wide layout, for use at `place`, which is in `block`.
    fn wide_form(&mut self, group: Group, block: BlockId, place: Place) -> Value {
        let ty = group.role.wide_type(self.layout);
        let known = |home| self.wide_forms.get(&(group.clone(), home)).copied();
        if let Some(wide) =
            self.whole(&group).or_else(|| known(None)).or_else(|| known(Some(block)))
        {
            return wide;
        }
        let (wide, home) = if self.is_zero(&group) {
            (self.function.make(Op::Constant(0), ty, []), None)
        } else if let Some(merging) = self.can_merge(&group) {
            (self.merge(merging, &group), None)
        } else if let Some(loaded) = self.load_operand(&group) {
            (loaded, None)
        } else if let Role::Operand(side) = group.role {
            (self.convert(&group, Matrix::WidenOperand(side), place), Some(block))
        } else {
            // Arithmetic is not widened in order, so this must come before any use in the block.
            let is_here =
                |&it: &Value| self.sites[it].block == block && self.sites[it].position > 0;
            let place = match group.registers.iter().any(is_here) {
                _ if !self.convergence.is_together(block) => place,
                true => self.after(&group),
                false => Place::Head(block),
            };
            let op = Matrix::WidenAccumulator(group.accumulator());
            let computed = self.compute(&group, block, place);
            (computed.unwrap_or_else(|| self.convert(&group, op, place)), Some(block))
        };
        self.wide_forms.insert((group, home), wide);
        wide
    }

    fn convert(&mut self, group: &Group, op: Matrix, place: Place) -> Value {
        let words: Vec<_> =
            group.registers.iter().map(|&value| self.cast(place, value, Ty::I32)).collect();
        self.add(place, Op::Matrix(op), group.role.wide_type(self.layout), &words)
    }

    fn merge(&mut self, block: BlockId, group: &Group) -> Value {
        let wide = self.function.make(Op::Parameter, group.role.wide_type(self.layout), []);
        self.function[block].parameters.push(wide);
        self.merges.push((block, group.clone()));
        if let Role::Accumulator(accumulator) = group.role {
            let count = group.registers.len();
            let pieces = (0..count).map(|index| Piece { wide, accumulator, index, count });
            let registers: Vec<_> = group.registers.iter().copied().zip(pieces).collect();
            self.derive(Place::Start(block), &registers);
        }
        wide
    }

    /// Makes edges pass the wide forms of the merges from `done` on, and returns how many there are.
    fn pass_wide_forms(&mut self, mut done: usize) -> usize {
        while let Some((block, group)) = self.merges.get(done).cloned() {
            for &(from, edge) in self.cfg.incoming(block) {
                let wide =
                    self.wide_form(self.passed(&group, (from, edge)), from, Place::End(from));
                self.function[from].terminator.edges[edge as usize].args.push(wide);
            }
            done += 1;
        }
        done
    }

    /// Keeps accumulators wide where they merge, even if no MMA follows.
    fn follow_accumulators_into(&mut self, block: BlockId) {
        for &(from, edge) in self.cfg.incoming(block) {
            let args = &self.function[from].terminator.edges[edge as usize].args;
            let mut arriving: Vec<_> = (self.function[block].parameters.iter().zip(args))
                .filter(|(parameter, _)| !self.pieces.contains_key(parameter))
                .filter_map(|(&parameter, &arg)| {
                    Some((*self.pieces.get(&self.function.without_bitcasts(arg))?, parameter))
                })
                .collect();
            arriving.sort_by_key(|(piece, _)| (piece.wide, piece.index));
            arriving.dedup_by_key(|(piece, _)| *piece);
            for pieces in arriving.chunk_by(|a, b| a.0.wide == b.0.wide) {
                let Piece { accumulator, count, .. } = pieces[0].0;
                let group =
                    self.group(Role::Accumulator(accumulator), pieces.iter().map(|piece| piece.1));
                if pieces.len() == count && self.can_merge(&group).is_some() {
                    self.wide_form(group, block, Place::Start(block));
                }
            }
        }
    }

    fn finish(mut self) {
        let mut current: IndexVec<Value, Value> = self.function.insts.indices().collect();
        for &block in &self.cfg.order {
            let mut at = |place| self.added.remove(&place).unwrap_or_default();
            let mut insts = at(Place::Start(block));
            insts.extend(at(Place::Head(block)));
            for &value in &self.function[block].insts {
                insts.extend(at(Place::Before(value)));
                insts.push(value);
                insts.extend(at(Place::After(value)));
            }
            insts.extend(at(Place::End(block)));
            for &value in &insts {
                self.function.args_mut(value).iter_mut().for_each(|arg| *arg = current[*arg]);
                self.replaces.get(&value).into_iter().for_each(|&old| current[old] = value);
            }
            self.function[block].terminator.uses_mut().for_each(|arg| *arg = current[*arg]);
            self.function[block].insts = insts;
        }
    }
}
