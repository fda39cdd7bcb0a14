//! Tensor and filter descriptors.

use library_common::handle::Shared;
use library_common::{Argument, List, Out, Result, Type, ensure, object, unsupported};

const TYPES: [(i32, Type); 8] = [
    (0, Type::F32),
    (1, Type::F64),
    (2, Type::F16),
    (3, Type::I8),
    (4, Type::I32),
    (6, Type::U8),
    (9, Type::Bf16),
    (10, Type::I64),
];

/// `cudnnDataType_t`.
#[derive(Clone, Copy)]
pub struct DataType(pub(crate) Type);

impl DataType {
    pub(crate) fn new(code: i32) -> Result<Self> {
        match TYPES.iter().find(|row| row.0 == code) {
            Some(row) => Ok(Self(row.1)),
            None => unsupported(format_args!("the cudnnDataType_t {code}")),
        }
    }

    pub(crate) fn code(self) -> i32 {
        TYPES.iter().find(|row| row.1 == self.0).map_or(0, |row| row.0)
    }
}

impl Argument<i32> for DataType {
    unsafe fn from_raw(code: i32) -> Result<Self> {
        Self::new(code)
    }
}

/// The axes are the batch, the channels, then those of space, however they are stored.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Tensor {
    pub(crate) ty: Type,
    pub(crate) sizes: Vec<i64>,
    pub(crate) strides: Vec<i64>,
}
object!(Tensor, InvalidValue);

impl Default for Tensor {
    fn default() -> Self {
        Self { ty: Type::F32, sizes: Vec::new(), strides: Vec::new() }
    }
}

pub(crate) const MOST_AXES: usize = 8;

impl Tensor {
    pub(crate) fn new(ty: Type, sizes: Vec<i64>, strides: Vec<i64>) -> Result<Self> {
        ensure((1..=MOST_AXES).contains(&sizes.len()) && sizes.len() == strides.len())?;
        ensure(sizes.iter().all(|&size| size > 0) && strides.iter().all(|&stride| stride >= 0))?;
        let tensor = Self { ty, sizes, strides };
        ensure(tensor.elements() < 1 << 48 && tensor.extent() < 1 << 48).map(|()| tensor)
    }

    pub(crate) fn packed(ty: Type, sizes: Vec<i64>, channels_last: bool) -> Result<Self> {
        let mut order: Vec<_> = (0..sizes.len()).collect();
        if channels_last && sizes.len() > 2 {
            order[1..].rotate_left(1);
        }
        let (mut strides, mut stride) = (vec![0; sizes.len()], 1_i64);
        for axis in order.into_iter().rev() {
            (strides[axis], stride) = (stride, stride.saturating_mul(sizes[axis]));
        }
        Self::new(ty, sizes, strides)
    }

    /// An axis of size 1 may have any stride.
    pub(crate) fn is_packed(&self, channels_last: bool) -> bool {
        Self::packed(self.ty, self.sizes.clone(), channels_last).is_ok_and(|packed| {
            (0..self.sizes.len())
                .all(|axis| self.sizes[axis] == 1 || self.strides[axis] == packed.strides[axis])
        })
    }

    pub(crate) fn elements(&self) -> i64 {
        self.sizes.iter().fold(1, |count: i64, &size| count.saturating_mul(size))
    }

    /// The elements from the first to the last.
    pub(crate) fn extent(&self) -> i64 {
        self.sizes.iter().zip(&self.strides).fold(1, |all: i64, (size, stride)| {
            all.saturating_add((size - 1).saturating_mul(*stride))
        })
    }
}

pub(crate) fn read(list: &List<i32>, count: i32) -> Result<Vec<i64>> {
    ensure((1..=MOST_AXES as i32).contains(&count))?;
    Ok(list.read(count as usize)?.into_iter().map(i64::from).collect())
}

pub(crate) fn write(list: &List<i32>, room: i32, values: &[i64]) -> Result {
    list.fill(room.try_into()?, values.iter().map(|&value| value as i32))
}

pub(crate) fn write_4d(outs: [Out<i32>; 4], values: &[i64]) -> Result {
    ensure(values.len() == 4)?;
    outs.iter().zip(values).try_for_each(|(out, &value)| out.set(value as i32))
}

fn set_packed(
    tensor: &Shared<Tensor>,
    format: i32,
    DataType(ty): DataType,
    sizes: Vec<i64>,
) -> Result {
    if format == 2 {
        return unsupported("channels in vectors");
    }
    ensure(matches!(format, 0 | 1))?;
    Tensor::packed(ty, sizes, format == 1).map(|new| *tensor.lock() = new)
}

pub fn set(
    tensor: Shared<Tensor>,
    format: i32,
    ty: DataType,
    rank: i32,
    sizes: List<i32>,
) -> Result {
    set_packed(&tensor, format, ty, read(&sizes, rank)?)
}

pub fn set_4d(
    tensor: Shared<Tensor>,
    format: i32,
    ty: DataType,
    n: i64,
    c: i64,
    h: i64,
    w: i64,
) -> Result {
    set_packed(&tensor, format, ty, vec![n, c, h, w])
}

pub fn set_filter(
    tensor: Shared<Tensor>,
    ty: DataType,
    format: i32,
    rank: i32,
    sizes: List<i32>,
) -> Result {
    set(tensor, format, ty, rank, sizes)
}

pub fn set_filter_4d(
    tensor: Shared<Tensor>,
    ty: DataType,
    format: i32,
    k: i64,
    c: i64,
    h: i64,
    w: i64,
) -> Result {
    set_4d(tensor, format, ty, k, c, h, w)
}

pub fn set_strided(
    tensor: Shared<Tensor>,
    ty: DataType,
    rank: i32,
    sizes: List<i32>,
    strides: List<i32>,
) -> Result {
    Tensor::new(ty.0, read(&sizes, rank)?, read(&strides, rank)?).map(|new| *tensor.lock() = new)
}

#[rustfmt::skip]
pub fn set_4d_strided(
    tensor: Shared<Tensor>, ty: DataType, n: i64, c: i64, h: i64, w: i64, n_stride: i64, c_stride: i64, h_stride: i64, w_stride: i64,
) -> Result {
    Tensor::new(ty.0, vec![n, c, h, w], vec![n_stride, c_stride, h_stride, w_stride]).map(|new| *tensor.lock() = new)
}

pub fn describe(
    tensor: Tensor,
    room: i32,
    ty: Out<i32>,
    rank: Out<i32>,
    sizes: List<i32>,
    strides: List<i32>,
) -> Result {
    ty.set(DataType(tensor.ty).code())?;
    rank.set(tensor.sizes.len() as i32)?;
    write(&sizes, room, &tensor.sizes)?;
    write(&strides, room, &tensor.strides)
}

#[rustfmt::skip]
pub fn describe_4d(
    tensor: Tensor, ty: Out<i32>, n: Out<i32>, c: Out<i32>, h: Out<i32>, w: Out<i32>,
    n_stride: Out<i32>, c_stride: Out<i32>, h_stride: Out<i32>, w_stride: Out<i32>,
) -> Result {
    ty.set(DataType(tensor.ty).code())?;
    write_4d([n, c, h, w], &tensor.sizes)?;
    write_4d([n_stride, c_stride, h_stride, w_stride], &tensor.strides)
}

fn describe_layout(filter: &Tensor, ty: Out<i32>, format: Out<i32>) -> Result {
    ty.set(DataType(filter.ty).code())?;
    format.set(i32::from(Tensor::packed(filter.ty, filter.sizes.clone(), false)? != *filter))
}

pub fn describe_filter(
    filter: Tensor,
    room: i32,
    ty: Out<i32>,
    format: Out<i32>,
    rank: Out<i32>,
    sizes: List<i32>,
) -> Result {
    describe_layout(&filter, ty, format)?;
    rank.set(filter.sizes.len() as i32)?;
    write(&sizes, room, &filter.sizes)
}

#[rustfmt::skip]
pub fn describe_filter_4d(
    filter: Tensor, ty: Out<i32>, format: Out<i32>, k: Out<i32>, c: Out<i32>, h: Out<i32>, w: Out<i32>,
) -> Result {
    describe_layout(&filter, ty, format)?;
    write_4d([k, c, h, w], &filter.sizes)
}

pub fn bytes(tensor: Tensor, out: Out<u64>) -> Result {
    out.set(tensor.extent() as u64 * tensor.ty.bytes() as u64)
}
