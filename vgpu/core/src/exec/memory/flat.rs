//! Addresses of the global, scratch and flat instructions.

use super::transfer::Transfer;
use super::{Usage, lds};
use crate::block::Builder;
use crate::context::Context;
use crate::exec::{Translated, Uniform};
use crate::fault::{Cause, Outcome, stop};
use crate::gfx1100::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::simd::LANE_BITS;
use crate::strict::LINE;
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
                global(wave, context, usage, &addresses, wave.exec())
            },
        ),
        Segment::Scratch => builder.wide_step(
            #[inline(always)]
            move |wave, _, _| {
                let offsets = addresses(wave, vector, base.get(wave).wrapping_add_signed(offset));
                wave.transit.pointers[0] = [usage.nowhere(&mut wave.transit); LANES];
                for lane in active(wave.exec()) {
                    wave.transit.pointers[0][lane] =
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
                global(wave, context, usage, &addresses, exec & !shared & !private)?;
                for lane in active(shared) {
                    wave.transit.pointers[0][lane] =
                        lds::pointer(context, &mut wave.transit, usage, addresses[lane] as u32)?;
                }
                if private != 0 && usage.atomic {
                    return stop(Cause::Unsupported("an atomic on scratch memory"));
                }
                for lane in active(private) {
                    wave.transit.pointers[0][lane] =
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
    wave: &mut Wave,
    context: &mut Context,
    usage: Usage,
    addresses: &Lanes<u64>,
    mask: u32,
) -> Outcome {
    let nowhere = usage.nowhere(&mut wave.transit);
    let Some(first) = active(mask).next() else {
        wave.transit.pointers[0] = [nowhere; LANES];
        return Ok(());
    };
    // Nearly always, all lanes are in the region of the first.
    let region = context.region(addresses[first], usage.write)?;
    let (last_offset, mut outside) = (region.size - usage.bytes, 0);
    for lane in 0..LANES {
        let (offset, included) =
            (addresses[lane].wrapping_sub(region.start), mask & LANE_BITS[lane] != 0);
        outside |= u64::from(included & (offset > last_offset));
        wave.transit.pointers[0][lane] =
            if included { region.host.wrapping_add(offset) } else { nowhere };
    }
    if outside != 0 || usage.strict && usage.float_atomic {
        return each_lane(wave, context, usage, addresses, mask);
    }
    if usage.strict && !region.coherent {
        through_cache(wave, context, usage, mask);
    }
    Ok(())
}

/// [`Usage::through_cache`] for the lanes in `mask`, which are in one region. Lanes close together
/// go line by line.
#[inline(always)]
fn through_cache(wave: &mut Wave, context: &mut Context, usage: Usage, mask: u32) {
    let (pointers, mut first, mut last) = (&mut wave.transit.pointers[0], u64::MAX, 0);
    for (&pointer, bit) in pointers.iter().zip(LANE_BITS) {
        first = first.min(if mask & bit != 0 { pointer } else { u64::MAX });
        last = last.max(if mask & bit != 0 { pointer + usage.bytes - 1 } else { 0 });
    }
    let (cache, copy) = (context.shared.caches.vector(), wave.transit.staging.as_flattened_mut());
    if last - first >= (copy.len() - LINE) as u64 {
        for lane in active(mask) {
            wave.transit.pointers[0][lane] = usage.through_cache(
                context,
                &mut wave.transit.staging[lane],
                wave.transit.pointers[0][lane],
            );
        }
    } else if usage.cached {
        // SAFETY: both ends lie in one region, which is made of whole pages.
        let shift = unsafe { cache.read_lines(first, last, copy) }.wrapping_sub(first);
        for (pointer, bit) in pointers.iter_mut().zip(LANE_BITS) {
            *pointer = pointer.wrapping_add(if mask & bit != 0 { shift } else { 0 });
        }
    } else {
        cache.evict(first, last);
    }
}

#[inline(never)]
fn each_lane(
    wave: &mut Wave,
    context: &mut Context,
    usage: Usage,
    addresses: &Lanes<u64>,
    mask: u32,
) -> Outcome {
    for lane in active(mask) {
        wave.transit.pointers[0][lane] =
            usage.global_pointer(context, &mut wave.transit.staging[lane], addresses[lane])?;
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
