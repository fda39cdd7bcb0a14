//! Operands. Transposing, slicing and broadcasting only change how a matrix is described.

use library_common::kernel::{Array, Step, Val, Vector, or_zero};
use library_common::{Result, Type, constant_parameter, ensure, enumeration, parameters};

enumeration!(Operation { None = 0, Transpose = 1, Adjoint = 2 });
enumeration!(Fill { Lower = 0, Upper = 1 });
enumeration!(Diagonal { Stored = 0, Unit = 1 });
enumeration!(Side { Left = 0, Right = 1 });

impl Fill {
    pub fn transposed(self) -> Self {
        if self == Self::Lower { Self::Upper } else { Self::Lower }
    }

    pub fn has(self, row: Val, column: Val) -> Val {
        if self == Self::Lower { row.ge(column) } else { row.le(column) }
    }
}

/// What a matrix has outside the triangle that is stored.
#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Rest {
    Zero,
    /// The diagonal is then all ones.
    Identity,
    Mirrored,
    /// The diagonal is then real.
    Conjugated,
}
constant_parameter!(Rest);

impl From<Diagonal> for Rest {
    fn from(diagonal: Diagonal) -> Self {
        if diagonal == Diagonal::Unit { Self::Identity } else { Self::Zero }
    }
}

/// How the matrices of a batch are found.
#[derive(Clone, Copy)]
pub enum Batch {
    Strided(i64),
    /// The address is that of an array of addresses.
    Listed,
}

pub const SINGLE: Batch = Batch::Strided(0);

parameters! {
    #[derive(Copy)]
    Matrix => MatrixView {
        ty: Type,
        address: u64,
        is_listed: bool,
        /// Like the three below, in elements.
        stride: i64,
        offset: i64,
        /// To the next row, and to the next column.
        steps: [Step; 2],
        conjugate: bool,
        triangle: Option<(Fill, Rest)>,
    }
}

/// BLAS walks a vector with a negative step from its far end.
pub fn vector(ty: Type, address: u64, step: i64, length: i64) -> Vector {
    let first = step.min(0).wrapping_mul(1 - length.max(1));
    Vector { ty, address: ty.offset(address, first), step: Step(step) }
}

impl Matrix {
    pub fn new(ty: Type, address: u64, steps: [i64; 2], batch: Batch) -> Self {
        let (is_listed, stride) = match batch {
            Batch::Strided(stride) => (false, stride),
            Batch::Listed => (true, 0),
        };
        let steps = steps.map(Step);
        Self { ty, address, is_listed, stride, offset: 0, steps, conjugate: false, triangle: None }
    }

    /// A column-major operand, whose size after `operation` is given.
    pub fn operand(
        (ty, address, leading, batch): (Type, u64, i64, Batch),
        operation: Operation,
        [rows, columns]: [i64; 2],
    ) -> Result<Self> {
        let stored_rows = if operation == Operation::None { rows } else { columns };
        ensure(rows >= 0 && columns >= 0 && leading >= stored_rows.max(1))?;
        Ok(Self::new(ty, address, [1, leading], batch).after(operation))
    }

    pub fn plain(ty: Type, address: u64, leading: i64, size: [i64; 2]) -> Result<Self> {
        Self::operand((ty, address, leading, SINGLE), Operation::None, size)
    }

    /// A vector, as a matrix whose columns are all the same.
    pub fn column((ty, address, step, batch): (Type, u64, i64, Batch), length: i64) -> Self {
        let offset = step.min(0).wrapping_mul(1 - length.max(1));
        Self { offset, ..Self::new(ty, address, [step, 0], batch) }
    }

    pub fn transposed(mut self) -> Self {
        self.steps.reverse();
        self.triangle = self.triangle.map(|(fill, rest)| (fill.transposed(), rest));
        self
    }

    pub fn conjugated_if(self, wanted: bool) -> Self {
        Self { conjugate: self.conjugate ^ (wanted && self.ty.is_complex()), ..self }
    }

    pub fn after(self, operation: Operation) -> Self {
        match operation {
            Operation::None => self,
            _ => self.transposed().conjugated_if(operation == Operation::Adjoint),
        }
    }

    pub fn of_triangle(self, fill: Fill, rest: Rest) -> Self {
        Self { triangle: Some((fill, rest)), ..self }
    }

    /// The part that starts at an element.
    pub fn from(self, row: i64, column: i64) -> Self {
        Self { offset: self.offset + row * self.steps[0].0 + column * self.steps[1].0, ..self }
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
