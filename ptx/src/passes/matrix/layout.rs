//! The wide layouts, and the conversions to and from them.
//!
//! On every matrix unit, a lane holds one column of an accumulator, and eight of its rows. The other
//! eight are 16 lanes away. We are free to say which of PTX's rows and columns those are, and choose
//! so that accumulators differ from PTX's only by a transposition among four lanes of one row of 16.
//! So the units differ only in their operands.

use super::{Addresses, Tile};
use crate::ir::{Access, Accumulator, Builder, Matrix, Rows, Side, Ty, Val, lanes};
use crate::target::MatrixUnit;

/// How many elements of an accumulator a lane holds.
pub const ELEMENTS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// Lanes `l` and `l + 16` both hold all of row `l` of A, or of column `l` of B. Register `v` of an
    /// accumulator holds row `2v + l / 16` (RDNA3 manual, "Wave Matrix Multiply Accumulate").
    Rdna3,
    /// Those two lanes each hold half of the line, and register `v` holds row `v + 8 * (l / 16)`.
    Rdna4,
    /// B is as in RDNA3. Each 16 lanes hold the eight rows of A that their accumulators need, half of
    /// one in each lane.
    Mfma,
}

/// What a lane holds of two tiles.
struct Part<'b> {
    line: Val<'b>,
    /// The line is in the second tile.
    is_high: Val<'b>,
    /// The first of the line's four words that it holds.
    first_word: Val<'b>,
}

impl Layout {
    pub fn of(unit: MatrixUnit) -> Option<Self> {
        match unit {
            MatrixUnit::None => None,
            MatrixUnit::Rdna3Wmma => Some(Self::Rdna3),
            MatrixUnit::Rdna4Wmma => Some(Self::Rdna4),
            MatrixUnit::Mfma { .. } => Some(Self::Mfma),
        }
    }

    /// How many registers the wide form of two tiles has.
    pub fn operand_words(self, side: Side) -> u32 {
        match (self, side) {
            (Self::Rdna3, _) | (Self::Mfma, Side::B) => 4,
            (Self::Rdna4, _) | (Self::Mfma, Side::A) => 2,
        }
    }

    fn part(self, b: &Builder, side: Side) -> Part<'_> {
        let lane = lanes::lane(b);
        b.reusing(|| {
            let column = || (lane & 3) << 1 | lane >> 2 & 1;
            let (line, high_bit, first_word) = match (self, side) {
                (Self::Rdna3, Side::A) => ((lane & 1) << 2 | lane >> 1 & 3, 8, b.word(0)),
                (Self::Rdna4, Side::A) => (lane >> 1 & 4 | lane & 3, 4, lane >> 3 & 2),
                (Self::Mfma, Side::A) => (lane >> 2 & 4 | lane & 3, 4, lane >> 2 & 2),
                (Self::Rdna3 | Self::Mfma, Side::B) => (column(), 8, b.word(0)),
                (Self::Rdna4, Side::B) => (column(), 8, lane >> 3 & 2),
            };
            Part { line, is_high: (lane & high_bit).ne(0), first_word }
        })
    }

    /// Gives `None` for an operation that is no conversion.
    pub fn convert<'b>(
        self,
        op: Matrix,
        args: &[Val<'b>],
        addresses: &Addresses,
    ) -> Option<Val<'b>> {
        let part = |side| (self.part(args[0].b, side), self.operand_words(side));
        Some(match op {
            Matrix::LoadOperand { side, rows: [low, high], transposed } => {
                let (first, second) = args.split_at(args.len() / 2);
                let tiles =
                    [Tile::new(low, transposed, first), Tile::new(high, transposed, second)];
                load_operand(part(side), tiles, addresses)
            }
            Matrix::WidenOperand(side) => widen_operand(part(side), args[0], args[1]),
            Matrix::WidenAddress => widen_address(args, addresses),
            Matrix::WidenAccumulator(accumulator) => widen(accumulator, args),
            Matrix::NarrowAccumulator(accumulator) => narrow(accumulator, args[0]),
            Matrix::Tile { .. } | Matrix::Mma(..) | Matrix::SecondHalf | Matrix::WideMma(_) => {
                return None;
            }
        })
    }
}

fn load_operand<'b>(
    (part, words): (Part<'b>, u32),
    [low, high]: [Tile<'b>; 2],
    addresses: &Addresses,
) -> Val<'b> {
    let (b, ty) = (low.pointer.b, Ty::I32.times(words));
    let Part { line, is_high, first_word } = part;
    let at = |row: Val<'b>, column: Val<'b>| {
        let start = match (low.rows, high.rows) {
            (Rows::InLanes(first), Rows::InLanes(second)) if low.pointer.id == high.pointer.id => {
                let further = u32::from(second).wrapping_sub(first.into());
                low.row(b.reusing(|| row + is_high.select(b.word(further), 0)), addresses)
            }
            _ => low.row(row, addresses).unless(is_high, high.row(row, addresses)),
        };
        start.plus(column).pointer()
    };
    if !low.transposed {
        let align = [low, high].iter().filter_map(|tile| tile.alignment()).min();
        let access = Access::PLAIN.aligned(align.map_or(0, |align| align.min(ty.bytes())));
        return at(line, b.reusing(|| first_word * 4)).load(ty, access);
    }
    let element = |row: u32| {
        let (row, column) = b.reusing(|| (first_word * 2 + row, line * 2));
        at(row, column).load(Ty::I16, Access::PLAIN)
    };
    b.vector(&(0..2 * words).map(element).collect::<Vec<_>>()).bitcast(ty)
}

fn widen_operand<'b>((part, words): (Part<'b>, u32), low: Val<'b>, high: Val<'b>) -> Val<'b> {
    let word = |index: u32| {
        let from = |tile| lanes::gather(tile, part.line * 4 + part.first_word + index);
        part.is_high.select(from(high), from(low))
    };
    low.b.vector(&Vec::from_iter((0..words).map(word)))
}

/// The elements of a pair's accumulators go by column tile, row tile, column in PTX, and by row tile first here.
const ORDER: [usize; 8] = [0, 1, 4, 5, 2, 3, 6, 7];

/// The lane and the register in which PTX has what `lane` holds as this element.
pub fn origin(element: usize, lane: usize) -> (usize, usize) {
    (lane & !12 | (element & 3) << 2, ORDER[element & 4 | lane >> 2 & 3])
}

fn widen_address<'b>(pointers: &[Val<'b>], addresses: &Addresses) -> Val<'b> {
    let (b, lane) = (pointers[0].b, lanes::lane(pointers[0].b));
    let (source, is_odd, is_high) = b.reusing(|| (lane & !12, (lane & 4).ne(0), (lane & 8).ne(0)));
    let [low, high] = [0, 2].map(|first| {
        let [even, odd] = [first, first + 1].map(|it| addresses.seen_from(pointers[it], source));
        even.unless(is_odd, odd)
    });
    low.unless(is_high, high).pointer()
}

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
