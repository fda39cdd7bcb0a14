//! Addresses of the global, scratch and flat instructions.

use super::transfer::Transfer;
use super::{Usage, lds, scratch};
use crate::block::Builder;
use crate::chip::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::context::Context;
use crate::exec::{Translated, Uniform};
use crate::fault::{Cause, Outcome, stop};
use crate::simd::{LANE_BITS, Simd};
use crate::strict::LINE;
use crate::wave::{LANES, Lanes, PendingAccess, Wave, active, lanes};
use vgpu_isa::{Flat, Registers, Segment};

pub fn flat(builder: &mut Builder, instruction: &Flat) -> Translated {
    let usage = Usage::new(builder, instruction.access, instruction.policy);
    let base = instruction
        .scalar_address
        .map_or(Uniform::constant(0), |registers| Uniform::register(registers.first));
    let (vector, offset) = (instruction.vector_address, i64::from(instruction.offset));
    let is_architected = builder.settings.chip.has_architected_scratch();
    match instruction.segment {
        Segment::Global => builder.wide_step(
            #[inline(always)]
            move |wave, context, simd| {
                let base = base.get(wave).wrapping_add_signed(offset);
                if let Some(vector) = vector
                    && close_together(wave, context, simd, usage, vector, base)
                {
                    return Ok(());
                }
                global(wave, context, usage, &addresses(wave, vector, base), wave.exec())
            },
        ),
        Segment::Scratch => builder.wide_step(
            #[inline(always)]
            move |wave, _, _| {
                let offsets = addresses(wave, vector, base.get(wave).wrapping_add_signed(offset));
                if wave.exec() != 0 {
                    scratch::check_flat_scratch(wave, is_architected)?;
                }
                scratch::locate(wave, usage, |lane| offsets[lane] as u32)
            },
        ),
        Segment::Flat => builder.wide_step(
            #[inline(always)]
            move |wave, context, simd| {
                if let Some(vector) = vector
                    && close_together(wave, context, simd, usage, vector, offset as u64)
                {
                    return Ok(());
                }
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
                    wave.pending.places[0].pointers[lane] =
                        lds::pointer(context, &mut wave.pending, usage, addresses[lane] as u32)?;
                }
                if private != 0 && usage.atomic {
                    return stop(Cause::Unsupported("an atomic on scratch memory"));
                }
                for lane in active(private) {
                    scratch::check_flat_scratch(wave, is_architected)?;
                    wave.pending.places[0].pointers[lane] =
                        scratch::pointer(wave, usage, lane, addresses[lane] as u32)?;
                }
                Ok(())
            },
        ),
    }
    Transfer::new(instruction.access, instruction.result, instruction.data, instruction.policy)
        .emit(builder);
    Ok(())
}

/// `base` plus each lane's 32-bit or 64-bit part.
#[inline(always)]
pub(super) fn addresses(wave: &Wave, vector: Option<Registers>, base: u64) -> Lanes<u64> {
    let Some(registers) = vector else { return [base; LANES] };
    let low = &wave.vgprs[usize::from(registers.first)];
    let high = if registers.count == 2 {
        &wave.vgprs[usize::from(registers.first) + 1]
    } else {
        &[0; LANES]
    };
    lanes(|lane| base.wrapping_add(u64::from(low[lane]) | u64::from(high[lane]) << 32))
}

/// The usual case: the active lanes' addresses, `base` plus `vector`, differ in their low halves only
/// and lie in one region. Otherwise this returns false, and the caller must go lane by lane.
#[inline(always)]
fn close_together(
    wave: &mut Wave,
    context: &mut Context,
    simd: Simd,
    usage: Usage,
    vector: Registers,
    mut base: u64,
) -> bool {
    let (exec, first) = (wave.exec(), usize::from(vector.first));
    if exec == 0 || usage.is_lost_on_host || usage.strict && usage.needs_device_memory {
        return false;
    }
    if vector.count == 2 {
        let high = wave.vgprs[first + 1][exec.trailing_zeros() as usize % LANES];
        let differing = !simd.in_step(&wave.vgprs[first + 1], high, 0);
        let is_aperture = [SHARED_APERTURE, PRIVATE_APERTURE].contains(&(u64::from(high) << 32));
        if differing & exec != 0 || is_aperture {
            return false;
        }
        base = base.wrapping_add(u64::from(high) << 32);
    }
    let PendingAccess { places: [places, _], staging } = &mut wave.pending;
    let (lowest, span) = places.arrange(simd, &wave.vgprs[first], exec, usage.bytes as u32);
    let start = base.wrapping_add(lowest.into());
    let region = match context.region(start, usage.write) {
        Ok(region) if region.contains(start + span - 1) => region,
        _ => return false,
    };
    places.base = region.host_address(start);
    if usage.strict && !region.coherent {
        let (cache, copy) = (context.shared.caches.vector(), staging.as_flattened_mut());
        let last = places.base + span - 1;
        if span > (copy.len() - LINE) as u64 {
            return false;
        } else if usage.cached {
            // SAFETY: both ends lie in one region, which is made of whole pages.
            places.base = unsafe { cache.read_lines(places.base, last, copy) };
        } else {
            cache.evict(places.base, last);
        }
    }
    true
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
    let nowhere = usage.nowhere(&mut wave.pending);
    wave.pending.places[0].scatter(nowhere);
    let Some(first) = active(mask).next() else { return Ok(()) };
    // Nearly always, all lanes are in the region of the first.
    let region = context.region(addresses[first], usage.write)?;
    let (last_offset, mut outside) = (region.size - usage.bytes, 0);
    for lane in 0..LANES {
        let (offset, included) =
            (addresses[lane].wrapping_sub(region.start), mask & LANE_BITS[lane] != 0);
        outside |= u64::from(included & (offset > last_offset));
        wave.pending.places[0].pointers[lane] =
            if included { region.host.wrapping_add(offset) } else { nowhere };
    }
    if outside != 0 || usage.strict || usage.is_lost_on_host {
        each_lane(wave, context, usage, addresses, mask)
    } else {
        Ok(())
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
        wave.pending.places[0].pointers[lane] =
            usage.global_pointer(context, &mut wave.pending.staging[lane], addresses[lane])?;
    }
    Ok(())
}
