//! The descriptors of sparse matrices and vectors.

use library_common::object::{HasHandle, RawHandle};
use library_common::{
    Enumeration, Error, Object, Out, OutAddress, Result, Shared, Type, Untyped, ensure, object,
};
use library_types::cusparse::*;

use super::arguments::IndexType;
use crate::problem::{Base, Diagonal, Fill, Format, Sparse};

object!(
    Sparse,
    InvalidValue,
    cusparseSpVecDescr_t,
    cusparseConstSpVecDescr_t,
    cusparseSpMatDescr_t,
    cusparseConstSpMatDescr_t
);

pub fn create<Raw: RawHandle>(
    format: Format,
    out: Out<Raw>,
    rows: i64,
    columns: i64,
    count: i64,
    offsets: u64,
    indices: u64,
    values: u64,
    offset_type: IndexType,
    index_type: IndexType,
    base: Base,
    ty: Type,
) -> Result
where
    Sparse: HasHandle<Raw>,
{
    let types = [offset_type.0, index_type.0, ty];
    Sparse::new(format, [rows, columns], count, [offsets, indices, values], types, base)?
        .register(out)
}

pub fn create_coo<Raw: RawHandle>(
    out: Out<Raw>,
    rows: i64,
    columns: i64,
    count: i64,
    row_list: u64,
    column_list: u64,
    values: u64,
    index: IndexType,
    base: Base,
    ty: Type,
) -> Result
where
    Sparse: HasHandle<Raw>,
{
    create(
        Format::Coo,
        out,
        rows,
        columns,
        count,
        row_list,
        column_list,
        values,
        index,
        index,
        base,
        ty,
    )
}

pub fn create_vector<Raw: RawHandle>(
    out: Out<Raw>,
    size: i64,
    count: i64,
    indices: u64,
    values: u64,
    index: IndexType,
    base: Base,
    ty: Type,
) -> Result
where
    Sparse: HasHandle<Raw>,
{
    ensure(count <= size)?;
    create_coo(out, size, 1, count, indices, 0, values, index, base, ty)
}

#[rustfmt::skip]
pub fn describe_vector(
    sparse: Sparse, size: Out<i64>, count: Out<i64>, first: OutAddress, values: OutAddress,
    first_type: Out<cusparseIndexType_t>, base: Out<cusparseIndexBase_t>, ty: Out<cudaDataType>,
) -> Result {
    size.set(sparse.size[0])?;
    count.set(sparse.count)?;
    first.set(sparse.addresses[0])?;
    values.set(sparse.addresses[2])?;
    first_type.set(IndexType(sparse.types[0]).code())?;
    base.set(sparse.base.to_c())?;
    ty.set(sparse.types[2].code())
}

pub fn describe_coo(
    sparse: Sparse,
    rows: Out<i64>,
    columns: Out<i64>,
    count: Out<i64>,
    first: OutAddress,
    second: OutAddress,
    values: OutAddress,
    first_type: Out<cusparseIndexType_t>,
    base: Out<cusparseIndexBase_t>,
    ty: Out<cudaDataType>,
) -> Result {
    columns.set(sparse.size[1])?;
    second.set(sparse.addresses[1])?;
    describe_vector(sparse, rows, count, first, values, first_type, base, ty)
}

pub fn describe(
    sparse: Sparse,
    rows: Out<i64>,
    columns: Out<i64>,
    count: Out<i64>,
    first: OutAddress,
    second: OutAddress,
    values: OutAddress,
    first_type: Out<cusparseIndexType_t>,
    second_type: Out<cusparseIndexType_t>,
    base: Out<cusparseIndexBase_t>,
    ty: Out<cudaDataType>,
) -> Result {
    second_type.set(IndexType(sparse.types[1]).code())?;
    describe_coo(sparse, rows, columns, count, first, second, values, first_type, base, ty)
}

pub fn set_pointers(
    format: Format,
    sparse: Shared<Sparse>,
    first: u64,
    second: u64,
    values: u64,
) -> Result {
    let mut sparse = sparse.lock();
    ensure(sparse.format == format).map(|()| sparse.addresses = [first, second, values])
}

pub fn values(sparse: Sparse, out: OutAddress) -> Result {
    out.set(sparse.addresses[2])
}

pub fn set_values(sparse: Shared<Sparse>, address: u64) -> Result {
    sparse.lock().addresses[2] = address;
    Ok(())
}

pub fn base(sparse: Sparse, out: Out<cusparseIndexBase_t>) -> Result {
    out.set(sparse.base.to_c())
}

pub fn format(sparse: Sparse, out: Out<cusparseFormat_t>) -> Result {
    out.set(sparse.format.to_c())
}

pub fn size(sparse: Sparse, rows: Out<i64>, columns: Out<i64>, count: Out<i64>) -> Result {
    rows.set(sparse.size[0])?;
    columns.set(sparse.size[1])?;
    count.set(sparse.count)
}

pub fn batch(sparse: Sparse, out: Out<i32>) -> Result {
    out.set(sparse.batches)
}

pub fn set_batch(sparse: Shared<Sparse>, batches: i32, offsets: i64, entries: i64) -> Result {
    ensure(batches > 0 && offsets >= 0 && entries >= 0)?;
    let mut sparse = sparse.lock();
    (sparse.batches, sparse.strides) =
        (batches, if batches > 1 { [offsets, entries, entries] } else { [0; 3] });
    Ok(())
}

pub fn set_coo_batch(sparse: Shared<Sparse>, batches: i32, stride: i64) -> Result {
    set_batch(sparse, batches, stride, stride)
}

pub unsafe fn set_attribute(
    sparse: Shared<Sparse>,
    which: cusparseSpMatAttribute_t,
    value: Untyped,
    bytes: usize,
) -> Result {
    ensure(bytes == size_of::<cusparseFillMode_t>())?;
    match which {
        CUSPARSE_SPMAT_FILL_MODE => sparse.lock().triangle.fill = Fill::from_c(value.get()?)?,
        CUSPARSE_SPMAT_DIAG_TYPE => {
            sparse.lock().triangle.diagonal = Diagonal::from_c(value.get()?)?
        }
        _ => return Err(Error::InvalidValue),
    }
    Ok(())
}

pub unsafe fn attribute(
    sparse: Sparse,
    which: cusparseSpMatAttribute_t,
    out: Untyped,
    bytes: usize,
) -> Result {
    ensure(bytes == size_of::<cusparseFillMode_t>())?;
    match which {
        CUSPARSE_SPMAT_FILL_MODE => out.set(sparse.triangle.fill.to_c()),
        CUSPARSE_SPMAT_DIAG_TYPE => out.set(sparse.triangle.diagonal.to_c()),
        _ => Err(Error::InvalidValue),
    }
}
