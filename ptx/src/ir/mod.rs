//! A small typed SSA form, close to LLVM's but with PTX's warp operations and rounding modes.
//!
//! A [`Function`] keeps its instructions in one arena, and a [`Value`] is the index of the
//! instruction that makes it. Blocks take parameters where LLVM has phis, so a block can be split
//! or an edge moved without touching anything else. Constants, arguments and addresses of storage
//! are *global values*: they belong to no block.
//!
//! Code is built with mutable [`Var`]s, which [`passes`](crate::passes) turn into SSA values.

mod builder;
mod cfg;
pub mod dispatch;
mod fold;
mod intrinsic;
pub mod lanes;
mod matrix;
mod op;
mod text;
mod ty;
mod val;
mod verify;

pub use builder::Builder;
pub use cfg::{Cfg, reverse_postorder};
pub use dispatch::BlockShape;
pub use fold::{Folded, fold};
use index_vec::{IndexVec, index_vec};
pub use intrinsic::{Effect, Intrinsic, class};
pub use lanes::{Group, Lanes, Mapping, Reduction, Shuffle, Warp};
pub use matrix::{Accumulator, Matrix, OperandType, Rows, Side};
pub use op::*;
pub use text::parse;
pub use ty::{Kind, Space, Ty};
pub use val::Val;
pub use verify::{Stage, verify};

use crate::interface::{AlignedParameter, Hidden};
use crate::limits::{self, TooLarge};

macro_rules! indices {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        index_vec::define_index_type! {
            $(#[$doc])*
            pub struct $name = u32;
            // The limit on the IR's size is far lower.
            DISABLE_MAX_INDEX_CHECK = true;
        }
    )*};
}

indices! {
    /// An index into [`Module::functions`].
    FuncId,
    /// An index into [`Module::shared`].
    SharedId,
    /// An index into [`Function::insts`].
    Value,
    /// An index into [`Function::blocks`].
    BlockId,
    /// An index into [`Function::vars`]. It reads as zero until it is set.
    Var,
}

pub const KERNEL: FuncId = FuncId::from_raw_unchecked(0);

/// Execution starts at this block, which no edge enters.
pub const ENTRY: BlockId = BlockId::from_raw_unchecked(0);

/// One kernel and everything it reaches.
#[derive(Default)]
pub struct Module {
    pub functions: IndexVec<FuncId, Function>,
    pub shared: IndexVec<SharedId, SharedVariable>,
    /// Slots in the address table.
    pub addresses: u32,
    /// The size of the kernel's parameter block, with the hidden arguments at its end.
    pub argument_bytes: u32,
    pub hidden_arguments: u32,
    /// The last of those, which passes have added.
    pub added_arguments: Vec<Hidden>,
    pub max_threads: u32,
    /// The `convergence` pass weakens [`BlockShape::Rows`] if it does not rely on it.
    pub block_shape: BlockShape,
    pub mapping: Mapping,
    /// A warp may multiply matrices while the other warp of its wave is elsewhere.
    pub multiplies_apart: bool,
    /// The size of each lane's stack. The `stack` pass makes it 0 if none is needed.
    pub stack_bytes: u32,
    /// All recursion must use that stack.
    pub merges_recursion: bool,
    /// Shared memory goes on past the LDS. The `slabs` pass sets this to where its dynamic part
    /// starts, also if the static part alone is too large.
    pub dynamic_shared_start: Option<u32>,
    /// Parameters or variables may lead atomics to memory that is not the device's own.
    pub has_host_atomics: bool,
    /// The offsets of the parameters that the `atomics` pass has assumed do not.
    pub atomic_parameters: Vec<u16>,
    /// Every access must test its alignment.
    pub checks_alignment: bool,
    /// What the `alignment` pass has assumed instead.
    pub aligned_parameters: Vec<AlignedParameter>,
    /// The kernel runs with single-precision denormals flushed to zero.
    pub flushes_denormals: bool,
}

impl Module {
    /// Adds a hidden argument, and returns its index.
    pub fn add_hidden(&mut self, argument: Hidden) -> u32 {
        self.added_arguments.push(argument);
        self.argument_bytes = self.argument_bytes.next_multiple_of(8) + 8;
        self.hidden_arguments += 1;
        self.hidden_arguments - 1
    }

    /// Runs `change` on each function, for as long as they all fit the limit on size.
    pub fn change_each(
        &mut self,
        mut change: impl FnMut(FuncId, &mut Function) -> Result<(), TooLarge>,
    ) -> Result<(), TooLarge> {
        let mut size = 0;
        for (id, function) in self.functions.iter_mut_enumerated() {
            change(id, function)?;
            size += function.size();
            limits::check_size(size)?;
        }
        Ok(())
    }
}

pub struct SharedVariable {
    /// 0 for dynamic shared memory.
    pub size: u32,
    pub align: u32,
}

#[derive(Clone, Default)]
pub struct Function {
    pub name: String,
    pub parameters: Vec<Ty>,
    pub result: Ty,
    /// It is part of the device runtime, whose loops never wait for a lane of their own warp.
    pub is_wait_free: bool,
    /// It is compiled with its callers, however large it is.
    pub is_inline: bool,
    /// Its result, or what it stores, may depend on what other threads are doing meanwhile.
    pub polls: bool,
    pub insts: IndexVec<Value, Inst>,
    pub blocks: IndexVec<BlockId, Block>,
    pub vars: IndexVec<Var, Ty>,
    /// The arguments of all instructions.
    args: Vec<Value>,
}

#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub op: Op,
    pub ty: Ty,
    pub flags: Flags,
    /// The [place](crate::Program::describe) of its PTX instruction, or 0.
    pub at: u32,
    first_arg: u32,
    arg_count: u16,
}

// Passes spend much of their time waiting for these to load.
const _: () = assert!(size_of::<Inst>() == 32);

/// How many arguments an instruction can have.
pub const MOST_ARGUMENTS: usize = u16::MAX as usize;

/// What a floating-point instruction tolerates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags {
    /// It may be fused with its neighbours.
    pub contract: bool,
    /// Its result is right whether or not the kernel flushes denormals.
    pub any_denormal_mode: bool,
}

#[derive(Clone, Default)]
pub struct Block {
    pub parameters: Vec<Value>,
    pub insts: Vec<Value>,
    pub terminator: Terminator,
    /// The block heads a loop that must stay rolled.
    pub no_unroll: bool,
    /// Lanes take turns in it, so the branches that lead to it say nothing of which are together.
    pub is_scheduled: bool,
}

impl Block {
    /// The values that it defines: its parameters, then its instructions.
    pub fn values(&self) -> impl Iterator<Item = Value> {
        self.parameters.iter().chain(&self.insts).copied()
    }
}

/// How a block ends.
#[derive(Clone, Default)]
pub struct Terminator {
    pub kind: TerminatorKind,
    pub operand: Option<Value>,
    pub edges: Vec<Edge>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum TerminatorKind {
    /// The block is still being built.
    #[default]
    Open,
    Jump,
    /// Takes the first edge if the operand is true, else the second.
    Branch,
    /// Takes the edge of the case that equals the operand, else the last.
    Switch(Vec<u64>),
    Return,
}

/// Edges between the same two blocks must carry the same arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edge {
    pub to: BlockId,
    pub args: Vec<Value>,
}

impl Terminator {
    pub fn new(
        kind: TerminatorKind,
        operand: Option<Value>,
        targets: impl IntoIterator<Item = BlockId>,
    ) -> Self {
        let edges = targets.into_iter().map(|to| Edge { to, args: Vec::new() }).collect();
        Self { kind, operand, edges }
    }

    pub fn targets(&self) -> impl DoubleEndedIterator<Item = BlockId> {
        self.edges.iter().map(|edge| edge.to)
    }

    /// The operand, and what the edges pass.
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        self.operand.iter().chain(self.edges.iter().flat_map(|edge| &edge.args)).copied()
    }

    pub fn uses_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.operand.iter_mut().chain(self.edges.iter_mut().flat_map(|edge| &mut edge.args))
    }
}

impl std::ops::Index<Value> for Function {
    type Output = Inst;

    fn index(&self, value: Value) -> &Inst {
        &self.insts[value]
    }
}

impl std::ops::Index<BlockId> for Function {
    type Output = Block;

    fn index(&self, block: BlockId) -> &Block {
        &self.blocks[block]
    }
}

impl std::ops::IndexMut<BlockId> for Function {
    fn index_mut(&mut self, block: BlockId) -> &mut Block {
        &mut self.blocks[block]
    }
}

impl Function {
    pub fn new(name: String, parameters: Vec<Ty>, result: Ty) -> Self {
        Self { name, parameters, result, blocks: index_vec![Block::default()], ..Self::default() }
    }

    /// Its memory, in the units of [`limits::IR_SIZE`].
    pub fn size(&self) -> usize {
        self.insts.len() + self.args.len() / 8 + 6 * self.blocks.len()
    }

    #[inline]
    pub fn args(&self, value: Value) -> &[Value] {
        let inst = &self[value];
        &self.args[inst.first_arg as usize..][..inst.arg_count as usize]
    }

    pub fn args_mut(&mut self, value: Value) -> &mut [Value] {
        let inst = self[value];
        &mut self.args[inst.first_arg as usize..][..inst.arg_count as usize]
    }

    #[inline]
    pub fn constant(&self, value: Value) -> Option<u64> {
        match self[value].op {
            Op::Constant(bits) => Some(bits),
            _ => None,
        }
    }

    /// Adds an instruction to the arena, and to no block.
    #[inline]
    pub fn make(&mut self, op: Op, ty: Ty, args: impl IntoIterator<Item = Value>) -> Value {
        let first_arg = self.args.len() as u32;
        self.args.extend(args);
        let arg_count = (self.args.len() as u32 - first_arg) as u16;
        // The arena is most of the compiler's memory, so it does not grow by doubling.
        if self.insts.len() == self.insts.raw.capacity() {
            self.insts.raw.reserve_exact(self.insts.len() / 4 + 64);
        }
        self.insts.push(Inst { op, ty, flags: Flags::default(), at: 0, first_arg, arg_count })
    }

    /// Gives `value` a new definition of the same type.
    pub fn redefine(&mut self, value: Value, op: Op, args: &[Value]) {
        let inst = &mut self.insts[value];
        (inst.op, inst.first_arg, inst.arg_count) = (op, self.args.len() as u32, args.len() as u16);
        self.args.extend_from_slice(args);
    }

    pub fn add_block(&mut self) -> BlockId {
        if self.blocks.len() == self.blocks.raw.capacity() {
            self.blocks.raw.reserve_exact(self.blocks.len() / 4 + 8);
        }
        self.blocks.push(Block::default())
    }

    /// Moves the instructions of `block` from `position` on, and its terminator, to a new block that
    /// it then jumps to.
    pub fn split_block(&mut self, block: BlockId, position: usize) -> BlockId {
        let rest = self.add_block();
        self[rest].insts = self[block].insts.split_off(position);
        self[rest].terminator = std::mem::replace(
            &mut self[block].terminator,
            Terminator::new(TerminatorKind::Jump, None, [rest]),
        );
        rest
    }

    /// Gives each loop one latch, a block that does nothing but jump to its header. All the lanes
    /// that go round again then join there first. Returns the latches that several edges lead to.
    pub fn add_latches(&mut self) -> Vec<BlockId> {
        let mut position = self.per_block(0);
        let order = reverse_postorder(self);
        order.iter().enumerate().for_each(|(index, &block)| position[block] = index);
        let mut back_edges = Vec::new();
        for &from in &order {
            let edges = self[from].terminator.targets().enumerate();
            let backwards = edges.filter(|&(_, to)| position[to] <= position[from]);
            back_edges.extend(backwards.map(|(edge, header)| (header, from, edge)));
        }
        back_edges.sort_unstable();
        let mut joins = Vec::new();
        for edges in back_edges.chunk_by(|a, b| a.0 == b.0) {
            let (header, from, edge) = edges[0];
            let latch = self.add_block();
            let args = if edges.len() == 1 {
                std::mem::take(&mut self[from].terminator.edges[edge].args)
            } else {
                let types: Vec<_> = self[header].parameters.iter().map(|&it| self[it].ty).collect();
                let parameters = types.into_iter().map(|ty| self.make(Op::Parameter, ty, []));
                self[latch].parameters = parameters.collect();
                self[latch].parameters.clone()
            };
            let edges_back = vec![Edge { to: header, args }];
            self[latch].terminator =
                Terminator { kind: TerminatorKind::Jump, operand: None, edges: edges_back };
            edges.iter().for_each(|&(_, from, edge)| self[from].terminator.edges[edge].to = latch);
            joins.extend((edges.len() > 1).then_some(latch));
        }
        joins
    }

    /// What `value` is the bits of. PTX's registers have no fixed type.
    pub fn without_bitcasts(&self, mut value: Value) -> Value {
        while self[value].op == Op::Cast(Cast::Bits) {
            value = self.args(value)[0];
        }
        value
    }

    pub fn add_var(&mut self, ty: Ty) -> Var {
        self.vars.push(ty)
    }

    pub fn block_ids(&self) -> impl Iterator<Item = BlockId> + use<> {
        self.blocks.indices()
    }

    /// A table with an entry for each value that exists now.
    pub fn per_value<T: Clone>(&self, initial: T) -> IndexVec<Value, T> {
        index_vec![initial; self.insts.len()]
    }

    pub fn per_block<T: Clone>(&self, initial: T) -> IndexVec<BlockId, T> {
        index_vec![initial; self.blocks.len()]
    }

    pub fn per_var<T: Clone>(&self, initial: T) -> IndexVec<Var, T> {
        index_vec![initial; self.vars.len()]
    }

    /// The instructions that are in blocks.
    pub fn placed(&self) -> impl Iterator<Item = Value> {
        self.blocks.iter().flat_map(|block| block.insts.iter().copied())
    }

    /// Makes every use of the first value of a pair a use of the second, following chains.
    pub fn replace_uses(&mut self, pairs: &[(Value, Value)]) {
        if pairs.is_empty() {
            return;
        }
        let mut map: IndexVec<Value, Value> = self.insts.indices().collect();
        for &(old, new) in pairs {
            map[old] = new;
        }
        // With the chains followed first, the many uses need no branch.
        for &(old, _) in pairs {
            let mut end = old;
            while map[end] != end {
                end = map[end];
            }
            let mut link = old;
            while link != end {
                link = std::mem::replace(&mut map[link], end);
            }
        }
        let replace = |value: &mut Value| *value = map[*value];
        self.args.iter_mut().for_each(replace);
        self.blocks.iter_mut().flat_map(|block| block.terminator.uses_mut()).for_each(replace);
    }
}
