//! A function as a body that can be jumped to.

use crate::analysis::live_variables;
use crate::ir::{
    Access, BlockId, Builder, Cfg, ENTRY, FuncId, Function, Op, Space, Stack, Terminator,
    TerminatorKind, Ty, Value, Var,
};
use crate::passes::{Result, ssa};

/// Only variables carry values between its blocks. A caller sets the `interface` and jumps to its
/// entry. It sets the result and `site` again before each `Return`.
pub struct Subroutine {
    pub body: Function,
    pub interface: Interface,
}

#[derive(Clone)]
pub struct Interface {
    pub arguments: Vec<Var>,
    /// Which call this is.
    pub site: Var,
    pub result: Option<Var>,
}

/// Every value that a frame keeps is aligned to this.
const ALIGN: u32 = 4;

impl Subroutine {
    /// `leads_back` says of a callee whether it may call this function.
    pub fn new(mut body: Function, leads_back: impl Fn(FuncId) -> bool) -> Result<Self> {
        let interface = Interface {
            arguments: body.parameters.clone().into_iter().map(|ty| body.add_var(ty)).collect(),
            site: body.add_var(Ty::I32),
            result: (body.result != Ty::VOID).then(|| body.add_var(body.result)),
        };
        let calls = isolate_calls(&mut body, leads_back);
        receive(&mut body, &interface, !calls.is_empty());
        ssa::demote_values(&mut body);
        if !calls.is_empty() {
            keep_across(&mut body, &calls)?;
        }
        Ok(Self { body, interface })
    }
}

/// A call that is alone in `block`, which jumps to `after`.
pub struct Call {
    pub inst: Value,
    pub callee: FuncId,
    pub block: BlockId,
    pub after: BlockId,
}

/// Isolates the calls of the block to the functions that are `wanted`.
pub fn isolate_calls_in(
    function: &mut Function,
    home: BlockId,
    wanted: impl Fn(FuncId) -> bool,
) -> Vec<Call> {
    let mut calls = Vec::new();
    for position in (0..function[home].insts.len()).rev() {
        let inst = function[home].insts[position];
        if let Op::Call(callee) = function[inst].op
            && wanted(callee)
        {
            let after = function.split_block(home, position + 1);
            calls.push(Call { inst, callee, block: function.split_block(home, position), after });
        }
    }
    calls
}

fn isolate_calls(function: &mut Function, wanted: impl Fn(FuncId) -> bool) -> Vec<Call> {
    function.block_ids().flat_map(|block| isolate_calls_in(function, block, &wanted)).collect()
}

/// Reads the interface on entry, since a recursive call overwrites it, and sets it on return. Slots
/// of a recursive function move to the stack.
fn receive(body: &mut Function, interface: &Interface, is_recursive: bool) {
    let pointer = Ty::pointer(Space::Private);
    let mut prologue = Vec::new();
    let site = *prologue.push_mut(body.make(Op::Get(interface.site), Ty::I32, []));
    let allocates = is_recursive || body.placed().any(|it| matches!(body[it].op, Op::Stack(_)));
    let top = allocates.then(|| *prologue.push_mut(body.make(Op::Stack(Stack::Save), pointer, [])));
    for value in body.insts.indices() {
        match body[value].op {
            Op::Argument(index) => {
                body.redefine(value, Op::Get(interface.arguments[index as usize]), &[]);
            }
            Op::Slot { size, align } if is_recursive => {
                let size = body.make(Op::Constant(size.into()), Ty::I32, []);
                body.redefine(value, Op::Stack(Stack::Allocate { align }), &[size]);
            }
            _ => continue,
        }
        prologue.push(value);
    }
    body[ENTRY].insts.splice(..0, prologue);

    for block in body.block_ids() {
        if body[block].terminator.kind == TerminatorKind::Return {
            let result = interface.result.zip(body[block].terminator.operand.take());
            let sets = result.into_iter().chain([(interface.site, site)]);
            let steps = sets.map(|(var, value)| (Op::Set(var), value));
            for (op, value) in steps.chain(top.map(|top| (Op::Stack(Stack::Restore), top))) {
                let inst = body.make(op, Ty::VOID, [value]);
                body[block].insts.push(inst);
            }
        }
    }
}

/// Pushes the variables that are live across each call before it, and pops them after.
fn keep_across(body: &mut Function, calls: &[Call]) -> Result {
    let mut is_after = body.per_block(false);
    calls.iter().for_each(|call| is_after[call.after] = true);
    let live = live_variables(body, &Cfg::new(body), |_| true, |block| is_after[block])?;
    let mut pieces = Vec::new();
    for call in calls {
        let sets =
            |var: &Var| body[call.block].insts.iter().any(|&it| body[it].op == Op::Set(*var));
        let kept: Vec<_> = live[call.after].iter().copied().filter(|var| !sets(var)).collect();
        // The call moves to a block of its own again, between the two halves.
        let own = body.split_block(call.block, 0);
        let pop = body.split_block(own, body[own].insts.len());
        pieces.push((kept, call.block, own, pop, call.after));
    }

    let b = Builder::new(std::mem::take(body));
    let pointer = Ty::pointer(Space::Private);
    let access = Access::PLAIN.aligned(ALIGN);
    for (kept, push, own, pop, after) in pieces {
        let mut size = 0;
        let place = |var: Var| {
            let ty = b.function().vars[var];
            size += ty.bytes().next_multiple_of(ALIGN);
            (var, ty, -i64::from(size))
        };
        let kept: Vec<_> = kept.into_iter().map(place).collect();
        // The callee leaves the stack as it found it, so the values are just below its top.
        let top = || b.emit(Op::Stack(Stack::Save), pointer, &[]);
        b.switch_to(push);
        b.word(size).unary(Op::Stack(Stack::Allocate { align: ALIGN }), pointer);
        let end = top();
        kept.iter().for_each(|&(var, _, offset)| end.offset(offset).store(b.get(var), access));
        b.close(Terminator::new(TerminatorKind::Jump, None, [own]));
        b.switch_to(pop);
        let end = top();
        kept.iter().for_each(|&(var, ty, offset)| b.set(var, end.offset(offset).load(ty, access)));
        end.offset(-i64::from(size)).unary(Op::Stack(Stack::Restore), Ty::VOID);
        b.jump(after);
        crate::limits::check_size(b.function().size())?;
    }
    *body = b.finish();
    Ok(())
}
