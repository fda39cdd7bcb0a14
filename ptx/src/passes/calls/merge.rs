//! Replaces calls by jumps into copies of their callees.
//!
//! A call usually gets a copy of its own, which is inlining. Calls to a recursive function share one
//! copy, as do all calls once the kernel is large. Such a copy returns by a switch on which call it
//! serves.

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use super::subroutine::{Call, Interface, Subroutine, isolate_calls_in};
use crate::ir::{
    BlockId, ENTRY, FuncId, Function, KERNEL, Module, Op, Terminator, TerminatorKind, Ty, Value,
};
use crate::limits;
use crate::passes::{Result, ssa, workarounds};

/// No function is copied again into a kernel of this size.
const INLINING_LIMIT: usize = 1 << 19;

/// A subroutine's body in the kernel.
struct Copy {
    entry: BlockId,
    returns: Vec<BlockId>,
    interface: Interface,
    /// The blocks at which its calls go on.
    sites: Vec<BlockId>,
}

struct Merger {
    kernel: Function,
    copies: Vec<Copy>,
    /// No two copies of a function that has slots run at once, so all share the same ones.
    slots: FxHashMap<(FuncId, Value), Value>,
}

pub fn into_kernel(
    module: &mut Module,
    merged: &IndexVec<FuncId, bool>,
    cycles: &IndexVec<FuncId, Option<FuncId>>,
) -> Result {
    let mut subroutines = FxHashMap::default();
    for (id, function) in module.functions.iter_mut_enumerated() {
        if merged[id] && id != KERNEL {
            let body = std::mem::replace(function, stub(function));
            let leads_back = |callee: FuncId| cycles[id].is_some() && cycles[callee] == cycles[id];
            subroutines.insert(id, Subroutine::new(body, leads_back)?);
        }
    }
    let kernel = std::mem::take(&mut module.functions[KERNEL]);
    let mut merger = Merger { kernel, copies: Vec::new(), slots: FxHashMap::default() };

    let (mut links, mut latest) = (Vec::new(), FxHashMap::default());
    let mut pending: Vec<_> = merger.kernel.block_ids().collect();
    while let Some(block) = pending.pop() {
        for call in isolate_calls_in(&mut merger.kernel, block, |callee| merged[callee]) {
            let shares = cycles[call.callee].is_some() || merger.kernel.size() > INLINING_LIMIT;
            if !(shares && latest.contains_key(&call.callee)) {
                let first = merger.kernel.blocks.len();
                latest.insert(call.callee, merger.copy(&call, &subroutines[&call.callee]));
                pending.extend(merger.kernel.block_ids().skip(first));
                limits::check_size(merger.kernel.size())?;
            }
            links.push((latest[&call.callee], call));
        }
    }
    links.iter().for_each(|(copy, call)| merger.pass_values(call, *copy));
    // A shared copy opens paths on which values are not defined, until variables carry them.
    ssa::demote_values(&mut merger.kernel);
    let Merger { mut kernel, copies, .. } = merger;
    for (copy, call) in links {
        kernel[call.block].terminator.edges[0].to = copies[copy].entry;
    }
    copies.iter().for_each(|copy| copy.go_back(&mut kernel));
    ssa::promote_variables(&mut kernel)?;
    if copies.iter().any(|copy| copy.sites.len() > 1) {
        workarounds::keep_one_latch(&mut kernel);
    }
    module.functions[KERNEL] = kernel;
    Ok(())
}

/// What stays in the place of a function that nothing calls any more.
fn stub(function: &Function) -> Function {
    let mut stub = Function::new(function.name.clone(), Vec::new(), Ty::VOID);
    stub[ENTRY].terminator.kind = TerminatorKind::Return;
    stub
}

impl Merger {
    /// Returns the index of the copy.
    fn copy(&mut self, call: &Call, Subroutine { body, interface }: &Subroutine) -> usize {
        let kernel = &mut self.kernel;
        let (first_var, first_block) = (kernel.vars.len(), kernel.blocks.len());
        kernel.vars.extend(body.vars.iter().copied());
        // Places in the callee's text would be taken for places in the kernel's.
        let mut values = body.per_value(None);
        let mut moved =
            |kernel: &mut Function, values: &mut IndexVec<Value, Option<Value>>, value: Value| {
                let mut make = || kernel.make(body[value].op, body[value].ty, []);
                *values[value].get_or_insert_with(|| match body[value].op {
                    Op::Slot { .. } => *self.slots.entry((call.callee, value)).or_insert_with(make),
                    _ => make(),
                })
            };
        let mut returns = Vec::new();
        for original in &body.blocks {
            let mut block = original.clone();
            for value in &mut block.insts {
                let op = match body[*value].op {
                    Op::Get(var) => Op::Get(var + first_var),
                    Op::Set(var) => Op::Set(var + first_var),
                    op => op,
                };
                let args: Vec<_> =
                    body.args(*value).iter().map(|&arg| moved(kernel, &mut values, arg)).collect();
                let copy = kernel.make(op, body[*value].ty, args);
                (kernel.insts[copy].flags, kernel.insts[copy].at) =
                    (body[*value].flags, body[*value].at);
                values[*value] = Some(copy);
                *value = copy;
            }
            block.terminator.uses_mut().for_each(|it| *it = moved(kernel, &mut values, *it));
            block.terminator.edges.iter_mut().for_each(|edge| edge.to += first_block);
            let is_return = block.terminator.kind == TerminatorKind::Return;
            returns.extend(Some(kernel.blocks.push(block)).filter(|_| is_return));
        }
        let interface = Interface {
            arguments: interface.arguments.iter().map(|&var| var + first_var).collect(),
            site: interface.site + first_var,
            result: interface.result.map(|var| var + first_var),
        };
        self.copies.push(Copy {
            entry: ENTRY + first_block,
            returns,
            interface,
            sites: Vec::new(),
        });
        self.copies.len() - 1
    }

    /// Replaces the call by writes to the copy's interface, and its result by a read.
    fn pass_values(&mut self, call: &Call, copy: usize) {
        let (kernel, Copy { interface, sites, .. }) = (&mut self.kernel, &mut self.copies[copy]);
        let site = kernel.make(Op::Constant(sites.len() as u64), Ty::I32, []);
        sites.push(call.after);
        let passed = interface.arguments.iter().copied().zip(kernel.args(call.inst).to_vec());
        let set = |(var, value)| kernel.make(Op::Set(var), Ty::VOID, [value]);
        kernel[call.block].insts = passed.chain([(interface.site, site)]).map(set).collect();
        if let Some(result) = interface.result {
            kernel.redefine(call.inst, Op::Get(result), &[]);
            kernel[call.after].insts.insert(0, call.inst);
        }
    }
}

impl Copy {
    fn go_back(&self, kernel: &mut Function) {
        let dispatch = kernel.add_block();
        kernel[dispatch].terminator = match self.sites.len() as u64 {
            1 => Terminator::new(TerminatorKind::Jump, None, self.sites.clone()),
            count => {
                let site = kernel.make(Op::Get(self.interface.site), Ty::I32, []);
                kernel[dispatch].insts.push(site);
                let kind = TerminatorKind::Switch((0..count - 1).collect());
                Terminator::new(kind, Some(site), self.sites.clone())
            }
        };
        for &block in &self.returns {
            kernel[block].terminator = Terminator::new(TerminatorKind::Jump, None, [dispatch]);
        }
    }
}
