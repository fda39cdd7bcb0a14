//! Operations that move values between lanes, or between registers chosen at run time.

use super::operands::{Alu, Source, Target};
use super::target;
use crate::block::Builder;
use crate::exec::{Translated, scalar_target};
use crate::fault::{Cause, stop};
use crate::simd::{Simd, opaque};
use crate::wave::{LANES, Lanes, Wave, hidden, lanes};
use vgpu_isa::{Dpp, Encoding, Operand, Operation, Pattern, Place, Vector, VectorOp, sgpr};

/// Stands for a lane that does not exist.
const NO_LANE: u32 = u32::MAX;

pub fn handles(op: VectorOp) -> bool {
    use VectorOp::*;
    matches!(
        op,
        v_readlane_b32
            | v_readfirstlane_b32
            | v_writelane_b32
            | v_permlane16_b32
            | v_permlanex16_b32
            | v_permlane16_var_b32
            | v_permlanex16_var_b32
            | v_permlane64_b32
            | v_swap_b32
            | v_swap_b16
            | v_swaprel_b32
            | v_movreld_b32
            | v_movrels_b32
            | v_movrelsd_b32
            | v_movrelsd_2_b32
    )
}

pub fn translate(builder: &mut Builder, op: VectorOp, instruction: &Vector) -> Translated {
    use VectorOp::*;
    if instruction.dpp.is_some()
        || instruction.clamp
        || instruction.sources.iter().any(|source| source.neg || source.abs)
    {
        return Err(Cause::Unsupported("a modifier on this instruction"));
    }
    let Alu { sources: [value, second, third], target, .. } =
        Alu::new(builder, instruction.sources.iter().map(Source::new), target(instruction));
    let split_m0: fn(u32) -> [u32; 2] = |m0| [m0 & 0x3ff, m0 >> 16 & 0x3ff];
    match op {
        // These three ignore EXEC.
        v_readlane_b32 | v_readfirstlane_b32 => {
            let Some(Operand { place: Place::Sgpr(result), .. }) = instruction.result else {
                return Err(vgpu_isa::Error::Operand.into());
            };
            builder.across_halves(|builder| {
                builder.update(move |wave| {
                    let lane = if op == v_readlane_b32 {
                        second.uniform.get(wave) as usize
                    } else {
                        wave.mask(sgpr::EXEC).trailing_zeros() as usize
                    };
                    let value = value.lane(wave.half(lane), lane % LANES);
                    wave.set_sgpr(scalar_target(result), value as u32);
                })
            });
        }
        v_writelane_b32 => builder.across_halves(|builder| {
            builder.update(move |wave| {
                let (lane, value) = (second.uniform.get(wave) as usize, value.uniform.get(wave));
                wave.half(lane).vgprs[target.register][lane % LANES] = value as u32;
            })
        }),
        v_permlane16_b32 | v_permlanex16_b32 | v_permlane16_var_b32 | v_permlanex16_var_b32 => {
            let [fetch_inactive, bound_control] =
                [0, 1].map(|index| instruction.sources[index].high);
            let other_row =
                if matches!(op, v_permlanex16_b32 | v_permlanex16_var_b32) { 16 } else { 0 };
            let own_selectors = second.register.map(usize::from);
            let held = builder.temporary(1);
            builder.wide_step(
                #[inline(always)]
                move |wave, _, simd| {
                    let selectors = [second, third].map(|source| source.uniform.get(wave) as u32);
                    let selectors = match own_selectors {
                        Some(register) => wave.vgprs[register],
                        None => lanes(|lane| selectors[lane / 8 % 2] >> (lane % 8 * 4)),
                    };
                    let from = lanes(|lane| (lane as u32 & 16 ^ other_row) | selectors[lane] & 15);
                    let gather = Gather { from, fetch_inactive, bound_control, allowed: u32::MAX };
                    gather.run(wave, simd, value, held);
                    Ok(())
                },
            );
            Alu::new(
                builder,
                [Source::vector(held)],
                Target { enabled: hidden::ENABLED, ..target },
            )
            .copy();
        }
        // A wave32 has no other half to swap with.
        v_permlane64_b32 => {}
        v_swap_b32 | v_swap_b16 => {
            let other = Target {
                register: value.register.ok_or(vgpu_isa::Error::Operand)?.into(),
                high: value.high,
                ..target
            };
            let (old, held) = (
                Source { high: target.high, ..Source::vector(target.register) },
                builder.temporary(1),
            );
            for (from, to) in
                [(old, Target::temporary(held)), (value, target), (Source::vector(held), other)]
            {
                let mut alu = Alu::new(builder, [from], to);
                if op == v_swap_b32 { alu.copy() } else { alu.slow(|half: u16| half) }
            }
        }
        v_movreld_b32 => move_relative(builder, value, target, false, |m0| [0, m0]),
        v_movrels_b32 => move_relative(builder, value, target, false, |m0| [m0, 0]),
        v_movrelsd_b32 => move_relative(builder, value, target, false, |m0| [m0, m0]),
        v_movrelsd_2_b32 => move_relative(builder, value, target, false, split_m0),
        _ => move_relative(builder, value, target, true, split_m0),
    }
    Ok(())
}

/// An instruction of gfx9 while indexing is on. Compilers index nothing but moves.
pub fn indexed(builder: &mut Builder, instruction: &Vector) -> Translated {
    let is_plain = instruction.encoding == Encoding::Short && instruction.dpp.is_none();
    if instruction.op != Operation::Alu(VectorOp::v_mov_b32) || !is_plain {
        return Err(Cause::Unsupported("indexing the registers of this instruction"));
    }
    let offsets = |m0: u32| [12, 15].map(|bit| (m0 >> bit & 1) * (m0 & 0xff));
    move_relative(
        builder,
        Source::new(&instruction.sources[0]),
        target(instruction),
        false,
        offsets,
    );
    Ok(())
}

/// A move or swap whose source and destination are offset by the fields that `offsets` takes from
/// M0.
fn move_relative(
    builder: &mut Builder,
    source: Source,
    target: Target,
    swap: bool,
    offsets: fn(u32) -> [u32; 2],
) {
    let simd = builder.settings.simd;
    builder.step(move |wave, context| {
        let [source_offset, target_offset] = offsets(wave.sgpr(sgpr::M0));
        // LLVM folds a constant index into the register number, and counts on M0 to wrap.
        let moved = |first: usize, offset: u32| match offset.wrapping_add(first as u32) as usize {
            number if number < context.vgprs => Ok(number),
            _ => stop(Cause::RegisterRange(context.vgprs)),
        };
        let from = source.register.map(|first| moved(first.into(), source_offset)).transpose()?;
        let to = moved(target.register, target_offset)?;
        let values = from.map_or([source.uniform.get(wave) as u32; LANES], |from| wave.vgprs[from]);
        let (old, exec) = (wave.vgprs[to], wave.exec());
        simd.merge(&mut wave.vgprs[to], &values, exec);
        if let Some(from) = from.filter(|_| swap) {
            simd.merge(&mut wave.vgprs[from], &old, exec);
        }
        Ok(())
    });
}

struct Gather {
    /// The lane that each lane reads.
    from: Lanes,
    fetch_inactive: bool,
    bound_control: bool,
    /// The lanes that may execute.
    allowed: u32,
}

impl Gather {
    /// Fills the register `held`, and leaves the lanes that execute in [`hidden::ENABLED`].
    #[inline(always)]
    fn run(&self, wave: &mut Wave, simd: Simd, source: Source, held: usize) {
        let readable = if self.fetch_inactive { u32::MAX } else { wave.exec() };
        let values = source
            .register
            .map_or([source.uniform.get(wave) as u32; LANES], |from| wave.vgprs[usize::from(from)]);
        let (values, from) = (opaque(&values), opaque(&self.from));
        let present = lanes(|lane| {
            u32::from((from[lane] != NO_LANE) & (readable >> (from[lane] % 32) & 1 != 0))
                .wrapping_neg()
        });
        let gathered = lanes(|lane| values[from[lane] as usize % LANES]);
        wave.vgprs[held] = lanes(|lane| gathered[lane] & present[lane]);
        let valid = simd.mask(&present);
        wave.set_sgpr(
            hidden::ENABLED,
            wave.exec() & self.allowed & if self.bound_control { u32::MAX } else { valid },
        );
    }
}

/// The lane that `lane` reads.
pub fn dpp_source(pattern: Pattern, lane: u8) -> Option<u8> {
    let (row, place) = (lane & !15, lane & 15);
    let in_row = |other: u8| Some(row | other);
    match pattern {
        Pattern::Quad(selectors) => in_row(place & !3 | selectors >> (place % 4 * 2) & 3),
        Pattern::Eight(selectors) => in_row(place & 8 | (selectors >> (place % 8 * 3)) as u8 & 7),
        Pattern::ShiftLeft(amount) => (place + amount < 16).then(|| lane + amount),
        Pattern::ShiftRight(amount) => place.checked_sub(amount).and_then(in_row),
        Pattern::RotateRight(amount) => in_row(place.wrapping_sub(amount) % 16),
        Pattern::Mirror => in_row(place ^ 15),
        Pattern::HalfMirror => in_row(place ^ 7),
        Pattern::Share(other) | Pattern::RowBroadcast(other) => in_row(other),
        Pattern::Xor(mask) => in_row(place ^ mask),
        Pattern::WaveLeft { rotates } => (rotates || lane < 63).then_some((lane + 1) % 64),
        Pattern::WaveRight { rotates } => (rotates || lane > 0).then_some((lane + 63) % 64),
        Pattern::Broadcast(last) => (lane & !last).checked_sub(1),
    }
}

/// Returns the source as DPP rearranges it.
pub fn gather_dpp(builder: &mut Builder, source: Source, dpp: Dpp) -> Source {
    let from = lanes(|lane| dpp_source(dpp.pattern, lane as u8).map_or(NO_LANE, u32::from));
    let allowed = (0..LANES)
        .map(|lane| {
            u32::from(dpp.row_mask >> (lane / 16) & dpp.bank_mask >> (lane / 4 % 4) & 1) << lane
        })
        .sum();
    let gather = Gather {
        from,
        fetch_inactive: dpp.fetch_inactive,
        bound_control: dpp.bound_control,
        allowed,
    };
    let held = builder.temporary(1);
    builder.wide_step(
        #[inline(always)]
        move |wave, _, simd| {
            gather.run(wave, simd, source, held);
            Ok(())
        },
    );
    Source { high: source.high, ..Source::vector(held) }
}
