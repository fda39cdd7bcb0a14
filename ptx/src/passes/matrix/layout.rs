//! WMMA's layout, and the instructions that each matrix operation becomes.
//!
//! Lanes `l` and `l + 16` both hold all of row `l` of A, or of column `l` of B. Register `v` of
//! the sums holds row `2v + l / 16` and column `l % 16` (RDNA3 manual, "Wave Matrix Multiply
//! Accumulate"). We are free to say which of PTX's rows and columns those are, and choose so that
//! sums differ from PTX's only by a transposition among four lanes of one row of 16.

use crate::ir::{
    Access, Binary, Builder, Cast, Factors, Intrinsic, Matrix, Op, Rows, Side, Space, Sums, Ty, Val,
};
use crate::lanes;

/// How deep an address is searched for its constant part.
const SUM_DEPTH: u32 = 8;

pub fn expand<'b>(b: &'b Builder, op: Op, ty: Ty, args: &[Val<'b>]) -> Val<'b> {
    match op {
        Op::Matrix(Matrix::Tile { rows, transposed }) => Tile::new(rows, transposed, args).load(),
        Op::Matrix(Matrix::LoadFactor { side, rows, transposed }) => {
            let tile = |index: usize| {
                Tile::new(
                    rows[index],
                    transposed,
                    &args[index * args.len() / 2..][..args.len() / 2],
                )
            };
            load_factor(side, [tile(0), tile(1)])
        }
        Op::Matrix(Matrix::WidenFactor(side)) => widen_factor(side, args[0], args[1]),
        Op::Matrix(Matrix::Widen(sums)) => widen(sums, args),
        Op::Matrix(Matrix::Narrow(sums)) => narrow(sums, args[0]),
        Op::Matrix(Matrix::Wmma(factors)) => multiply(factors, args),
        // The verifier reports what should be gone by now.
        _ => b.emit_with(op, ty, args),
    }
}

/// Which line of its tile this lane holds, and whether that tile is the second of two.
fn line(b: &Builder, side: Side) -> (Val<'_>, Val<'_>) {
    let lane = lanes::lane(b);
    let line = b.once(("line", side as u32), || match side {
        Side::A => (lane & 1) << 2 | lane >> 1 & 3,
        Side::B => (lane & 3) << 1 | lane >> 2 & 1,
    });
    (line, b.once(("second tile", 0), || (lane & 8).ne(0)))
}

/// Eight rows of 16 bytes in memory.
#[derive(Clone, Copy)]
struct Tile<'b> {
    rows: Rows,
    transposed: bool,
    pointer: Val<'b>,
    stride: Option<Val<'b>>,
}

/// A shared address as a sum. Addresses that differ only in the rest exchange their terms once.
#[derive(Default)]
struct Sum<'b> {
    terms: Vec<Val<'b>>,
    variable: Option<Val<'b>>,
    bytes: i32,
}

impl<'b> Sum<'b> {
    /// Only the low 32 bits count, which are the same in a generic address.
    fn add(&mut self, value: Val<'b>, depth: u32) {
        let (b, op) = (value.b, value.b.function()[value.id].op);
        let arg = |index: usize| b.function().args(value.id).get(index).map(|&arg| b.val(arg));
        let args = [arg(0), arg(1)];
        let is_sum = match (op, args) {
            (Op::Offset | Op::Binary(Binary::Add), _) => true,
            (Op::Binary(Binary::Or), [Some(left), Some(right)]) => {
                right.constant().is_some_and(|bits| bits & possible_bits(left) == 0)
            }
            (
                Op::Cast(
                    Cast::ToPointer
                    | Cast::ToAddress
                    | Cast::ToSpace
                    | Cast::Truncate
                    | Cast::ZeroExtend,
                ),
                [Some(from), _],
            ) => from.ty.bits >= 32,
            _ => false,
        };
        match op {
            _ if is_sum && depth > 0 => {
                args.into_iter().flatten().for_each(|arg| self.add(arg, depth - 1))
            }
            Op::Constant(bits) => self.bytes = self.bytes.wrapping_add(bits as i32),
            Op::Shared(_) if self.variable.is_none() => self.variable = Some(value),
            _ => self.terms.push(value),
        }
    }
}

fn possible_bits(value: Val) -> u64 {
    let function = value.b.function();
    match (function[value.id].op, function.args(value.id)) {
        (Op::Binary(Binary::And), &[_, mask]) => function.constant(mask),
        (Op::Binary(Binary::Shl), &[_, by]) => {
            function.constant(by).map(|by| u64::MAX << (by & 63))
        }
        _ => None,
    }
    .unwrap_or(u64::MAX)
}

impl<'b> Tile<'b> {
    fn new(rows: Rows, transposed: bool, args: &[Val<'b>]) -> Self {
        Self { rows, transposed, pointer: args[0], stride: args.get(1).copied() }
    }

    /// The address of a row, as a pointer and a constant to add.
    fn row(self, row: Val<'b>) -> (Val<'b>, i64) {
        let Rows::InLanes(first) = self.rows else {
            return (self.pointer.offset_by(self.stride.map_or(row, |stride| row * stride)), 0);
        };
        let mut sum = Sum::default();
        sum.add(self.pointer, SUM_DEPTH);
        sum.terms.sort_by_key(|term| term.id);
        let total = |total, &term: &Val<'b>| {
            total + if term.ty.is_int() { term } else { term.address() }.to_width(32)
        };
        let varying =
            row.b.once(("terms", self.pointer.id.0), || sum.terms.iter().fold(row.like(0), total));
        let varying = lanes::gather(varying, row + u32::from(first));
        let pointer = sum
            .variable
            .map_or_else(|| varying.to_pointer(Space::Shared), |start| start.offset_by(varying));
        (pointer, sum.bytes.into())
    }

    /// This lane's register, in PTX's layout.
    fn load(self) -> Val<'b> {
        let (b, lane) = (self.pointer.b, lanes::lane(self.pointer.b));
        let at = |row, column| {
            let (pointer, bytes) = self.row(row);
            Val::offset_by(pointer, column).offset(bytes)
        };
        if !self.transposed {
            return at(lane >> 2, (lane & 3) * 4).load(Ty::I32, Access::PLAIN);
        }
        let half =
            |row: u32| at((lane & 3) * 2 + row, (lane >> 2) * 2).load(Ty::I16, Access::PLAIN);
        b.vector(&[half(0), half(1)]).packed()
    }
}

fn load_factor<'b>(side: Side, [low, high]: [Tile<'b>; 2]) -> Val<'b> {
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

fn widen_factor<'b>(side: Side, low: Val<'b>, high: Val<'b>) -> Val<'b> {
    let (line, is_high) = line(low.b, side);
    let word = |piece: u32| {
        let from = |tile| lanes::gather(tile, line * 4 + piece);
        is_high.select(from(high), from(low))
    };
    low.b.vector(&[0, 1, 2, 3].map(word))
}

/// A pair's sums go by column tile, row tile, column in PTX, and by row tile first here.
const ORDER: [usize; 8] = [0, 1, 4, 5, 2, 3, 6, 7];

/// Exchanges which of four registers a value is in with which of four lanes.
fn transpose(mut words: [Val; 8]) -> [Val; 8] {
    for step in [1, 2] {
        for index in (0..8).filter(|index| index & step == 0) {
            (words[index], words[index + step]) =
                lanes::transpose_pair(words[index], words[index + step], 4 * step as u32);
        }
    }
    words
}

fn widen<'b>(sums: Sums, registers: &[Val<'b>]) -> Val<'b> {
    let b = registers[0].b;
    let element = |index: usize| match sums {
        Sums::Half => registers.get(index / 2).map(|pair| {
            pair.bitcast(Ty::F16.times(2)).element(index as u32 % 2).to_float(Ty::F32).bits()
        }),
        Sums::Word => registers.get(index).copied(),
    };
    b.vector(&transpose(ORDER.map(|index| element(index).unwrap_or(b.word(0)))))
}

fn narrow(sums: Sums, wide: Val) -> Val {
    let words = transpose(std::array::from_fn(|index| wide.element(index as u32)));
    let ordered = wide.b.vector(&ORDER.map(|index| words[index]));
    match sums {
        Sums::Half => ordered.bitcast(Ty::F32.times(8)).to_float(Ty::F16).bitcast(Ty::I32.times(4)),
        Sums::Word => ordered,
    }
}

fn multiply<'b>(factors: Factors, args: &[Val<'b>]) -> Val<'b> {
    let (b, steps) = (args[0].b, factors.steps());
    let sums = args[2 * steps];
    let floats = |intrinsic, element: Ty| {
        let [left, right] = [&args[..steps], &args[steps..2 * steps]].map(|parts| {
            let words: Vec<_> = parts.iter().flat_map(|part| part.elements()).collect();
            b.vector(&words).bitcast(element.times(16))
        });
        let ty = Ty::F32.times(8);
        b.call(intrinsic, ty, [left, right, sums.bitcast(ty)]).bits()
    };
    match factors {
        Factors::Half => floats(Intrinsic::HalfProduct, Ty::F16),
        Factors::Bfloat => floats(Intrinsic::BfloatProduct, Ty::I16),
        Factors::Bytes { signed } => {
            let ([left, right], clamps) = (signed.map(|signed| b.truth(signed)), b.truth(false));
            b.call(Intrinsic::ByteProduct, sums.ty, [left, args[0], right, args[1], sums, clamps])
        }
    }
}
