//! Lets `cp.async` overlap with the work that follows it.
//!
//! AMD's GPUs have no such copy, so it is a load and a store, and the store waits for the load. This
//! pass keeps the data in registers, and stores it as late as it may: at the wait that covers its
//! group, or at the end of the loop's round. A copy that only some paths make has a flag.

use super::{Result, ssa};
use crate::Target;
use crate::analysis::Loops;
use crate::ir::{Access, BlockId, Builder, Cfg, Copies, Function, Module, Op, Ty, Value, Var};

/// How many registers may hold copies at once.
const MOST_WORDS: u32 = 40;
/// A loop that carries more than this has none to spare while it multiplies matrices.
const CROWDED_WORDS: u32 = 160;

pub fn run(module: &mut Module, _: &Target) -> Result {
    module.change_each(|_, function| {
        if !function.placed().any(|value| is_copying(function[value].op)) {
            return Ok(());
        }
        if let Some(loops) = Loops::new(function, &Cfg::new(function)) {
            defer(function, &loops)?;
        }
        for block in function.block_ids() {
            let mut insts = std::mem::take(&mut function[block].insts);
            insts.retain(|&value| !matches!(function[value].op, Op::Copies(_)));
            function[block].insts = insts;
        }
        Ok(())
    })
}

fn is_copying(op: Op) -> bool {
    matches!(op, Op::Copies(_) | Op::Store(Access { asynchronous: true, .. }))
}

/// A copy that has loaded, and may not have stored.
#[derive(Clone, Copy)]
struct Pending {
    store: Value,
    /// The address, the data, and whether the store is owed.
    held: [Var; 3],
    /// It is owed on every path to here.
    is_certain: bool,
    /// The most groups that can have been committed since.
    age: u32,
}

fn defer(function: &mut Function, loops: &Loops) -> Result {
    // A callee may wait for its caller's copies.
    let ends_copies = |op| is_copying(op) || matches!(op, Op::Call(_));
    let has_copies = loops
        .any_block(|block| function[block].insts.iter().any(|&it| ends_copies(function[it].op)));
    // No copy stays pending into, round or out of a loop that has others.
    let is_border = |from: BlockId, to: BlockId| {
        loops.headed_by(to).into_iter().chain(loops.left(from, to)).any(|id| has_copies[id])
    };
    let mut arriving = function.per_block(None::<Vec<Pending>>);
    for &block in &loops.order {
        let headers = loops.around(block).flat_map(|id| &function[loops.all[id].header].parameters);
        let is_crowded = headers.map(|&it| words(function[it].ty)).sum::<u32>() > CROWDED_WORDS;
        let pending = arriving[block].take().unwrap_or_default();
        let insts = std::mem::take(&mut function[block].insts);
        let mut walk = Walk { function, block, pending };
        insts.into_iter().for_each(|value| walk.step(value, is_crowded));
        let targets = Vec::from_iter(walk.function[block].terminator.targets());
        if targets.is_empty() || targets.iter().any(|&to| is_border(block, to)) {
            walk.complete(0);
        }
        targets.into_iter().for_each(|to| join(&mut arriving[to], &walk.pending));
    }
    Builder::rewrite(
        function,
        |function, value| {
            matches!(function[value].op, Op::Store(_)) && function.args(value).len() == 3
        },
        |b, op, ty, args| b.when(args[2], || b.emit_with(op, ty, &args[..2])),
    )?;
    ssa::promote_variables(function)
}

fn words(ty: Ty) -> u32 {
    ty.bytes().div_ceil(4)
}

fn join(known: &mut Option<Vec<Pending>>, edge: &[Pending]) {
    let Some(known) = known else { return *known = Some(edge.to_vec()) };
    for copy in known.iter_mut() {
        let same = edge.iter().find(|other| other.store == copy.store);
        copy.is_certain &= same.is_some_and(|same| same.is_certain);
        copy.age = copy.age.max(same.map_or(0, |same| same.age));
    }
    for &copy in edge {
        if known.iter().all(|other| other.store != copy.store) {
            known.push(Pending { is_certain: false, ..copy });
        }
    }
}

/// Builds one block anew.
struct Walk<'f> {
    function: &'f mut Function,
    block: BlockId,
    pending: Vec<Pending>,
}

impl Walk<'_> {
    fn step(&mut self, value: Value, is_crowded: bool) {
        match self.function[value].op {
            Op::Store(access) if access.asynchronous => return self.hold(value),
            Op::Copies(Copies::Commit) => self.pending.iter_mut().for_each(|copy| copy.age += 1),
            Op::Copies(Copies::Wait(0)) | Op::Call(_) => self.complete(0),
            Op::Copies(Copies::Wait(groups)) => self.complete(groups.saturating_add(1)),
            Op::Matrix(_) if is_crowded => self.complete(0),
            _ => {}
        }
        self.function[self.block].insts.push(value);
    }

    fn append(&mut self, op: Op, ty: Ty, args: &[Value]) -> Value {
        let value = self.function.make(op, ty, args.iter().copied());
        self.function[self.block].insts.push(value);
        value
    }

    fn hold(&mut self, store: Value) {
        let size = |copy: &Pending| words(self.function.vars[copy.held[1]]) + 1;
        if self.pending.iter().map(size).sum::<u32>() >= MOST_WORDS {
            self.complete(0);
        }
        let (args, owed) =
            (self.function.args(store).to_vec(), self.function.make(Op::Constant(1), Ty::I1, []));
        let held = [args[0], args[1], owed].map(|value| {
            let var = self.function.add_var(self.function[value].ty);
            self.append(Op::Set(var), Ty::VOID, &[value]);
            var
        });
        self.pending.push(Pending { store, held, is_certain: true, age: 0 });
    }

    /// Stores the copies that are at least this old. A store that may not be owed gets its flag as a
    /// third argument.
    fn complete(&mut self, age: u32) {
        for copy in Vec::from_iter(self.pending.extract_if(.., |copy| copy.age >= age)) {
            let held = &copy.held[..if copy.is_certain { 2 } else { 3 }];
            let args = Vec::from_iter(
                held.iter().map(|&var| self.append(Op::Get(var), self.function.vars[var], &[])),
            );
            let store = self.append(Op::Store(Access::PLAIN), Ty::VOID, &args);
            self.function.insts[store].at = self.function[copy.store].at;
            let paid = self.function.make(Op::Constant(0), Ty::I1, []);
            self.append(Op::Set(copy.held[2]), Ty::VOID, &[paid]);
        }
    }
}
