//! Fixed patterns of exchange on GCN and CDNA. None reaches from one half of a wave into the other.

use super::dpp::{self, ALL};
use crate::ir::lanes::WARP_SIZE;
use crate::ir::{Intrinsic, Val};

/// The DPP controls by which lane `i` reads lane `i ^ n`: two mirrors, and a rotation by half a row.
const DPP_XORS: [(u32, u32); 3] = [(7, 0x141), (15, 0x140), (8, 0x128)];

/// Gives each lane the word of lane `source_of(lane)`, if some instruction has that pattern.
pub fn permute(word: Val, source_of: impl Fn(u32) -> u32) -> Option<Val> {
    if let Some(control) = dpp::within_quads(&source_of) {
        return Some(dpp::update(None, word, control, ALL));
    }
    let (last, flipped) = (WARP_SIZE - 1, source_of(0));
    let kept = source_of(last) ^ flipped;
    (0..WARP_SIZE).all(|lane| source_of(lane) == lane & kept ^ flipped).then(|| {
        match DPP_XORS.iter().find(|&&(xor, _)| kept == last && xor == flipped) {
            Some(&(_, control)) => dpp::update(None, word, control, ALL),
            None => word.apply_with(Intrinsic::Swizzle, kept | flipped << 10),
        }
    })
}
