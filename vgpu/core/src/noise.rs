//! Seeded randomness, for scheduling and for memory that nobody has written yet.

/// SplitMix64.
#[derive(Clone, Copy, Debug)]
pub struct Random(pub u64);

impl Random {
    #[inline(always)]
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, limit: usize) -> usize {
        (self.bits() % limit as u64) as usize
    }

    /// Fills `words` with values that differ from each other. Cheap enough to run for every wave.
    pub(crate) fn fill(&mut self, words: &mut [u32]) {
        let bits = self.bits();
        let (mut value, stride) = (bits as u32, (bits >> 32) as u32 | 1);
        for word in words {
            *word = value;
            value = value.wrapping_add(stride);
        }
    }
}
