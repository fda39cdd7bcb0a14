//! `D = f(alpha A B + beta C + bias)`, which every product becomes.

use library_common::kernel::{Val, or_zero, when};
use library_common::{Result, Scalar, Type, constant_parameter, ensure, parameters, unsupported};

use crate::handle::Handle;
use crate::matrix::{Fill, Matrix, MatrixView};
use crate::{gemm, rocblas};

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
        let c = (!beta.is(0.0)).then_some(c);
        let (conjugates_alpha, scales, bias, before, activation, triangle, real_diagonal) =
            Default::default();
        Self {
            alpha,
            conjugates_alpha,
            beta,
            scales,
            c,
            bias,
            before,
            activation,
            triangle,
            real_diagonal,
            d,
        }
    }

    pub fn has_epilogue(&self) -> bool {
        self.bias.is_some() || self.before.is_some() || self.activation.is_some()
    }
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

impl OutputView {
    pub fn member(self, index: Val) -> Self {
        each_matrix!(self, |matrix: MatrixView| matrix.member(index))
    }

    pub fn store(&self, row: Val, column: Val, sum: Val) {
        match self.triangle {
            Some(fill) => when(fill.has(row, column), || self.finish(row, column, sum)),
            None => self.finish(row, column, sum),
        }
    }

    fn finish(&self, row: Val, column: Val, sum: Val) {
        let scaled = |scalar: Val, by: Option<MatrixView>| {
            by.map_or(scalar, |by| scalar * by.get(row, column))
        };
        let mut value = scaled(self.alpha.conj_if(self.conjugates_alpha), self.scales[0]) * sum;
        if let Some(c) = self.c {
            // C may hold anything if beta is 0.
            let beta = scaled(self.beta, self.scales[1]);
            value = beta.fma(or_zero(beta.ne(0), c.ty.wide(), || c.get(row, column)), value);
        }
        if let Some(bias) = self.bias {
            value = value + bias.get(row, column);
        }
        if let Some(before) = self.before {
            before.set(row, column, value);
        }
        value = match self.activation {
            None if self.real_diagonal => row.eq(column).select(value.re(), value),
            None => value,
            Some(Activation::Relu) => value.lt(0).select(Val::zero(value.ty), value),
            Some(Activation::Gelu) => {
                // x (1 + tanh u) / 2 is x / (1 + exp(-2u)).
                let u =
                    (value * value * 0.044715 + 1) * value * (2.0 / std::f64::consts::PI).sqrt();
                value / ((u * -2).exp() + 1)
            }
        };
        self.d.set(row, column, value);
    }
}

#[derive(Clone, Copy)]
pub struct Product {
    /// The rows and columns of the result, and the length of each sum.
    pub size: [i64; 3],
    pub batches: i64,
    pub a: Matrix,
    pub b: Matrix,
    /// What the sums may be kept in.
    pub compute: Type,
    pub output: Output,
}

/// The types of the sums, of A and B, and of the result.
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

/// What a `cublasComputeType_t` means for a result of this type. Programs from before CUDA 11 pass a
/// `cudaDataType`. The "fast" ones allow less precision, which we need not use.
pub fn compute_type(code: i32, result: Type) -> Result<Type> {
    let real = match code {
        64 | 65 => Type::F16,
        68 | 69 | 74 | 75 | 77 | 78 => Type::F32,
        70 | 71 | 79 => Type::F64,
        72 | 73 => Type::I32,
        _ => Type::new(code)?,
    };
    Ok(if result.is_complex() { real.complex() } else { real })
}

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
        // The kernels count in 32 bits, and overshoot by a tile.
        if self
            .size
            .iter()
            .chain([&self.batches])
            .any(|&size| size > i64::from(i32::MAX) - (1 << 16))
        {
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

    pub fn run(mut self, handle: &Handle) -> Result {
        if !self.prepare()? {
            return Ok(());
        }
        let Output { alpha, d, .. } = self.output;
        let bare = Output { bias: None, before: None, activation: None, ..self.output };
        if !rocblas::multiply(handle, &Self { output: bare, ..self })? {
            return gemm::multiply(handle.stream, &self);
        }
        if !self.output.has_epilogue() {
            return Ok(());
        }
        let [alpha, beta] = [0.0, 1.0].map(|value| Scalar::real(alpha.ty(), value));
        let output = Output { alpha, beta, c: Some(d), ..self.output };
        gemm::epilogue(handle.stream, &Self { output, ..self })
    }
}
