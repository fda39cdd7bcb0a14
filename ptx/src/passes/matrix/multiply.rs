//! The instructions that multiply in each wide layout.

use super::Layout;
use crate::ir::{Intrinsic, OperandType, Ty, Val, lanes};

/// Takes the arguments of a [`WideMma`](crate::ir::Matrix::WideMma). `is_apart` says that the other
/// warp of the wave may be elsewhere.
pub fn wide<'b>(
    layout: Layout,
    operands: OperandType,
    args: &[Val<'b>],
    is_apart: bool,
) -> Val<'b> {
    let (left, rest) = args.split_at(operands.steps());
    let (right, accumulator) = (&rest[..left.len()], rest[left.len()]);
    match layout {
        Layout::Rdna3 | Layout::Rdna4 => by_wmma(operands, [left, right], accumulator),
        Layout::Mfma if is_apart => in_blocks(operands, [left, right], accumulator, by_arithmetic),
        Layout::Mfma => in_blocks(operands, [left, right], accumulator, by_mfma),
    }
}

fn by_wmma<'b>(operands: OperandType, sides: [&[Val<'b>]; 2], accumulator: Val<'b>) -> Val<'b> {
    let b = accumulator.b;
    let floats = |intrinsic, element: Ty| {
        let [left, right] = sides.map(|parts| {
            let words: Vec<_> = parts.iter().flat_map(|part| part.elements()).collect();
            b.vector(&words).bitcast(element.times(2 * words.len() as u32))
        });
        let ty = Ty::F32.times(8);
        b.call(intrinsic, ty, [left, right, accumulator.bitcast(ty)]).bits()
    };
    match operands {
        OperandType::Half => floats(Intrinsic::WmmaHalf, Ty::F16),
        OperandType::Bfloat => floats(Intrinsic::WmmaBfloat, Ty::I16),
        OperandType::Bytes { a_signed, b_signed } => {
            let ([left, right], clamps) = (sides.map(|parts| parts[0]), b.truth(false));
            let args = [b.truth(a_signed), left, b.truth(b_signed), right, accumulator, clamps];
            b.call(Intrinsic::WmmaBytes, accumulator.ty, args)
        }
    }
}

/// A product of 4 by 4 by 4 in each group of four lanes. A lane has a column of B and of the sums.
/// The rows of A are in the group that `source` names, among the four groups of the same 16 lanes.
struct Block<'b> {
    left: Val<'b>,
    right: Val<'b>,
    sums: Val<'b>,
    source: u32,
}

/// MFMA's larger forms spread one product over all 64 lanes, so a warp could not use them without the
/// other. This form keeps the two apart, and CDNA 1 and 2 run it at the same rate.
fn in_blocks<'b>(
    operands: OperandType,
    [left, right]: [&[Val<'b>]; 2],
    accumulator: Val<'b>,
    multiply: fn(OperandType, Block<'b>) -> Val<'b>,
) -> Val<'b> {
    let b = accumulator.b;
    let slice = |of: Val<'b>, first: u32, count: u32| {
        b.vector(&Vec::from_iter((first..first + count).map(|index| of.element(index))))
    };
    // Four values of k take this many words.
    let count = operands.steps() as u32;
    let mut tiles = [0, 4].map(|first| slice(accumulator, first, 4));
    for (&left, &right) in left.iter().zip(right) {
        for word in (0..4).step_by(count as usize) {
            let (left, right) = (slice(left, word % 2, count), slice(right, word, count));
            for (sums, tile) in tiles.iter_mut().zip(0..) {
                let source = word & 2 | tile;
                *sums = multiply(operands, Block { left, right, sums: *sums, source });
            }
        }
    }
    b.vector(&Vec::from_iter(tiles.iter().flat_map(|sums| sums.elements())))
}

fn by_mfma<'b>(operands: OperandType, Block { left, right, sums, source }: Block<'b>) -> Val<'b> {
    /// `cbsz`: one block's A goes to this power of two of blocks.
    const BROADCAST: u32 = 2;
    let b = sums.b;
    let (intrinsic, factor, sum) = match operands {
        OperandType::Half => (Intrinsic::MfmaHalf, Ty::F16.times(4), Ty::F32.times(4)),
        OperandType::Bfloat => (Intrinsic::MfmaBfloat, Ty::I16.times(4), Ty::F32.times(4)),
        OperandType::Bytes { .. } => (Intrinsic::MfmaBytes, Ty::I32, sums.ty),
    };
    let [left, right] = [left, right].map(|it| it.bitcast(factor));
    let args = [left, right, sums.bitcast(sum), b.word(BROADCAST), b.word(source), b.word(0)];
    b.call(intrinsic, sum, args).bits()
}

/// MFMA ignores EXEC, and would overwrite the registers of a warp that is elsewhere.
fn by_arithmetic<'b>(operands: OperandType, block: Block<'b>) -> Val<'b> {
    let b = block.sums.b;
    let add = |(sum, row): (Val<'b>, u32)| {
        let left = lanes::gather(block.left, lanes::lane(b) & 16 | (4 * block.source + row));
        let dot = |widen: fn(Val<'b>) -> Val<'b>| {
            let factors = widen(left).elements().zip(widen(block.right).elements());
            factors.fold(sum.bitcast(Ty::F32), |sum, (left, right)| left.fma(right, sum)).bits()
        };
        match operands {
            OperandType::Half => dot(|it| it.bitcast(Ty::F16.times(4)).to_float(Ty::F32)),
            OperandType::Bfloat => dot(|it| {
                (it.bitcast(Ty::I16.times(4)).to_width(32) << 16).bitcast(Ty::F32.times(4))
            }),
            OperandType::Bytes { .. } => {
                b.call(Intrinsic::SignedDot4, Ty::I32, [left, block.right, sum, b.truth(false)])
            }
        }
    };
    b.vector(&Vec::from_iter(block.sums.elements().zip(0..).map(add)))
}
