//! The descriptors of dense matrices and vectors.

use library_common::object::{HasHandle, RawHandle};
use library_common::{Enumeration, Object, Out, OutAddress, Result, Shared, Type, ensure, object};
use library_types::cusparse::*;

use crate::problem::{Dense, Order};

object!(
    Dense,
    InvalidValue,
    cusparseDnVecDescr_t,
    cusparseConstDnVecDescr_t,
    cusparseDnMatDescr_t,
    cusparseConstDnMatDescr_t
);

pub fn create<Raw: RawHandle>(
    out: Out<Raw>,
    rows: i64,
    columns: i64,
    leading: i64,
    address: u64,
    ty: Type,
    order: Order,
) -> Result
where
    Dense: HasHandle<Raw>,
{
    Dense::new([rows, columns], leading, address, ty, order)?.register(out)
}

pub fn create_vector<Raw: RawHandle>(out: Out<Raw>, size: i64, address: u64, ty: Type) -> Result
where
    Dense: HasHandle<Raw>,
{
    create(out, size, 1, size, address, ty, Order::Columns)
}

pub fn describe_vector(
    dense: Dense,
    size: Out<i64>,
    address: OutAddress,
    ty: Out<cudaDataType>,
) -> Result {
    size.set(dense.size[0])?;
    ty.set(dense.ty.code())?;
    values(dense, address)
}

pub fn describe(
    dense: Dense,
    rows: Out<i64>,
    columns: Out<i64>,
    leading: Out<i64>,
    address: OutAddress,
    ty: Out<cudaDataType>,
    order: Out<cusparseOrder_t>,
) -> Result {
    columns.set(dense.size[1])?;
    leading.set(dense.leading)?;
    order.set(dense.order.to_c())?;
    describe_vector(dense, rows, address, ty)
}

pub fn values(dense: Dense, out: OutAddress) -> Result {
    out.set(dense.address)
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
