//! Systems of equations.

use super::matrix::{Diagonal, Fill, Matrix, Operation};

/// A triangular matrix, as it is after its operation.
#[derive(Clone, Copy)]
pub struct Triangle {
    pub matrix: Matrix,
    pub fill: Fill,
    pub diagonal: Diagonal,
}

impl Triangle {
    pub fn after(self, operation: Operation) -> Self {
        let fill = if operation == Operation::None { self.fill } else { self.fill.transposed() };
        Self { matrix: self.matrix.after(operation), fill, ..self }
    }
}

/// A batch of square matrices that hold their LU factors, or will.
#[derive(Clone, Copy)]
pub struct Factors {
    pub matrix: Matrix,
    pub n: i32,
    /// None if rows are not exchanged.
    pub pivots: Option<u64>,
    pub count: i32,
}
