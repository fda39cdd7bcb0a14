//! What only gfx9 has: waves of 64, MFMA, and its own rules. Expected values are the manuals'.

mod faults;
mod lanes;
mod matrix;

use crate::harness::{self, COMGR, Machine, assemble_for, strict_on};
use vgpu_core::Fault;

const CHIPS: [&str; 3] = ["gfx906", "gfx90a", "gfx942"];
const CDNA: [&str; 2] = ["gfx90a", "gfx942"];

/// Has a kernel that starts as [`assemble_for`] says.
fn machine(chip: &str, body: &str) -> Machine {
    Machine::new(strict_on(chip), &assemble_for(harness::chip(chip), body))
}

/// Has a kernel for CDNA that starts with no more than `directives` ask for, and its arguments' address.
fn bare_machine(chip: &str, directives: &str, body: &str) -> Machine {
    let text = format!(
        ".text; .globl test; .p2align 8; .type test,@function; test: {body}; s_endpgm
        .rodata; .p2align 6; .amdhsa_kernel test; .amdhsa_user_sgpr_kernarg_segment_ptr 1; {directives}
        .amdhsa_next_free_sgpr 16; .amdhsa_next_free_vgpr 8; .amdhsa_accum_offset 8; .end_amdhsa_kernel"
    );
    Machine::new(strict_on(chip), &COMGR.assemble(&text.replace(';', "\n"), chip).unwrap())
}

/// Returns what `body` leaves in `v1`.
fn run(chip: &str, body: &str) -> Result<Vec<u32>, Box<Fault>> {
    let end =
        "s_mov_b64 exec, -1; s_waitcnt 0; s_nop 15; s_nop 3; global_store_dword v31, v1, s[2:3]";
    harness::run(strict_on(chip), &format!("{body}; {end}"))
}
