//! Eight bytes at a time. Short words of varying length otherwise cost a mispredicted branch each.

const ONES: u64 = 0x0101_0101_0101_0101;
const TOPS: u64 = 0x80 * ONES;

/// Text, with its first byte lowest.
#[derive(Clone, Copy)]
pub struct Eight(u64);

impl Eight {
    #[inline]
    pub fn at(bytes: &[u8], start: usize) -> Option<Self> {
        Some(Self(u64::from_le_bytes(*bytes.get(start..)?.first_chunk()?)))
    }

    /// The top bit of each byte that is `least` or more.
    #[inline]
    fn at_least(self, least: u8) -> u64 {
        (((self.0 | TOPS) - u64::from(least) * ONES) | self.0) & TOPS
    }

    #[inline]
    fn digits(self) -> u64 {
        self.at_least(b'0') & !self.at_least(b'9' + 1)
    }

    #[inline]
    pub fn before_digit(self) -> usize {
        self.digits().trailing_zeros() as usize / 8
    }

    #[inline]
    pub fn leading_digits(self) -> usize {
        (self.digits() ^ TOPS).trailing_zeros() as usize / 8
    }

    /// How many bytes precede a blank or a control character.
    #[inline]
    pub fn before_blank(self) -> usize {
        (self.at_least(b'!') ^ TOPS).trailing_zeros() as usize / 8
    }

    /// The first `count` bytes, of 1 to 8, moved to the top.
    #[inline]
    pub fn first(self, count: usize) -> u64 {
        self.0 << (64 - 8 * count)
    }

    /// The value of the first `count` bytes, which are digits.
    #[inline]
    pub fn number(self, count: usize) -> u64 {
        let ones = self.first(count) & (0x0f * ONES);
        let twos = (ones.wrapping_mul(10) + (ones >> 8)) & 0x00ff_00ff_00ff_00ff;
        let fours = (twos * 100 + (twos >> 16)) & 0x0000_ffff_0000_ffff;
        (fours * 10_000 + (fours >> 32)) & 0xffff_ffff
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_byte_is_classed_as_it_is_alone() {
        for byte in 0..=255u8 {
            let after = |first: u8| Eight::at(&[first, byte, 0, b'1', 0, 0, 0, 0], 0).unwrap();
            assert_eq!(after(0xff).before_digit() == 1, byte.is_ascii_digit());
            assert_eq!(after(b'9').leading_digits() == 2, byte.is_ascii_digit());
            assert_eq!(after(b'a').before_blank() == 1, byte <= b' ');
        }
        let digits = Eight::at(b"90817263", 0).unwrap();
        assert_eq!([1, 3, 8].map(|count| digits.number(count)), [9, 908, 90_817_263]);
    }
}
