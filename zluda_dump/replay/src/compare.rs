//! Comparing a replay's memory with the capture's.

use std::fmt;

use serde::Serialize;

/// Where a replay's results first depart from the capture's.
#[derive(Debug, PartialEq, Serialize)]
pub struct Difference {
    /// Such as "the variable total".
    pub place: String,
    /// Of the first byte that differs.
    pub offset: usize,
    /// The aligned 4-byte word that holds that byte.
    pub expected: u32,
    pub found: u32,
    /// In this place.
    pub words_differing: usize,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { place, offset, expected, found, words_differing } = self;
        let [theirs, ours] = [*expected, *found].map(f32::from_bits);
        write!(
            f,
            "first difference at offset {offset} of {place}\n\
             expected {expected:#010x}, found {found:#010x} (as floats, {theirs:e} and {ours:e}); \
             words that differ there: {words_differing}"
        )
    }
}

pub fn compare(
    place: impl FnOnce() -> String,
    expected: &[u8],
    found: &[u8],
    float_ulps: u32,
) -> Option<Difference> {
    let word = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
    // A small integer is not a normal float, so it must always be exact.
    let agree = |a: u32, b: u32| {
        let [x, y] = [a, b].map(f32::from_bits);
        a == b || (x.is_normal() && y.is_normal() && a.abs_diff(b) <= float_ulps)
    };
    let pairs = expected.chunks(4).map(word).zip(found.chunks(4).map(word)).enumerate();
    let mut differing = pairs.filter(|&(_, (expected, found))| !agree(expected, found));
    let (index, (expected, found)) = differing.next()?;
    Some(Difference {
        place: place(),
        offset: 4 * index + (expected ^ found).trailing_zeros() as usize / 8,
        expected,
        found,
        words_differing: 1 + differing.count(),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_floats_get_the_tolerance() {
        let first_difference = |expected: [u32; 2], found: [u32; 2], ulps| {
            let [expected, found] =
                [expected, found].map(|words| words.map(u32::to_le_bytes).concat());
            super::compare(String::new, &expected, &found, ulps).map(|difference| difference.offset)
        };
        let one = 1f32.to_bits();
        assert_eq!(first_difference([7, one], [7, one], 0), None);
        assert_eq!(first_difference([7, one], [7, one + 2], 2), None);
        assert_eq!(first_difference([7, one], [7, one + 3], 2), Some(4));
        assert_eq!(first_difference([7, one], [8, one], 2), Some(0));
        assert_eq!(first_difference([7, one], [7, one | 1 << 31], 2), Some(7));
    }
}
