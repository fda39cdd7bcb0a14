//! Runs of neighbouring elements, which one access moves. Elements of 8 and 16 bits share registers.

use library_common::Type;

use crate::text::emit;
use crate::{Array, Val};

/// The largest power of two, up to `most`, that divides all the numbers.
pub fn alignment(most: usize, numbers: impl IntoIterator<Item = i64>) -> usize {
    1 << numbers.into_iter().fold(most as i64, |bits, number| bits | number).trailing_zeros()
}

/// An element as it was loaded: a whole register, or part of one of 32 bits.
#[derive(Clone, Copy)]
pub struct Piece {
    register: Val,
    ty: Type,
    byte: usize,
}

/// Four of the bytes of `low`, which are 0 to 3, and of `high`, which are 4 to 7.
fn permute(low: Val, high: Val, bytes: [usize; 4]) -> Val {
    let selector = bytes.iter().rfold(0, |selector, byte| selector << 4 | byte);
    Val::of(Type::I32, format_args!("prmt.b32"), format_args!("{low}, {high}, {selector}"))
}

impl Piece {
    /// An element of a run that [`Array::get_packed`] loaded.
    pub fn of(registers: &[Val], ty: Type, index: usize) -> Self {
        match ty.bytes() {
            4.. => Self { register: registers[index], ty, byte: 0 },
            bytes => Self { register: registers[index * bytes / 4], ty, byte: index * bytes % 4 },
        }
    }

    /// In its wide type.
    pub fn value(self) -> Val {
        let Self { register, ty, byte } = self;
        match ty.bytes() {
            1 => Val::of(
                Type::I32,
                format_args!("bfe.{}32", if ty == Type::I8 { "s" } else { "u" }),
                format_args!("{register}, {}, 8", 8 * byte),
            ),
            2 => {
                let halves = [Val::new(ty), Val::new(ty)];
                emit!("mov.b32 {}, {register}", Val::list(&halves));
                halves[byte / 2].to(ty.wide())
            }
            _ => register,
        }
    }

    /// One register with these pieces, lowest first. They are either all of one register, or at the
    /// same place in several, as when a patch is transposed.
    pub fn join(pieces: &[Self]) -> Val {
        let Self { register, ty, byte } = pieces[0];
        let halves = |low, high, at| permute(low, high, [at, at + 1, at + 4, at + 5]);
        // The neighbouring bytes come along, so that their register needs only the last step.
        let interleave = |a: Self, b: Self| {
            let at = byte & !1;
            permute(a.register, b.register, [at, at + 4, at + 1, at + 5])
        };
        match *pieces {
            [_] if byte == 0 => register,
            [_] => permute(register, register, [byte, byte + 1, 0, 0]),
            [_, next, ..] if next.byte != byte => register,
            [_, high] if ty.bytes() == 2 => halves(register, high.register, byte),
            [_, high] => permute(register, high.register, [byte, byte + 4, 0, 0]),
            [a, b, c, d] => halves(interleave(a, b), interleave(c, d), byte % 2 * 2),
            _ => unreachable!("a register has 1, 2 or 4 pieces"),
        }
    }
}

impl Array {
    /// The registers that [`get_packed`](Self::get_packed) gives, all 0.
    pub fn zeros(self, count: usize) -> Vec<Val> {
        let (ty, count) = match self.ty.bytes() {
            4.. => (self.ty.wide(), count),
            bytes => (Type::I32, (count * bytes).div_ceil(4)),
        };
        (0..count).map(|_| Val::zero(ty)).collect()
    }

    /// The first `count` elements, in one access, which must be aligned and of at most 16 bytes.
    pub fn get_packed(self, count: usize) -> Vec<Val> {
        match (self.ty.bytes(), count * self.ty.bytes()) {
            (4.., _) => self.get_many(0, count).iter().map(|it| it.to(self.ty.wide())).collect(),
            (_, bytes @ 4..) => self.of(Type::I32).get_many(0, bytes / 4),
            (_, bytes) => vec![Val::of(
                Type::I32,
                format_args!("ld.{}.u{}", self.space(), 8 * bytes),
                format_args!("[{}]", self.address),
            )],
        }
    }

    /// Stores pieces as the first elements, in one such access.
    pub fn set_pieces(self, pieces: &[Piece]) {
        let bytes = pieces[0].ty.bytes();
        if pieces[0].ty != self.ty || bytes >= 4 {
            return self.set_run(&Vec::from_iter(pieces.iter().map(|piece| piece.value())));
        }
        let words: Vec<_> = pieces.chunks(4 / bytes).map(Piece::join).collect();
        match 8 * bytes * pieces.len() {
            bits @ ..32 => emit!("st.{}.u{bits} [{}], {}", self.space(), self.address, words[0]),
            _ => self.of(Type::I32).set_many(0, &words),
        }
    }

    /// As [`get_packed`](Self::get_packed), with each element in its wide type.
    pub fn get_run(self, count: usize) -> Vec<Val> {
        if count == 1 {
            return vec![self.get(0)];
        }
        let registers = self.get_packed(count);
        (0..count).map(|index| Piece::of(&registers, self.ty, index).value()).collect()
    }

    /// Converts values and stores them in one such access, which has at most 4 elements of 8 bits.
    pub fn set_run(self, values: &[Val]) {
        if let [value] = *values {
            return self.set(0, value);
        }
        let values: Vec<_> = values.iter().map(|value| value.to(self.ty)).collect();
        if self.ty.bytes() != 2 {
            return self.set_many(0, &values);
        }
        let pair =
            |pair| Val::of(Type::I32, format_args!("mov.b32"), format_args!("{}", Val::list(pair)));
        self.of(Type::I32).set_many(0, &Vec::from_iter(values.chunks(2).map(pair)));
    }
}
