//! The work that calls ask for.

mod dense;
mod options;
mod sparse;

pub use dense::*;
use kernel_builder::parameters;
use library_common::{Result, Scalar, Type, ensure};
pub use options::*;
pub use sparse::*;

/// `C = alpha A B + beta C`.
pub struct Product {
    /// Of A and of B.
    pub operations: [Operation; 2],
    pub scalars: [Scalar; 2],
    pub a: Sparse,
    pub b: Dense,
    pub c: Dense,
    /// Whether the program described B and C as vectors.
    pub has_vectors: bool,
}

impl Product {
    /// A and B after their operations.
    pub fn factors(&self) -> (Sparse, Dense) {
        (self.a.after(self.operations[0]), self.b.after(self.operations[1]))
    }

    pub fn check(&self) -> Result {
        let ((a, b), c) = (self.factors(), self.c);
        ensure(a.size[1] == b.size[0] && c.size == [a.size[0], b.size[1]])?;
        ensure([a.batches, b.batches].iter().all(|&batches| batches == 1 || batches == c.batches))
    }
}

/// Finding the X of `A X = alpha B`, for a triangular A.
pub struct System {
    pub operation: Operation,
    /// None if B and X are vectors.
    pub b_operation: Option<Operation>,
    pub alpha: Scalar,
    /// B and X.
    pub sides: [Dense; 2],
}

impl System {
    /// Whether an element of X may lie on an element of B other than its own.
    pub fn overwrites_b(&self) -> bool {
        let (b, x) =
            (self.sides[0].after(self.b_operation.unwrap_or(Operation::None)), self.sides[1]);
        let (read, written) = (b.extent(), x.extent());
        read.start.max(written.start) < read.end.min(written.end)
            && (b.address, b.order, b.leading) != (x.address, x.order, x.leading)
    }
}

/// `C = alpha A B + beta C`, all in CSR form. C has the pattern of the product, before and after.
pub struct SparseProduct {
    pub alpha: Scalar,
    /// None if it is 0.
    pub beta: Option<Scalar>,
    pub factors: [Sparse; 2],
}

parameters! {
    /// What replaces a pivot whose modulus is below the tolerance.
    #[derive(Copy)]
    Boost => BoostView {
        tolerance: Scalar,
        value: Scalar,
    }
}

/// From CSR to CSC, with 32-bit indices.
#[derive(Clone, Copy)]
pub struct Transposition {
    pub size: [i32; 2],
    pub count: i32,
    pub base: Base,
    pub ty: Type,
    pub action: Action,
    /// The offsets, the indices and the values.
    pub from: [u64; 3],
    pub to: [u64; 3],
}

parameters! {
    /// The elements of a dense matrix or the entries of a CSR one that are larger than a threshold.
    #[derive(Copy)]
    Selection => SelectionView {
        rows: i64,
        dense: Option<Dense>,
        sparse: Option<Sparse>,
        threshold: Scalar,
    }
}

impl Selection {
    pub fn of_dense(dense: Dense, threshold: Scalar) -> Self {
        Self { rows: dense.size[0], dense: Some(dense), sparse: None, threshold }
    }

    pub fn of_sparse(sparse: Sparse, threshold: Scalar) -> Self {
        Self { rows: sparse.size[0], dense: None, sparse: Some(sparse), threshold }
    }

    pub fn nonzeros(dense: Dense) -> Self {
        Self::of_dense(dense, Scalar::real(dense.ty.wide().real(), 0.0))
    }
}

parameters! {
    /// Systems with three or five diagonals. Each right side is replaced by its solution.
    Banded => BandedView {
        ty: Type,
        rows: i64,
        systems: i64,
        /// From the lowest to the highest. Each has an element for every row.
        diagonals: Vec<u64>,
        /// In the diagonals, from one row to the next and from one system to the next.
        steps: [i64; 2],
        sides: u64,
        side_steps: [i64; 2],
    }
}
