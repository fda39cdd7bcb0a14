//! A product in the form that both of ROCm's libraries take.

use library_common::{Scalar, Type, ensure};

use crate::problem::{Matrix, Operation, Output, Product};

/// A matrix as ROCm's libraries take it.
#[derive(Clone, Copy)]
pub struct Operand {
    pub operation: Operation,
    pub address: u64,
    pub leading: i32,
    pub stride: i64,
}

impl Operand {
    fn new(matrix: Matrix, rows: i64, columns: i64, is_listed: bool) -> Option<Self> {
        let [down, across] = matrix.steps.map(|step| step.0);
        let (operation, leading) = match matrix.conjugate {
            false if down == 1 && across >= rows.max(1) => (Operation::None, across),
            _ if across != 1 || down < columns.max(1) => return None,
            false => (Operation::Transpose, down),
            true => (Operation::Adjoint, down),
        };
        ensure(matrix.triangle.is_none() && matrix.is_listed == is_listed).ok()?;
        ensure(!is_listed || matrix.offset == 0).ok()?;
        let address = matrix.ty.offset(matrix.address, matrix.offset);
        Some(Self { operation, address, leading: leading.try_into().ok()?, stride: matrix.stride })
    }

    /// A, B, C and D, if the product is one of plain column-major matrices.
    pub fn all(product: &Product) -> Option<[Self; 4]> {
        let &Product { size: [m, n, k], a, b, output, .. } = product;
        let Output { alpha, beta, c, d, scales: [None, None], triangle: None, .. } = output else {
            return None;
        };
        let c = c.unwrap_or(d);
        let scalars_agree =
            alpha.is_on_device() == beta.is_on_device() && alpha.ty() == product.compute;
        ensure(k > 0 && scalars_agree && c.ty == d.ty).ok()?;
        let [a, b, c, d] = [(a, m, k), (b, k, n), (c, m, n), (d, m, n)]
            .map(|(matrix, rows, columns)| Self::new(matrix, rows, columns, d.is_listed));
        Some([a?, b?, c?, d?])
            .filter(|[.., c, d]| c.operation == Operation::None && d.operation == Operation::None)
    }
}

/// Sums in half precision lose more on AMD's GPUs than on NVIDIA's, so we widen them where we can.
pub fn widened(mut product: Product) -> Product {
    if let (Scalar::Host(Type::F16, alpha), Scalar::Host(_, beta)) =
        (product.output.alpha, product.output.beta)
    {
        [product.output.alpha, product.output.beta] =
            [alpha, beta].map(|value| Scalar::Host(Type::F32, value));
        product.compute = Type::F32;
    }
    product
}
