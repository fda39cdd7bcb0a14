//! Branches, calls and the ways a thread ends.

use ptx_parser::{self as ast, Label, Operand, OperandKind, Type};

use super::frame::{Convention, by_value};
use super::table::{Family, form, refuse};
use super::{Instr, Lowered};
use crate::diagnostic::Fault;
use crate::ir::{Access, BlockId, Intrinsic, MOST_ARGUMENTS, Op, Space, Ty, Val};
use crate::link::FunctionId;
use crate::link::reach::Call;

pub const FAMILY: Family = Family {
    name: "Control",
    forms: &[
        form("bra ~[uni]", "target", branch),
        form("brx idx ~[uni]", "index targets", indexed_branch),
        form("call ~[uni]", "(results)? function (arguments)? targets?", call),
        form("ret ~[uni]", "", |i| leave_for(i, i.frame.return_block)),
        form("exit", "", |i| leave_for(i, i.frame.exit_block)),
        form("trap", "", trap),
        form("brkpt", "", trap),
        form("nanosleep u32", "t", sleep),
        form("pmevent ~[mask]", "event", |i| i.immediate(0).map(drop)),
        // A kernel here starts only when the one before it has ended.
        form("griddepcontrol launch_dependents|wait", "", |_| Ok(())),
    ],
    refusals: &[refuse("setmaxnreg", "it belongs to particular architectures from sm_90a on")],
};

/// Jumps to `target`. What follows in the text goes into a block that nothing enters.
fn leave_for(i: &Instr, target: BlockId) -> Lowered {
    i.b.jump(target);
    i.b.switch_to(i.b.add_block());
    Ok(())
}

fn label<'a>(i: &Instr<'a>, operand: &Operand) -> Lowered<(BlockId, &'a Label)> {
    let body = i.frame.body;
    let OperandKind::Symbol(symbol, 0) = operand.kind else {
        return Err(i.expected("a label", operand));
    };
    let symbol = &body.symbols[symbol.index()];
    let id = symbol.label.ok_or_else(|| {
        Fault::invalid(operand.at, format!("there is no label `{}`", symbol.name))
    })?;
    Ok((i.frame.label_block(id), &body.labels[id.index()]))
}

fn code_label(i: &Instr, operand: &Operand) -> Lowered<BlockId> {
    match label(i, operand)? {
        (block, Label::Code) => Ok(block),
        _ => Err(i.expected("the label of an instruction", operand)),
    }
}

fn branch(i: &Instr) -> Lowered {
    let target = code_label(i, &i.operands[0])?;
    let Some(guard) = i.guard() else { return leave_for(i, target) };
    let next = i.b.add_block();
    i.b.branch(guard, target, next);
    i.b.switch_to(next);
    Ok(())
}

fn indexed_branch(i: &Instr) -> Lowered {
    let targets = match label(i, &i.operands[1])? {
        (_, Label::Targets(list)) => i.frame.body.operands(*list),
        _ => &[],
    };
    let mut cases = (0..)
        .zip(targets)
        .map(|(index, target)| Ok((index, code_label(i, target)?)))
        .collect::<Lowered<Vec<_>>>()?;
    // An index past the end is undefined.
    let (_, last) =
        cases.pop().ok_or_else(|| i.expected("a list of `.branchtargets`", &i.operands[1]))?;
    i.b.switch(i.source(0)?, &cases, last);
    i.b.switch_to(i.b.add_block());
    Ok(())
}

/// An indirect call is a switch over the functions that it could enter. A real address would be
/// of a code object whose registers and stack were not sized for this kernel.
fn call(i: &Instr) -> Lowered {
    let (frame, b) = (i.frame, i.b);
    let call = Call::new(frame.body, i.syntax)?;
    let candidates = call.candidates(frame.context.linked, frame.id, frame.body)?;
    if call.is_direct() {
        return enter(i, candidates[0], call.results, call.arguments);
    }
    let cases: Vec<_> =
        candidates.iter().map(|function| (function.address(), b.add_block())).collect();
    let (invalid, after) = (b.add_block(), b.add_block());
    b.switch(i.read(call.callee, Type::U64)?, &cases, invalid);
    for (&function, &(_, block)) in candidates.iter().zip(&cases) {
        b.switch_to(block);
        enter(i, function, call.results, call.arguments)?;
        frame.check_size(i.syntax.span.start)?;
        b.jump(after);
    }
    b.switch_to(invalid);
    trap(i)?;
    b.continue_in(after);
    Ok(())
}

/// The memory of an operand that is a `.param` variable, which must suit `formal`.
fn parameter_memory<'a>(
    i: &Instr<'a>,
    operand: &Operand,
    formal: &ast::Variable,
) -> Lowered<Option<Val<'a>>> {
    let OperandKind::Variable(id, 0) = operand.kind else { return Ok(None) };
    let variable = &i.frame.body.variables[id.index()];
    let pointer = i.frame.variable(id, operand.at)?;
    if variable.size < formal.size
        || pointer.ty.space() != Some(Space::Private) && by_value(formal).is_none()
    {
        return Err(i.expected(&format!("a `.param` variable of {} bytes", formal.size), operand));
    }
    Ok(Some(pointer))
}

fn enter(i: &Instr, function: FunctionId, results: &[Operand], arguments: &[Operand]) -> Lowered {
    let (context, b) = (i.frame.context, i.b);
    let position = context
        .reach
        .position(function)
        .ok_or_else(|| i.unsupported("its callee was not found"))?;
    let convention = Convention::of(context, position);
    let signature = convention.signature;
    if results.len() != signature.results.len() || arguments.len() != signature.parameters.len() {
        let (name, takes, gives) =
            (context.linked.name(function), signature.parameters.len(), signature.results.len());
        return Err(Fault::invalid(
            i.syntax.span.start,
            format!("`{name}` takes {takes} arguments and gives {gives} results"),
        ));
    }
    if results.len() + arguments.len() > MOST_ARGUMENTS {
        return Err(i.unsupported(&format!("a call may pass {MOST_ARGUMENTS} values")));
    }
    let in_registers = |operand, formal| {
        by_value(formal).ok_or_else(|| i.expected("a `.param` variable", operand))
    };
    let mut homes = Vec::new();
    for (result, formal) in results.iter().zip(&signature.results) {
        homes.push(match parameter_memory(i, result, formal)? {
            Some(pointer) if pointer.ty.space() == Some(Space::Private) => pointer,
            Some(_) => return Err(i.expected("a variable that can be written", result)),
            None => b.slot(in_registers(result, formal)?.bytes(), 16),
        });
    }
    let mut passed = if convention.returned.is_some() { Vec::new() } else { homes.clone() };
    for (argument, formal) in arguments.iter().zip(&signature.parameters) {
        passed.push(match (parameter_memory(i, argument, formal)?, by_value(formal)) {
            (Some(pointer), Some(ty)) => pointer.load(ty, Access::PLAIN.aligned(1)),
            (Some(pointer), None) => pointer,
            (None, _) => {
                let width = in_registers(argument, formal)?.width();
                let parts = i.read_all(argument, formal.ty, formal.vector.into())?;
                b.vector(&parts.into_iter().map(Val::packed).collect::<Vec<_>>())
                    .packed()
                    .to_width(width)
            }
        });
    }
    let returned = b.emit_with(Op::Call(position), convention.result(), &passed);
    if context.linked.never_returns(function) {
        return leave_for(i, i.frame.exit_block);
    }
    if convention.may_exit {
        let next = b.add_block();
        b.branch(returned, i.frame.exit_block, next);
        b.switch_to(next);
    } else if convention.returned.is_some() {
        homes[0].store(returned, Access::PLAIN);
    }
    for ((result, formal), home) in results.iter().zip(&signature.results).zip(homes) {
        if !matches!(result.kind, OperandKind::Variable(_, 0)) {
            let parts = home
                .load(Ty::int(formal.ty.bytes() * 8).times(formal.vector.into()), Access::PLAIN);
            let parts: Vec<_> =
                parts.elements().map(|part| part.to_width(formal.ty.bits())).collect();
            i.write_all(result, formal.ty, &parts)?;
        }
    }
    Ok(())
}

pub fn trap(i: &Instr) -> Lowered {
    let handler = i.frame.context.linked.runtime_function(device_lib::TRAP_SYMBOL);
    enter(
        i,
        handler.ok_or_else(|| i.unsupported("the device runtime has no handler for it"))?,
        &[],
        &[],
    )
}

/// PTX allows any time from none to twice what is asked. This is about 30 nanoseconds.
fn sleep(i: &Instr) -> Lowered {
    i.source(0)?;
    i.b.call(Intrinsic::Sleep, Ty::VOID, [i.b.word(1)]);
    Ok(())
}
