//! The layout of RDNA3's WMMA, and the instructions that each matrix operation becomes.
//!
//! Lanes `l` and `l + 16` both hold all of row `l` of A, or of column `l` of B. Register `v` of
//! an accumulator holds row `2v + l / 16` and column `l % 16` (RDNA3 manual, "Wave Matrix Multiply
//! Accumulate"). We are free to say which of PTX's rows and columns those are, and choose so that
//! accumulators differ from PTX's only by a transposition among four lanes of one row of 16.

use super::Tile;
use crate::ir::{
    Access, Accumulator, Builder, Intrinsic, Matrix, OperandType, Rows, Side, Ty, Val, lanes,
};

/// Gives `None` for an operation that is not on wide values.
pub fn expand<'b>(op: Matrix, args: &[Val<'b>]) -> Option<Val<'b>> {
    Some(match op {
        Matrix::LoadOperand { side, rows: [low, high], transposed } => {
            let (first, second) = args.split_at(args.len() / 2);
            let tiles = [Tile::new(low, transposed, first), Tile::new(high, transposed, second)];
            load_operand(side, tiles)
        }
        Matrix::WidenOperand(side) => widen_operand(side, args[0], args[1]),
        Matrix::WidenAccumulator(accumulator) => widen(accumulator, args),
        Matrix::NarrowAccumulator(accumulator) => narrow(accumulator, args[0]),
        Matrix::WideMma(operands) => multiply(operands, args),
        Matrix::Tile { .. } | Matrix::Mma(..) | Matrix::SecondHalf => return None,
    })
}

/// Which line of its tile this lane holds, and whether that tile is the second of two.
fn line(b: &Builder, side: Side) -> (Val<'_>, Val<'_>) {
    let lane = lanes::lane(b);
    b.reusing(|| {
        let line = match side {
            Side::A => (lane & 1) << 2 | lane >> 1 & 3,
            Side::B => (lane & 3) << 1 | lane >> 2 & 1,
        };
        (line, (lane & 8).ne(0))
    })
}

fn load_operand<'b>(side: Side, [low, high]: [Tile<'b>; 2]) -> Val<'b> {
    let (b, ty) = (low.pointer.b, Ty::I32.times(4));
    let (line, is_high) = line(b, side);
    let at = |row: Val<'b>, column: Val<'b>| {
        let (pointer, bytes) = match (low.rows, high.rows) {
            (Rows::InLanes(first), Rows::InLanes(second)) if low.pointer.id == high.pointer.id => {
                let further = b.word(u32::from(second).wrapping_sub(first.into()));
                low.row(row + is_high.select(further, 0))
            }
            _ => {
                let ((first, bytes), (second, others)) = (low.row(row), high.row(row));
                (is_high.select(second.offset(others - bytes), first), bytes)
            }
        };
        pointer.offset_by(column).offset(bytes)
    };
    if !low.transposed {
        return at(line, b.word(0)).load(ty, Access::PLAIN);
    }
    let column = line * 2;
    let element = |row| at(b.word(row), column).load(Ty::I16, Access::PLAIN);
    b.vector(&(0..8).map(element).collect::<Vec<_>>()).bitcast(ty)
}

fn widen_operand<'b>(side: Side, low: Val<'b>, high: Val<'b>) -> Val<'b> {
    let (line, is_high) = line(low.b, side);
    let word = |piece: u32| {
        let from = |tile| lanes::gather(tile, line * 4 + piece);
        is_high.select(from(high), from(low))
    };
    low.b.vector(&[0, 1, 2, 3].map(word))
}

/// The elements of a pair's accumulators go by column tile, row tile, column in PTX, and by row tile first here.
const ORDER: [usize; 8] = [0, 1, 4, 5, 2, 3, 6, 7];

/// Exchanges which of four registers a value is in with which of four lanes.
fn transpose(mut words: [Val; 8]) -> [Val; 8] {
    for step in [1, 2] {
        for index in (0..8).filter(|index| index & step == 0) {
            (words[index], words[index + step]) =
                lanes::transpose_pair(words[index], words[index + step], 4 * step as u8);
        }
    }
    words
}

fn widen<'b>(accumulator: Accumulator, registers: &[Val<'b>]) -> Val<'b> {
    let b = registers[0].b;
    let element = |index: usize| match accumulator {
        Accumulator::Half => registers.get(index / 2).map(|pair| {
            pair.bitcast(Ty::F16.times(2)).element(index as u32 % 2).to_float(Ty::F32).bits()
        }),
        Accumulator::Word => registers.get(index).copied(),
    };
    b.vector(&transpose(ORDER.map(|index| element(index).unwrap_or(b.word(0)))))
}

fn narrow(accumulator: Accumulator, wide: Val) -> Val {
    let words = transpose(std::array::from_fn(|index| wide.element(index as u32)));
    let ordered = wide.b.vector(&ORDER.map(|index| words[index]));
    match accumulator {
        Accumulator::Half => {
            ordered.bitcast(Ty::F32.times(8)).to_float(Ty::F16).bitcast(Ty::I32.times(4))
        }
        Accumulator::Word => ordered,
    }
}

fn multiply<'b>(operands: OperandType, args: &[Val<'b>]) -> Val<'b> {
    let (b, steps) = (args[0].b, operands.steps());
    let accumulator = args[2 * steps];
    let floats = |intrinsic, element: Ty| {
        let [left, right] = [&args[..steps], &args[steps..2 * steps]].map(|parts| {
            let words: Vec<_> = parts.iter().flat_map(|part| part.elements()).collect();
            b.vector(&words).bitcast(element.times(16))
        });
        let ty = Ty::F32.times(8);
        b.call(intrinsic, ty, [left, right, accumulator.bitcast(ty)]).bits()
    };
    match operands {
        OperandType::Half => floats(Intrinsic::WmmaHalf, Ty::F16),
        OperandType::Bfloat => floats(Intrinsic::WmmaBfloat, Ty::I16),
        OperandType::Bytes { a_signed, b_signed } => {
            let ([left, right], clamps) =
                ([a_signed, b_signed].map(|signed| b.truth(signed)), b.truth(false));
            b.call(
                Intrinsic::WmmaBytes,
                accumulator.ty,
                [left, args[0], right, args[1], accumulator, clamps],
            )
        }
    }
}
