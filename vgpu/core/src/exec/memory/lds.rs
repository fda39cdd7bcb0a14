//! The local data share, and the lane permutations that go through its crossbar.

use super::transfer::Transfer;
use super::{Usage, atomic};
use crate::block::Builder;
use crate::context::Context;
use crate::exec::Translated;
use crate::fault::{Cause, Outcome, stop};
use crate::strict::Violation;
use crate::wave::{LANES, Lanes, PendingAccess, Wave, WideLanes, active, lanes, slot};
use vgpu_isa::{Access, Atomic, Direction, Ds, DsOp, Half, Policy, Registers, sgpr};

pub fn ds(builder: &mut Builder, instruction: &Ds) -> Translated {
    let first = |registers: Option<Registers>| registers.map(slot);
    let (result, data) =
        (first(instruction.result), instruction.data.map(|data| first(data).unwrap_or(0)));
    let (address, offset) =
        (first(instruction.address).unwrap_or(0), u32::from(instruction.offset));
    let usage = |builder: &Builder, access| Usage::new(builder, access, Policy::default());
    let transfer = |access| Transfer { access, set: 0, result, data, polls: false };
    let target = result.unwrap_or(0);
    match instruction.op {
        DsOp::Single(access) | DsOp::Returning(access) => {
            locate(builder, usage(builder, access), 0, address, offset);
            transfer(access).emit(builder);
        }
        DsOp::Pair(access, stride) => {
            // Both addresses are read before a result can replace their register.
            for (set, offset) in [offset & 0xff, offset >> 8].into_iter().enumerate() {
                locate(
                    builder,
                    usage(builder, access),
                    set,
                    address,
                    offset * u32::from(stride) * u32::from(access.bytes),
                );
            }
            let width = usize::from(access.registers());
            let mut second = data[1];
            if result.is_some() && instruction.data[1].is_some() {
                let held = builder.temporary(width);
                builder.update(move |wave| wave.vgprs.copy_within(data[1]..data[1] + width, held));
                second = held;
            }
            transfer(access).emit(builder);
            Transfer {
                set: 1,
                result: result.map(|first| first + width),
                data: [second; 2],
                ..transfer(access)
            }
            .emit(builder);
        }
        DsOp::ByLane(access) => {
            let held = builder.temporary(1);
            builder.update(move |wave| {
                wave.vgprs[held] = lanes(|lane| {
                    (wave.sgpr(sgpr::M0) & 0xffff) + 4 * (wave.first_lane + lane as u32)
                })
            });
            locate(builder, usage(builder, access), 0, held, offset);
            transfer(access).emit(builder);
        }
        DsOp::Append | DsOp::Consume => {
            let operation = if instruction.op == DsOp::Append { Atomic::Add } else { Atomic::Sub };
            let usage = usage(
                builder,
                Access { bytes: 4, half: Half::Whole, direction: Direction::Atomic(operation) },
            );
            let simd = builder.settings.simd;
            builder.across_halves(|builder| {
                builder.step(move |wave, context| {
                    let address = (wave.sgpr(sgpr::M0) & 0xffff) + offset;
                    let (exec, counter) = (
                        wave.mask(sgpr::EXEC),
                        pointer(context, &mut wave.pending, usage, address)?,
                    );
                    if !counter.is_multiple_of(4) {
                        return stop(Cause::MisalignedAtomic);
                    }
                    let update = atomic::Update {
                        operation,
                        operands: [exec.count_ones().into(), 0],
                        mode: wave.mode,
                    };
                    // SAFETY: the pointer has been checked for a write of four bytes, and is aligned.
                    let (old, _) = unsafe { update.apply::<f32>(counter) };
                    wave.set_wide_register(simd, target, &[old as u32; _], exec);
                    Ok(())
                })
            });
        }
        DsOp::Swizzle => {
            let from = lanes(|lane| swizzled(lane as u32, offset));
            pull(builder, target, address, move |_| from);
        }
        DsOp::BackwardPermute | DsOp::Permute if builder.is_wave64() => {
            let (simd, pushes) = (builder.settings.simd, instruction.op == DsOp::Permute);
            builder.across_halves(|builder| {
                builder.update(move |wave| {
                    let (exec, offered) = (wave.mask(sgpr::EXEC), wave.wide_register(data[0]));
                    let mut values: WideLanes = [0; _];
                    for (lane, address) in wave.wide_register(address).into_iter().enumerate() {
                        let other = address.wrapping_add(offset) as usize / 4 % values.len();
                        let (from, to) = if pushes { (lane, other) } else { (other, lane) };
                        if exec >> from & 1 != 0 {
                            values[to] = offered[from];
                        }
                    }
                    wave.set_wide_register(simd, target, &values, exec);
                })
            });
        }
        DsOp::BackwardPermute => {
            pull(
                builder,
                target,
                data[0],
                #[inline(always)]
                move |wave| lanes(|lane| wave.vgprs[address][lane].wrapping_add(offset) / 4),
            );
        }
        DsOp::Permute => {
            let simd = builder.settings.simd;
            builder.update(move |wave| {
                let (mut values, exec) = ([0; LANES], wave.exec());
                for lane in active(exec) {
                    values[wave.vgprs[address][lane].wrapping_add(offset) as usize / 4 % LANES] =
                        wave.vgprs[data[0]][lane];
                }
                simd.merge(&mut wave.vgprs[target], &values, exec);
            });
        }
        DsOp::Nop => {}
    }
    Ok(())
}

/// Adds the step that sets the places of `set` from the addresses in a register.
fn locate(builder: &mut Builder, usage: Usage, set: usize, address: usize, offset: u32) {
    builder.wide_step(
        #[inline(always)]
        move |wave, context, simd| {
            let (exec, lds) = (wave.exec(), &mut context.shared.lds);
            if exec != 0 {
                let places = &mut wave.pending.places[set];
                let (lowest, span) =
                    places.arrange(simd, &wave.vgprs[address], exec, usage.bytes as u32);
                let start = u64::from(lowest.wrapping_add(offset));
                if start + span <= 4 * lds.len() as u64 {
                    places.base = lds.as_mut_ptr() as u64 + start;
                    return Ok(());
                }
            }
            let nowhere = usage.nowhere(&mut wave.pending);
            wave.pending.places[set].scatter(nowhere);
            for lane in active(exec) {
                let address = wave.vgprs[address][lane].wrapping_add(offset);
                wave.pending.places[set].pointers[lane] =
                    pointer(context, &mut wave.pending, usage, address)?;
            }
            Ok(())
        },
    );
}

/// Outside the workgroup's allocation, hardware reads zeros and drops writes.
pub(super) fn pointer(
    context: &mut Context,
    pending: &mut PendingAccess,
    usage: Usage,
    address: u32,
) -> Outcome<u64> {
    let size = 4 * context.shared.lds.len() as u32;
    // A nearer access could be inside it, if the variables were in another order or had more padding.
    let is_far = address >= 2 * size + 1024;
    if u64::from(address) + usage.bytes <= size.into() {
        Ok(context.shared.lds.as_mut_ptr() as u64 + u64::from(address))
    } else if usage.strict {
        stop(Violation::LdsRange { address, size })
    } else if is_far && (context.launch.guards_lds)(context.launch) {
        stop(Cause::StrayLds(address))
    } else {
        Ok(usage.nowhere(pending))
    }
}

/// Each lane reads `source` in the lane that `from` gives it, or zero if that one is inactive.
fn pull(
    builder: &mut Builder,
    result: usize,
    source: usize,
    from: impl Fn(&Wave) -> Lanes + Send + Sync + 'static,
) {
    builder.wide_step(
        #[inline(always)]
        move |wave, _, simd| {
            let (from, exec, mut offered) = (from(wave), wave.exec(), [0; LANES]);
            simd.merge(&mut offered, &wave.vgprs[source], exec);
            simd.merge(
                &mut wave.vgprs[result],
                &lanes(|lane| offered[from[lane] as usize % LANES]),
                exec,
            );
            Ok(())
        },
    );
}

/// The lane that `ds_swizzle_b32` reads for `lane`.
fn swizzled(lane: u32, control: u32) -> u32 {
    let [mask, second, third] = [0, 5, 10].map(|shift| control >> shift & 31);
    match control {
        // For FFTs.
        0xe000.. => (lane.reverse_bits() >> 27 >> mask.count_ones()) | lane & mask,
        // Rotation, of the bits outside the mask.
        0xc000.. => {
            let rotated = if third & 1 == 0 { lane + second } else { lane.wrapping_sub(second) };
            lane & mask | rotated & !mask & 31
        }
        // Any order within each quad.
        0x8000.. => lane & !3 | control >> (lane % 4 * 2) & 3,
        _ => (lane & mask | second) ^ third,
    }
}
