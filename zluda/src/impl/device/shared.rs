//! The shared memory that a compute capability promises, which can be more than the GPU has.

use ptx::interface::{LDS_BYTES, SLAB_HEADER_BYTES};

use super::Device;

/// A block may use this much without asking.
pub const DEFAULT_BYTES: u32 = 48 << 10;

impl Device {
    /// What a block may ask for (CUDA Programming Guide, "Compute Capabilities").
    pub fn max_shared_bytes(&self) -> u32 {
        match self.capability {
            70..=72 => 96 << 10,
            ..80 => LDS_BYTES,
            80 | 87 => 163 << 10,
            81..90 | 120.. => 99 << 10,
            90..120 => 227 << 10,
        }
    }

    /// What NVIDIA's driver keeps for itself in each block. Programs count it in occupancy.
    pub fn reserved_shared_bytes(&self) -> u32 {
        if self.capability >= 80 { 1 << 10 } else { 0 }
    }

    pub fn multiprocessor_shared_bytes(&self) -> u32 {
        self.max_shared_bytes() + self.reserved_shared_bytes()
    }

    /// The global memory that takes what a block's LDS cannot.
    pub fn slabs(&self) -> SlabShape {
        /// For the compiler's own variables, and for padding.
        const SPARE_BYTES: u32 = 4 << 10;
        SlabShape {
            // A multiprocessor has LDS for two such blocks. With half the slabs free, one is soon found.
            count: (4 * self.multiprocessors()).next_power_of_two(),
            bytes: SLAB_HEADER_BYTES + self.max_shared_bytes() - LDS_BYTES + SPARE_BYTES,
        }
    }
}

#[derive(Clone, Copy)]
pub struct SlabShape {
    pub count: u32,
    pub bytes: u32,
}

impl SlabShape {
    pub fn total_bytes(self) -> usize {
        self.count as usize * self.bytes as usize
    }
}

impl SlabShape {
    /// Where a block's shared memory must end.
    pub fn reach(self) -> u32 {
        LDS_BYTES + self.bytes - SLAB_HEADER_BYTES
    }
}
