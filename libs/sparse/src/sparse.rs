//! Sparse matrices. A sparse vector is a matrix of coordinates that has only the first list.

use library_common::handle::Shared;
use library_common::kernel::{Array, Val, repeat};
use library_common::{
    Argument, Error, Object, Out, Raw, Result, Type, Untyped, ensure, enumeration, object,
    parameters, unsupported,
};

use crate::handle::Operation;

enumeration!(Format { Csr = 1, Csc = 2, Coo = 3 });

/// `cusparseIndexType_t`.
pub struct IndexType(Type);

impl Argument<i32> for IndexType {
    unsafe fn from_raw(code: i32) -> Result<Self> {
        match code {
            1 => unsupported("indices of 16 bits"),
            2 => Ok(Self(Type::I32)),
            3 => Ok(Self(Type::I64)),
            _ => Err(Error::InvalidValue),
        }
    }
}

/// rocSPARSE numbers them in the same way.
pub(crate) fn index_code(ty: Type) -> i32 {
    if ty == Type::I32 { 2 } else { 3 }
}

parameters! {
    #[derive(Copy)]
    Sparse => SparseView {
        format: Format,
        size: [i64; 2],
        count: i64,
        /// The offsets or the rows, the other indices, and the values.
        addresses: [u64; 3],
        types: [Type; 3],
        base: i32,
        conjugate: bool,
        batches: i32,
        strides: [i64; 3],
        /// The fill mode and the type of diagonal, for triangular solves.
        attributes: [i32; 2],
    }
}
object!(Sparse, InvalidValue);

impl Sparse {
    pub(crate) fn new(
        format: Format,
        size: [i64; 2],
        count: i64,
        addresses: [u64; 3],
        types: [Type; 3],
        base: i32,
    ) -> Result<Self> {
        ensure(size[0] >= 0 && size[1] >= 0 && count >= 0 && matches!(base, 0 | 1))?;
        Ok(Self {
            format,
            size,
            count,
            addresses,
            types,
            base,
            conjugate: false,
            batches: 1,
            strides: [0; 3],
            attributes: [0; 2],
        })
    }

    pub(crate) fn after(mut self, operation: Operation) -> Self {
        if operation != Operation::None {
            self.size.reverse();
            match self.format {
                Format::Csr => self.format = Format::Csc,
                Format::Csc => self.format = Format::Csr,
                Format::Coo => self.addresses.swap(0, 1),
            }
        }
        Self { conjugate: operation == Operation::Adjoint, ..self }
    }
}

/// How many of the first `length` elements of a sorted array are below `value`.
pub(crate) fn count_below(sorted: Array, length: Val, value: Val) -> Val {
    let [low, rest] = [Val::zero(Type::I64), length.to(Type::I64)].map(Val::variable);
    let bits = Val::int(64) - Val::of(Type::I32, format_args!("clz.b64"), format_args!("{rest}"));
    repeat(bits, |_| {
        library_common::kernel::when(rest.gt(0), || {
            let (half, is_below) = (rest / 2, sorted.get(low + rest / 2).lt(value));
            low.set(is_below.select(low + half + 1, low));
            rest.set(is_below.select(rest - half - 1, half));
        });
    });
    low
}

impl SparseView {
    pub fn array(self, which: usize, batch: Val) -> Array {
        Array { address: self.addresses[which], ty: self.types[which] }
            .from(self.strides[which] * batch)
    }

    pub fn index(self, which: usize, batch: Val, at: Val) -> Val {
        self.array(which, batch).get(at) - self.base
    }

    pub fn value(self, batch: Val, entry: Val) -> Val {
        self.array(2, batch).get(entry).conj_if(self.conjugate)
    }

    /// The row and the column of an entry.
    pub fn place(self, batch: Val, entry: Val) -> [Val; 2] {
        let (minor, by_columns) = (self.index(1, batch, entry), self.format == Format::Csc);
        let major = match self.format {
            Format::Coo => self.index(0, batch, entry),
            _ => {
                count_below(
                    self.array(0, batch),
                    self.size[usize::from(by_columns)],
                    entry + self.base + 1,
                ) - 1
            }
        };
        if by_columns { [minor, major] } else { [major, minor] }
    }
}

#[rustfmt::skip]
pub fn create(
    format: Format, out: Out<Raw>, rows: i64, columns: i64, count: i64, offsets: u64, indices: u64, values: u64,
    offset_type: IndexType, index_type: IndexType, base: i32, ty: Type,
) -> Result {
    let types = [offset_type.0, index_type.0, ty];
    out.set(Sparse::new(format, [rows, columns], count, [offsets, indices, values], types, base)?.register())
}

#[rustfmt::skip]
pub fn create_coo(
    out: Out<Raw>, rows: i64, columns: i64, count: i64, row_list: u64, column_list: u64, values: u64,
    IndexType(index): IndexType, base: i32, ty: Type,
) -> Result {
    create(Format::Coo, out, rows, columns, count, row_list, column_list, values, IndexType(index), IndexType(index), base, ty)
}

#[rustfmt::skip]
pub fn create_vector(
    out: Out<Raw>, size: i64, count: i64, indices: u64, values: u64, index: IndexType, base: i32, ty: Type,
) -> Result {
    ensure(count <= size)?;
    create_coo(out, size, 1, count, indices, 0, values, index, base, ty)
}

#[rustfmt::skip]
pub fn describe_vector(
    sparse: Sparse, size: Out<i64>, count: Out<i64>, first: Out<Raw>, values: Out<Raw>,
    first_type: Out<i32>, base: Out<i32>, ty: Out<i32>,
) -> Result {
    size.set(sparse.size[0])?;
    count.set(sparse.count)?;
    first.set(sparse.addresses[0] as Raw)?;
    values.set(sparse.addresses[2] as Raw)?;
    first_type.set(index_code(sparse.types[0]))?;
    base.set(sparse.base)?;
    ty.set(sparse.types[2].code())
}

#[rustfmt::skip]
pub fn describe_coo(
    sparse: Sparse, rows: Out<i64>, columns: Out<i64>, count: Out<i64>, first: Out<Raw>, second: Out<Raw>,
    values: Out<Raw>, first_type: Out<i32>, base: Out<i32>, ty: Out<i32>,
) -> Result {
    columns.set(sparse.size[1])?;
    second.set(sparse.addresses[1] as Raw)?;
    describe_vector(sparse, rows, count, first, values, first_type, base, ty)
}

#[rustfmt::skip]
pub fn describe(
    sparse: Sparse, rows: Out<i64>, columns: Out<i64>, count: Out<i64>, first: Out<Raw>, second: Out<Raw>,
    values: Out<Raw>, first_type: Out<i32>, second_type: Out<i32>, base: Out<i32>, ty: Out<i32>,
) -> Result {
    second_type.set(index_code(sparse.types[1]))?;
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

pub fn values(sparse: Sparse, out: Out<Raw>) -> Result {
    out.set(sparse.addresses[2] as Raw)
}

pub fn set_values(sparse: Shared<Sparse>, address: u64) -> Result {
    sparse.lock().addresses[2] = address;
    Ok(())
}

pub fn base(sparse: Sparse, out: Out<i32>) -> Result {
    out.set(sparse.base)
}

pub fn format(sparse: Sparse, out: Out<i32>) -> Result {
    out.set(sparse.format as i32)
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

pub fn set_attribute(sparse: Shared<Sparse>, which: i32, value: Untyped, bytes: u64) -> Result {
    ensure(bytes == 4 && matches!(which, 0 | 1) && matches!(value.get()?, 0 | 1))?;
    sparse.lock().attributes[which as usize] = value.get()?;
    Ok(())
}

pub fn attribute(sparse: Sparse, which: i32, out: Untyped, bytes: u64) -> Result {
    ensure(bytes == 4 && matches!(which, 0 | 1))?;
    out.set(sparse.attributes[which as usize])
}
