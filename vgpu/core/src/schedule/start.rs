//! The registers with which a wave starts, as LLVM's AMDGPU usage guide lists them.

use super::Launch;
use crate::wave::{Wave, lanes};
use crate::{Cause, Memory};
use vgpu_isa::{Generation, sgpr};

/// Where the waves' scratch seems to be. Nothing can be mapped there.
const SCRATCH_BASE: u64 = 1 << 47;
/// More than any wave's scratch on the chips whose kernels compute its address.
const SCRATCH_STRIDE: u32 = 8 << 20;
/// Before its real start, a kernel with preloaded arguments has code for firmware that cannot
/// preload.
const PRELOAD_HEADER: u64 = 256;

/// What all waves of a dispatch start with.
pub struct Start {
    pub address: u64,
    user_sgprs: Vec<u32>,
}

impl Start {
    pub fn new(launch: &Launch, memory: &Memory) -> Result<Self, Cause> {
        let kernel = &launch.kernel;
        let pair = |value: u64| vec![value as u32, (value >> 32) as u32];
        let offered = [
            scratch_descriptor(launch).to_vec(),
            pair(launch.packet_address),
            pair(launch.queue_address),
            pair(launch.kernarg_address),
            pair(launch.dispatch_id),
            pair(SCRATCH_BASE),
            vec![launch.scratch_bytes],
        ];
        let asked = (0..).zip(offered).filter(|(bit, _)| kernel.properties & 1 << bit != 0);
        let mut user_sgprs: Vec<_> = asked.flat_map(|(_, words)| words).collect();

        let (count, skipped) = (kernel.properties >> 16 & 0x7f, kernel.properties >> 23);
        if count == 0 {
            return Ok(Self { address: kernel.entry, user_sgprs });
        }
        let (first, mut bytes) =
            (launch.kernarg_address + 4 * u64::from(skipped), vec![0; 4 * count as usize]);
        memory.read(first, &mut bytes).map_err(|_| Cause::Unmapped(first))?;
        user_sgprs.extend(bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)));
        Ok(Self { address: kernel.entry.wrapping_add(PRELOAD_HEADER), user_sgprs })
    }

    /// Sets the scalar registers that the descriptor asks for: first the user registers, then the
    /// system's.
    pub fn set_arguments(&self, wave: &mut Wave, launch: &Launch, id: [u32; 3], waves: usize) {
        let kernel = &launch.kernel;
        wave.sgprs[..self.user_sgprs.len()].copy_from_slice(&self.user_sgprs);
        let mut next = (kernel.rsrc2 >> 1 & 31) as usize;
        let info = u32::from(wave.index == 0) << 31 | (wave.index as u32) << 20 | waves as u32;
        let mut asked = kernel.rsrc2 >> 7 & 15;
        if kernel.chip().generation == Generation::Gfx12 {
            set_trap_temporaries(wave, id, asked & 0b110 != 0);
            asked &= 0b1000;
        }
        for (bit, value) in [id[0], id[1], id[2], info].into_iter().enumerate() {
            if asked & 1 << bit != 0 {
                wave.sgprs[next] = value;
                next += 1;
            }
        }
        if kernel.rsrc2 & 1 != 0 && !kernel.chip().has_architected_scratch() {
            wave.sgprs[next] = scratch_offset(wave.index);
        }
    }
}

/// gfx12 has the workgroup's position in these, and the wave's in it.
fn set_trap_temporaries(wave: &mut Wave, [x, y, z]: [u32; 3], wants_y_or_z: bool) {
    if wants_y_or_z {
        wave.set_sgpr(sgpr::TTMP0 + 7, z << 16 | y & 0xffff);
    }
    wave.set_sgpr(sgpr::TTMP0 + 8, u32::from(wants_y_or_z) << 30 | (wave.index as u32) << 25);
    wave.set_sgpr(sgpr::TTMP0 + 9, x);
}

/// It is never zero, so that no wave can do without adding it.
fn scratch_offset(wave: usize) -> u32 {
    (1 + wave as u32) * SCRATCH_STRIDE
}

pub fn scratch_address(wave: usize) -> u64 {
    SCRATCH_BASE + u64::from(scratch_offset(wave))
}

/// A swizzled buffer that adds the lane's number to the index.
fn scratch_descriptor(launch: &Launch) -> [u32; 4] {
    const SWIZZLE: u32 = 1 << 31;
    const ADD_LANE: u32 = 1 << 23;
    let index_stride = launch.kernel.chip().lanes().ilog2() - 3;
    let high = (SCRATCH_BASE >> 32) as u32;
    [SCRATCH_BASE as u32, high | SWIZZLE, u32::MAX, index_stride << 21 | ADD_LANE]
}

/// Gives 32 work-items, from the one numbered `first`, their x, y and z: packed into v0 with ten
/// bits each, or in a register each.
pub fn set_item_ids(
    wave: &mut Wave,
    launch: &Launch,
    first: u32,
    [width, height, depth]: [u32; 3],
) {
    let axes = 1 + (launch.kernel.rsrc2 >> 11 & 3).min(2) as usize;
    let mut packed = lanes(|lane| first + lane as u32);
    if height * depth > 1 {
        let enabled = !(u32::MAX << (10 * axes));
        let (mut x, mut y, mut z) = (first % width, first / width % height, first / width / height);
        for id in &mut packed {
            *id = (x | y << 10 | z << 20) & enabled;
            x += 1;
            if x == width {
                (x, y) = (0, y + 1);
                if y == height {
                    (y, z) = (0, z + 1);
                }
            }
        }
    }
    match launch.kernel.chip().generation {
        Generation::Gfx9 | Generation::Gfx10_1 | Generation::Gfx10_3 => {
            for (axis, register) in wave.vgprs[..axes].iter_mut().enumerate() {
                *register = packed.map(|id| id >> (10 * axis) & 0x3ff);
            }
        }
        Generation::Gfx90a | Generation::Gfx942 | Generation::Gfx11 | Generation::Gfx12 => {
            wave.vgprs[0] = packed
        }
    }
}
