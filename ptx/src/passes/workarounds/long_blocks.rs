//! Cuts very long blocks into pieces. LLVM's instruction selection and schedulers take time that
//! grows with the square of a block's length, or faster.
//!
//! LLVM would join plain pieces again, so between two there is a *detour* that no wave takes. It would
//! also sink a chain of arithmetic to its use in the last piece, and analyse it as one expression. So the
//! detour changes the data that lives on, which costs nothing on the path that is taken.

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use crate::ir::{BlockId, Builder, Function, Intrinsic, Op, Terminator, TerminatorKind, Ty, Value};
use crate::limits;
use crate::passes::Result;

/// Shorter blocks take LLVM a second or two at most, and gain from being scheduled whole.
const LONG: usize = 4096;
/// The same for blocks with matrix instructions, whose order matters more.
const LONG_WITH_MATRICES: usize = 4 * LONG;
const PIECE: usize = 512;

/// What few steps compute from indices and constants stays visible, since LLVM's choice of addressing
/// depends on it. Anything else is data.
const INDEX_STEPS: u8 = 16;

pub fn cut(function: &mut Function) -> Result {
    let long: Vec<_> = function.block_ids().filter(|&block| is_long(function, block)).collect();
    if long.is_empty() {
        return Ok(());
    }
    let is_hidden = find_hidden(function, &long);
    for block in long {
        let insts = std::mem::take(&mut function[block].insts);
        let terminator = std::mem::take(&mut function[block].terminator);
        let (mut current, mut pieces) = (block, insts.chunks(PIECE).peekable());
        while let Some(piece) = pieces.next() {
            function[current].insts = piece.to_vec();
            if pieces.peek().is_some() {
                current = add_detour(function, current, &is_hidden);
            }
        }
        function[current].terminator = terminator;
    }
    limits::check_size(function.size())
}

fn is_long(function: &Function, block: BlockId) -> bool {
    let insts = &function[block].insts;
    let multiplies = |&value: &Value| matches!(function[value].op, Op::Intrinsic(it) if it.ignores_exec() && it != Intrinsic::Barrier);
    insts.len() > LONG_WITH_MATRICES || insts.len() > LONG && !insts.iter().any(multiplies)
}

/// The data that a piece computes for use beyond it.
fn find_hidden(function: &Function, long: &[BlockId]) -> IndexVec<Value, bool> {
    let (mut piece_of, mut steps) = (function.per_value(None), function.per_value(0));
    let pieces = long.iter().flat_map(|&block| function[block].insts.chunks(PIECE));
    for (index, piece) in pieces.enumerate() {
        for &value in piece {
            let (op, ty) = (function[value].op, function[value].ty);
            let before = function.args(value).iter().map(|&arg| steps[arg]).max().unwrap_or(0);
            let is_index = !ty.is_float()
                && (op.is_pure() || matches!(op, Op::Load(access) if access.invariant));
            steps[value] = if is_index { INDEX_STEPS.min(before + 1) } else { INDEX_STEPS };
            piece_of[value] = Some(index);
        }
    }
    let mut is_hidden = function.per_value(false);
    let arguments = function.placed().flat_map(|user| {
        let piece_of = &piece_of;
        function.args(user).iter().copied().filter(move |&arg| piece_of[arg] != piece_of[user])
    });
    for value in arguments.chain(function.blocks.iter().flat_map(|block| block.terminator.uses())) {
        let (op, ty) = (function[value].op, function[value].ty);
        let is_number = ty.space().is_none() && matches!(ty.total_bits(), 8 | 16 | 32 | 64);
        is_hidden[value] = op.is_pure() && is_number && steps[value] == INDEX_STEPS;
    }
    is_hidden
}

/// Ends `piece`, and returns the block of the next. Each hidden value becomes a parameter of that, so
/// its later uses need no change.
fn add_detour(
    function: &mut Function,
    piece: BlockId,
    is_hidden: &IndexVec<Value, bool>,
) -> BlockId {
    let [detour, next] = [(); 2].map(|()| function.add_block());
    for block in [detour, next] {
        function[block].is_scheduled = function[piece].is_scheduled;
    }
    let (mut insts, mut copies) =
        (std::mem::take(&mut function[piece].insts), FxHashMap::default());
    for value in &mut insts {
        for arg in function.args_mut(*value) {
            *arg = copies.get(arg).copied().unwrap_or(*arg);
        }
        if is_hidden[*value] {
            let copy = function.insts.push(function[*value]);
            function.redefine(*value, Op::Parameter, &[]);
            function[next].parameters.push(*value);
            copies.insert(std::mem::replace(value, copy), copy);
        }
    }
    function[piece].insts = insts;
    let data: Vec<_> = function[next].parameters.iter().map(|it| copies[it]).collect();

    let b = Builder::new(std::mem::take(function));
    b.switch_to(piece);
    let zero = b.emit(Op::OpaqueZero, Ty::I32, &[]);
    let is_zero = zero.eq(0).id;
    let mut branch = Terminator::new(TerminatorKind::Branch, Some(is_zero), [next, detour]);
    branch.edges[0].args.clone_from(&data);
    b.close(branch);
    b.switch_to(detour);
    b.emit(Op::Anchor, Ty::VOID, &[]);
    let change = |&value: &Value| {
        let value = b.val(value);
        (value.packed() ^ zero.resize(value.ty.total_bits(), true)).bitcast(value.ty).id
    };
    let mut jump = Terminator::new(TerminatorKind::Jump, None, [next]);
    jump.edges[0].args = data.iter().map(change).collect();
    b.close(jump);
    *function = b.finish();
    next
}
