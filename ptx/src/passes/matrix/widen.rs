//! Replaces each MMA by one on the wide forms of its operands and accumulator.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Convergence, Layout};
use crate::ir::{Accumulator, BlockId, Cast, Cfg, Function, Matrix, Op, Rows, Side, Ty, Value};

/// How many merges are followed to see whether one needs no conversion.
const MERGES: usize = 64;

/// Registers that have one wide form: two tiles of an operand, or the accumulator of one MMA or of a pair.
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

impl Role {
    fn wide_type(self, layout: Layout) -> Ty {
        Ty::I32.times(match self {
            Self::Operand(side) => layout.operand_words(side),
            Self::Accumulator(_) => 8,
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

#[derive(Clone, Copy)]
struct TileLoad {
    rows: Rows,
    transposed: bool,
    /// Counts the function's instructions.
    position: usize,
    /// The position of the block's start, or of the latest side effect before the load.
    quiet_since: usize,
}

/// Where a new instruction goes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    Start(BlockId),
    Before(Value),
    After(Value),
    End(BlockId),
}

struct Pass<'a> {
    function: &'a mut Function,
    cfg: &'a Cfg,
    convergence: &'a Convergence,
    layout: Layout,
    /// Each block parameter's block and position.
    parameters: FxHashMap<Value, (BlockId, usize)>,
    tiles: FxHashMap<Value, TileLoad>,
    pieces: FxHashMap<Value, Piece>,
    /// With the block in which the wide form is available, unless it is wherever the group is.
    wide_forms: FxHashMap<(Group, Option<BlockId>), Value>,
    /// The groups of block parameters whose wide forms the edges do not pass yet, in order.
    merges: Vec<(BlockId, Group)>,
    added: FxHashMap<Place, Vec<Value>>,
    replaced: Vec<(Value, Value)>,
}

pub fn mmas(function: &mut Function, cfg: &Cfg, convergence: &Convergence, layout: Layout) {
    let mut pass = Pass {
        function,
        cfg,
        convergence,
        layout,
        parameters: FxHashMap::default(),
        tiles: FxHashMap::default(),
        pieces: FxHashMap::default(),
        wide_forms: FxHashMap::default(),
        merges: Vec::new(),
        added: FxHashMap::default(),
        replaced: Vec::new(),
    };
    let mmas = pass.survey();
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
    /// Returns each MMA with its block and the value that will be its wide form.
    fn survey(&mut self) -> Vec<(BlockId, Value, Value)> {
        let (mut mmas, mut halves) = (Vec::new(), FxHashMap::default());
        let (mut position, mut extracts) = (0, FxHashMap::<_, Vec<_>>::default());
        for &block in &self.cfg.order {
            let parameters = self.function[block].parameters.iter().enumerate();
            self.parameters.extend(parameters.map(|(index, &value)| (value, (block, index))));
            position += 1;
            let mut quiet_since = position;
            for value in self.function[block].insts.clone() {
                position += 1;
                let (op, args) = (self.function[value].op, self.function.args(value));
                match op {
                    Op::Matrix(Matrix::Tile { rows, transposed }) => {
                        self.tiles
                            .insert(value, TileLoad { rows, transposed, position, quiet_since });
                    }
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
                let value = self.cast(place, word, self.function[register].ty);
                self.replaced.push((register, value));
            }
        }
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

    /// Loads two tiles again, after the later one, if memory cannot have changed since the first.
    fn load_together(&mut self, group: &Group) -> Option<Value> {
        let (Role::Operand(side), &[low, high]) = (group.role, &group.registers[..]) else {
            return None;
        };
        let (first, second) = (*self.tiles.get(&low)?, *self.tiles.get(&high)?);
        let shape = |tile: Value| {
            let args = self.function.args(tile);
            (args.len(), self.function[args[0]].ty)
        };
        let are_alike = first.transposed == second.transposed && shape(low) == shape(high);
        if !are_alike || first.quiet_since != second.quiet_since {
            return None;
        }
        let rows = [first.rows, second.rows];
        let op = Matrix::LoadOperand { side, rows, transposed: first.transposed };
        let args = [self.function.args(low), self.function.args(high)].concat();
        let place = Place::After(if first.position > second.position { low } else { high });
        Some(self.add(place, Op::Matrix(op), group.role.wide_type(self.layout), &args))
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
        } else if let Some(loaded) = self.load_together(&group) {
            (loaded, None)
        } else {
            let op = match group.role {
                Role::Operand(side) => Matrix::WidenOperand(side),
                Role::Accumulator(accumulator) => Matrix::WidenAccumulator(accumulator),
            };
            let words: Vec<_> =
                group.registers.iter().map(|&value| self.cast(place, value, Ty::I32)).collect();
            (self.add(place, Op::Matrix(op), ty, &words), Some(block))
        };
        self.wide_forms.insert((group, home), wide);
        wide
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
        for &block in &self.cfg.order {
            let mut at = |place| self.added.remove(&place).unwrap_or_default();
            let mut insts = at(Place::Start(block));
            for &value in &self.function[block].insts {
                insts.extend(at(Place::Before(value)));
                insts.push(value);
                insts.extend(at(Place::After(value)));
            }
            insts.extend(at(Place::End(block)));
            self.function[block].insts = insts;
        }
        self.function.replace_uses(&self.replaced);
    }
}
