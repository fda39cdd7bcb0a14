//! The descriptor of a batch of sequences.

use library_common::{
    Enumeration, Error, List, MaybeOut, OutList, Result, Scalar, Shared, Untyped, ensure,
    enumeration, object, unsupported,
};
use library_types::cudnn::*;

use crate::api::arguments::DataType;
use crate::problem::recurrent::{Order, Sequences};

enumeration!(cudnnRNNDataLayout_t => Order {
    CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED => TimeMajor,
    CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED => Packed,
    CUDNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED => BatchMajor,
});

#[derive(Clone, Default)]
pub struct Descriptor(Option<Sequences>);
object!(Descriptor, InvalidValue, cudnnRNNDataDescriptor_t);

impl Descriptor {
    pub fn sequences(self) -> Result<Sequences> {
        self.0.ok_or(Error::InvalidValue)
    }
}

pub unsafe fn set(
    descriptor: Shared<Descriptor>,
    DataType(ty): DataType,
    order: Order,
    steps: i32,
    batch: i32,
    width: i32,
    lengths: List<i32>,
    fill: Untyped,
) -> Result {
    ensure(steps > 0 && batch > 0 && width > 0 && ty.is_float())?;
    let lengths = lengths.read(batch as usize)?;
    ensure(lengths.iter().all(|length| (0..=steps).contains(length)))?;
    ensure(order != Order::Packed || lengths.is_sorted_by(|a, b| a >= b))?;
    if i64::from(batch) * i64::from(steps) >= 1 << 30 {
        return unsupported("2^30 rows or more");
    }
    let fill = if fill.is_null() { Scalar::real(ty, 0.0) } else { Scalar::read(ty, fill, false)? };
    let (steps, width) = (steps.into(), width.into());
    descriptor.lock().0 = Some(Sequences { ty, order, steps, width, lengths, fill });
    Ok(())
}

pub unsafe fn describe(
    descriptor: Descriptor,
    ty: MaybeOut<cudnnDataType_t>,
    order: MaybeOut<cudnnRNNDataLayout_t>,
    steps: MaybeOut<i32>,
    batch: MaybeOut<i32>,
    width: MaybeOut<i32>,
    room: i32,
    lengths: OutList<i32>,
    fill: Untyped,
) -> Result {
    let it = descriptor.sequences()?;
    ty.set(DataType(it.ty).code());
    order.set(it.order.to_c());
    steps.set(it.steps as i32);
    batch.set(it.batch() as i32);
    width.set(it.width as i32);
    if !fill.is_null() {
        fill.out_list().fill(it.ty.bytes(), it.fill.bits().to_le_bytes())?;
    }
    if room == 0 {
        return Ok(());
    }
    ensure(i64::from(room) >= it.batch())?;
    lengths.fill(room as usize, it.lengths)
}
