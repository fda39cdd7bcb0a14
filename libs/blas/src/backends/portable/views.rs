//! Reading operands and writing results, inside a kernel.

use kernel_builder::{Array, Val, alignment, or_zero, when, when_all};
use library_common::Type;
use tiled_gemm::{Sink, WIDEST};

use crate::problem::{Activation, Fill, Matrix, MatrixView, Output, OutputView, Rest, each_matrix};

impl Fill {
    pub fn has(self, row: Val, column: Val) -> Val {
        if self == Self::Lower { row.ge(column) } else { row.le(column) }
    }
}

impl Matrix {
    /// How many neighbours one access can move, along an axis of this length.
    ///
    /// The host cannot see the addresses of a listed batch. NVIDIA asks programs to align them, and
    /// AMD's GPUs carry out the access even if they have not.
    pub fn width(self, axis: usize, length: i64) -> usize {
        if self.steps[axis].0 != 1 || self.triangle.is_some() || self.ty.is_complex() {
            return 1;
        }
        let first = if self.is_listed { 0 } else { self.address as i64 / self.ty.bytes() as i64 };
        let distances = [first, self.offset, self.stride, self.steps[1 - axis].0, length];
        alignment(WIDEST / self.ty.bytes(), distances)
    }
}

impl Output {
    /// How many of a column's sums it can take at once.
    pub fn width(&self, rows: i64) -> usize {
        let widths = [self.c, self.before, Some(self.d)].into_iter().flatten();
        let most = match self.d.ty {
            _ if self.triangle.is_some() => 1,
            Type::I8 => 4,
            _ => WIDEST,
        };
        widths.fold(most, |most, matrix| matrix.width(0, rows).min(most))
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

    pub fn array(self) -> Array {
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

    /// The elements from this one on, along the axis that has this [width](Matrix::width).
    pub fn get_run(self, row: Val, column: Val, width: usize) -> Vec<Val> {
        if width == 1 { vec![self.get(row, column)] } else { self.at(row, column).get_run(width) }
    }

    pub fn set(self, row: Val, column: Val, value: Val) {
        self.at(row, column).set(0, value);
    }
}

impl Sink for OutputView {
    type Place = Val;

    fn member(&self, batch: Val) -> Self {
        each_matrix!(*self, |matrix: MatrixView| matrix.member(batch))
    }

    fn place(&self, _: usize, index: Val) -> Val {
        index
    }

    fn store(&self, [&row, &column]: [&Val; 2], sums: &[Val]) {
        when_all(self.triangle.map(|fill| fill.has(row, column)), || {
            self.finish(row, column, sums)
        });
    }
}

impl OutputView {
    fn finish(&self, row: Val, column: Val, sums: &[Val]) {
        let scaled = |scalar: Val, by: Option<MatrixView>, index: usize| {
            by.map_or(scalar, |by| scalar * by.get(row + index, column))
        };
        let alpha = self.alpha.conj_if(self.conjugates_alpha);
        let product = |(index, &sum): (usize, &Val)| scaled(alpha, self.scales[0], index) * sum;
        let mut values: Vec<_> = sums.iter().enumerate().map(product).collect();
        if let Some(c) = self.c {
            when(self.beta.ne(0), || {
                for (index, old) in c.get_run(row, column, sums.len()).into_iter().enumerate() {
                    // C may hold anything where beta is 0.
                    let beta = scaled(self.beta, self.scales[1], index);
                    values[index]
                        .set(beta.ne(0).select(beta.fma(old, values[index]), values[index]));
                }
            });
        }
        if let Some(bias) = self.bias {
            for (index, value) in values.iter_mut().enumerate() {
                *value = *value + bias.get(row + index, column);
            }
        }
        if let Some(before) = self.before {
            before.at(row, column).set_run(&values);
        }
        let activate = |value: Val| match self.activation {
            None if self.real_diagonal => row.eq(column).select(value.re(), value),
            None => value,
            Some(Activation::Relu) => value.lt(0).select(Val::zero(value.ty), value),
            Some(Activation::Gelu) => value * super::training::gelu_gate(value),
        };
        self.d.at(row, column).set_run(&Vec::from_iter(values.into_iter().map(activate)));
    }
}
