//! The types of the kernels' data.

#[derive(Clone, Copy, PartialEq)]
pub enum Element {
    Word,
    Half,
    Bfloat,
    Float,
    Double,
}

impl Element {
    pub fn bytes(self) -> usize {
        match self {
            Self::Half | Self::Bfloat => 2,
            Self::Word | Self::Float => 4,
            Self::Double => 8,
        }
    }

    /// `count` elements that depend only on `seed`.
    pub fn random(self, count: usize, seed: usize) -> Vec<u8> {
        let mut state = seed as u64;
        let element = |_| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            let word = (state >> 32) as u32;
            let number = f64::from(word) / 2f64.powi(32);
            let single = u64::from((number as f32).to_bits());
            let bits = match self {
                Self::Word => word.into(),
                Self::Half => (single >> 13).saturating_sub(112 << 10),
                Self::Bfloat => single >> 16,
                Self::Float => single,
                Self::Double => number.to_bits(),
            };
            bits.to_le_bytes().into_iter().take(self.bytes())
        };
        (0..count).flat_map(element).collect()
    }

    /// Whether two results differ by no more than rounding and the choice of mathematics library.
    pub fn agree(self, ours: &[u8], theirs: &[u8]) -> bool {
        let number = |bytes: &[u8]| {
            let bits = bytes.iter().rev().fold(0, |all, &byte| all << 8 | u64::from(byte));
            let single = |bits: u64| f64::from(f32::from_bits(bits as u32));
            match self {
                Self::Word => bits as f64,
                Self::Half => {
                    single((bits & 0x8000) << 16 | (bits & 0x7fff) << 13) * 2f64.powi(112)
                }
                Self::Bfloat => single(bits << 16),
                Self::Float => single(bits),
                Self::Double => f64::from_bits(bits),
            }
        };
        let error = match self {
            Self::Word => 0.0,
            Self::Half | Self::Bfloat => 1e-2,
            Self::Float => 1e-3,
            Self::Double => 1e-10,
        };
        let [ours, theirs] = [ours, theirs].map(|bytes| bytes.chunks(self.bytes()).map(number));
        let largest = theirs.clone().fold(0f64, |most, value| most.max(value.abs()));
        largest > 0.0 && ours.zip(theirs).all(|(a, b)| (a - b).abs() <= error * largest)
    }
}
