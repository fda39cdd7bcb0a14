//! All inline assembly.
//!
//! Between any two IR instructions the MODE register has the kernel's entry value. An operation
//! that needs another is one statement that sets it, operates and restores it, so that LLVM can
//! move nothing in between.

use crate::ir::{ModeOp, Rounding, Ty};
use crate::target::{Hazards, ModeSwitch, Target};

/// `s_denorm_mode` operands: keep all denormals, or flush those of single precision.
const KEEP_DENORMALS: u8 = 0xf;
const FLUSH_SINGLE: u8 = 0xc;

/// The callee of [`Op::Opaque`](crate::ir::Op::Opaque).
pub const OPAQUE: &str = r#"asm sideeffect "", "=v,0""#;

/// The callee of [`Op::Unanalysed`](crate::ir::Op::Unanalysed). `llvm.arithmetic.fence` would do, but
/// makes LLVM 19 abort on some uniform values.
pub const UNANALYSED: &str = r#"asm "", "=v,0""#;

/// The callee of [`Op::OpaqueScalar`](crate::ir::Op::OpaqueScalar) and of its zero. LLVM must write
/// the register itself, because it guards against no hazard of an instruction in assembly.
pub const OPAQUE_SCALAR: &str = r#"asm "", "=s,0""#;

/// The callee of [`Op::Anchor`](crate::ir::Op::Anchor).
pub const ANCHOR: &str = r#"asm sideeffect "", """#;

/// The callee of [`Op::Deadline`](crate::ir::Op::Deadline).
pub const DEADLINE: &str = r#"asm sideeffect "", "v""#;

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
    // These are fields of MODE, each with its first bit, its value here and its value elsewhere.
    let rounding = (round_mode != 0).then_some(("s_round_mode", 0, [round_mode, 0]));
    let denormals = unflush.then_some(("s_denorm_mode", 4, [KEEP_DENORMALS, FLUSH_SINGLE]));
    let fields = Vec::from_iter(rounding.into_iter().chain(denormals));
    let switch = |to: usize| match (target.facts.mode_switch, fields.first()) {
        (_, None) => Vec::new(),
        (ModeSwitch::Immediate, _) => {
            fields.iter().map(|(name, _, values)| format!("{name} {:#x}", values[to])).collect()
        }
        (ModeSwitch::Register, Some((_, first, _))) => {
            let value: u8 = fields.iter().map(|(_, bit, values)| values[to] << (bit - first)).sum();
            let size = 4 * fields.len();
            vec![format!("s_setreg_imm32_b32 hwreg(HW_REG_MODE, {first}, {size}), {value:#x}")]
        }
    };
    let (before, between, after) = match target.facts.hazards {
        Hazards::None => (None, None, None),
        Hazards::Transcendental => (Some("s_waitcnt_depctr 0xfff"), None, None),
        // A dot product's result takes three wait states, and one `s_setreg` after another two.
        Hazards::WaitStates => (Some("s_nop 2"), Some("s_nop 0"), Some("s_nop 1")),
    };
    let wait = |line: Option<&str>| Vec::from_iter(line.map(str::to_owned));
    let lines = [wait(before), switch(0), vec![instruction], wait(between), switch(1), wait(after)]
        .concat();
    format!("asm \"{}\", \"{constraints}\"", lines.join("\\0A"))
}
