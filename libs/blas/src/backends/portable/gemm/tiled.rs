//! BLAS's matrices as the operands of [`tiled_gemm`].

use kernel_builder::{Array, Size, Val, alignment, parameters};
use library_common::{Queue, Result};
use tiled_gemm::{Access, Factors, Index, LONGEST_RUN, Operand, Place};

use crate::problem::{Matrix, Product};

parameters! {
    /// A, or the transpose of B.
    #[derive(Copy)]
    Factor => FactorView {
        matrix: Matrix,
        /// In bytes.
        steps: [Size; 2],
    }
}

parameters! {
    Pair => PairView {
        factors: [Factor; 2],
        k: i32,
    }
}

impl Factor {
    fn new(matrix: Matrix, size: [i64; 2]) -> (Self, Access) {
        let (ty, steps) = (matrix.ty, matrix.steps.map(|step| step.0));
        let bytes = steps.map(|step| step.wrapping_mul(ty.bytes() as i64));
        // An offset of 32 bits cannot be negative.
        let span = |axis: usize| match bytes[axis] {
            ..0 => i64::MAX,
            step => step.saturating_mul(size[axis]),
        };
        let extent = span(0).saturating_add(span(1));
        let along = if steps[0] == 1 { Index::Line } else { Index::K };
        let width = matrix.width(along as usize, size[along as usize]);
        let runs = size.map(|size| alignment(LONGEST_RUN, [size]));
        let factor = Self { matrix, steps: bytes.map(|step| Size::offset(step, extent)) };
        (factor, Access { ty, along, width, runs, coordinates: 0 })
    }
}

impl Operand for FactorView {
    fn array(&self) -> Array {
        self.matrix.array()
    }

    fn place(&self, index: Index, value: Val) -> Place {
        Place { index: value, offset: self.step(index) * value, coordinates: Vec::new() }
    }

    fn step(&self, index: Index) -> Val {
        let step = self.steps[index as usize];
        match self.matrix.steps[index as usize].is_one {
            true => Val::int(self.matrix.ty.bytes()).to(step.ty),
            false => step,
        }
    }

    fn load(&self, at: Array, count: usize, [row, column]: [Val; 2]) -> Vec<Val> {
        if self.matrix.triangle.is_some() {
            return vec![self.matrix.get(row, column)];
        }
        at.get_packed(count).iter().map(|value| value.conj_if(self.matrix.conjugate)).collect()
    }
}

impl Factors for PairView {
    fn member(&self, batch: Val) -> ([impl Operand; 2], Val) {
        (self.factors.map(|it| FactorView { matrix: it.matrix.member(batch), ..it }), self.k)
    }
}

pub fn multiply(queue: &Queue, product: &Product) -> Result {
    let &Product { size: [m, n, k], a, b, output, .. } = product;
    let (a, b) = (Factor::new(a, [m, k]), Factor::new(b.transposed(), [n, k]));
    let pair = Pair { factors: [a.0, b.0], k: k as i32 };
    tiled_gemm::multiply("gemm", queue, super::shape(product), [a.1, b.1], &pair, &output)
}
