//! Each lane's private memory.
//!
//! Hardware interleaves the lanes' words in a block of global memory that belongs to the wave. Here
//! that block has an address but no mapping, and each lane's bytes lie together in the wave. So
//! code must find its own block as on hardware, and cannot reach another's.

use super::Usage;
use crate::fault::{Cause, Outcome, stop};
use crate::wave::{LANES, Wave, active};
use vgpu_isa::sgpr;

#[inline(always)]
pub fn pointer(wave: &mut Wave, usage: Usage, lane: usize, offset: u32) -> Outcome<u64> {
    let size = (4 * wave.scratch.len() / LANES) as u64;
    if u64::from(offset) + usage.bytes > size {
        return stop(Cause::ScratchRange { offset, size: size as u32 });
    }
    Ok(wave.scratch.as_mut_ptr() as u64 + lane as u64 * size + u64::from(offset))
}

/// Sets the pointers of the active lanes from their offsets.
#[inline(always)]
pub fn locate(wave: &mut Wave, usage: Usage, offset: impl Fn(usize) -> u32) -> Outcome {
    let nowhere = usage.nowhere(&mut wave.pending);
    wave.pending.places[0].scatter(nowhere);
    for lane in active(wave.exec()) {
        wave.pending.places[0].pointers[lane] = pointer(wave, usage, lane, offset(lane))?;
    }
    Ok(())
}

/// Flat and scratch instructions go by FLAT_SCRATCH, if the chip leaves it to the kernel to set.
#[inline(always)]
pub fn check_flat_scratch(wave: &Wave, is_architected: bool) -> Outcome {
    match wave.sgpr_pair(sgpr::FLAT_SCRATCH) {
        address if !is_architected && address != wave.scratch_address => {
            stop(Cause::ScratchBase(address))
        }
        _ => Ok(()),
    }
}

/// The offset in each lane that an address in the wave's block stands for.
pub fn lane_offset(wave: &Wave, address: u64, lanes: u32) -> Outcome<u32> {
    match u32::try_from(address.wrapping_sub(wave.scratch_address)) {
        Ok(offset) if offset.is_multiple_of(4 * lanes) => Ok(offset / lanes),
        _ => stop(Cause::ScratchBase(address)),
    }
}
