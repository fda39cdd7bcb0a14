//! The scalar ALU.

use super::{Translated, Uniform, control, found, low_bits, scalar_target};
use crate::block::Builder;
use crate::fault::{Cause, stop};
use crate::lane::{Formula, Lane, Output};
use crate::wave::hidden;
use vgpu_isa::{Place, Scalar, ScalarOp, sgpr};

pub struct Alu<'a> {
    pub builder: &'a mut Builder,
    /// The instruction's sources, then its immediate; the third is always SCC.
    pub sources: [Uniform; 3],
    pub result: u8,
}

impl Alu<'_> {
    /// Adds a step for `formula`. A flag beside its result goes to SCC.
    pub fn emit<A: Lane, B: Lane, C: Lane, const ARITY: usize, F: Formula<A, B, C, ARITY>>(
        &mut self,
        formula: F,
    ) {
        let ([a, b, c], result) = (self.sources, self.result);
        self.builder.update(move |wave| {
            let operands =
                (A::from_raw(a.get(wave)), B::from_raw(b.get(wave)), C::from_raw(c.get(wave) & 1));
            let (value, flag) = formula.apply(operands.0, operands.1, operands.2).split();
            let bits = <F::Output as Output>::Value::BITS;
            if bits > 0 {
                wave.set_sgpr(result, value.raw() as u32);
            }
            if bits > 32 {
                wave.set_sgpr(result + 1, (value.raw() >> 32) as u32);
            }
            if F::Output::HAS_FLAG {
                wave.set_sgpr(sgpr::SCC, flag.into());
            }
        });
    }

    /// Makes the old value of the destination the source at `index`.
    fn reading_result(&mut self, index: usize) -> &mut Self {
        self.sources[..2].copy_within(..1, 1);
        self.sources[index] = Uniform::register(self.result);
        self
    }

    /// A bitwise operation of either width that sets SCC if any bit results.
    fn logic(&mut self, wide: bool, operation: impl Fn(u64, u64) -> u64 + Send + Sync + 'static) {
        if wide {
            self.emit(move |a: u64, b: u64| nonzero(operation(a, b)));
        } else {
            self.emit(move |a: u32, b: u32| nonzero(operation(a.into(), b.into()) as u32));
        }
    }

    /// Combines the source with EXEC, and saves the old or the new EXEC.
    fn set_exec(
        &mut self,
        wide: bool,
        save_old: bool,
        operation: impl Fn(u64, u64) -> u64 + Send + Sync + 'static,
    ) {
        let (source, result) = (self.sources[0], self.result);
        let (mask, high_result, high_exec) = if wide {
            (u64::MAX, result + 1, sgpr::EXEC_HI)
        } else {
            (u32::MAX.into(), hidden::SINK, hidden::SINK)
        };
        self.builder.update(move |wave| {
            let old = wave.sgpr_pair(sgpr::EXEC);
            let new = operation(source.get(wave), old) & mask;
            let saved = if save_old { old } else { new };
            wave.set_sgpr(sgpr::EXEC, new as u32);
            wave.set_sgpr(high_exec, (new >> 32) as u32);
            wave.set_sgpr(result, saved as u32);
            wave.set_sgpr(high_result, (saved >> 32) as u32);
            wave.set_sgpr(sgpr::SCC, (new != 0).into());
        });
    }

    /// A move whose source and destination are offset by the fields that `offsets` takes from M0.
    fn move_relative(&mut self, instruction: &Scalar, offsets: fn(u32) -> [u32; 2]) {
        let (source, result) = (self.sources[0], self.result);
        let count = instruction.sources[0].ty.registers();
        self.builder.step(move |wave, _| {
            let [source_offset, result_offset] = offsets(wave.sgpr(sgpr::M0));
            let moved = |first: u8, offset: u32| match offset.saturating_add(first.into()) {
                _ if offset == 0 => Ok(first),
                number if number <= u32::from(sgpr::GENERAL - count) => Ok(number as u8),
                _ => stop(Cause::RegisterRange(sgpr::GENERAL.into())),
            };
            let value =
                Uniform { register: moved(source.register, source_offset)?, ..source }.get(wave);
            for index in 0..count {
                wave.set_sgpr(
                    moved(result, result_offset)? + index,
                    (value >> (32 * index)) as u32,
                );
            }
            Ok(())
        });
    }
}

fn nonzero<T: Lane>(value: T) -> (T, bool) {
    (value, value.raw() != 0)
}

fn test(outcome: bool) -> ((), bool) {
    ((), outcome)
}

fn shifted_sum(a: u32, shift: u32, b: u32) -> (u32, bool) {
    let sum = (u64::from(a) << shift) + u64::from(b);
    (sum as u32, sum >> 32 != 0)
}

/// The field of `value` that `control` describes: its offset in the low bits, its width in bits 16
/// to 22.
fn unsigned_field(value: u64, control: u32, bits: u32) -> u64 {
    value >> (control % bits) & low_bits(control >> 16 & 127)
}

fn signed_field(value: i64, control: u32, bits: u32) -> i64 {
    match (control >> 16 & 127).min(64) {
        0 => 0,
        width => value >> (control % bits) << (64 - width) >> (64 - width),
    }
}

/// One bit for each group of four that has any.
fn quad_mask(value: u64) -> u64 {
    (0..16).map(|quad| u64::from(value >> (4 * quad) & 15 != 0) << quad).sum()
}

/// Repeats each of the low bits `times` times.
fn spread(value: u64, times: u32) -> u64 {
    (0..64 / times).map(|bit| ((value >> bit & 1) * low_bits(times)) << (bit * times)).sum()
}

pub fn translate(builder: &mut Builder, instruction: &Scalar) -> Translated {
    use ScalarOp::*;
    let op = instruction.op;
    let mut sources = [Uniform::constant(0), Uniform::constant(0), Uniform::register(sgpr::SCC)];
    let unsigned = matches!(
        op,
        s_cmpk_eq_u32
            | s_cmpk_lg_u32
            | s_cmpk_gt_u32
            | s_cmpk_ge_u32
            | s_cmpk_lt_u32
            | s_cmpk_le_u32
    );
    let immediate =
        instruction.immediate.map(|bits| if unsigned { bits.into() } else { bits as i16 as u64 });
    let operands =
        instruction.sources.iter().filter_map(Uniform::of).chain(immediate.map(Uniform::constant));
    sources.iter_mut().zip(operands).for_each(|(source, operand)| *source = operand);
    let (result, wide) = match instruction.result {
        Some(vgpu_isa::Operand { place: Place::Sgpr(number), ty, .. }) => {
            (scalar_target(number), ty.registers() == 2)
        }
        _ => (hidden::SINK, false),
    };
    let alu = &mut Alu { builder, sources, result };
    match op {
        s_add_u32 => alu.emit(u32::overflowing_add),
        s_sub_u32 => alu.emit(u32::overflowing_sub),
        s_add_i32 => alu.emit(i32::overflowing_add),
        s_sub_i32 => alu.emit(i32::overflowing_sub),
        s_addc_u32 => alu.emit(u32::carrying_add),
        s_subb_u32 => alu.emit(u32::borrowing_sub),
        s_addk_i32 => alu.reading_result(0).emit(i32::overflowing_add),
        s_lshl1_add_u32 => alu.emit(|a: u32, b: u32| shifted_sum(a, 1, b)),
        s_lshl2_add_u32 => alu.emit(|a: u32, b: u32| shifted_sum(a, 2, b)),
        s_lshl3_add_u32 => alu.emit(|a: u32, b: u32| shifted_sum(a, 3, b)),
        s_lshl4_add_u32 => alu.emit(|a: u32, b: u32| shifted_sum(a, 4, b)),
        s_abs_i32 => alu.emit(|a: i32| nonzero(a.wrapping_abs())),
        s_absdiff_i32 => alu.emit(|a: i32, b: i32| nonzero(a.wrapping_sub(b).wrapping_abs())),
        s_add_nc_u64 => alu.emit(u64::wrapping_add),
        s_sub_nc_u64 => alu.emit(u64::wrapping_sub),
        s_mul_u64 => alu.emit(u64::wrapping_mul),
        s_mul_i32 => alu.emit(i32::wrapping_mul),
        s_mulk_i32 => alu.reading_result(0).emit(i32::wrapping_mul),
        s_mul_hi_u32 => alu.emit(|a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        s_mul_hi_i32 => alu.emit(|a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32),
        s_min_i32 => alu.emit(|a: i32, b: i32| (a.min(b), a < b)),
        s_min_u32 => alu.emit(|a: u32, b: u32| (a.min(b), a < b)),
        s_max_i32 => alu.emit(|a: i32, b: i32| (a.max(b), a >= b)),
        s_max_u32 => alu.emit(|a: u32, b: u32| (a.max(b), a >= b)),

        s_mov_b32 | s_movk_i32 => alu.emit(|a: u32| a),
        s_mov_b64 => alu.emit(|a: u64| a),
        s_cselect_b32 => alu.emit(|a: u32, b: u32, scc: bool| if scc { a } else { b }),
        s_cselect_b64 => alu.emit(|a: u64, b: u64, scc: bool| if scc { a } else { b }),
        s_cmov_b32 | s_cmovk_i32 => {
            alu.reading_result(1).emit(|a: u32, old: u32, scc: bool| if scc { a } else { old })
        }
        s_cmov_b64 => {
            alu.reading_result(1).emit(|a: u64, old: u64, scc: bool| if scc { a } else { old })
        }
        s_movrels_b32 | s_movrels_b64 => alu.move_relative(instruction, |m0| [m0, 0]),
        s_movreld_b32 | s_movreld_b64 => alu.move_relative(instruction, |m0| [0, m0]),
        s_movrelsd_2_b32 => alu.move_relative(instruction, |m0| [m0 & 0x3ff, m0 >> 16 & 0x3ff]),
        s_sext_i32_i8 => alu.emit(|a: u32| i32::from(a as i8)),
        s_sext_i32_i16 => alu.emit(|a: i16| i32::from(a)),
        s_pack_ll_b32_b16 => alu.emit(|a: u32, b: u32| a & 0xffff | b << 16),
        s_pack_lh_b32_b16 => alu.emit(|a: u32, b: u32| a & 0xffff | b & !0xffff),
        s_pack_hl_b32_b16 => alu.emit(|a: u32, b: u32| a >> 16 | b << 16),
        s_pack_hh_b32_b16 => alu.emit(|a: u32, b: u32| a >> 16 | b & !0xffff),

        s_not_b32 | s_not_b64 => alu.logic(wide, |a, _| !a),
        s_and_b32 | s_and_b64 => alu.logic(wide, |a, b| a & b),
        s_or_b32 | s_or_b64 => alu.logic(wide, |a, b| a | b),
        s_xor_b32 | s_xor_b64 => alu.logic(wide, |a, b| a ^ b),
        s_nand_b32 | s_nand_b64 => alu.logic(wide, |a, b| !(a & b)),
        s_nor_b32 | s_nor_b64 => alu.logic(wide, |a, b| !(a | b)),
        s_xnor_b32 | s_xnor_b64 => alu.logic(wide, |a, b| !(a ^ b)),
        s_and_not1_b32 | s_and_not1_b64 => alu.logic(wide, |a, b| a & !b),
        s_or_not1_b32 | s_or_not1_b64 => alu.logic(wide, |a, b| a | !b),
        s_quadmask_b32 | s_quadmask_b64 => alu.logic(wide, |a, _| quad_mask(a)),
        s_wqm_b32 | s_wqm_b64 => alu.logic(wide, |a, _| spread(quad_mask(a), 4)),

        s_and_saveexec_b32 | s_and_saveexec_b64 => alu.set_exec(wide, true, |a, exec| a & exec),
        s_or_saveexec_b32 | s_or_saveexec_b64 => alu.set_exec(wide, true, |a, exec| a | exec),
        s_xor_saveexec_b32 | s_xor_saveexec_b64 => alu.set_exec(wide, true, |a, exec| a ^ exec),
        s_nand_saveexec_b32 | s_nand_saveexec_b64 => {
            alu.set_exec(wide, true, |a, exec| !(a & exec))
        }
        s_nor_saveexec_b32 | s_nor_saveexec_b64 => alu.set_exec(wide, true, |a, exec| !(a | exec)),
        s_xnor_saveexec_b32 | s_xnor_saveexec_b64 => {
            alu.set_exec(wide, true, |a, exec| !(a ^ exec))
        }
        s_and_not0_saveexec_b32 | s_and_not0_saveexec_b64 => {
            alu.set_exec(wide, true, |a, exec| !a & exec)
        }
        s_or_not0_saveexec_b32 | s_or_not0_saveexec_b64 => {
            alu.set_exec(wide, true, |a, exec| !a | exec)
        }
        s_and_not1_saveexec_b32 | s_and_not1_saveexec_b64 => {
            alu.set_exec(wide, true, |a, exec| a & !exec)
        }
        s_or_not1_saveexec_b32 | s_or_not1_saveexec_b64 => {
            alu.set_exec(wide, true, |a, exec| a | !exec)
        }
        s_and_not0_wrexec_b32 | s_and_not0_wrexec_b64 => {
            alu.set_exec(wide, false, |a, exec| !a & exec)
        }
        s_and_not1_wrexec_b32 | s_and_not1_wrexec_b64 => {
            alu.set_exec(wide, false, |a, exec| a & !exec)
        }

        s_lshl_b32 => alu.emit(|a: u32, b: u32| nonzero(a.wrapping_shl(b))),
        s_lshl_b64 => alu.emit(|a: u64, b: u32| nonzero(a.wrapping_shl(b))),
        s_lshr_b32 => alu.emit(|a: u32, b: u32| nonzero(a.wrapping_shr(b))),
        s_lshr_b64 => alu.emit(|a: u64, b: u32| nonzero(a.wrapping_shr(b))),
        s_ashr_i32 => alu.emit(|a: i32, b: u32| nonzero(a.wrapping_shr(b))),
        s_ashr_i64 => alu.emit(|a: i64, b: u32| nonzero(a.wrapping_shr(b))),
        s_bfe_u32 => alu.emit(|a: u32, b: u32| nonzero(unsigned_field(a.into(), b, 32) as u32)),
        s_bfe_u64 => alu.emit(|a: u64, b: u32| nonzero(unsigned_field(a, b, 64))),
        s_bfe_i32 => alu.emit(|a: i32, b: u32| nonzero(signed_field(a.into(), b, 32) as i32)),
        s_bfe_i64 => alu.emit(|a: i64, b: u32| nonzero(signed_field(a, b, 64))),
        s_bfm_b32 => {
            alu.emit(|width: u32, offset: u32| (low_bits(width % 32) as u32).wrapping_shl(offset))
        }
        s_bfm_b64 => alu.emit(|width: u32, offset: u32| low_bits(width % 64).wrapping_shl(offset)),
        s_brev_b32 => alu.emit(u32::reverse_bits),
        s_brev_b64 => alu.emit(u64::reverse_bits),
        s_bitreplicate_b64_b32 => alu.emit(|a: u32| spread(a.into(), 2)),
        s_bitset0_b32 => alu.reading_result(0).emit(|old: u32, bit: u32| old & !(1 << (bit % 32))),
        s_bitset0_b64 => alu.reading_result(0).emit(|old: u64, bit: u32| old & !(1 << (bit % 64))),
        s_bitset1_b32 => alu.reading_result(0).emit(|old: u32, bit: u32| old | 1 << (bit % 32)),
        s_bitset1_b64 => alu.reading_result(0).emit(|old: u64, bit: u32| old | 1 << (bit % 64)),
        s_bcnt0_i32_b32 => alu.emit(|a: u32| nonzero(a.count_zeros())),
        s_bcnt0_i32_b64 => alu.emit(|a: u64| nonzero(a.count_zeros())),
        s_bcnt1_i32_b32 => alu.emit(|a: u32| nonzero(a.count_ones())),
        s_bcnt1_i32_b64 => alu.emit(|a: u64| nonzero(a.count_ones())),
        s_ctz_i32_b32 => alu.emit(|a: u32| found(a.trailing_zeros(), 32)),
        s_ctz_i32_b64 => alu.emit(|a: u64| found(a.trailing_zeros(), 64)),
        s_ff0_i32_b32 => alu.emit(|a: u32| found(a.trailing_ones(), 32)),
        s_ff0_i32_b64 => alu.emit(|a: u64| found(a.trailing_ones(), 64)),
        s_clz_i32_u32 => alu.emit(|a: u32| found(a.leading_zeros(), 32)),
        s_clz_i32_u64 => alu.emit(|a: u64| found(a.leading_zeros(), 64)),
        s_cls_i32 => alu.emit(|a: i32| found((a ^ a >> 31).leading_zeros(), 32)),
        s_cls_i32_i64 => alu.emit(|a: i64| found((a ^ a >> 63).leading_zeros(), 64)),

        s_cmp_eq_i32 | s_cmp_eq_u32 | s_cmpk_eq_i32 | s_cmpk_eq_u32 => {
            alu.emit(|a: u32, b: u32| test(a == b))
        }
        s_cmp_lg_i32 | s_cmp_lg_u32 | s_cmpk_lg_i32 | s_cmpk_lg_u32 => {
            alu.emit(|a: u32, b: u32| test(a != b))
        }
        s_cmp_gt_i32 | s_cmpk_gt_i32 => alu.emit(|a: i32, b: i32| test(a > b)),
        s_cmp_ge_i32 | s_cmpk_ge_i32 => alu.emit(|a: i32, b: i32| test(a >= b)),
        s_cmp_lt_i32 | s_cmpk_lt_i32 => alu.emit(|a: i32, b: i32| test(a < b)),
        s_cmp_le_i32 | s_cmpk_le_i32 => alu.emit(|a: i32, b: i32| test(a <= b)),
        s_cmp_gt_u32 | s_cmpk_gt_u32 => alu.emit(|a: u32, b: u32| test(a > b)),
        s_cmp_ge_u32 | s_cmpk_ge_u32 => alu.emit(|a: u32, b: u32| test(a >= b)),
        s_cmp_lt_u32 | s_cmpk_lt_u32 => alu.emit(|a: u32, b: u32| test(a < b)),
        s_cmp_le_u32 | s_cmpk_le_u32 => alu.emit(|a: u32, b: u32| test(a <= b)),
        s_cmp_eq_u64 => alu.emit(|a: u64, b: u64| test(a == b)),
        s_cmp_lg_u64 => alu.emit(|a: u64, b: u64| test(a != b)),
        s_bitcmp0_b32 => alu.emit(|a: u32, bit: u32| test(a.wrapping_shr(bit) & 1 == 0)),
        s_bitcmp1_b32 => alu.emit(|a: u32, bit: u32| test(a.wrapping_shr(bit) & 1 == 1)),
        s_bitcmp0_b64 => alu.emit(|a: u64, bit: u32| test(a.wrapping_shr(bit) & 1 == 0)),
        s_bitcmp1_b64 => alu.emit(|a: u64, bit: u32| test(a.wrapping_shr(bit) & 1 == 1)),

        _ => return control::translate(alu, op, instruction.immediate.unwrap_or(0)),
    }
    Ok(())
}
