//! Where each problem runs. What is not here has only our own kernels, in [`portable`].

pub mod portable;
pub mod rocm;

use library_common::{Attempt, Queue, Result, Scalar};
use portable::{gemm, solve};
use rocm::{hipblaslt, rocblas};

use crate::problem::{Diagonal, Factors, Fill, Matrix, Operation, Output, Product, Triangle};

/// What the back ends keep for one handle.
#[derive(Clone, Default)]
pub struct Context {
    pub queue: Queue,
    pub rocblas: rocblas::State,
}

impl Context {
    pub fn multiply(&self, mut product: Product) -> Result {
        if !product.prepare()? {
            return Ok(());
        }
        self.multiply_on_rocblas(&product)?.or_else(|| gemm::multiply(&self.queue, &product))
    }

    /// As `multiply`, but tries hipBLASLt first.
    pub fn multiply_fused(&self, mut product: Product) -> Result {
        if !product.prepare()? {
            return Ok(());
        }
        hipblaslt::multiply(self.queue.stream, &product, self.queue.offered)?
            .or_else(|| self.multiply(product))
    }

    /// rocBLAS has no epilogues, so a kernel of ours applies them to its result.
    fn multiply_on_rocblas(&self, product: &Product) -> Result<Attempt> {
        let (stream, output) = (self.queue.stream, product.output);
        let bare = Output { bias: None, before: None, activation: None, ..output };
        let attempt = self.rocblas.multiply(stream, &Product { output: bare, ..*product })?;
        if attempt == Attempt::Queued && output.has_epilogue() {
            let [alpha, beta] = [0.0, 1.0].map(|value| Scalar::real(output.alpha.ty(), value));
            let output = Output { alpha, beta, c: Some(output.d), ..output };
            gemm::epilogue(stream, &Product { output, ..*product })?;
        }
        Ok(attempt)
    }

    /// Replaces B by the X of `a X = alpha B`. Halving leaves nearly all the work to products.
    pub fn solve(
        &self,
        a: Triangle,
        [m, n, batches]: [i64; 3],
        alpha: Scalar,
        b: Matrix,
    ) -> Result {
        const DIRECT: i64 = 16;
        if m <= DIRECT {
            return solve::substitute(self.queue.stream, a, [m, n, batches], alpha, b);
        }
        let half = (m / 2 + DIRECT - 1) / DIRECT * DIRECT;
        let mut parts = [(0, half), (half, m - half)];
        if a.fill == Fill::Upper {
            parts.reverse();
        }
        let [(first, first_rows), (second, second_rows)] = parts;
        let corner = |at| Triangle { matrix: a.matrix.from(at, at), ..a };
        let (solved, rest) = (b.from(first, 0), b.from(second, 0));
        let [minus, one] = [-1.0, 1.0].map(|value| Scalar::real(b.ty, value));
        self.solve(corner(first), [first_rows, n, batches], alpha, solved)?;
        let (size, between) = ([second_rows, n, first_rows], a.matrix.from(second, first));
        self.multiply(Product::new(size, minus, between, solved, alpha, rest).times(batches))?;
        self.solve(corner(second), [second_rows, n, batches], one, rest)
    }

    /// Replaces B by the X of `operation(A) X = B`, given the factors of A.
    pub fn solve_factored(
        &self,
        factors: Factors,
        operation: Operation,
        b: Matrix,
        columns: i64,
    ) -> Result {
        let triangle =
            |fill, diagonal| Triangle { matrix: factors.matrix, fill, diagonal }.after(operation);
        let lower = triangle(Fill::Lower, Diagonal::Unit);
        let upper = triangle(Fill::Upper, Diagonal::Stored);
        let size = [factors.n.into(), columns, factors.count.into()];
        let solve = |triangle| self.solve(triangle, size, Scalar::real(b.ty, 1.0), b);
        let permute = |backwards| solve::permute(self.queue.stream, factors, b, columns, backwards);
        if operation == Operation::None {
            permute(false)?;
            solve(lower)?;
            solve(upper)
        } else {
            solve(upper)?;
            solve(lower)?;
            permute(true)
        }
    }

    /// `singular` gets where each matrix first has a pivot of 0.
    pub fn invert(&self, factors: Factors, inverse: Matrix, singular: u64) -> Result {
        let (Factors { matrix, n, count, .. }, stream) = (factors, self.queue.stream);
        solve::identity(stream, n.into(), count.into(), inverse)?;
        self.solve_factored(factors, Operation::None, inverse, n.into())?;
        solve::find_singular(stream, matrix, [n, count], singular)
    }
}
