//! Instructions that see both halves of a wave, and others that differ from RDNA's.

use super::*;

#[track_caller]
fn gives(chips: &[&str], body: &str, expected: impl Fn(u32) -> u32) {
    for chip in chips {
        let expected: Vec<_> = (0..64).map(&expected).collect();
        assert_eq!(run(chip, body).unwrap(), expected, "{chip}: {body}");
    }
}

#[test]
fn masks_have_64_bits() {
    gives(&CHIPS, "v_mbcnt_lo_u32_b32 v1, -1, 0; v_mbcnt_hi_u32_b32 v1, -1, v1", |lane| lane);
    let above = "v_cmp_lt_u32 s[8:9], 39, v0; s_nop 1";
    gives(&CHIPS, &format!("{above}; v_mov_b32 v1, s9"), |_| 0xffff_ff00);
    gives(&CHIPS, &format!("{above}; v_cndmask_b32 v1, 3, 4, s[8:9]"), |lane| {
        3 + u32::from(lane > 39)
    });
    gives(&CHIPS, "v_mov_b32 v1, 0; s_mov_b32 exec_lo, 1; v_mov_b32 v1, exec_lo", |lane| {
        u32::from(!(1..32).contains(&lane))
    });
    gives(
        &CHIPS,
        "v_add_co_u32 v1, vcc, -40, v0; v_mov_b32 v2, 0; v_addc_co_u32 v1, vcc, v2, v2, vcc",
        |lane| u32::from(lane >= 40),
    );
    gives(
        &CHIPS,
        "v_mov_b32 v1, 0; v_cmpx_eq_u32 s[8:9], 33, v0; s_nop 1; v_mov_b32 v1, s9",
        |lane| {
            if lane == 33 { 2 } else { 0 }
        },
    );
    gives(
        &CHIPS,
        "v_mov_b32 v1, 0; v_cmp_eq_u32 vcc, 63, v0; s_cbranch_vccz skip; v_mov_b32 v1, 1; skip:",
        |_| 1,
    );
}

#[test]
fn single_lanes_are_read_and_written() {
    gives(&CHIPS, "v_readlane_b32 s8, v31, 45; s_nop 1; v_mov_b32 v1, s8", |_| 180);
    gives(
        &CHIPS,
        "v_mov_b32 v1, v0; v_writelane_b32 v1, 7, 50",
        |lane| if lane == 50 { 7 } else { lane },
    );
    for (exec, first) in [("s_lshl_b64 exec, 5, 37", 37), ("s_mov_b64 exec, 0", 0)] {
        let read = "v_readfirstlane_b32 s8, v0; s_mov_b64 exec, -1; s_nop 0; v_mov_b32 v1, s8";
        gives(&CHIPS, &format!("{exec}; {read}"), |_| first);
    }
}

#[test]
fn dpp_crosses_rows_and_halves() {
    let moved = |control| format!("v_mov_b32 v1, 99; s_nop 1; v_mov_b32_dpp v1, v0 {control}");
    gives(&CHIPS, &moved("wave_shl:1"), |lane| if lane < 63 { lane + 1 } else { 99 });
    gives(&CHIPS, &moved("wave_shr:1 bound_ctrl:1"), |lane| lane.saturating_sub(1));
    gives(&CHIPS, &moved("wave_rol:1"), |lane| (lane + 1) % 64);
    gives(&CHIPS, &moved("wave_ror:1"), |lane| (lane + 63) % 64);
    gives(&CHIPS, &moved("row_bcast:15 row_mask:0xa"), |lane| [99, 15, 99, 47][lane as usize / 16]);
    gives(&CHIPS, &moved("row_bcast:31 row_mask:0xc"), |lane| if lane < 32 { 99 } else { 31 });
    gives(
        &CHIPS,
        &moved("row_mirror bank_mask:1"),
        |lane| if lane % 16 < 4 { lane ^ 15 } else { 99 },
    );
    gives(&CHIPS, &moved("row_half_mirror"), |lane| lane ^ 7);
    gives(&CDNA, &moved("row_newbcast:5"), |lane| lane & !15 | 5);
    // A lane whose source is inactive keeps its value.
    let without_32 =
        "v_mov_b32 v1, 99; s_bitset0_b64 exec, 32; s_nop 0; v_mov_b32_dpp v1, v0 wave_rol:1";
    gives(&CHIPS, without_32, |lane| if matches!(lane, 31 | 32) { 99 } else { (lane + 1) % 64 });
    let pair =
        "v_mov_b32 v2, 0; v_mov_b32 v3, v0; s_nop 1; v_mov_b64_dpp v[0:1], v[2:3] row_newbcast:1";
    gives(&["gfx942"], pair, |lane| lane & !15 | 1);
}

#[test]
fn lds_permutes_span_the_wave_and_swizzles_a_half() {
    gives(&CHIPS, "ds_bpermute_b32 v1, v31, v0 offset:160", |lane| (lane + 40) % 64);
    gives(&CHIPS, "ds_permute_b32 v1, v31, v0 offset:160", |lane| (lane + 24) % 64);
    gives(&CHIPS, "ds_swizzle_b32 v1, v0 offset:swizzle(BROADCAST,32,3)", |lane| lane & 32 | 3);
    gives(
        &CHIPS,
        "s_mov_b32 m0, 0; s_nop 0; ds_write_addtid_b32 v0; ds_read_b32 v1, v31",
        |lane| lane,
    );
    let append =
        "v_mov_b32 v2, 0; s_mov_b32 m0, 0; ds_write_b32 v2, v2; ds_append v3; ds_append v1";
    gives(&CHIPS, append, |_| 64);
}

#[test]
fn the_half_above_a_short_result() {
    gives(&CHIPS, "v_mov_b32 v1, -1; v_add_u16 v1, 1, v0", |lane| lane + 1);
    gives(&CHIPS, "v_mov_b32 v1, -1; v_mad_legacy_u16 v1, v0, 2, 0", |lane| 2 * lane);
    gives(&CHIPS, "v_mov_b32 v1, -1; v_mad_u16 v1, v0, 2, 0", |lane| 0xffff_0000 | (2 * lane));
    gives(&CHIPS, "v_mov_b32 v1, -1; ds_write_b32 v31, v0; ds_read_u16_d16_hi v1, v31", |lane| {
        lane << 16
    });
}

/// rocBLAS relies on both.
#[test]
fn a_buffers_range_counts_the_scalar_offset_and_does_not_wrap() {
    let buffer = "s_mov_b64 s[8:9], s[2:3]; s_movk_i32 s10, 100; s_mov_b32 s11, 0x20000
        global_store_dword v31, v0, s[2:3]";
    let load = "buffer_load_dword v1, v31, s[8:11], 20 offen";
    gives(&CHIPS, &format!("{buffer}; {load}"), |lane| if lane < 20 { lane + 5 } else { 0 });
    let load = "v_mov_b32 v2, -1; buffer_load_dwordx2 v[0:1], v2, s[8:11], 0 offen";
    gives(&CHIPS, &format!("{buffer}; {load}"), |_| 0);
}

#[test]
fn registers_are_indexed() {
    let moves = "v_mov_b32 v12, v0; s_set_gpr_idx_on 2, gpr_idx(SRC0); v_mov_b32 v2, v10
        s_set_gpr_idx_mode gpr_idx(DST); s_set_gpr_idx_idx 1; v_mov_b32 v0, v2; s_set_gpr_idx_off";
    gives(&CHIPS, moves, |lane| lane);
}

#[test]
fn accumulation_registers_are_a_file_of_their_own() {
    let round_trip = "v_mov_b32 v1, 0; v_accvgpr_write_b32 a1, v0; v_accvgpr_mov_b32 a2, a1
        global_store_dword v31, a2, s[2:3]; global_load_dword a3, v31, s[2:3]; s_waitcnt 0
        ds_write_b32 v31, a3; ds_read_b32 a31, v31; s_waitcnt 0
        v_accvgpr_read_b32 v2, a31; v_add_u32 v1, v1, v2";
    gives(&CDNA, round_trip, |lane| lane);
}

#[test]
fn packed_singles_select_and_negate_words() {
    let pairs = "v_cvt_f32_u32 v2, v0; v_mov_b32 v3, 2.0; s_mov_b32 s8, 1.0; s_mov_b32 s9, 4.0";
    let product =
        "v_pk_fma_f32 v[2:3], v[2:3], s[8:9], 0.5 op_sel:[1,0,0] op_sel_hi:[0,1,0] neg_hi:[0,0,1]";
    let word = |register| format!("{pairs}; {product}; v_mov_b32 v1, {register}");
    gives(&CDNA, &word("v2"), |_| 2.5f32.to_bits());
    gives(&CDNA, &word("v3"), |lane| (4.0 * lane as f32 - 0.5).to_bits());
    gives(&CDNA, &format!("{pairs}; v_pk_mov_b32 v[0:1], v[2:3], v[2:3] op_sel:[1,0]"), |lane| {
        (lane as f32).to_bits()
    });
}

#[test]
fn mode_is_set_through_its_hardware_register() {
    let sum = "v_mov_b32 v2, 1; v_add_f32 v1, 1.0, v2";
    let up = "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 1";
    gives(&CHIPS, sum, |_| 1f32.to_bits());
    gives(&CHIPS, &format!("{up}; {sum}"), |_| 1f32.to_bits() + 1);
}

#[test]
fn cdna_flushes_denormals_in_float_atomics_on_memory() {
    let add =
        "v_mov_b32 v2, 5; global_atomic_add_f32 v31, v2, s[2:3]; global_load_dword v1, v31, s[2:3]";
    gives(&CDNA, add, |_| 0);
    let in_lds = "v_mov_b32 v2, 5; ds_write_b32 v31, v2; ds_add_f32 v31, v2; ds_read_b32 v1, v31";
    gives(&CHIPS, in_lds, |_| 10);
}

#[test]
fn each_compute_unit_has_an_id_of_its_own() {
    for chip in CHIPS {
        let die = if chip == "gfx942" {
            "s_getreg_b32 s9, hwreg(HW_REG_XCC_ID)"
        } else {
            "s_mov_b32 s9, 0"
        };
        let body = format!(
            "s_getreg_b32 s8, hwreg(HW_REG_HW_ID, 8, 8); {die}; s_pack_ll_b32_b16 s8, s8, s9
            v_mov_b32 v1, s8; v_lshlrev_b32 v2, 2, s6; global_store_dword v2, v1, s[2:3]"
        );
        let machine = machine(chip, &body);
        let ids = machine.upload(&[0; 400]);
        machine.run("test", 400, 1, &[ids]).unwrap();
        let distinct: std::collections::BTreeSet<_> =
            machine.download(ids, 400).into_iter().collect();
        assert_eq!(distinct.len() as u32, harness::chip(chip).compute_units());
    }
}

#[test]
fn the_real_time_counter_runs_at_the_chips_rate() {
    for (chip, nanoseconds_per_tick) in CHIPS.into_iter().zip([40, 40, 10]) {
        let before = vgpu_core::nanoseconds() / nanoseconds_per_tick;
        let ticks = run(chip, "s_memrealtime s[8:9]; s_waitcnt 0; v_mov_b32 v1, s8").unwrap()[0];
        let elapsed = vgpu_core::nanoseconds() / nanoseconds_per_tick - before;
        assert!(u64::from(ticks.wrapping_sub(before as u32)) <= elapsed);
    }
}

#[test]
fn arguments_are_preloaded_and_the_header_is_skipped() {
    let directives =
        ".amdhsa_user_sgpr_kernarg_preload_length 3; .amdhsa_user_sgpr_kernarg_preload_offset 2";
    let body = "s_trap 2; .p2align 8; v_mov_b32 v1, s4; global_store_dword v0, v1, s[2:3]";
    let machine = bare_machine("gfx942", directives, body);
    let result = machine.upload(&[0]);
    machine.run("test", 1, 1, &[0, result, 77]).unwrap();
    assert_eq!(machine.download(result, 1), [77]);
}
