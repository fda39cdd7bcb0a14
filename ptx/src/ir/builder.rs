//! Appends instructions and blocks to a function.

use std::cell::{Cell, Ref, RefCell};

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use super::fold::{Folded, fold};
use super::{
    BlockId, ENTRY, Flags, Function, Intrinsic, Op, Ordering, Scope, Space, Terminator,
    TerminatorKind, Ty, Val, Value, Var,
};
use crate::limits::{self, TooLarge};

/// Its methods take `&self`, so that [`Val`]s can be combined in ordinary expressions.
pub struct Builder {
    function: RefCell<Function>,
    block: Cell<BlockId>,
    at: Cell<u32>,
    flags: Cell<Flags>,
    vars: RefCell<IndexVec<Var, VarState>>,
    /// Every `Get` of the function is this builder's.
    sees_all_reads: bool,
    /// Recent constants, by a hash.
    constants: [Cell<Option<Value>>; 1 << CONSTANT_HASH_BITS],
    is_reusing: Cell<bool>,
    /// What [`Self::reusing`] has added to this block.
    built: RefCell<FxHashMap<Expression, Value>>,
}

/// An operation, its type and its arguments.
type Expression = (Op, Ty, [Option<Value>; 3]);

const CONSTANT_HASH_BITS: u32 = 7;

/// Most of PTX's registers never leave their block, so a `Set` is made only once it proves needed.
#[derive(Clone, Copy, Default)]
struct VarState {
    /// The block that last touched the variable, and its value there.
    latest: Option<(BlockId, Value)>,
    /// That block has yet to get its `Set`.
    is_owed: bool,
    is_read: bool,
}

impl VarState {
    fn settle(&mut self, var: Var, function: &mut Function) {
        if let (Some((block, value)), true) = (self.latest, std::mem::take(&mut self.is_owed)) {
            let set = function.make(Op::Set(var), Ty::VOID, [value]);
            function[block].insts.push(set);
        }
    }
}

impl Builder {
    pub fn new(function: Function) -> Self {
        Self {
            sees_all_reads: function.insts.is_empty(),
            function: RefCell::new(function),
            block: Cell::new(ENTRY),
            at: Cell::new(0),
            flags: Cell::default(),
            vars: RefCell::default(),
            constants: std::array::from_fn(|_| Cell::new(None)),
            is_reusing: Cell::new(false),
            built: RefCell::default(),
        }
    }

    pub fn finish(self) -> Function {
        let mut function = self.function.into_inner();
        for (var, mut state) in self.vars.into_inner().into_iter_enumerated() {
            if state.is_read || !self.sees_all_reads {
                state.settle(var, &mut function);
            }
        }
        function
    }

    #[inline]
    pub fn function(&self) -> Ref<'_, Function> {
        self.function.borrow()
    }

    /// Replaces each instruction that `wanted` picks by what `expand` builds from its arguments.
    pub fn rewrite(
        function: &mut Function,
        wanted: impl Fn(&Function, Value) -> bool,
        expand: impl for<'b> Fn(&'b Self, Op, Ty, &[Val<'b>]) -> Val<'b>,
    ) -> Result<(), TooLarge> {
        let has_wanted = |function: &Function, block: BlockId| {
            function[block].insts.iter().any(|&value| wanted(function, value))
        };
        let Some(first) = function.block_ids().find(|&block| has_wanted(function, block)) else {
            return Ok(());
        };
        let builder = Self::new(std::mem::take(function));
        let (mut replaced, mut args) = (Vec::new(), Vec::new());
        let blocks = builder.function().block_ids();
        for block in blocks.skip(first.index()) {
            let (insts, terminator) = {
                let mut function = builder.function.borrow_mut();
                if !has_wanted(&function, block) {
                    continue;
                }
                (
                    std::mem::take(&mut function[block].insts),
                    std::mem::take(&mut function[block].terminator),
                )
            };
            builder.switch_to(block);
            for value in insts {
                if !wanted(&builder.function(), value) {
                    builder.function.borrow_mut()[builder.block.get()].insts.push(value);
                    continue;
                }
                let inst = builder.function()[value];
                args.clear();
                args.extend(builder.function().args(value).iter().map(|&arg| builder.val(arg)));
                builder.locate(inst.at);
                replaced.push((value, expand(&builder, inst.op, inst.ty, &args).id));
                limits::check_size(builder.function().size())?;
            }
            builder.close(terminator);
        }
        drop(args);
        *function = builder.finish();
        function.replace_uses(&replaced);
        Ok(())
    }

    /// Says where in the PTX the next instructions come from.
    pub fn locate(&self, at: u32) {
        self.at.set(at);
    }

    /// Gives `flags` to the instructions that `build` adds.
    pub fn with_flags<T>(&self, flags: Flags, build: impl FnOnce() -> T) -> T {
        let outer = self.flags.replace(flags);
        let built = build();
        self.flags.set(outer);
        built
    }

    #[inline]
    pub fn val(&self, id: Value) -> Val<'_> {
        Val { b: self, id, ty: self.function()[id].ty }
    }

    pub fn emit(&self, op: Op, ty: Ty, args: &[Value]) -> Val<'_> {
        let mut function = self.function.borrow_mut();
        let id = match fold(&function, op, ty, args) {
            Some(Folded::Same(value)) => value,
            Some(Folded::Constant(bits)) => self.intern(&mut function, ty, bits),
            None if self.is_reusing.get() => self.reuse(&mut function, op, ty, args),
            None => self.append(&mut function, op, ty, args),
        };
        Val { b: self, id, ty }
    }

    #[inline]
    fn append(&self, function: &mut Function, op: Op, ty: Ty, args: &[Value]) -> Value {
        let id = function.make(op, ty, args.iter().copied());
        if !op.is_global() {
            let inst = &mut function.insts[id];
            (inst.at, inst.flags) = (self.at.get(), self.flags.get());
            function[self.block.get()].insts.push(id);
        }
        id
    }

    fn reuse(&self, function: &mut Function, op: Op, ty: Ty, args: &[Value]) -> Value {
        assert!(op.is_pure() && args.len() <= 3, "`{op}` cannot be used again");
        let expression = (op, ty, std::array::from_fn(|index| args.get(index).copied()));
        let append = || self.append(function, op, ty, args);
        *self.built.borrow_mut().entry(expression).or_insert_with(append)
    }

    /// Like [`Self::emit`], for any number of arguments.
    pub fn emit_with(&self, op: Op, ty: Ty, args: &[Val]) -> Val<'_> {
        self.emit(op, ty, &args.iter().map(|arg| arg.id).collect::<Vec<_>>())
    }

    pub fn call<const N: usize>(&self, intrinsic: Intrinsic, ty: Ty, args: [Val; N]) -> Val<'_> {
        self.emit(Op::Intrinsic(intrinsic), ty, &args.map(|arg| arg.id))
    }

    pub fn constant(&self, ty: Ty, bits: u64) -> Val<'_> {
        Val { b: self, id: self.intern(&mut self.function.borrow_mut(), ty, bits), ty }
    }

    fn intern(&self, function: &mut Function, ty: Ty, bits: u64) -> Value {
        let (bits, spread) = (bits & ty.mask(), 0x9e37_79b9_7f4a_7c15);
        if self.is_reusing.get() {
            return self.reuse(function, Op::Constant(bits), ty, &[]);
        }
        let hash = (bits.wrapping_add(u64::from(ty.bits) << 40)).wrapping_mul(spread)
            >> (64 - CONSTANT_HASH_BITS);
        let recent = &self.constants[hash as usize];
        let same =
            recent.get().filter(|&id| function.constant(id) == Some(bits) && function[id].ty == ty);
        let id = same.unwrap_or_else(|| function.make(Op::Constant(bits), ty, []));
        recent.set(Some(id));
        id
    }

    /// Runs `build`, which adds only pure instructions. Any that an earlier call of this added to
    /// the block is used again, which keeps repeated expansions small.
    pub fn reusing<T>(&self, build: impl FnOnce() -> T) -> T {
        let outer = self.is_reusing.replace(true);
        let built = build();
        self.is_reusing.set(outer);
        built
    }

    pub fn word(&self, bits: u32) -> Val<'_> {
        self.constant(Ty::I32, bits.into())
    }

    pub fn truth(&self, value: bool) -> Val<'_> {
        self.constant(Ty::I1, value.into())
    }

    /// A vector of `elements`, or the element itself if there is only one.
    pub fn vector<'b>(&'b self, elements: &[Val<'b>]) -> Val<'b> {
        if let [only] = elements {
            return *only;
        }
        let ty = elements[0].ty.times(elements.len() as u32);
        (0..).zip(elements).fold(self.constant(ty, 0), |vector, (index, element)| {
            self.emit(Op::Insert(index), ty, &[vector.id, element.id])
        })
    }

    pub fn slot(&self, size: u32, align: u32) -> Val<'_> {
        self.emit(Op::Slot { size, align }, Ty::pointer(Space::Private), &[])
    }

    pub fn fence(&self, ordering: Ordering, scope: Scope) {
        self.emit(Op::Fence(ordering, scope), Ty::VOID, &[]);
    }

    pub fn add_var(&self, ty: Ty) -> Var {
        self.function.borrow_mut().add_var(ty)
    }

    /// A new variable that holds `initial`.
    pub fn var(&self, initial: Val) -> Var {
        let var = self.add_var(initial.ty);
        self.set(var, initial);
        var
    }

    pub fn get(&self, var: Var) -> Val<'_> {
        let ty = self.function().vars[var];
        let id = self.touch(var, |state, here| {
            let id = here.unwrap_or_else(|| self.emit(Op::Get(var), ty, &[]).id);
            state.is_read |= here.is_none();
            id
        });
        Val { b: self, id, ty }
    }

    pub fn set(&self, var: Var, value: Val) {
        self.touch(var, |state, _| {
            state.is_owed = true;
            value.id
        });
    }

    /// `change` takes the variable's value in this block, if it has one, and gives the new one.
    #[inline]
    fn touch(&self, var: Var, change: impl FnOnce(&mut VarState, Option<Value>) -> Value) -> Value {
        let (mut vars, block) = (self.vars.borrow_mut(), self.block.get());
        if vars.len() <= var.index() {
            vars.resize(self.function().vars.len(), VarState::default());
        }
        let state = &mut vars[var];
        let here = state.latest.filter(|latest| latest.0 == block).map(|latest| latest.1);
        if here.is_none() {
            state.settle(var, &mut self.function.borrow_mut());
        }
        let value = change(state, here);
        state.latest = Some((block, value));
        value
    }

    pub fn add_block(&self) -> BlockId {
        self.function.borrow_mut().add_block()
    }

    pub fn switch_to(&self, block: BlockId) {
        self.block.set(block);
        if !self.built.borrow().is_empty() {
            self.built.take();
        }
    }

    /// Makes the edges from `from` to `to` lead to `instead`. They must pass no values.
    pub fn redirect(&self, from: BlockId, to: BlockId, instead: BlockId) {
        let edges = &mut self.function.borrow_mut()[from].terminator.edges;
        edges.iter_mut().filter(|edge| edge.to == to).for_each(|edge| edge.to = instead);
    }

    pub fn forbid_unrolling(&self) {
        self.function.borrow_mut()[self.block.get()].no_unroll = true;
    }

    /// Ends the current block. The caller must then switch to another.
    pub fn close(&self, terminator: Terminator) {
        self.function.borrow_mut()[self.block.get()].terminator = terminator;
    }

    pub fn jump(&self, to: BlockId) {
        self.close(Terminator::new(TerminatorKind::Jump, None, [to]));
    }

    pub fn branch(&self, condition: Val, taken: BlockId, otherwise: BlockId) {
        self.close(Terminator::new(TerminatorKind::Branch, Some(condition.id), [taken, otherwise]));
    }

    pub fn switch(&self, selector: Val, cases: &[(u64, BlockId)], otherwise: BlockId) {
        let kind = TerminatorKind::Switch(cases.iter().map(|case| case.0).collect());
        let targets = cases.iter().map(|case| case.1).chain([otherwise]);
        self.close(Terminator::new(kind, Some(selector.id), targets));
    }

    /// Ends the current block by falling into `next`.
    pub fn continue_in(&self, next: BlockId) {
        self.jump(next);
        self.switch_to(next);
    }

    /// Runs what `build` adds only if `condition` holds.
    pub fn when<T>(&self, condition: Val, build: impl FnOnce() -> T) -> T {
        let (body, after) = (self.add_block(), self.add_block());
        self.branch(condition, body, after);
        self.switch_to(body);
        let built = build();
        self.continue_in(after);
        built
    }

    /// Runs one of two pieces of code, and gives its value.
    pub fn either<'b>(
        &'b self,
        condition: Val,
        then: impl FnOnce() -> Val<'b>,
        otherwise: impl FnOnce() -> Val<'b>,
    ) -> Val<'b> {
        let [first, second, after] = [(); 3].map(|()| self.add_block());
        self.branch(condition, first, second);
        self.switch_to(first);
        let result = self.var(then());
        self.jump(after);
        self.switch_to(second);
        self.set(result, otherwise());
        self.continue_in(after);
        self.get(result)
    }

    /// Runs what `build` adds for each multiple of `step` that is below `end`.
    pub fn for_each<'b>(&'b self, end: Val<'b>, step: Val<'b>, build: impl FnOnce(Val<'b>)) {
        let counter = self.var(end.like(0));
        self.when(end.ne(0), || {
            self.repeat(|| {
                let index = self.get(counter);
                build(index);
                self.set(counter, index + step);
                self.get(counter).lt(end)
            });
        });
    }

    /// Runs what `build` adds once, and again for as long as the value it returns is true.
    pub fn repeat<'b>(&'b self, build: impl FnOnce() -> Val<'b>) {
        let (body, after) = (self.add_block(), self.add_block());
        self.continue_in(body);
        self.forbid_unrolling();
        self.branch(build(), body, after);
        self.switch_to(after);
    }
}
