//! A GPU's copy of a matrix that may be anywhere.

use library_common::{Buffer, Error, Result, Stream, Type, ensure};

use crate::problem::Operation;

/// A matrix of the program's, by columns.
#[derive(Clone, Copy)]
pub struct Given {
    ty: Type,
    address: u64,
    leading: i64,
    size: [i64; 2],
    is_transposed: bool,
}

impl Given {
    /// The size is that after the operation.
    pub fn new(
        ty: Type,
        address: u64,
        leading: i64,
        operation: Operation,
        mut size: [i64; 2],
    ) -> Result<Self> {
        let is_transposed = operation != Operation::None;
        if is_transposed {
            size.reverse();
        }
        ensure(leading >= size[0].max(1) && (address != 0 || size.contains(&0)))?;
        Ok(Self { ty, address, leading, size, is_transposed })
    }

    pub fn plain(ty: Type, address: u64, leading: i64, size: [i64; 2]) -> Result<Self> {
        Self::new(ty, address, leading, Operation::None, size)
    }

    /// The corner and the size are those after the operation.
    pub fn tile(self, mut corner: [i64; 2], mut size: [i64; 2]) -> Self {
        if self.is_transposed {
            corner.reverse();
            size.reverse();
        }
        Self {
            address: self.ty.offset(self.address, corner[0] + corner[1] * self.leading),
            size,
            ..self
        }
    }

    /// Room on the current GPU for this, or for any of its tiles.
    pub fn room(self) -> Result<Staged> {
        let bytes = self
            .size
            .iter()
            .try_fold(self.ty.bytes(), |bytes, &size| bytes.checked_mul(size as usize));
        let memory = Buffer::new(bytes.ok_or(Error::OutOfMemory)?)?;
        Ok(Staged { address: memory.address, leading: self.size[0].max(1), _memory: memory })
    }

    pub unsafe fn staged(self) -> Result<Staged> {
        let staged = self.room()?;
        self.copy(true, &staged).map(|()| staged)
    }

    /// Queues a copy, to the GPU or from it.
    pub unsafe fn copy(self, is_to_gpu: bool, staged: &Staged) -> Result {
        let bytes = |elements: i64| elements as usize * self.ty.bytes();
        let (theirs, ours) =
            ((self.address, bytes(self.leading)), (staged.address, bytes(staged.leading)));
        let (to, from) = if is_to_gpu { (ours, theirs) } else { (theirs, ours) };
        match self.size {
            [0, _] | [_, 0] => Ok(()),
            [rows, columns] => Stream::default().copy_rows(to, from, bytes(rows), columns as usize),
        }
    }
}

pub struct Staged {
    pub address: u64,
    pub leading: i64,
    _memory: Buffer,
}
