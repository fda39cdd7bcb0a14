//! Logic, shifts and bit fields. PTX defines every shift amount, where LLVM has poison.

use ptx_parser::Type;

use super::table::{Family, form};
use super::{Instr, Lowered, compare};
use crate::ir::{Intrinsic, Ty, Val};

pub const FAMILY: Family = Family {
    name: "Logic and bits",
    forms: &[
        form("and pred|$bits", "d a b", |i| i.result(i.source(1)? & i.source(2)?)),
        form("or pred|$bits", "d a b", |i| i.result(i.source(1)? | i.source(2)?)),
        form("xor pred|$bits", "d a b", |i| i.result(i.source(1)? ^ i.source(2)?)),
        form("not pred|$bits", "d a", |i| i.result(!i.source(1)?)),
        form("cnot $bits", "d a", |i| i.result(i.source(1)?.eq(0).to_width(i.ty().bits()))),
        form("lop3 [and|or] b32", "d|p a b c table q:pred?", truth_table),
        form("shl $bits", "d a b:u32", |i| i.result(shift_left(i.source(1)?, i.source(2)?))),
        form("shr $bits|$int", "d a b:u32", |i| {
            i.result(shift_right(i.source(1)?, i.source(2)?, i.is_signed()))
        }),
        form("shf l|r clamp|wrap b32", "d a b c", funnel_shift),
        form("popc b32|b64", "d:u32 a", |i| {
            i.result(i.source(1)?.apply(Intrinsic::CountOnes).to_width(32))
        }),
        form("clz b32|b64", "d:u32 a", |i| i.result(i.source(1)?.leading_zeros().to_width(32))),
        form("brev b32|b64", "d a", |i| i.result(i.source(1)?.apply(Intrinsic::ReverseBits))),
        form("bfind [shiftamt] $long", "d:u32 a", find_highest),
        form("fns b32", "d mask base offset", find_nth),
        form("bfe $long", "d a b:u32 c:u32", extract_field),
        form("bfi b32|b64", "f a b c:u32 d:u32", insert_field),
        form("bmsk clamp|wrap b32", "d a b", make_mask),
        form("szext clamp|wrap $word", "d a b", extend_field),
        form("prmt b32 [f4e|b4e|rc8|ecl|ecr|rc16]", "d a b c", permute_bytes),
    ],
    refusals: &[],
};

fn shift_left<'a>(value: Val<'a>, amount: Val<'a>) -> Val<'a> {
    let width = value.ty.width();
    (value << (amount & (width - 1)).to_width(width)).unless(amount.ge(width), 0)
}

fn shift_right<'a>(value: Val<'a>, amount: Val<'a>, signed: bool) -> Val<'a> {
    let width = value.ty.width();
    if signed {
        return value.shift_right(amount.min(width - 1, false).to_width(width), true);
    }
    (value >> (amount & (width - 1)).to_width(width)).unless(amount.ge(width), 0)
}

/// A value like `like` whose lowest `count` bits are set.
fn low_bits<'a>(like: Val<'a>, count: Val<'a>) -> Val<'a> {
    !shift_left(like.like(-1), count)
}

fn truth_table(i: &Instr) -> Lowered {
    /// Splits the function on its first input.
    fn build<'a>(table: u64, inputs: &[Val<'a>], zero: Val<'a>) -> Val<'a> {
        let [input, rest @ ..] = inputs else { return zero.like(-(table as i64 & 1)) };
        let half = 1 << rest.len();
        let all = (1 << half) - 1;
        let (clear, set) = (table & all, table >> half & all);
        let part = |table| build(table, rest, zero);
        match (clear, set) {
            _ if clear == set => part(clear),
            (0, _) => *input & part(set),
            (_, 0) => !*input & part(clear),
            _ if set == all => *input | part(clear),
            _ if clear == all => !*input | part(set),
            _ if clear ^ set == all => *input ^ part(clear),
            _ => *input & part(set) | !*input & part(clear),
        }
    }
    let result = build(i.immediate(4)?, &i.sources::<3>()?, i.b.word(0));
    let (destination, predicate) = i.pair(&i.operands[0]);
    if let Some(predicate) = predicate {
        i.write(predicate, Type::Pred, compare::combine(i, result.ne(0), 5)?)?;
    }
    i.write(destination, Type::B32, result)
}

fn funnel_shift(i: &Instr) -> Lowered {
    let [low, high, amount] = i.sources()?;
    let (intrinsic, whole_word) =
        if i.has("l") { (Intrinsic::FunnelLeft, low) } else { (Intrinsic::FunnelRight, high) };
    let shifted = i.b.call(intrinsic, Ty::I32, [high, low, amount]);
    i.result(if i.has("clamp") { shifted.unless(amount.ge(32), whole_word) } else { shifted })
}

fn find_highest(i: &Instr) -> Lowered {
    let a = i.source(1)?;
    let top = a.ty.width() - 1;
    let bits = if i.is_signed() { a ^ a.shift_right(top, true) } else { a };
    let zeros = bits.leading_zeros().to_width(32);
    let found = if i.has("shiftamt") { zeros } else { zeros.like(top) - zeros };
    i.result(found.unless(bits.eq(0), -1))
}

fn find_nth(i: &Instr) -> Lowered {
    let [mask, base, offset] = i.sources()?;
    // Searching downwards is searching the mirror image upwards.
    let (downwards, bit) = (offset.is_negative(), i.b.word(1) << (base & 31));
    let mirrored = |bits| Val::unless(bits, downwards, bits.apply(Intrinsic::ReverseBits));
    let candidates =
        (mirrored(mask) & -mirrored(bit)).unless(offset.eq(0), mask & bit).unless(base.gt(31), 0);
    let wanted = offset.abs().max(1, false);
    // Bisect for the longest run of low bits that holds fewer candidates than are wanted.
    let position = [16, 8, 4, 2, 1].into_iter().fold(i.b.word(0), |position, step| {
        let below = (candidates & low_bits(mask, position + step)).apply(Intrinsic::CountOnes);
        position.unless(below.lt(wanted), position + step)
    });
    let too_few = candidates.apply(Intrinsic::CountOnes).lt(wanted);
    i.result(position.unless(downwards, position ^ 31).unless(too_few, -1))
}

/// The lowest `length` bits of `value`, extended to its whole width.
fn extend<'a>(value: Val<'a>, length: Val<'a>, signed: bool) -> Val<'a> {
    if !signed {
        return value & low_bits(value, length);
    }
    let spare = length.like(value.ty.width()) - length.min(value.ty.width(), false);
    shift_right(shift_left(value, spare), spare, true)
}

/// The position and the length of a bit field. Only the 32-bit forms cut them to a byte.
fn field<'a>(i: &Instr, position: Val<'a>, length: Val<'a>) -> (Val<'a>, Val<'a>) {
    if i.ty().bits() == 32 { (position & 0xff, length & 0xff) } else { (position, length) }
}

fn extract_field(i: &Instr) -> Lowered {
    let [a, position, length] = i.sources()?;
    let (position, length) = field(i, position, length);
    i.result(extend(shift_right(a, position, i.is_signed()), length, i.is_signed()))
}

fn insert_field(i: &Instr) -> Lowered {
    let [inserted, base, position, length] = i.sources()?;
    let (position, length) = field(i, position, length);
    let mask = shift_left(low_bits(base, length), position);
    i.result(base & !mask | shift_left(inserted, position) & mask)
}

fn wrapped<'a>(i: &Instr, amount: Val<'a>) -> Val<'a> {
    if i.has("wrap") { amount & 31 } else { amount }
}

fn make_mask(i: &Instr) -> Lowered {
    let [position, length] = i.sources()?.map(|amount| wrapped(i, amount));
    i.result(shift_left(low_bits(length, length), position))
}

fn extend_field(i: &Instr) -> Lowered {
    let [a, length] = i.sources()?;
    i.result(extend(a, wrapped(i, length), i.is_signed()))
}

/// The selectors that each mode of `prmt` stands for, by the low two bits of its operand.
const PERMUTE_MODES: [(&str, [u16; 4]); 6] = [
    ("f4e", [0x3210, 0x4321, 0x5432, 0x6543]),
    ("b4e", [0x5670, 0x6701, 0x7012, 0x0123]),
    ("rc8", [0x0000, 0x1111, 0x2222, 0x3333]),
    ("ecl", [0x3210, 0x3211, 0x3222, 0x3333]),
    ("ecr", [0x0000, 0x1110, 0x2210, 0x3210]),
    ("rc16", [0x1010, 0x3232, 0x1010, 0x3232]),
];

fn permute_bytes(i: &Instr) -> Lowered {
    const LOW_BITS: u32 = 0x0101_0101;
    let [a, b, mut nibbles] = i.sources()?;
    if let Some(selectors) = i.pick(&PERMUTE_MODES) {
        let table =
            selectors.iter().rev().fold(0, |table, &selector| table << 16 | u64::from(selector));
        nibbles = (i.b.constant(Ty::I64, table) >> ((nibbles & 3) << 4).to_width(64)).to_width(32);
    }
    // AMD's selector has a byte where NVIDIA's has a nibble.
    let halves = nibbles & 0xff | (nibbles & 0xff00) << 8;
    let selector = halves | halves << 4;
    let bytes = i.b.call(Intrinsic::PermuteBytes, Ty::I32, [b, a, selector & (7 * LOW_BITS)]);
    let wants_sign = selector >> 3 & LOW_BITS;
    let signs = (bytes >> 7 & wants_sign) * 0xff;
    i.result(bytes & !(wants_sign * 0xff) | signs)
}
