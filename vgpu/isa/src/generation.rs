//! The families of chips that differ in their machine code.

/// In the order of their descent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Generation {
    /// GCN5, as in gfx906.
    Gfx9,
    /// CDNA2.
    Gfx90a,
    /// CDNA3.
    Gfx942,
    /// RDNA1.
    Gfx10_1,
    /// RDNA2.
    Gfx10_3,
    /// RDNA3.
    Gfx11,
    /// RDNA4.
    Gfx12,
}

impl Generation {
    pub const ALL: [Self; 7] = [
        Self::Gfx9,
        Self::Gfx90a,
        Self::Gfx942,
        Self::Gfx10_1,
        Self::Gfx10_3,
        Self::Gfx11,
        Self::Gfx12,
    ];

    pub const fn is_gfx9(self) -> bool {
        matches!(self, Self::Gfx9 | Self::Gfx90a | Self::Gfx942)
    }

    /// The lanes of a wave. RDNA has waves of 64 too, which compute kernels do not use.
    pub const fn lanes(self) -> usize {
        if self.is_gfx9() { 64 } else { 32 }
    }
}
