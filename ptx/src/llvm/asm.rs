//! All inline assembly.
//!
//! Between any two IR instructions the MODE register has the kernel's entry value. An operation
//! that needs another is one statement that sets it, operates and restores it, so that LLVM can
//! move nothing in between.

use crate::ir::{ModeOp, Rounding, Ty};
use crate::target::{ModeSwitch, Target};

/// `s_denorm_mode` operands: keep all denormals, or flush those of single precision.
const KEEP_DENORMALS: u8 = 0xf;
const FLUSH_SINGLE: u8 = 0xc;

/// The callee of [`Op::Opaque`](crate::ir::Op::Opaque).
pub const OPAQUE: &str = r#"asm sideeffect "", "=v,0""#;

/// The callee of [`Op::Unanalysed`](crate::ir::Op::Unanalysed). `llvm.arithmetic.fence` would do, but
/// makes LLVM 19 abort on some uniform values.
pub const UNANALYSED: &str = r#"asm "", "=v,0""#;

/// The callee of [`Op::OpaqueZero`](crate::ir::Op::OpaqueZero).
pub const OPAQUE_ZERO: &str = r#"asm "s_mov_b32 $0, 0", "=s""#;

/// The callee of [`Op::Anchor`](crate::ir::Op::Anchor).
pub const ANCHOR: &str = r#"asm sideeffect "", """#;

/// The callee of [`Op::DrainStores`](crate::ir::Op::DrainStores).
pub const DRAIN_STORES: &str = r#"asm sideeffect "s_waitcnt_vscnt null, 0x0", "~{memory}""#;

/// The attributes of a statement that only computes its result.
pub const PURE: &str = " nounwind willreturn memory(none)";

/// The callee of [`Op::InMode`](crate::ir::Op::InMode). `unflush` says that the kernel flushes
/// denormals and this operation must not.
pub fn in_mode(op: ModeOp, rounding: Rounding, ty: Ty, unflush: bool, target: &Target) -> String {
    let bits = ty.bits;
    let (instruction, constraints) = match op {
        ModeOp::Add => (format!("v_add_f{bits} $0, $1, $2"), "=v,v,v"),
        ModeOp::Mul => (format!("v_mul_f{bits} $0, $1, $2"), "=v,v,v"),
        ModeOp::Fma => (format!("v_fma_f{bits} $0, $1, $2, $3"), "=v,v,v,v"),
        ModeOp::Widen => ("v_cvt_f64_f32 $0, $1".to_owned(), "=v,v"),
        ModeOp::Narrow => ("v_cvt_f32_f64 $0, $1".to_owned(), "=v,v"),
    };
    // The operand has two bits for single precision, then two for the others.
    let round_mode = match rounding {
        Rounding::Nearest => 0x0,
        Rounding::Up => 0x5,
        Rounding::Down => 0xa,
        Rounding::Zero => 0xf,
    };
    let (set_rounding, set_denormals) = match target.facts.mode_switch {
        ModeSwitch::Immediate => ("s_round_mode", "s_denorm_mode"),
    };
    let mut lines = vec![instruction];
    if round_mode != 0 {
        lines.insert(0, format!("{set_rounding} {round_mode:#x}"));
        lines.push(format!("{set_rounding} 0x0"));
    }
    if unflush {
        lines.insert(0, format!("{set_denormals} {KEEP_DENORMALS:#x}"));
        lines.push(format!("{set_denormals} {FLUSH_SINGLE:#x}"));
    }
    if target.facts.has_transcendental_hazard {
        // LLVM does not look inside assembly for uses of a transcendental's result.
        lines.insert(0, "s_waitcnt_depctr 0xfff".to_owned());
    }
    format!("asm \"{}\", \"{constraints}\"", lines.join("\\0A"))
}
