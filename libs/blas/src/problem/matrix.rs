//! Operands. Transposing, slicing and broadcasting only change how a matrix is described.

use kernel_builder::{Step, Vector, constant_parameter, parameters};
use library_common::{Result, Type, ensure};

#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Operation {
    None,
    Transpose,
    Adjoint,
}

#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Fill {
    Lower,
    Upper,
}

#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Diagonal {
    Stored,
    Unit,
}

#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Side {
    Left,
    Right,
}
constant_parameter!(Fill, Diagonal);

impl Fill {
    pub fn transposed(self) -> Self {
        if self == Self::Lower { Self::Upper } else { Self::Lower }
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
        /// From one matrix of a batch to the next. This, the offset and the steps count elements.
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
