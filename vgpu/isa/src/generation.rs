//! The families of chips that share an instruction set.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Generation {
    Gfx9,
    Gfx90a,
    Gfx942,
    Gfx10_1,
    Gfx10_3,
    Gfx11,
    Gfx12,
}

impl Generation {
    /// Of a wave in a compute kernel.
    pub fn lanes(self) -> usize {
        if self < Self::Gfx10_1 { 64 } else { 32 }
    }
}
