//! Matrix multiply-accumulate (MMA), D = A × B + C, on the registers of a whole warp.
//!
//! In PTX's layout, a register of an operand (A or B) is one *tile*: 8 lines (rows of A, columns of
//! B) of 16 bytes, of which lane `4g + t` holds word `t` of line `g`. The target's own layout holds
//! 16 lines in a vector of registers, and is called *wide* here.

/// Lowering makes the first two, and the `matrix` pass the others. All lanes take part in each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Matrix {
    /// Loads a tile. If it is `transposed`, its lines are columns of 16-bit elements.
    Tile { rows: Rows, transposed: bool },
    /// Takes two tiles of A for each step along k, then one of B for each, then an accumulator of 16
    /// rows and 8 columns, and gives the new accumulator. A second B and accumulator may follow.
    Mma(OperandType, Accumulator),
    /// Takes an `Mma` that has a second B, and gives the new accumulator for that B.
    SecondHalf,

    /// Takes two tiles, and gives their 16 lines in the wide layout.
    WidenOperand(Side),
    /// Loads two tiles straight into the wide layout. It takes the arguments of both `Tile`s.
    LoadOperand { side: Side, rows: [Rows; 2], transposed: bool },
    /// Takes an accumulator of 8 or 16 columns, and gives it in the wide layout.
    WidenAccumulator(Accumulator),
    /// Takes the shared addresses of a lane's four elements in the first 8 rows of an accumulator, and
    /// gives the address of the first element that it holds in the wide layout.
    WidenAddress,
    /// Takes a wide accumulator, and gives its registers in PTX's layout.
    NarrowAccumulator(Accumulator),
    /// An MMA whose operands and accumulator are wide.
    WideMma(OperandType),
}

/// Where a tile's rows are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rows {
    /// At the shared addresses that the eight lanes from this one on give.
    InLanes(u8),
    /// At the shared addresses that every fourth lane gives, which are multiples of this many bytes.
    InQuads(u8),
    /// From an address on, with a stride in bytes.
    Strided,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    A,
    B,
}

/// The type of the elements of A and B.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OperandType {
    Half,
    Bfloat,
    Bytes { a_signed: bool, b_signed: bool },
}

impl OperandType {
    /// How many tiles hold the 16 values of k.
    pub fn steps(self) -> usize {
        match self {
            Self::Half | Self::Bfloat => 2,
            Self::Bytes { .. } => 1,
        }
    }
}

/// How PTX's registers hold the elements of C and D. The wide layout has 32 bits for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Accumulator {
    /// One in each register.
    Word,
    /// Two in each register, in half precision.
    Half,
}

impl Accumulator {
    /// For 16 rows and 8 columns.
    pub fn registers(self) -> usize {
        match self {
            Self::Word => 4,
            Self::Half => 2,
        }
    }
}
