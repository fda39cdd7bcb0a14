//! Operations on the tiles of matrices. A register of a factor is one *tile*: 8 lines (rows of A,
//! columns of B) of 16 bytes, of which lane `4g + t` holds word `t` of line `g`.

/// Lowering makes the first two, and the matrix pass the others. All lanes take part in each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Matrix {
    /// Loads a tile. If it is `transposed`, its lines are columns of 16-bit elements.
    Tile { rows: Rows, transposed: bool },
    /// Takes two tiles of A for each step along k, then one of B for each, then the sums of 16 rows
    /// and 8 columns, and gives the new sums. Another B and its sums may follow.
    Product(Factors, Sums),
    /// The new sums for the other B of a product.
    SecondHalf,

    /// Takes two tiles, and gives their 16 lines in AMD's layout.
    WidenFactor(Side),
    /// Likewise, by loading them. It takes the arguments of both.
    LoadFactor { side: Side, rows: [Rows; 2], transposed: bool },
    /// Takes the sums of 8 or 16 columns, and gives them in AMD's layout.
    Widen(Sums),
    /// The reverse.
    Narrow(Sums),
    /// A product in AMD's layout.
    Wmma(Factors),
}

/// Where a tile's rows are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rows {
    /// At the shared addresses that the eight lanes from this one on give.
    InLanes(u8),
    /// From an address on, with a stride in bytes.
    Strided,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    A,
    B,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Factors {
    Half,
    Bfloat,
    /// With whether A and B are signed.
    Bytes {
        signed: [bool; 2],
    },
}

impl Factors {
    /// How many tiles hold the 16 values of k.
    pub fn steps(self) -> usize {
        if matches!(self, Self::Bytes { .. }) { 1 } else { 2 }
    }
}

/// How registers hold sums. AMD's layout always has 32 bits for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sums {
    Word,
    /// Two in half precision.
    Half,
}

impl Sums {
    /// For 16 rows and 8 columns.
    pub fn registers(self) -> usize {
        if self == Self::Half { 2 } else { 4 }
    }
}
