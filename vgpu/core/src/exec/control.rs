//! Branches, barriers, messages and the hardware registers.

use super::scalar::Alu;
use super::{Translated, Uniform, low_bits};
use crate::chip::{Chip, PRIVATE_APERTURE, SHARED_APERTURE};
use crate::context::Context;
use crate::fault::{Cause, stop};
use crate::float::Mode;
use crate::wave::{State, Wave};
use std::sync::atomic::{Ordering, fence};
use vgpu_isa::{Generation, ScalarOp, sgpr};

const MESSAGE_INTERRUPT: u16 = 1;
const MESSAGE_DEALLOCATE_VGPRS: u16 = 3;
const MESSAGE_GET_DOORBELL: u16 = 128;
const MESSAGE_GET_REALTIME: u16 = 131;
const MESSAGE_GET_ENGINE: u16 = 135;
const WORKGROUP_BARRIER: i8 = -1;
/// The trap of `llvm.debugtrap`, which does nothing without a debugger.
const DEBUG_TRAP: u16 = 3;

const REGISTER_MODE: u16 = 1;
const REGISTER_STATUS: u16 = 2;
const REGISTER_TRAP_STATUS: u16 = 3;
const REGISTER_GFX9_ID: u16 = 4;
const REGISTER_MEMORY_BASES: u16 = 15;
const REGISTER_GFX942_DIE: u16 = 20;
const REGISTER_FLAT_SCRATCH: u16 = 20;
const REGISTER_FLAT_SCRATCH_HI: u16 = 21;
const REGISTER_ID: u16 = 23;
const REGISTER_CYCLES: u16 = 29;
const REGISTER_CYCLES_HI: u16 = 30;
/// Rounding, denormals, DX10 clamp and IEEE. The other bits enable traps and debugging.
const MODE_IMPLEMENTED: u32 = 0x3ff;

pub fn translate(alu: &mut Alu, op: ScalarOp, immediate: u16) -> Translated {
    use ScalarOp::*;
    let next = alu.builder.next_address();
    let target = next.wrapping_add_signed(4 * i64::from(immediate as i16));
    let chip = alu.builder.settings.chip;
    let is_gfx12 = chip.generation == Generation::Gfx12;
    match op {
        s_branch => jump(alu, Uniform::constant(target)),
        s_cbranch_scc0 => branch(alu, target, sgpr::SCC, false),
        s_cbranch_scc1 => branch(alu, target, sgpr::SCC, true),
        s_cbranch_vccz => branch(alu, target, sgpr::VCC, false),
        s_cbranch_vccnz => branch(alu, target, sgpr::VCC, true),
        s_cbranch_execz => branch(alu, target, sgpr::EXEC, false),
        s_cbranch_execnz => branch(alu, target, sgpr::EXEC, true),
        s_getpc_b64 => alu.emit(move |(): ()| next),
        s_setpc_b64 => jump(alu, alu.sources[0]),
        s_swappc_b64 | s_call_b64 => {
            jump(alu, if op == s_call_b64 { Uniform::constant(target) } else { alu.sources[0] });
            alu.emit(move |(): ()| next);
        }
        s_endpgm => pause(alu, State::Ended),
        s_barrier => barrier(alu, true),
        s_barrier_signal if alu.sources[0].constant == WORKGROUP_BARRIER as u64 => {
            alu.builder.update(|wave| wave.barriers.signalled += 1)
        }
        s_barrier_wait if immediate == WORKGROUP_BARRIER as u16 => barrier(alu, false),
        s_barrier_signal | s_barrier_wait => return Err(Cause::Unsupported("this barrier")),
        s_sleep | s_sleep_var => pause(alu, State::Yielding),
        s_trap if immediate & 0xff == DEBUG_TRAP => {}
        s_trap => return Err(Cause::Trap(immediate & 0xff)),
        s_code_end => return Err(Cause::NoCode),

        s_round_mode => set_mode(alu, 0, immediate),
        s_denorm_mode => set_mode(alu, 4, immediate),
        s_set_gpr_idx_on | s_set_gpr_idx_idx | s_set_gpr_idx_mode | s_set_gpr_idx_off => {
            set_indexing(alu, op, immediate)
        }
        s_memrealtime => alu.emit(move |(): ()| realtime(chip)),
        s_memtime => alu.emit(|(): ()| crate::nanoseconds()),
        s_getreg_b32 => get_register(alu, Field::new(immediate))?,
        s_setreg_b32 | s_setreg_imm32_b32 => set_register(alu, Field::new(immediate))?,

        s_sendmsg
            if immediate == MESSAGE_DEALLOCATE_VGPRS && chip.generation >= Generation::Gfx11 => {}
        s_sendmsg if immediate == MESSAGE_INTERRUPT => alu.builder.step(|wave, context| {
            // LLVM's expansion of a trap ends by asking the queue to abort its waves.
            const ABORT_WAVES: u32 = 0x400;
            if wave.sgpr(sgpr::M0) & ABORT_WAVES != 0 {
                return stop(Cause::Trap(2));
            }
            (context.launch.interrupt)();
            Ok(())
        }),
        s_sendmsg_rtn_b32 if immediate == MESSAGE_GET_DOORBELL => alu.emit(|(): ()| 0u32),
        s_sendmsg_rtn_b32 if immediate == MESSAGE_GET_REALTIME => {
            alu.emit(move |(): ()| realtime(chip) as u32)
        }
        s_sendmsg_rtn_b64 if immediate == MESSAGE_GET_REALTIME => {
            alu.emit(move |(): ()| realtime(chip))
        }
        s_sendmsg_rtn_b32 if immediate == MESSAGE_GET_ENGINE && is_gfx12 => {
            let result = alu.result;
            alu.builder.step(move |wave, context| {
                wave.set_sgpr(result, place(context)[1]);
                Ok(())
            })
        }
        s_sendmsg | s_sendmsg_rtn_b32 | s_sendmsg_rtn_b64 => {
            return Err(Cause::Unsupported("this message"));
        }

        // Once its stores are done, a wave's later loads cannot pass them. The host's could.
        s_waitcnt_vscnt | s_wait_storecnt | s_wait_storecnt_dscnt | s_wait_idle => {
            alu.builder.update(|_| fence(Ordering::SeqCst))
        }
        s_waitcnt if chip.generation.is_gfx9() && immediate & 0xc00f == 0 => {
            alu.builder.update(|_| fence(Ordering::SeqCst))
        }
        // Each instruction here finishes before the next starts, so waits and scheduling hints have
        // nothing to do.
        s_waitcnt
        | s_waitcnt_vmcnt
        | s_waitcnt_expcnt
        | s_waitcnt_lgkmcnt
        | s_waitcnt_depctr
        | s_wait_loadcnt
        | s_wait_loadcnt_dscnt
        | s_wait_samplecnt
        | s_wait_bvhcnt
        | s_wait_expcnt
        | s_wait_dscnt
        | s_wait_kmcnt
        | s_nop
        | s_clause
        | s_delay_alu
        | s_set_inst_prefetch_distance
        | s_setprio
        | s_wakeup
        | s_version
        | s_icache_inv
        | s_incperflevel
        | s_decperflevel => {}
        _ => return Err(Cause::Unsupported(op.signature().name)),
    }
    Ok(())
}

fn realtime(chip: &Chip) -> u64 {
    crate::nanoseconds() / (1_000_000_000 / chip.realtime_hz)
}

fn jump(alu: &mut Alu, target: Uniform) {
    alu.builder.update(move |wave| wave.pc = target.get(wave));
    alu.builder.end();
}

fn branch(alu: &mut Alu, target: u64, register: u8, if_set: bool) {
    let is_pair = register != sgpr::SCC && alu.builder.is_wave64();
    let bits = low_bits(if is_pair { 64 } else { 32 });
    alu.builder.update(move |wave| {
        if (wave.sgpr_pair(register) & bits != 0) == if_set {
            wave.pc = target;
        }
    });
    alu.builder.end();
}

fn pause(alu: &mut Alu, state: State) {
    alu.builder.update(move |wave| wave.state = state);
    alu.builder.end();
}

fn barrier(alu: &mut Alu, signals: bool) {
    alu.builder.step(move |wave, _| {
        wave.barriers.signalled += u64::from(signals);
        wave.barriers.awaited += 1;
        wave.state = State::AtBarrier;
        match wave.barriers.awaited > wave.barriers.signalled {
            true => stop(Cause::UnsignalledBarrier),
            false => Ok(()),
        }
    });
    alu.builder.end();
}

/// The new mode is known here, so the block goes on in it.
fn set_mode(alu: &mut Alu, offset: u32, bits: u16) {
    let mode = Mode(
        Field { register: REGISTER_MODE, offset, width: 4 }.insert(alu.builder.mode.0, bits.into()),
    );
    alu.builder.mode = mode;
    alu.builder.update(move |wave| wave.mode = mode);
}

/// M0 holds the index in its low byte, and in bits 12 to 15 the operands to which it is added.
fn set_indexing(alu: &mut Alu, op: ScalarOp, operands: u16) {
    use ScalarOp::*;
    let (source, before) = (alu.sources[0], alu.builder.mode.0);
    let (replaced, mode) = match op {
        s_set_gpr_idx_on => (0xf0ff, before | Mode::INDEXING),
        s_set_gpr_idx_idx => (0x00ff, before),
        s_set_gpr_idx_mode => (0xf000, before),
        _ => (0, before & !Mode::INDEXING),
    };
    alu.builder.mode = Mode(mode);
    alu.builder.update(move |wave| {
        let fields = source.get(wave) as u32 & 0xff | u32::from(operands) << 12;
        wave.set_sgpr(sgpr::M0, wave.sgpr(sgpr::M0) & !replaced | fields & replaced);
        wave.mode = Mode(mode);
    });
}

/// Bits of a hardware register.
#[derive(Clone, Copy)]
struct Field {
    register: u16,
    offset: u32,
    width: u32,
}

impl Field {
    fn new(immediate: u16) -> Self {
        Self {
            register: immediate & 63,
            offset: (immediate >> 6 & 31).into(),
            width: u32::from(immediate >> 11) + 1,
        }
    }

    fn insert(self, register: u32, value: u32) -> u32 {
        let mask = (low_bits(self.width) << self.offset) as u32;
        register & !mask | value << self.offset & mask
    }
}

/// The workgroup's die, shader engine, shader array, and processor within that.
fn place(context: &Context) -> [u32; 4] {
    let Chip { processors, dies, engines, arrays, .. } = *context.launch.kernel.chip();
    let number = (context.shared.number % u64::from(processors)) as u32;
    // Workgroups go round the dies.
    let (die, on_die) = (number % dies, number / dies);
    let per_array = (processors / dies).div_ceil(engines * arrays);
    [die, on_die / per_array / arrays, on_die / per_array % arrays, on_die % per_array]
}

/// Whether FLAT_SCRATCH is a hardware register that kernels set.
fn has_flat_scratch(chip: &Chip) -> bool {
    !chip.generation.is_gfx9() && !chip.has_architected_scratch()
}

fn get_register(alu: &mut Alu, field: Field) -> Translated {
    let chip = alu.builder.settings.chip;
    let is_gfx9 = chip.generation.is_gfx9();
    let has_flat_scratch = has_flat_scratch(chip);
    let is_gfx12 = chip.generation == Generation::Gfx12;
    let read: fn(&Wave, &Context) -> u32 = match field.register {
        REGISTER_MODE => |wave, _| wave.mode.0,
        REGISTER_STATUS if !is_gfx12 => |wave, _| {
            wave.sgpr(sgpr::SCC)
                | u32::from(wave.mask(sgpr::EXEC) == 0) << 9
                | u32::from(wave.mask(sgpr::VCC) == 0) << 10
                | 1 << 16
        },
        REGISTER_MEMORY_BASES if !is_gfx12 => {
            |_, _| (SHARED_APERTURE >> 48 << 16 | PRIVATE_APERTURE >> 48) as u32
        }
        REGISTER_GFX9_ID if is_gfx9 => |wave, context| {
            let [_, engine, array, unit] = place(context);
            let (simd, slot) = (wave.index as u32 % 4, wave.index as u32 / 4);
            slot | simd << 4 | unit << 8 | array << 12 | engine << 13
        },
        REGISTER_GFX942_DIE if chip.dies > 1 => |_, context| place(context)[0],
        REGISTER_FLAT_SCRATCH if has_flat_scratch => |wave, _| wave.sgpr(sgpr::FLAT_SCRATCH),
        REGISTER_FLAT_SCRATCH_HI if has_flat_scratch => |wave, _| wave.sgpr(sgpr::FLAT_SCRATCH + 1),
        REGISTER_ID if !is_gfx9 => |wave, context| {
            let [_, engine, array, within] = place(context);
            let (simd, slot) = (wave.index as u32 % 4, wave.index as u32 / 4);
            slot | simd << 8 | within << 10 | array << 16 | engine << 18
        },
        REGISTER_CYCLES if is_gfx12 => |_, _| crate::nanoseconds() as u32,
        REGISTER_CYCLES_HI if is_gfx12 => |_, _| (crate::nanoseconds() >> 32) as u32,
        // One cycle a nanosecond: the interpreter is slow enough already to wrap these 20 bits.
        REGISTER_CYCLES if chip.generation >= Generation::Gfx10_3 => {
            |_, _| crate::nanoseconds() as u32 & 0xf_ffff
        }
        REGISTER_TRAP_STATUS => {
            return Err(Cause::Unsupported("reading floating-point exception flags"));
        }
        _ => return Err(Cause::Unsupported("reading this hardware register")),
    };
    let result = alu.result;
    alu.builder.step(move |wave, context| {
        wave.set_sgpr(result, read(wave, context) >> field.offset & low_bits(field.width) as u32);
        Ok(())
    });
    Ok(())
}

fn set_register(alu: &mut Alu, field: Field) -> Translated {
    let value = alu.sources[0];
    if matches!(field.register, REGISTER_FLAT_SCRATCH | REGISTER_FLAT_SCRATCH_HI)
        && has_flat_scratch(alu.builder.settings.chip)
    {
        let held = sgpr::FLAT_SCRATCH + (field.register - REGISTER_FLAT_SCRATCH) as u8;
        alu.builder.update(move |wave| {
            wave.set_sgpr(held, field.insert(wave.sgpr(held), value.get(wave) as u32))
        });
        return Ok(());
    } else if field.register != REGISTER_MODE {
        return Err(Cause::Unsupported("writing this hardware register"));
    }
    let implemented = match alu.builder.settings.chip.generation {
        Generation::Gfx12 => MODE_IMPLEMENTED & !(Mode::DX10_CLAMP | Mode::IEEE),
        _ => MODE_IMPLEMENTED,
    };
    alu.builder.step(move |wave, _| {
        wave.mode = Mode(field.insert(wave.mode.0, value.get(wave) as u32));
        if wave.mode.has(!implemented) {
            stop(Cause::Unsupported("this bit of MODE"))
        } else {
            Ok(())
        }
    });
    alu.builder.end();
    Ok(())
}
