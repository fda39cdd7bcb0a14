//! `D = f(alpha A B + beta C + bias)`, which every product becomes.

use kernel_builder::{constant_parameter, parameters};
use library_common::{Result, Scalar, Type, ensure, unsupported};

use super::matrix::{Fill, Matrix};

#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Activation {
    Relu,
    /// By the tanh approximation.
    Gelu,
}
constant_parameter!(Activation);

parameters! {
    /// What happens to each sum of products.
    #[derive(Copy)]
    Output => OutputView {
        alpha: Scalar,
        conjugates_alpha: bool,
        beta: Scalar,
        /// Factors of `alpha` and `beta` that vary over the result.
        scales: [Option<Matrix>; 2],
        /// None if the host knows that `beta` is 0.
        c: Option<Matrix>,
        bias: Option<Matrix>,
        /// Gets the values from before the activation.
        before: Option<Matrix>,
        activation: Option<Activation>,
        /// The only part that is written.
        triangle: Option<Fill>,
        real_diagonal: bool,
        d: Matrix,
    }
}

impl Output {
    pub fn new(alpha: Scalar, beta: Scalar, c: Matrix, d: Matrix) -> Self {
        Self {
            alpha,
            conjugates_alpha: false,
            beta,
            scales: [None; 2],
            c: (!beta.is(0.0)).then_some(c),
            bias: None,
            before: None,
            activation: None,
            triangle: None,
            real_diagonal: false,
            d,
        }
    }

    pub fn has_epilogue(&self) -> bool {
        self.bias.is_some() || self.before.is_some() || self.activation.is_some()
    }
}

/// The parts of an epilogue that serve training. Each is a kernel that follows the product.
#[derive(Clone, Copy, Default)]
pub struct Training {
    /// Gets a bit for each element of D, which says whether it is positive. A byte holds eight rows.
    pub mask: Option<Matrix>,
    /// D is multiplied by an activation's slope. ReLU's comes from such a mask, and GELU's from its input.
    pub slope: Option<(Activation, Matrix)>,
    /// A matrix, its size, and the vector that gets the sum of each of its rows.
    pub sums: Option<(Matrix, [i64; 2], Matrix)>,
}

/// Applies a change to each matrix of an [`Output`] or an [`OutputView`].
macro_rules! each_matrix {
    ($output:expr, $change:expr) => {{
        let mut output = $output;
        let others = [&mut output.c, &mut output.bias, &mut output.before];
        for matrix in output.scales.iter_mut().chain(others).flatten().chain([&mut output.d]) {
            *matrix = $change(*matrix);
        }
        output
    }};
}
pub(crate) use each_matrix;

#[derive(Clone, Copy)]
pub struct Product {
    /// The rows and columns of the result, and the length of each sum.
    pub size: [i64; 3],
    pub batches: i64,
    pub a: Matrix,
    pub b: Matrix,
    /// The narrowest type that the accumulators may have.
    pub compute: Type,
    pub output: Output,
}

/// The types of the accumulators, of A and B, and of the result.
const TYPES: [[Type; 3]; 13] = {
    use Type::*;
    [
        [F16, F16, F16],
        [I32, I8, I32],
        [I32, I8, I8],
        [F32, F16, F16],
        [F32, Bf16, Bf16],
        [F32, I8, F32],
        [F32, F16, F32],
        [F32, Bf16, F32],
        [F32, F32, F32],
        [F64, F64, F64],
        [C32, C32, C32],
        [C32, C16, C32],
        [C64, C64, C64],
    ]
};

impl Product {
    /// In place, in the type of the scalars.
    pub fn new(
        size: [i64; 3],
        alpha: Scalar,
        a: Matrix,
        b: Matrix,
        beta: Scalar,
        c: Matrix,
    ) -> Self {
        let compute = if a.ty.is_complex() { alpha.ty().complex() } else { alpha.ty() };
        Self { size, batches: 1, a, b, compute, output: Output::new(alpha, beta, c, c) }
    }

    pub fn times(self, batches: i64) -> Self {
        Self { batches, ..self }
    }

    /// The same product, with every matrix seen from its other side.
    pub fn transposed(self) -> Self {
        let [m, n, k] = self.size;
        let mut output = each_matrix!(self.output, Matrix::transposed);
        output.triangle = output.triangle.map(Fill::transposed);
        Self { size: [n, m, k], a: self.b.transposed(), b: self.a.transposed(), output, ..self }
    }

    pub fn types(&self) -> [Type; 3] {
        [self.compute, self.a.ty, self.output.d.ty]
    }

    pub fn check(&self) -> Result {
        ensure(self.batches >= 0 && self.size.iter().all(|&size| size >= 0))?;
        if self.a.ty != self.b.ty || !TYPES.contains(&self.types()) {
            let ([compute, a, d], b) = (self.types(), self.b.ty);
            return unsupported(format_args!(
                "{a:?} times {b:?} into {d:?}, computed as {compute:?}"
            ));
        }
        if self.size.iter().chain([&self.batches]).any(|&size| size > tiled_gemm::LARGEST) {
            return unsupported("a dimension of 2^31 or more");
        }
        Ok(())
    }

    /// Checks it, and says whether it has anything to do.
    pub fn prepare(&mut self) -> Result<bool> {
        self.check()?;
        if self.output.alpha.is(0.0) {
            self.size[2] = 0;
        }
        Ok(self.size[0] > 0 && self.size[1] > 0 && self.batches > 0)
    }
}
