//! Matrices of which only a band, or a packed triangle, is stored.

use kernel_builder::parameters;
use library_common::{Result, Type, ensure};

use super::matrix::{Fill, Operation, Rest};

parameters! {
    #[derive(Copy)]
    Compact => CompactView {
        ty: Type,
        address: u64,
        /// As it is stored, before any operation.
        size: [i64; 2],
        /// How many diagonals are stored below the main one, and above it.
        reach: [i64; 2],
        /// None if it is packed.
        leading: Option<i64>,
        triangle: Option<(Fill, Rest)>,
        is_transposed: bool,
        conjugate: bool,
    }
}

impl Compact {
    pub fn band(
        ty: Type,
        address: u64,
        leading: i64,
        size: [i64; 2],
        reach: [i64; 2],
    ) -> Result<Self> {
        ensure(
            size.iter().chain(&reach).all(|&count| count >= 0)
                && leading > reach[0].saturating_add(reach[1]),
        )?;
        let leading = Some(leading);
        Ok(Self {
            ty,
            address,
            size,
            reach,
            leading,
            triangle: None,
            is_transposed: false,
            conjugate: false,
        })
    }

    /// It has this many diagonals beside the main one, and this leading dimension, or else it is packed.
    pub fn triangle(
        ty: Type,
        address: u64,
        n: i64,
        band: Option<[i64; 2]>,
        fill: Fill,
        rest: Rest,
    ) -> Result<Self> {
        let [k, leading] = band.unwrap_or([n, i64::MAX]);
        let stored = Self::band(
            ty,
            address,
            leading,
            [n, n],
            if fill == Fill::Lower { [k, 0] } else { [0, k] },
        )?;
        Ok(Self { leading: band.map(|_| leading), triangle: Some((fill, rest)), ..stored })
    }

    pub fn after(self, operation: Operation) -> Self {
        Self {
            is_transposed: operation != Operation::None,
            conjugate: operation == Operation::Adjoint,
            ..self
        }
    }

    /// The rows and columns after its operation.
    pub fn shape(&self) -> [i64; 2] {
        if self.is_transposed { [self.size[1], self.size[0]] } else { self.size }
    }
}
