//! What only gfx9 has: waves of 64, MFMA, and its own rules. Expected values are the manuals'.

mod faults;
mod lanes;
mod matrix;

use crate::harness::{COMGR, Machine};
use vgpu_core::{Chip, Fault, Settings};

const CHIPS: [&str; 3] = ["gfx906", "gfx90a", "gfx942"];
const CDNA: [&str; 2] = ["gfx90a", "gfx942"];

fn settings(chip: &str, strict: bool) -> Settings {
    let chip = Chip::named(chip).unwrap();
    Settings {
        chip,
        strict,
        timeout: Some(std::time::Duration::from_secs(60)),
        ..Settings::default()
    }
}

/// A kernel named `test` that starts with its arguments' address in `s[0:1]`, unless `directives` ask
/// for more. It has 64 vector registers, on CDNA 32 accumulation registers, and 1 KiB of LDS.
fn kernel(chip: &str, directives: &str, body: &str) -> Vec<u8> {
    let registers = match chip {
        "gfx906" => ".amdhsa_next_free_vgpr 64",
        _ => ".amdhsa_next_free_vgpr 96; .amdhsa_accum_offset 64",
    };
    let text = format!(
        ".text; .globl test; .p2align 8; .type test,@function; test:
        {body}; s_endpgm; .size test, . - test
        .rodata; .p2align 6; .amdhsa_kernel test
        .amdhsa_user_sgpr_kernarg_segment_ptr 1; .amdhsa_next_free_sgpr 90; {registers}
        .amdhsa_group_segment_fixed_size 1024; .amdhsa_float_denorm_mode_32 3; {directives}
        .end_amdhsa_kernel"
    );
    let text = text.replace(';', "\n");
    COMGR.assemble(&text, chip).unwrap_or_else(|error| panic!("{chip}: {body}\n{error}"))
}

/// `body` starts with its argument in `s[2:3]`, the workgroup's number in `s6`, the work-item's in
/// `v0`, and four times that in `v63`.
fn machine(chip: &str, strict: bool, body: &str) -> Machine {
    let start = "s_mov_b32 s6, s2; s_load_dwordx2 s[2:3], s[0:1], 0; v_lshlrev_b32 v63, 2, v0";
    let code = kernel(chip, "", &format!("{start}; s_waitcnt lgkmcnt(0); s_nop 4; {body}"));
    Machine::new(settings(chip, strict), &code)
}

/// Runs one wave with a page of zeros at its argument. Returns what `body` leaves in `v1`.
fn run(chip: &str, strict: bool, body: &str) -> Result<Vec<u32>, Box<Fault>> {
    let end =
        "s_mov_b64 exec, -1; s_waitcnt 0; s_nop 15; s_nop 3; global_store_dword v63, v1, s[2:3]";
    let machine = machine(chip, strict, &format!("{body}; {end}"));
    let page = machine.upload(&[0; 1024]);
    machine.run("test", 1, 64, &[page]).map(|_| machine.download(page, 64))
}
