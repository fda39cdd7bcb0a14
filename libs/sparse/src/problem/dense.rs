//! Dense matrices. A vector is one with a single column.

use std::ops::Range;

use kernel_builder::parameters;
use library_common::{Result, Type, ensure};

use super::options::{Operation, Order};

parameters! {
    #[derive(Copy)]
    Dense => DenseView {
        size: [i64; 2],
        leading: i64,
        address: u64,
        ty: Type,
        order: Order,
        conjugate: bool,
        batches: i32,
        stride: i64,
    }
}

impl Dense {
    pub fn vector(size: i64, address: u64, ty: Type) -> Self {
        let order = Order::Columns;
        Self {
            size: [size, 1],
            leading: size,
            address,
            ty,
            order,
            conjugate: false,
            batches: 1,
            stride: 0,
        }
    }

    pub fn new(size: [i64; 2], leading: i64, address: u64, ty: Type, order: Order) -> Result<Self> {
        ensure(size[0] >= 0 && size[1] >= 0 && leading >= size[usize::from(order == Order::Rows)])?;
        Ok(Self { size, leading, order, ..Self::vector(0, address, ty) })
    }

    /// The addresses from its first element to its last, in one matrix of a batch.
    pub fn extent(&self) -> Range<u64> {
        let [length, lines] =
            if self.order == Order::Columns { self.size } else { [self.size[1], self.size[0]] };
        let elements =
            if length == 0 || lines == 0 { 0 } else { (lines - 1) * self.leading + length };
        self.address..self.ty.offset(self.address, elements)
    }

    pub fn after(mut self, operation: Operation) -> Self {
        if operation != Operation::None {
            self.size.reverse();
            self.order = if self.order == Order::Rows { Order::Columns } else { Order::Rows };
        }
        Self { conjugate: operation == Operation::Adjoint, ..self }
    }
}
