//! DPP in a wave of 64, where a lane may read the other half.

use super::operands::Source;
use crate::block::Builder;
use crate::wave::{LANES, hidden};
use std::array::from_fn;
use vgpu_isa::{Dpp, sgpr};

/// Returns the source, of `words` registers, as DPP rearranges it. Leaves the lanes that execute in
/// each half's [`hidden::ENABLED`].
pub fn gather(builder: &mut Builder, source: Source, words: usize, dpp: Dpp) -> Source {
    let from: [_; 2 * LANES] =
        from_fn(|lane| super::cross_lane::dpp_source(dpp.pattern, lane as u8));
    let allowed: u64 = (0..from.len())
        .map(|lane| {
            u64::from(dpp.row_mask >> (lane / 16) & dpp.bank_mask >> (lane / 4 % 4) & 1) << lane
        })
        .sum();
    // The encoding has room only for a vector register.
    let first = usize::from(source.register.unwrap_or(0));
    let (held, simd) = (builder.temporary(words), builder.settings.simd);
    builder.across_halves(|builder| {
        builder.update(move |wave| {
            let exec = wave.mask(sgpr::EXEC);
            let from = from.map(|other| other.filter(|other| exec >> other & 1 != 0));
            for word in 0..words {
                let values = wave.wide_register(first + word);
                let gathered =
                    from.map(|other| other.map_or(0, |other| values[usize::from(other)]));
                wave.set_wide_register(simd, held + word, &gathered, u64::MAX);
            }
            let runs = |other: Option<u8>| u64::from(other.is_some() || dpp.bound_control);
            let valid: u64 = (0..).zip(from).map(|(lane, other)| runs(other) << lane).sum();
            let enabled = exec & allowed & valid;
            wave.set_sgpr(hidden::ENABLED, enabled as u32);
            wave.half(LANES).set_sgpr(hidden::ENABLED, (enabled >> 32) as u32);
        })
    });
    Source { high: source.high, ..Source::vector(held) }
}
