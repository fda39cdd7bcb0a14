//! Reading operands and writing results, inside a kernel.

use kernel_builder::{Array, Val, or_zero, when};
use library_common::Type;

use crate::problem::{Activation, Fill, MatrixView, OutputView, Rest, each_matrix};

impl Fill {
    pub fn has(self, row: Val, column: Val) -> Val {
        if self == Self::Lower { row.ge(column) } else { row.le(column) }
    }
}

impl MatrixView {
    /// One matrix of the batch.
    pub fn member(self, index: Val) -> Self {
        let first = match self.is_listed {
            true => Array { address: self.address, ty: Type::I64 }.get(index),
            false => self.array().from(self.stride * index).address,
        };
        Self { address: first + self.offset * self.ty.bytes(), ..self }
    }

    pub fn transposed(mut self) -> Self {
        self.steps.reverse();
        self.triangle = self.triangle.map(|(fill, rest)| (fill.transposed(), rest));
        self
    }

    fn array(self) -> Array {
        Array { address: self.address, ty: self.ty }
    }

    pub fn at(self, row: Val, column: Val) -> Array {
        self.array().from(self.steps[0].value * row).from(self.steps[1].value * column)
    }

    pub fn get(self, row: Val, column: Val) -> Val {
        let stored = |row, column| self.at(row, column).get(0).conj_if(self.conjugate);
        let Some((fill, rest)) = self.triangle else { return stored(row, column) };
        let inside = fill.has(row, column);
        if matches!(rest, Rest::Zero | Rest::Identity) {
            let value = or_zero(inside, self.ty.wide(), || stored(row, column));
            let one = Val::constant(value.ty, 1.0);
            return if rest == Rest::Zero { value } else { row.eq(column).select(one, value) };
        }
        let value = stored(inside.select(row, column), inside.select(column, row));
        match rest {
            Rest::Conjugated => {
                row.eq(column).select(value.re(), inside.select(value, value.conj_if(true)))
            }
            _ => value,
        }
    }

    pub fn set(self, row: Val, column: Val, value: Val) {
        self.at(row, column).set(0, value);
    }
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
