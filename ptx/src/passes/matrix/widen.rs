//! Replaces each product by a WMMA on the wide twins of its operands.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Convergence, original};
use crate::ir::{BlockId, Cast, Cfg, Function, Matrix, Op, Side, Sums, Ty, Value};

/// How many merges are followed to see whether one needs no conversion.
const MERGES: usize = 64;

/// Registers that have one twin: two tiles of a factor, or the sums of one product or of a pair.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Group {
    role: Role,
    registers: Vec<Value>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Role {
    Factor(Side),
    Sums(Sums),
}

impl Role {
    fn wide_type(self) -> Ty {
        Ty::I32.times(if matches!(self, Self::Factor(_)) { 4 } else { 8 })
    }
}

/// A register whose value is part of wide sums.
#[derive(Clone, Copy, PartialEq)]
struct Piece {
    wide: Value,
    sums: Sums,
    index: usize,
    /// How many pieces there are.
    count: usize,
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
    /// Each block parameter's block and position.
    parameters: FxHashMap<Value, (BlockId, usize)>,
    /// For each tile, its position, and that of the block's start or of the latest effect before it.
    tiles: FxHashMap<Value, (usize, usize)>,
    pieces: FxHashMap<Value, Piece>,
    /// With the block in which the twin is available, unless it is wherever the group is.
    twins: FxHashMap<(Group, Option<BlockId>), Value>,
    /// The groups of block parameters whose twins the edges do not pass yet, in order.
    merges: Vec<(BlockId, Group)>,
    added: FxHashMap<Place, Vec<Value>>,
    replaced: Vec<(Value, Value)>,
}

pub fn products(function: &mut Function, cfg: &Cfg, convergence: &Convergence) {
    let (parameters, tiles, pieces, twins, merges, added, replaced) = Default::default();
    let mut pass = Pass {
        function,
        cfg,
        convergence,
        parameters,
        tiles,
        pieces,
        twins,
        merges,
        added,
        replaced,
    };
    let products = pass.survey();
    for (block, product, wide) in products {
        pass.multiply(block, product, wide);
    }
    let mut done = 0;
    for &block in &cfg.order {
        done = pass.pass_twins(done);
        pass.follow_sums_into(block);
    }
    pass.pass_twins(done);
    pass.finish();
}

impl Pass<'_> {
    /// Returns each product with its block and the value that will be its WMMA.
    fn survey(&mut self) -> Vec<(BlockId, Value, Value)> {
        let (mut products, mut halves) = (Vec::new(), FxHashMap::default());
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
                    Op::Matrix(Matrix::Tile { .. }) => {
                        self.tiles.insert(value, (position, quiet_since));
                    }
                    Op::Matrix(Matrix::Product(factors, sums)) => {
                        let half = factors.steps() + sums.registers();
                        let count = (args.len() - 2 * factors.steps()) / half * sums.registers();
                        let ty = Role::Sums(sums).wide_type();
                        let wide = self.function.make(Op::Matrix(Matrix::Wmma(factors)), ty, []);
                        halves.insert(value, Piece { wide, sums, index: 0, count });
                        products.push((block, value, wide));
                    }
                    Op::Matrix(Matrix::SecondHalf) => {
                        let first = halves[&args[0]];
                        halves.insert(value, Piece { index: first.sums.registers(), ..first });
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
        for &(_, product, wide) in &products {
            self.derive(Place::After(product), &extracts.remove(&wide).unwrap_or_default());
        }
        products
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

    /// Makes registers come from the wide sums that they are pieces of.
    fn derive(&mut self, place: Place, registers: &[(Value, Piece)]) {
        let Some(&(_, Piece { wide, sums, .. })) = registers.first() else { return };
        let ty = Ty::I32.times(2 * sums.registers() as u32);
        let narrow = self.add(place, Op::Matrix(Matrix::Narrow(sums)), ty, &[wide]);
        for &(register, piece) in registers {
            if *self.pieces.entry(register).or_insert(piece) == piece {
                let word = self.add(place, Op::Extract(piece.index as u8), Ty::I32, &[narrow]);
                let value = self.cast(place, word, self.function[register].ty);
                self.replaced.push((register, value));
            }
        }
    }

    fn group(&self, role: Role, registers: impl IntoIterator<Item = Value>) -> Group {
        let registers = registers.into_iter().map(|register| original(self.function, register));
        Group { role, registers: registers.collect() }
    }

    fn multiply(&mut self, block: BlockId, product: Value, wide: Value) {
        let Op::Matrix(Matrix::Product(factors, sums)) = self.function[product].op else { return };
        let (steps, args) = (factors.steps(), self.function.args(product).to_vec());
        let halves: Vec<_> = args[2 * steps..].chunks(steps + sums.registers()).collect();
        let (left, right) = (halves[0], halves[halves.len() - 1]);
        let a = (0..steps).map(|step| (Side::A, [args[2 * step], args[2 * step + 1]]));
        let b = (0..steps).map(|step| (Side::B, [left[step], right[step]]));
        let mut groups: Vec<_> =
            a.chain(b).map(|(side, tiles)| self.group(Role::Factor(side), tiles)).collect();
        let addends = halves.iter().flat_map(|half| &half[steps..]);
        groups.push(self.group(Role::Sums(sums), addends.copied()));
        let place = Place::Before(product);
        let twins: Vec<_> =
            groups.into_iter().map(|group| self.twin(group, block, place)).collect();
        self.function.redefine(wide, self.function[wide].op, &twins);
        self.added.entry(place).or_default().push(wide);
    }

    /// The wide sums that the group is the first pieces of.
    fn whole(&self, group: &Group) -> Option<Value> {
        let first = *self.pieces.get(&group.registers[0])?;
        let is_next =
            |(index, register)| self.pieces.get(register) == Some(&Piece { index, ..first });
        (group.role == Role::Sums(first.sums) && group.registers.iter().enumerate().all(is_next))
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
        let args = &self.function[from].exit.edges[edge as usize].args;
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
        let (Role::Factor(side), &[low, high]) = (group.role, &group.registers[..]) else {
            return None;
        };
        let tile = |value: Value| match (self.function[value].op, self.function.args(value)) {
            (Op::Matrix(Matrix::Tile { rows, transposed }), args) => {
                let (position, quiet_since) = self.tiles[&value];
                Some((
                    rows,
                    position,
                    (transposed, quiet_since, args.len(), self.function[args[0]].ty),
                ))
            }
            _ => None,
        };
        let (first, second) = (tile(low)?, tile(high)?);
        let op = Matrix::LoadFactor { side, rows: [first.0, second.0], transposed: first.2.0 };
        let args = [self.function.args(low), self.function.args(high)].concat();
        let place = Place::After(if first.1 > second.1 { low } else { high });
        (first.2 == second.2)
            .then(|| self.add(place, Op::Matrix(op), group.role.wide_type(), &args))
    }

    /// The group in AMD's layout, for use at `place`, which is in `block`.
    fn twin(&mut self, group: Group, block: BlockId, place: Place) -> Value {
        let ty = group.role.wide_type();
        let known = |home| self.twins.get(&(group.clone(), home)).copied();
        if let Some(twin) =
            self.whole(&group).or_else(|| known(None)).or_else(|| known(Some(block)))
        {
            return twin;
        }
        let (twin, home) = if self.is_zero(&group) {
            (self.function.make(Op::Constant(0), ty, []), None)
        } else if let Some(merging) = self.can_merge(&group) {
            (self.merge(merging, &group), None)
        } else if let Some(loaded) = self.load_together(&group) {
            (loaded, None)
        } else {
            let op = match group.role {
                Role::Factor(side) => Matrix::WidenFactor(side),
                Role::Sums(sums) => Matrix::Widen(sums),
            };
            let words: Vec<_> =
                group.registers.iter().map(|&value| self.cast(place, value, Ty::I32)).collect();
            (self.add(place, Op::Matrix(op), ty, &words), Some(block))
        };
        self.twins.insert((group, home), twin);
        twin
    }

    fn merge(&mut self, block: BlockId, group: &Group) -> Value {
        let wide = self.function.make(Op::Parameter, group.role.wide_type(), []);
        self.function[block].parameters.push(wide);
        self.merges.push((block, group.clone()));
        if let Role::Sums(sums) = group.role {
            let count = group.registers.len();
            let pieces = (0..count).map(|index| Piece { wide, sums, index, count });
            let registers: Vec<_> = group.registers.iter().copied().zip(pieces).collect();
            self.derive(Place::Start(block), &registers);
        }
        wide
    }

    /// Makes edges pass the twins of the merges from `done` on, and returns how many there are.
    fn pass_twins(&mut self, mut done: usize) -> usize {
        while let Some((block, group)) = self.merges.get(done).cloned() {
            for &(from, edge) in self.cfg.incoming(block) {
                let twin = self.twin(self.passed(&group, (from, edge)), from, Place::End(from));
                self.function[from].exit.edges[edge as usize].args.push(twin);
            }
            done += 1;
        }
        done
    }

    /// Keeps sums wide where they merge, even if no product follows.
    fn follow_sums_into(&mut self, block: BlockId) {
        for &(from, edge) in self.cfg.incoming(block) {
            let args = &self.function[from].exit.edges[edge as usize].args;
            let mut arriving: Vec<_> = (self.function[block].parameters.iter().zip(args))
                .filter(|(parameter, _)| !self.pieces.contains_key(parameter))
                .filter_map(|(&parameter, &arg)| {
                    Some((*self.pieces.get(&original(self.function, arg))?, parameter))
                })
                .collect();
            arriving.sort_by_key(|(piece, _)| (piece.wide, piece.index));
            arriving.dedup_by_key(|(piece, _)| *piece);
            for pieces in arriving.chunk_by(|a, b| a.0.wide == b.0.wide) {
                let Piece { sums, count, .. } = pieces[0].0;
                let group = self.group(Role::Sums(sums), pieces.iter().map(|piece| piece.1));
                if pieces.len() == count && self.can_merge(&group).is_some() {
                    self.twin(group, block, Place::Start(block));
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
