//! Dense matrices. A vector is one with a single column.

use library_common::handle::Shared;
use library_common::kernel::{Array, Val};
use library_common::{Object, Out, Raw, Result, Type, ensure, enumeration, object, parameters};

use crate::handle::Operation;

enumeration!(Order { Columns = 1, Rows = 2 });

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
object!(Dense, InvalidValue);

impl Dense {
    pub(crate) fn vector(size: i64, address: u64, ty: Type) -> Self {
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

    pub(crate) fn after(mut self, operation: Operation) -> Self {
        if operation != Operation::None {
            self.size.reverse();
            self.order = if self.order == Order::Rows { Order::Columns } else { Order::Rows };
        }
        Self { conjugate: operation == Operation::Adjoint, ..self }
    }
}

impl DenseView {
    pub fn at(self, batch: Val, row: Val, column: Val) -> Array {
        let (fast, slow) = if self.order == Order::Columns { (row, column) } else { (column, row) };
        Array { address: self.address, ty: self.ty }
            .from(self.stride * batch + self.leading * slow + fast)
    }

    pub fn get(self, batch: Val, row: Val, column: Val) -> Val {
        self.at(batch, row, column).get(0).conj_if(self.conjugate)
    }
}

pub fn create(
    out: Out<Raw>,
    rows: i64,
    columns: i64,
    leading: i64,
    address: u64,
    ty: Type,
    order: Order,
) -> Result {
    ensure(
        rows >= 0
            && columns >= 0
            && leading >= if order == Order::Columns { rows } else { columns },
    )?;
    out.set(
        Dense { size: [rows, columns], leading, order, ..Dense::vector(0, address, ty) }.register(),
    )
}

pub fn create_vector(out: Out<Raw>, size: i64, address: u64, ty: Type) -> Result {
    create(out, size, 1, size, address, ty, Order::Columns)
}

pub fn describe_vector(dense: Dense, size: Out<i64>, address: Out<Raw>, ty: Out<i32>) -> Result {
    size.set(dense.size[0])?;
    ty.set(dense.ty.code())?;
    values(dense, address)
}

#[rustfmt::skip]
pub fn describe(
    dense: Dense, rows: Out<i64>, columns: Out<i64>, leading: Out<i64>, address: Out<Raw>, ty: Out<i32>, order: Out<i32>,
) -> Result {
    columns.set(dense.size[1])?;
    leading.set(dense.leading)?;
    order.set(dense.order as i32)?;
    describe_vector(dense, rows, address, ty)
}

pub fn values(dense: Dense, out: Out<Raw>) -> Result {
    out.set(dense.address as Raw)
}

pub fn set_values(dense: Shared<Dense>, address: u64) -> Result {
    dense.lock().address = address;
    Ok(())
}

pub fn set_batch(dense: Shared<Dense>, batches: i32, stride: i64) -> Result {
    ensure(batches > 0 && stride >= 0)?;
    let mut dense = dense.lock();
    (dense.batches, dense.stride) = (batches, if batches > 1 { stride } else { 0 });
    Ok(())
}

pub fn batch(dense: Dense, batches: Out<i32>, stride: Out<i64>) -> Result {
    batches.set(dense.batches)?;
    stride.set(dense.stride)
}
