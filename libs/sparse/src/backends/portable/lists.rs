//! What an analysis keeps on the device.

use kernel_builder::Vector;
use library_common::{Buffer, Error, Result, Stream, Type};

use super::offsets;

/// A list on the device, with its memory.
pub struct Owned {
    pub list: Vector,
    _memory: Buffer,
}

impl Owned {
    pub fn new(ty: Type, count: i64) -> Result<Self> {
        let memory = Buffer::new(
            usize::try_from(count)?.checked_mul(ty.bytes()).ok_or(Error::OutOfMemory)?,
        )?;
        Ok(Self { list: Vector::dense(ty, memory.address), _memory: memory })
    }
}

/// Lists of integers on the device.
pub struct Lists<const N: usize> {
    pub lists: [Vector; N],
    _memory: Buffer,
}

impl<const N: usize> Lists<N> {
    pub fn new(stream: Stream, lists: [&[i32]; N]) -> Result<Self> {
        // The last integer keeps the copy from being empty.
        let memory = Buffer::of(stream, &[&lists.concat()[..], &[0]].concat())?;
        let mut next = Vector::dense(Type::I32, memory.address);
        let lists = lists.map(|list| {
            let rest = offsets::tail(next, list.len() as i64);
            std::mem::replace(&mut next, rest)
        });
        Ok(Self { lists, _memory: memory })
    }
}
