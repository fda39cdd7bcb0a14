//! Addresses of the global, scratch and flat instructions.

use super::transfer::Transfer;
use super::{Usage, lds};
use crate::block::Builder;
use crate::context::Context;
use crate::exec::{Translated, Uniform};
use crate::fault::{Cause, Outcome, stop};
use crate::gfx1100::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::simd::LANE_BITS;
use crate::wave::{LANES, Lanes, Wave, active, lanes};
use vgpu_isa::{Flat, Registers, Segment};

pub fn flat(builder: &mut Builder, instruction: &Flat) -> Translated {
    let usage = Usage::new(builder, instruction.access, instruction.policy);
    let base = instruction
        .scalar_address
        .map_or(Uniform::constant(0), |registers| Uniform::register(registers.first));
    let (vector, offset) = (instruction.vector_address, i64::from(instruction.offset));
    match instruction.segment {
        Segment::Global => builder.wide_step(
            #[inline(always)]
            move |wave, context, _| {
                let addresses = addresses(wave, vector, base.get(wave).wrapping_add_signed(offset));
                global(context, usage, &addresses, wave.exec())
            },
        ),
        Segment::Scratch => builder.wide_step(
            #[inline(always)]
            move |wave, context, _| {
                let offsets = addresses(wave, vector, base.get(wave).wrapping_add_signed(offset));
                context.pointers[0] = [usage.nowhere(context); LANES];
                for lane in active(wave.exec()) {
                    context.pointers[0][lane] =
                        scratch_pointer(wave, usage, lane, offsets[lane] as u32)?;
                }
                Ok(())
            },
        ),
        Segment::Flat => builder.wide_step(
            #[inline(always)]
            move |wave, context, _| {
                // Hardware picks the aperture before it adds the instruction's offset.
                let (bases, exec) = (addresses(wave, vector, 0), wave.exec());
                let within = |aperture: u64| {
                    active(exec).fold(0, |mask, lane| {
                        mask | u32::from(bases[lane] >> 32 == aperture >> 32) << lane
                    })
                };
                let (shared, private) = (within(SHARED_APERTURE), within(PRIVATE_APERTURE));
                let addresses = lanes(|lane| bases[lane].wrapping_add_signed(offset));
                global(context, usage, &addresses, exec & !shared & !private)?;
                for lane in active(shared) {
                    context.pointers[0][lane] =
                        lds::pointer(context, usage, addresses[lane] as u32)?;
                }
                if private != 0 && usage.atomic {
                    return stop(Cause::Unsupported("an atomic on scratch memory"));
                }
                for lane in active(private) {
                    context.pointers[0][lane] =
                        scratch_pointer(wave, usage, lane, addresses[lane] as u32)?;
                }
                Ok(())
            },
        ),
    }
    Transfer::new(instruction.access, instruction.result, instruction.data, instruction.policy.glc)
        .emit(builder);
    Ok(())
}

/// `base` plus each lane's 32-bit or 64-bit part.
#[inline(always)]
fn addresses(wave: &Wave, vector: Option<Registers>, base: u64) -> Lanes<u64> {
    let Some(registers) = vector else { return [base; LANES] };
    let low = &wave.vgprs[usize::from(registers.first)];
    let high = if registers.count == 2 {
        &wave.vgprs[usize::from(registers.first) + 1]
    } else {
        &[0; LANES]
    };
    lanes(|lane| base.wrapping_add(u64::from(low[lane]) | u64::from(high[lane]) << 32))
}

/// Sets the pointers of the lanes in `mask` to global addresses, and those of the others to
/// nowhere.
#[inline(always)]
pub(super) fn global(
    context: &mut Context,
    usage: Usage,
    addresses: &Lanes<u64>,
    mask: u32,
) -> Outcome {
    let nowhere = usage.nowhere(context);
    let Some(first) = active(mask).next() else {
        context.pointers[0] = [nowhere; LANES];
        return Ok(());
    };
    // Nearly always, all lanes are in the region of the first.
    let region = context.region(addresses[first], usage.write)?;
    let (last_offset, mut outside) = (region.size - usage.bytes, 0);
    for lane in 0..LANES {
        let (offset, included) =
            (addresses[lane].wrapping_sub(region.start), mask & LANE_BITS[lane] != 0);
        outside |= u64::from(included & (offset > last_offset));
        context.pointers[0][lane] =
            if included { region.host.wrapping_add(offset) } else { nowhere };
    }
    if outside != 0 || usage.strict && usage.float_atomic {
        return each_lane(context, usage, addresses, mask);
    }
    if usage.strict && !region.coherent {
        for lane in active(mask) {
            context.pointers[0][lane] =
                usage.through_cache(context, lane, context.pointers[0][lane]);
        }
    }
    Ok(())
}

#[inline(never)]
fn each_lane(context: &mut Context, usage: Usage, addresses: &Lanes<u64>, mask: u32) -> Outcome {
    for lane in active(mask) {
        context.pointers[0][lane] = usage.global_pointer(context, lane, addresses[lane])?;
    }
    Ok(())
}

#[inline(always)]
fn scratch_pointer(wave: &mut Wave, usage: Usage, lane: usize, offset: u32) -> Outcome<u64> {
    let size = (4 * wave.scratch.len() / LANES) as u64;
    if u64::from(offset) + usage.bytes > size {
        return stop(Cause::ScratchRange { offset, size: size as u32 });
    }
    Ok(wave.scratch.as_mut_ptr() as u64 + lane as u64 * size + u64::from(offset))
}
