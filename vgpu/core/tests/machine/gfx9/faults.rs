//! Every check of gfx9 has a kernel that trips it, and a corrected one that does not.

use super::*;
use crate::harness::trips_on;
use vgpu_core::{Cause, Violation};
use vgpu_isa::{File, Registers};

/// `second` needs exactly this many wait states after `first`.
#[track_caller]
fn needs(chips: &[&str], first: &str, states: u64, second: &str) {
    let body = |states| format!("{first}; {} {second}", "s_nop 0;".repeat(states as usize));
    for chip in chips {
        run(chip, &body(states)).unwrap_or_else(|fault| panic!("{chip}: {fault}"));
        if let Some(fewer) = states.checked_sub(1) {
            let fault = run(chip, &body(fewer)).expect_err(chip);
            let is_right = matches!(fault.cause, Cause::Strict(Violation::WaitStates { needed, found, .. }) if (needed, found) == (states, fewer));
            assert!(is_right, "{chip}: {fault}");
        }
    }
}

#[test]
fn wait_states_of_every_chip() {
    let (scalar, set) =
        ("v_readfirstlane_b32 s8, v0", "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 0");
    let dpp = "v_mov_b32_dpp v1, v2 row_shr:1";
    needs(&CHIPS, set, 2, "s_getreg_b32 s8, hwreg(HW_REG_MODE)");
    needs(&CHIPS, set, 2, set);
    needs(&CHIPS, scalar, 4, "v_readlane_b32 s9, v0, s8");
    needs(&CHIPS, "v_cmp_eq_u32 vcc, 0, v0", 4, "v_div_fmas_f32 v1, v0, v0, v0");
    needs(
        &CHIPS,
        "v_mov_b32 v2, s3; s_nop 0; v_readfirstlane_b32 s3, v2",
        5,
        "global_load_dword v1, v31, s[2:3]",
    );
    needs(&CHIPS, "s_mov_b32 m0, 0", 1, "s_movrels_b32 s8, s9");
    needs(&CHIPS, "s_mov_b32 m0, 0", 1, "ds_read_addtid_b32 v1");
    needs(&CHIPS, "v_mov_b32 v2, 0", 2, dpp);
    needs(&CHIPS, "v_cmpx_eq_u32 vcc, v0, v0", 5, dpp);
    let store = "global_store_dwordx4 v31, v[4:7], s[2:3]";
    needs(&CHIPS[..2], store, 1, "v_mov_b32 v7, 0");
    needs(&["gfx942"], store, 2, "v_mov_b32 v7, 0");
}

#[test]
fn wait_states_of_gfx942() {
    let use_v2 = "v_add_f32 v1, v2, v2";
    for (first, states, second) in [
        ("v_readfirstlane_b32 s8, v0", 2, "v_mov_b32 v1, s8"),
        ("v_cmpx_eq_u32 vcc, v0, v0", 4, "v_readfirstlane_b32 s8, v0"),
        ("v_mov_b32 v2, 0", 1, "v_readfirstlane_b32 s8, v2"),
        ("v_rcp_f32 v2, v0", 1, use_v2),
        ("v_mov_b32_sdwa v2, v0 dst_sel:WORD_1", 1, use_v2),
        ("v_mad_u16 v2, v0, v0, v0 op_sel:[0,0,0,1]", 1, use_v2),
    ] {
        needs(&["gfx942"], first, states, second);
        needs(&["gfx90a"], first, 0, second);
    }
}

#[test]
fn wait_states_around_matrices_and_dot_products() {
    let small = "v_mfma_f32_4x4x4f16 v[8:11], v[2:3], v[4:5], v[12:15]";
    let square = "v_mfma_f32_16x16x16f16 v[8:11], v[2:3], v[4:5], v[12:15]";
    let single = "v_mfma_f32_32x32x2f32 v[8:23], v2, v4, 0";
    let double = "v_mfma_f64_16x16x4f64 v[8:15], v[2:3], v[4:5], 0";
    let (read, store) = ("v_mov_b32 v1, v9", "ds_write_b32 v31, v9");
    let adding = |addend| format!("v_mfma_f32_4x4x4f16 v[32:35], v[2:3], v[4:5], {addend}");
    let dot = "v_dot4_u32_u8 v2, v0, v0, v2";
    for (first, states, second) in [
        ("v_mov_b32 v3, 0", [2, 2], small),
        // rocBLAS has this.
        (
            &format!("v_mov_b32 v1, 0; {small}"),
            [0, 0],
            "v_mfma_f32_4x4x4f16 v[32:35], v[0:1], v[4:5], 0",
        ),
        ("v_cmpx_eq_u32 vcc, v0, v0", [4, 4], small),
        (small, [5, 5], read),
        (small, [0, 2], &adding("v[8:11]")),
        (small, [2, 3], &adding("v[10:13]")),
        (square, [11, 7], store),
        (square, [11, 7], "v_mov_b32 v9, 0"),
        (square, [11, 7], "v_mfma_f32_4x4x4f16 v[32:35], v[8:9], v[4:5], 0"),
        (square, [7, 3], "v_mov_b32 v12, 0"),
        (single, [19, 18], read),
        (double, [11, 11], read),
        (double, [18, 18], store),
        (dot, [0, 0], dot),
        (dot, [3, 3], "v_mov_b32 v1, v2"),
    ] {
        CDNA.into_iter()
            .zip(states)
            .for_each(|(chip, states)| needs(&[chip], first, states, second));
    }
}

#[test]
fn missing_waits() {
    let (load, store) =
        ("global_load_dword v1, v31, s[2:3];", "global_store_dword v31, v0, s[2:3];");
    let missing = |register, counter| Violation::MissingWait { register, counter };
    let v1 = Registers::vector(1, 1);
    for chip in CHIPS {
        // Stores count with loads, and the count's high bits lie apart from its low ones.
        let body =
            format!("{load} {} s_waitcnt vmcnt(<18/17>); v_mov_b32 v2, v1", store.repeat(17));
        trips_on(chip, &body, missing(v1, "vmcnt"));
        let body =
            "ds_read_b32 v1, v31; ds_read_b32 v2, v31; s_waitcnt lgkmcnt(<2/1>); v_mov_b32 v3, v1";
        trips_on(chip, body, missing(v1, "lgkmcnt"));
        let body = "s_memtime s[8:9]; </s_waitcnt lgkmcnt(0)>; s_mov_b32 s10, s9";
        trips_on(chip, body, missing(Registers::scalar(9, 1), "lgkmcnt(0)"));
    }
    let body = "global_load_dword a1, v31, s[2:3]; v_mov_b32 v2, v1; </s_waitcnt 0>; v_accvgpr_read_b32 v2, a1";
    trips_on("gfx90a", body, missing(Registers { file: File::Accumulator, ..v1 }, "vmcnt"));
}

#[test]
fn each_register_file_ends_where_the_descriptor_says() {
    for chip in CHIPS {
        trips_on(chip, "v_mov_b32 <v40/v39>, 0", Cause::RegisterRange(40));
    }
    trips_on("gfx90a", "v_accvgpr_write_b32 <a40/a39>, 0", Cause::RegisterRange(40));
}

#[test]
fn scratch_must_be_addressed_from_the_waves_offset() {
    let directives = ".amdhsa_user_sgpr_private_segment_buffer 1; .amdhsa_user_sgpr_flat_scratch_init 1
        .amdhsa_system_sgpr_private_segment_wavefront_offset 1; .amdhsa_private_segment_fixed_size 16";
    let run = |buffer_offset, flat_offset| {
        // The scalar offset of a buffer counts the bytes of all 64 lanes.
        let body = format!(
            "s_add_u32 s0, s0, {buffer_offset}; s_add_u32 flat_scratch_lo, s6, {flat_offset}
            s_addc_u32 flat_scratch_hi, s7, 0; s_movk_i32 s10, 8 * 64
            buffer_store_dword v0, off, s[0:3], s10 offset:4; s_mov_b32 s10, 12; scratch_load_dword v1, off, s10
            s_load_dwordx2 s[4:5], s[4:5], 0; v_lshlrev_b32 v2, 2, v0; s_waitcnt 0; global_store_dword v2, v1, s[4:5]"
        );
        let machine = bare_machine("gfx90a", directives, &body);
        let result = machine.upload(&[0; 128]);
        machine.run("test", 1, 128, &[result]).map(|_| machine.download(result, 128))
    };
    assert_eq!(run("s9", "s9").unwrap(), (0..128).collect::<Vec<_>>());
    for outcome in [run("0", "s9"), run("s9", "0")] {
        assert!(matches!(outcome.unwrap_err().cause, Cause::ScratchBase(_)));
    }
}

#[test]
fn caches_stay_stale_without_the_right_bits() {
    let reread = |chip, bits, between| {
        harness::reread(chip, &format!("global_load_dword v1, v0, s[2:3] {bits}"), between)
    };
    assert_eq!(["", "slc", "glc"].map(|bits| reread("gfx906", bits, "")), [0, 0, 1]);
    let controls = ["buffer_wbl2", "buffer_invl2", "buffer_wbinvl1", "buffer_wbinvl1_vol"];
    assert_eq!(controls.map(|between| reread("gfx90a", "", between)), [0, 0, 1, 1]);
    assert_eq!(
        ["sc0", "nt", "sc1", "sc0 sc1"].map(|bits| reread("gfx942", bits, "")),
        [0, 0, 1, 1]
    );
    let controls = ["buffer_wbl2 sc1", "buffer_inv sc0", "buffer_inv sc1", "buffer_inv sc0 sc1"];
    assert_eq!(controls.map(|between| reread("gfx942", "", between)), [0, 0, 1, 1]);
}
