//! The program's device memory, as the host reads and writes it in the order of a stream.

use std::ptr::null_mut;

use bytemuck::Pod;
use cuda_base::loader::{Cuda, get};
use cuda_types::*;

use crate::error::{Code, Result, ensure, require};

#[derive(Clone, Copy)]
pub struct Memory<'a> {
    pub cuda: &'a Cuda,
    pub stream: CUstream,
}

/// Elements that are evenly spaced.
pub struct Strided {
    bytes: Vec<u8>,
    stride: usize,
}

impl Strided {
    pub fn at(&self, index: usize) -> &[u8] {
        &self.bytes[index * self.stride..]
    }

    pub fn get<T: Pod>(&self, index: usize) -> T {
        bytemuck::pod_read_unaligned(&self.at(index)[..size_of::<T>()])
    }
}

impl Memory<'_> {
    pub fn is_capturing(self) -> Result<bool> {
        // SAFETY: the result has room.
        let status = unsafe { get(|out| self.cuda.cuStreamIsCapturing(self.stream, out)) }?;
        Ok(status != CU_STREAM_CAPTURE_STATUS_NONE)
    }

    /// Refuses a call that must wait for the stream, if that is capturing and so runs nothing.
    pub fn allow_waiting(self) -> Result {
        let refusal = || Code::InvalidOperation.because("this call cannot be captured in a graph");
        require(!self.is_capturing()?, refusal)
    }

    /// Checks that both ends of a range are memory that the device can reach.
    pub fn check(self, what: &str, address: u64, bytes: usize) -> Result {
        let is_known = |address| {
            let (mut kind, attribute) = (0u32, CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
            // SAFETY: the result has room.
            unsafe { self.cuda.cuPointerGetAttribute((&raw mut kind).cast(), attribute, address) }
                .is_ok()
        };
        let last = address.checked_add((bytes as u64).saturating_sub(1));
        let holds = bytes == 0 || is_known(address) && last.is_some_and(is_known);
        ensure(holds, format_args!("{what} must be {bytes} bytes of device memory"))
    }

    pub fn synchronize(self) -> Result {
        // SAFETY: the driver looks the stream up.
        Ok(unsafe { self.cuda.cuStreamSynchronize(self.stream) }?)
    }

    pub fn read(self, what: &str, address: u64, count: usize) -> Result<Vec<u8>> {
        self.check(what, address, count)?;
        let mut bytes = vec![0u8; count];
        let to = if count == 0 { null_mut() } else { bytes.as_mut_ptr().cast() };
        // SAFETY: the bytes outlive the wait.
        unsafe { self.cuda.cuMemcpyDtoHAsync_v2(to, address, count, self.stream) }?;
        self.synchronize().map(|()| bytes)
    }

    pub fn read_one<T: Pod>(self, what: &str, address: u64) -> Result<T> {
        Ok(bytemuck::pod_read_unaligned(&self.read(what, address, size_of::<T>())?))
    }

    /// Reads `count` elements of `size` bytes. A stride of 0 means that they are packed.
    pub fn read_strided(
        self,
        what: &str,
        (address, stride): (u64, u32),
        count: u32,
        size: usize,
    ) -> Result<Strided> {
        let stride = if stride == 0 { size } else { stride as usize };
        ensure(stride >= size, format_args!("the stride of {what} must be at least {size}"))?;
        let bytes = (count as usize).checked_sub(1).map_or(0, |last| last * stride + size);
        Ok(Strided { bytes: self.read(what, address, bytes)?, stride })
    }

    pub fn write(self, what: &str, address: u64, bytes: &[u8]) -> Result {
        self.check(what, address, bytes.len())?;
        // SAFETY: the bytes outlive the wait.
        unsafe {
            self.cuda.cuMemcpyHtoDAsync_v2(address, bytes.as_ptr().cast(), bytes.len(), self.stream)
        }?;
        self.synchronize()
    }

    /// It does not wait.
    pub fn copy(self, to: u64, from: u64, bytes: usize) -> Result {
        // SAFETY: the driver checks both addresses.
        Ok(unsafe { self.cuda.cuMemcpyDtoDAsync_v2(to, from, bytes, self.stream) }?)
    }
}
