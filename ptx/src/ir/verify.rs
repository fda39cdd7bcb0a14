//! Checks the rules that every pass may assume and must keep:
//!
//! - every reachable block ends in a terminator with the edges and the operand that its kind needs;
//! - an edge carries one argument of the right type for each parameter of its target;
//! - a value is defined once, and its definition dominates each use;
//! - each instruction has arguments of the number and types that its operation takes;
//! - the variables, functions and arguments that instructions name exist.
//!
//! Tests run it after every pass. Every build runs it before LLVM, which may crash on invalid text.

use index_vec::IndexVec;

use super::intrinsic::Pattern;
use super::lanes::{Lanes, Warp};
use super::{
    Arrival, Atomic, Barrier, BlockId, Cast, Cfg, ENTRY, Function, Intrinsic, KERNEL, Kind, Matrix,
    ModeOp, Module, Op, Rows, Space, Stack, TerminatorKind, Ty, Value,
};

/// A broken rule, and where in the PTX the instruction that broke it came from.
#[derive(Debug)]
pub struct Violation {
    pub at: u32,
    pub message: String,
}

/// How far along the pipeline a function is.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    BetweenPasses,
    /// Only operations that LLVM has may be left.
    ReadyForLlvm,
}

pub fn verify(
    module: &Module,
    function: &Function,
    cfg: &Cfg,
    stage: Stage,
) -> Result<(), Violation> {
    let violation = |value: Value, problem: &str| {
        let types: Vec<_> =
            function.args(value).iter().map(|&arg| function[arg].ty.to_string()).collect();
        let inst = &function[value];
        let message = format!("{problem}: `{} = {} {}`", inst.ty, inst.op, types.join(", "));
        Violation { at: inst.at, message }
    };
    let mut homes = function.per_value(None);
    for &id in &cfg.order {
        let block = &function[id];
        let is_available = |homes: &IndexVec<Value, Option<BlockId>>, value: Value| match (
            homes[value],
            function[value].op,
        ) {
            (Some(home), _) => home == id || cfg.dominates(home, id),
            (None, Op::Constant(_)) => true,
            (None, op) => op.is_global() && is_well_typed(module, function, value),
        };
        for (position, value) in block.values().enumerate() {
            let op = function[value].op;
            if !function.args(value).iter().all(|&arg| is_available(&homes, arg)) {
                return Err(violation(value, "an argument is not defined here"));
            }
            if op.is_global() || (op == Op::Parameter) != (position < block.parameters.len()) {
                return Err(violation(value, "out of place"));
            }
            if !is_well_typed(module, function, value) {
                return Err(violation(value, "ill-typed instruction"));
            }
            if stage == Stage::ReadyForLlvm && !op.is_in_llvm() {
                return Err(violation(value, "no pass has replaced this"));
            }
            if homes[value].replace(id).is_some() {
                return Err(violation(value, "defined twice"));
            }
        }
        if let Some(value) = block.terminator.uses().find(|&value| !is_available(&homes, value)) {
            return Err(violation(value, "not defined where a block passes it on"));
        }
        if !has_valid_terminator(function, id) {
            let at = block.insts.last().map_or(0, |&last| function[last].at);
            let message = format!("ill-formed terminator {:?}", block.terminator.kind);
            return Err(Violation { at, message });
        }
    }
    Ok(())
}

fn has_valid_terminator(function: &Function, block: BlockId) -> bool {
    let terminator = &function[block].terminator;
    let ty = |value: &Value| function[*value].ty;
    let operand = terminator.operand.as_ref().map_or(Ty::VOID, ty);
    let (fits, edges) = match &terminator.kind {
        TerminatorKind::Open => (false, 0),
        TerminatorKind::Jump => (operand == Ty::VOID, 1),
        TerminatorKind::Branch => (operand == Ty::I1, 2),
        TerminatorKind::Switch(cases) => (operand.is_int(), cases.len() + 1),
        TerminatorKind::Return => (operand == function.result, 0),
    };
    fits && terminator.edges.len() == edges
        && terminator.edges.iter().all(|edge| {
            edge.to != ENTRY
                && edge.args.iter().map(ty).eq(function[edge.to].parameters.iter().map(ty))
        })
}

/// The types of one instruction.
#[derive(Clone, Copy)]
struct Types<'f> {
    function: &'f Function,
    args: &'f [Value],
    result: Ty,
}

impl Types<'_> {
    fn arg(self, index: usize) -> Ty {
        self.args.get(index).map_or(Ty::VOID, |&arg| self.function[arg].ty)
    }

    fn args(self) -> impl Iterator<Item = Ty> {
        self.args.iter().map(|&arg| self.function[arg].ty)
    }

    fn takes(self, types: &[Ty]) -> bool {
        self.args().eq(types.iter().copied())
    }

    fn are(self, types: &[Ty], result: Ty) -> bool {
        self.takes(types) && self.result == result
    }
}

fn is_well_typed(module: &Module, function: &Function, value: Value) -> bool {
    let types = Types { function, args: function.args(value), result: function[value].ty };
    let (ty, first) = (types.result, types.arg(0));
    let at_pointer = first.space().is_some();
    let flag = |like: Ty| Ty::I1.times(like.len.into());
    match function[value].op {
        Op::Constant(_) | Op::Parameter => types.takes(&[]) && ty != Ty::VOID,
        Op::Argument(index) => function.parameters.get(index as usize) == Some(&ty),
        Op::Shared(id) => module.shared.get(id).is_some() && ty == Ty::pointer(Space::Shared),
        Op::AddressTable => types.are(&[], Ty::pointer(Space::Constant)),
        Op::Slot { .. } => types.are(&[], Ty::pointer(Space::Private)),
        Op::Get(var) => function.vars.get(var).is_some_and(|&held| types.are(&[], held)),
        Op::Set(var) => function.vars.get(var).is_some_and(|&held| types.are(&[held], Ty::VOID)),
        Op::Binary(op) => {
            types.takes(&[ty, ty]) && if op.is_float() { ty.is_float() } else { ty.is_int() }
        }
        Op::Negate | Op::Flush { .. } => types.takes(&[ty]) && ty.is_float(),
        Op::Compare(how) => {
            types.are(&[first, first], flag(first)) && how.is_float() == first.is_float()
        }
        Op::Cast(cast) => types.takes(&[first]) && is_valid_cast(cast, first, ty),
        Op::Select => types.takes(&[Ty::I1, ty, ty]) || types.takes(&[flag(ty), ty, ty]),
        Op::Extract(index) => types.are(&[first], first.element()) && index < first.len,
        Op::Insert(index) => types.takes(&[ty, ty.element()]) && index < ty.len,
        Op::ExtractAt => types.are(&[first, Ty::I32], first.element()),
        Op::InsertAt => types.takes(&[ty, ty.element(), Ty::I32]),
        Op::Offset => types.takes(&[ty, ty.as_int()]) && at_pointer,
        Op::InMode(op, _) => match op {
            ModeOp::Widen => types.are(&[Ty::F32], Ty::F64),
            ModeOp::Narrow => types.are(&[Ty::F64], Ty::F32),
            ModeOp::Add | ModeOp::Mul => matches!(ty, Ty::F32 | Ty::F64) && types.takes(&[ty; 2]),
            ModeOp::Fma => matches!(ty, Ty::F32 | Ty::F64) && types.takes(&[ty; 3]),
        },
        Op::Opaque | Op::OpaqueScalar => types.are(&[Ty::I32], Ty::I32),
        Op::Pinned => types.takes(&[ty]) && (ty.element() == Ty::I32 || at_pointer),
        Op::Unanalysed => types.takes(&[ty]) && matches!(ty, Ty::I32 | Ty::F32 | Ty::F64),
        Op::Hidden(index) => at_pointer && types.takes(&[ty]) && index <= module.hidden_arguments,
        Op::OpaqueZero => types.are(&[], Ty::I32),
        Op::Deadline => [Ty::I32, Ty::F32].iter().any(|&it| types.are(&[it], Ty::VOID)),
        Op::Anchor | Op::DrainStores | Op::Copies(_) => types.are(&[], Ty::VOID),
        Op::Stack(op) => match op {
            Stack::Allocate { .. } => types.are(&[Ty::I32], Ty::pointer(Space::Private)),
            Stack::Save => types.are(&[], Ty::pointer(Space::Private)),
            Stack::Restore => types.are(&[Ty::pointer(Space::Private)], Ty::VOID),
        },
        Op::Barrier(Barrier { arrival, is_counted }) => match (arrival, is_counted) {
            (Arrival::Wait, false) => types.are(&[], Ty::VOID),
            (Arrival::Arrive, false) => false,
            (Arrival::Reduce, false) => types.are(&[Ty::I1], Ty::I32),
            (Arrival::Wait | Arrival::Arrive, true) => types.are(&[Ty::I32; 2], Ty::VOID),
            (Arrival::Reduce, true) => types.are(&[Ty::I32, Ty::I32, Ty::I1], Ty::I32),
        },
        Op::Load(_) => at_pointer && types.takes(&[first]) && ty != Ty::VOID,
        Op::Store(_) => at_pointer && types.are(&[first, types.arg(1)], Ty::VOID),
        Op::Atomic(Atomic::CompareSwap, _) => {
            at_pointer && ty.is_int() && types.takes(&[first, ty, ty])
        }
        Op::Atomic(op, _) => {
            at_pointer && types.takes(&[first, ty]) && ty.is_float() == (op == Atomic::FAdd)
        }
        Op::Fence(..) => types.are(&[], Ty::VOID),
        Op::Intrinsic(intrinsic) => is_valid_intrinsic(intrinsic, types),
        Op::Call(callee) => module.functions.get(callee).is_some_and(|function| {
            callee != KERNEL && types.are(&function.parameters, function.result)
        }),
        Op::Lanes(op) => is_valid_lane_operation(op, types),
        Op::Warp(op) => match op {
            Warp::Align => types.are(&[], Ty::VOID),
            Warp::Sync => types.are(&[Ty::I32], Ty::VOID),
            Warp::Ballot => types.are(&[Ty::I32, Ty::I1], Ty::I32),
            Warp::Shuffle(_) => types.are(&[Ty::I32; 4], Ty::I32),
            Warp::Match => [Ty::I32, Ty::I64].iter().any(|&of| types.are(&[Ty::I32, of], Ty::I32)),
            Warp::Reduce(_) => types.are(&[Ty::I32; 2], Ty::I32),
        },
        Op::Matrix(op) => is_valid_matrix_operation(op, types),
    }
}

fn is_valid_intrinsic(intrinsic: Intrinsic, types: Types) -> bool {
    let fits = |pattern: Pattern, ty: Ty| match pattern {
        Pattern::Is(wanted) => ty == wanted,
        Pattern::Int => ty.is_int(),
        Pattern::Float => ty.is_float(),
        Pattern::Same => ty == types.result,
    };
    let (parameters, result) = intrinsic.signature();
    parameters.len() == types.args.len()
        && parameters.iter().zip(types.args()).all(|(&pattern, ty)| fits(pattern, ty))
        && fits(result, types.result)
}

fn is_valid_lane_operation(op: Lanes, types: Types) -> bool {
    let ty = types.result;
    let is_words = (ty.is_int() || ty.is_float()) && ty.total_bits().is_multiple_of(32);
    match op {
        Lanes::Id => types.are(&[], Ty::I32),
        Lanes::Ballot => types.are(&[Ty::I1], Ty::I32),
        Lanes::PairBallot => types.are(&[Ty::I1], Ty::I64),
        Lanes::CountBelow => types.are(&[Ty::I32], Ty::I32),
        Lanes::First => is_words && types.takes(&[ty]),
        Lanes::Broadcast | Lanes::Gather => is_words && types.takes(&[ty, Ty::I32]),
        Lanes::Quad(position) => is_words && types.takes(&[ty]) && position < 4,
        Lanes::Exchange { distance, .. } => {
            types.are(&[Ty::I32; 2], Ty::I32) && matches!(distance, 4 | 8)
        }
    }
}

fn is_valid_matrix_operation(op: Matrix, types: Types) -> bool {
    let words = |count: usize| Ty::I32.times(count as u32);
    let takes_words = |counts: [usize; 2]| {
        counts.contains(&types.args.len()) && types.args().all(|ty| ty == Ty::I32)
    };
    let is_operand = |ty: Ty| ty == words(2) || ty == words(4);
    let takes_tiles = |rows: Rows, count: usize| {
        let (pointer, length) = (types.arg(0), if rows == Rows::Strided { 2 } else { 1 });
        let tile = [pointer, Ty::I32].into_iter().take(length);
        pointer.space().is_some() && types.args().eq(tile.cycle().take(count * length))
    };
    match op {
        Matrix::Tile { rows, .. } => takes_tiles(rows, 1) && types.result == Ty::I32,
        Matrix::Mma(operands, accumulator) => {
            let (a, half) = (2 * operands.steps(), operands.steps() + accumulator.registers());
            takes_words([a + half, a + 2 * half]) && types.result == words(accumulator.registers())
        }
        Matrix::SecondHalf => types.takes(&[types.result]),
        Matrix::WidenOperand(_) => types.takes(&[Ty::I32; 2]) && is_operand(types.result),
        Matrix::LoadOperand { rows, .. } => takes_tiles(rows[0], 2) && is_operand(types.result),
        Matrix::WidenAccumulator(accumulator) => {
            takes_words([1, 2].map(|halves| halves * accumulator.registers()))
                && types.result == words(8)
        }
        Matrix::WidenAddress => {
            types.takes(&[types.result; 4]) && types.result.space() == Some(Space::Shared)
        }
        Matrix::NarrowAccumulator(accumulator) => {
            types.are(&[words(8)], words(2 * accumulator.registers()))
        }
        Matrix::WideMma(operands) => {
            let count = 2 * operands.steps();
            types.args().take(count).all(is_operand)
                && types.args().skip(count).eq([words(8)])
                && types.result == words(8)
        }
    }
}

fn is_valid_cast(cast: Cast, from: Ty, to: Ty) -> bool {
    use Kind::{Float, Int, Pointer};
    let converts = |kinds: [Kind; 2]| [from.kind, to.kind] == kinds && from.len == to.len;
    match cast {
        Cast::Bits => {
            matches!((from.kind, to.kind), (Int | Float, Int | Float))
                && from.total_bits() == to.total_bits()
        }
        Cast::Truncate => converts([Int, Int]) && from.bits > to.bits,
        Cast::ZeroExtend | Cast::SignExtend => converts([Int, Int]) && from.bits < to.bits,
        Cast::FloatNarrow => converts([Float, Float]) && from.bits > to.bits,
        Cast::FloatWiden => converts([Float, Float]) && from.bits < to.bits,
        Cast::FromSigned | Cast::FromUnsigned => converts([Int, Float]),
        Cast::ToSigned | Cast::ToUnsigned => converts([Float, Int]),
        Cast::ToAddress => from.space().is_some() && to == from.as_int(),
        Cast::ToPointer => to.space().is_some() && from == to.as_int(),
        Cast::ToSpace => matches!((from.kind, to.kind), (Pointer(a), Pointer(b)) if a != b),
    }
}
