//! The memory that holds a texture's records.
//!
//! On NVIDIA a destroyed object can be read until a new one takes its place, and COLMAP relies on
//! that. So a page is never freed, and is used again only after many others have been given up.

use std::collections::VecDeque;

use ptx::interface::{TextureFlag, TextureRecord};

use crate::r#impl::device::{Device, PerDevice};
use crate::prelude::*;

const PAGE_BYTES: usize = 4096;
/// The records of a texture that is sampled in code lie in the second half of their page.
const HALF: u64 = PAGE_BYTES as u64 / 2;
/// This many pages that were given up keep their records.
const KEPT: usize = 64;

/// The addresses of the pages that were given up, oldest first.
static SPARE: PerDevice<Mutex<VecDeque<u64>>> = PerDevice::new();

/// This needs no look-up, so any value may be given.
pub fn is_sampled_in_code(object: u64) -> bool {
    object & HALF != 0
}

/// It must outlive the queued work that reads it.
pub struct Page {
    device: &'static Device,
    /// That of the first record.
    address: u64,
}

impl Page {
    pub fn new(device: &'static Device, records: &[TextureRecord]) -> Result<Self> {
        assert!(size_of_val(records) <= HALF as usize, "a mipmap has at most 16 levels");
        let mut spare = SPARE.of(device).lock();
        let oldest = if spare.len() > KEPT { spare.pop_front() } else { None };
        drop(spare);
        let address = match oldest {
            Some(address) => address,
            None => std::mem::ManuallyDrop::new(hip::Memory::host(device.gpu, PAGE_BYTES)?).address,
        };
        let is_in_code = records[0].flags & TextureFlag::SampledInCode as u32 != 0;
        let address = if is_in_code { address + HALF } else { address };
        // SAFETY: the page is ours, and has room.
        unsafe { records.as_ptr().copy_to(address as *mut TextureRecord, records.len()) };
        Ok(Self { device, address })
    }

    pub fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        SPARE.of(self.device).lock().push_back(self.address & !HALF);
    }
}
