//! Checks a function before it is printed, since LLVM may crash on what it is not checked for:
//!
//! - every reachable block ends in an exit with the edges and the operand that its kind needs;
//! - an edge carries one argument of the right type for each parameter of its target;
//! - a value is defined once, and its definition dominates each use;
//! - each instruction has arguments of the number and types that its operation takes;
//! - no variable, flush, warp or matrix operation is left for the printer.

use super::{
    Atomic, BlockId, Cast, Cfg, ENTRY, ExitKind, Function, Kind, ModeOp, Module, Op, Ty, Value,
};

/// A broken rule, and where in the PTX the instruction that broke it came from.
#[derive(Debug)]
pub struct Violation {
    pub at: u32,
    pub message: String,
}

pub fn verify(module: &Module, function: &Function, cfg: &Cfg) -> Result<(), Violation> {
    let mut homes: Vec<Option<BlockId>> = vec![None; function.insts.len()];
    for &id in &cfg.order {
        let block = &function[id];
        let violation = |value: Value, problem: &str| {
            let types: Vec<_> = function.args(value).iter().map(|&arg| function[arg].ty).collect();
            let inst = &function[value];
            let message = format!("{problem}: {:?} of {types:?} giving {:?}", inst.op, inst.ty);
            Violation { at: inst.at, message }
        };
        let is_available = |homes: &[Option<BlockId>], value: Value| match homes[value.index()] {
            Some(home) => home == id || cfg.dominates(home, id),
            None => function[value].op.is_placeless(),
        };
        for &value in block.parameters.iter().chain(&block.insts) {
            if !function.args(value).iter().all(|&arg| is_available(&homes, arg)) {
                return Err(violation(value, "an argument is not defined here"));
            }
            if !is_well_typed(module, function, value) {
                return Err(violation(value, "ill-formed instruction"));
            }
            if homes[value.index()].replace(id).is_some() {
                return Err(violation(value, "defined twice"));
            }
        }
        let mut passed =
            block.exit.edges.iter().flat_map(|edge| &edge.args).chain(&block.exit.operand);
        if let Some(&value) = passed.find(|&&value| !is_available(&homes, value)) {
            return Err(violation(value, "not defined where a block passes it on"));
        }
        if !is_well_formed_exit(function, id) {
            let at = block.insts.last().map_or(0, |&last| function[last].at);
            return Err(Violation {
                at,
                message: format!("ill-formed exit {:?}", block.exit.kind),
            });
        }
    }
    Ok(())
}

fn is_well_formed_exit(function: &Function, block: BlockId) -> bool {
    let exit = &function[block].exit;
    let ty = |value: &Value| function[*value].ty;
    let operand = exit.operand.as_ref().map_or(Ty::VOID, ty);
    let (fits, edges) = match &exit.kind {
        ExitKind::Open => (false, 0),
        ExitKind::Jump => (operand == Ty::VOID, 1),
        ExitKind::Branch => (operand == Ty::I1, 2),
        ExitKind::Switch(cases) => (operand.is_int(), cases.len() + 1),
        ExitKind::Return => (operand == function.result, 0),
    };
    fits && exit.edges.len() == edges
        && exit.edges.iter().all(|edge| {
            edge.to != ENTRY
                && edge.args.iter().map(ty).eq(function[edge.to].parameters.iter().map(ty))
        })
}

fn is_well_typed(module: &Module, function: &Function, value: Value) -> bool {
    let (ty, args) = (function[value].ty, function.args(value));
    let arg = |index: usize| args.get(index).map_or(Ty::VOID, |&arg| function[arg].ty);
    let takes = |types: &[Ty]| args.iter().map(|&arg| function[arg].ty).eq(types.iter().copied());
    let first = arg(0);
    let at_pointer = first.space().is_some();
    let flag = |like: Ty| Ty::I1.times(like.len.into());
    match function[value].op {
        Op::Constant(_) | Op::Argument(_) | Op::Shared(_) | Op::AddressTable | Op::Slot { .. } => {
            false
        }
        Op::Get(_) | Op::Set(_) | Op::Flush { .. } | Op::Warp(_) | Op::Matrix(_) => false,
        Op::Parameter => takes(&[]) && ty != Ty::VOID,
        Op::Binary(op) => {
            takes(&[ty, ty]) && if op.is_float() { ty.is_float() } else { ty.is_int() }
        }
        Op::Negate => takes(&[ty]) && ty.is_float(),
        Op::Compare(how) => {
            takes(&[first, first]) && how.is_float() == first.is_float() && ty == flag(first)
        }
        Op::Cast(cast) => args.len() == 1 && is_valid_cast(cast, first, ty),
        Op::Select => takes(&[Ty::I1, ty, ty]) || takes(&[flag(ty), ty, ty]),
        Op::Extract(index) => args.len() == 1 && index < first.len && ty == first.element(),
        Op::Insert(index) => takes(&[ty, ty.element()]) && index < ty.len,
        Op::ExtractAt => takes(&[first, Ty::I32]) && ty == first.element(),
        Op::InsertAt => takes(&[ty, ty.element(), Ty::I32]),
        Op::Offset => takes(&[ty, ty.as_int()]) && at_pointer,
        Op::InMode(ModeOp::Widen, _) => takes(&[Ty::F32]) && ty == Ty::F64,
        Op::InMode(ModeOp::Narrow, _) => takes(&[Ty::F64]) && ty == Ty::F32,
        Op::InMode(op, _) => {
            matches!(ty, Ty::F32 | Ty::F64) && takes(&[ty; 3][..2 + usize::from(op == ModeOp::Fma)])
        }
        Op::Opaque | Op::Pinned => takes(&[Ty::I32]) && ty == Ty::I32,
        Op::Unanalysed => takes(&[ty]) && matches!(ty, Ty::F32 | Ty::F64),
        Op::Hidden(index) => at_pointer && ty == first && index <= module.hidden_arguments,
        Op::Allocate { .. } => takes(&[Ty::I32]) && ty.space().is_some(),
        Op::Load(_) => args.len() == 1 && at_pointer && ty != Ty::VOID,
        Op::Store(_) => args.len() == 2 && at_pointer && ty == Ty::VOID,
        Op::Atomic(Atomic::CompareSwap, _) => at_pointer && ty.is_int() && takes(&[first, ty, ty]),
        Op::Atomic(op, _) => {
            at_pointer && takes(&[first, ty]) && ty.is_float() == (op == Atomic::FAdd)
        }
        Op::Fence(..) => takes(&[]),
        Op::Intrinsic(intrinsic) => args.len() == intrinsic.arity(),
        Op::Call(callee) => module.functions.get(callee as usize).is_some_and(|function| {
            callee != 0 && takes(&function.parameters) && ty == function.result
        }),
    }
}

fn is_valid_cast(cast: Cast, from: Ty, to: Ty) -> bool {
    use Kind::{Float, Int, Pointer};
    match (cast, from.kind, to.kind) {
        (Cast::Bits, Int | Float, Int | Float) => from.total_bits() == to.total_bits(),
        _ if from.len != to.len => false,
        (Cast::Truncate, Int, Int) | (Cast::FloatNarrow, Float, Float) => from.bits > to.bits,
        (Cast::ZeroExtend | Cast::SignExtend, Int, Int) | (Cast::FloatWiden, Float, Float) => {
            from.bits < to.bits
        }
        (Cast::FromSigned | Cast::FromUnsigned, Int, Float)
        | (Cast::ToSigned | Cast::ToUnsigned, Float, Int) => true,
        (Cast::ToAddress, Pointer(_), Int) | (Cast::ToPointer, Int, Pointer(_)) => {
            from.bits == to.bits
        }
        (Cast::ToSpace, Pointer(from), Pointer(to)) => from != to,
        _ => false,
    }
}
