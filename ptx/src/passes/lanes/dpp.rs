//! DPP, which moves data within rows of 16 lanes as an instruction reads its operand. Every target has
//! these patterns.

use crate::ir::lanes::WARP_SIZE;
use crate::ir::{Intrinsic, Ty, Val};

/// DPP controls: lane `i` of a row reads lane `i + n` or `i - n`.
pub const ROW_AHEAD: u32 = 0x100;
pub const ROW_BEHIND: u32 = 0x110;
/// A bit for each row, or for each bank of four lanes in a row.
pub const ALL: u32 = 0xf;

/// Moves `word` within rows. Lanes with no source, or outside `banks`, keep `old`.
pub fn update<'b>(old: Option<Val<'b>>, word: Val<'b>, control: u32, banks: u32) -> Val<'b> {
    let (b, [control, rows, banks]) = (word.b, [control, ALL, banks].map(|bits| word.b.word(bits)));
    let args = [old.unwrap_or(b.word(0)), word, control, rows, banks, b.truth(old.is_none())];
    b.call(Intrinsic::Dpp, Ty::I32, args)
}

/// The control by which each lane reads lane `source_of(lane)`, if all groups of four do alike.
pub fn within_quads(source_of: impl Fn(u32) -> u32) -> Option<u32> {
    (0..WARP_SIZE)
        .all(|lane| source_of(lane) == lane & !3 | (source_of(lane % 4) % 4))
        .then(|| (0..4).map(|lane| source_of(lane) << (2 * lane)).sum())
}

/// See [`Lanes::Quad`](crate::ir::Lanes::Quad).
pub fn quad(word: Val, position: u32) -> Val {
    update(None, word, position * 0b0101_0101, ALL)
}

/// See [`Lanes::Exchange`](crate::ir::Lanes::Exchange).
pub fn exchange<'b>(kept: Val<'b>, sent: Val<'b>, distance: u32, upper: bool) -> Val<'b> {
    let upper_banks = if distance == 4 { 0b1010 } else { 0b1100 };
    let (control, banks) =
        if upper { (ROW_BEHIND, upper_banks) } else { (ROW_AHEAD, ALL ^ upper_banks) };
    update(Some(kept), sent, control + distance, banks)
}
