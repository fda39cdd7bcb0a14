//! What RDNA1 and RDNA2 do otherwise than RDNA3.

use crate::harness::*;
use vgpu_core::Violation;
use vgpu_isa::Registers;

/// What `body` leaves in v1 of the first lane.
fn result(body: &str) -> u32 {
    run(strict_on("gfx1030"), &format!("{body}; s_waitcnt 0; global_store_dword v31, v1, s[2:3]"))
        .unwrap()[0]
}

#[test]
fn sdwa_selects_parts_of_registers() {
    let with = |instruction| {
        result(&format!(
            "v_mov_b32 v1, 0x11223344; v_mov_b32 v2, 0x3c0080fe; s_mov_b32 s8, 0x40000305; {instruction}"
        ))
    };
    let add = "v_add_nc_u32_sdwa v1";
    for (instruction, expected) in [
        (format!("{add}, v2, s8 src0_sel:BYTE_0 src1_sel:BYTE_1"), 0xfe + 3),
        (format!("{add}, sext(v2), s8 src0_sel:BYTE_0 src1_sel:BYTE_1"), 1),
        (format!("{add}, s8, sext(v2) src0_sel:WORD_1 src1_sel:WORD_0"), 0xffff_c0fe),
        (format!("{add}, v2, v2 dst_sel:BYTE_1 dst_unused:UNUSED_PAD"), 0xfc00),
        (format!("{add}, v2, v2 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT"), 0xffff_fc00),
        (format!("{add}, v2, v2 dst_sel:BYTE_2 dst_unused:UNUSED_PRESERVE"), 0x11fc_3344),
        // -1 + 2 and 1 × 2.
        (
            "v_add_f16_sdwa v1, -v2, s8 dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE src0_sel:WORD_1 src1_sel:WORD_1".into(),
            0x3c00_3344,
        ),
        (
            "v_mul_f16_sdwa v1, v2, s8 dst_sel:DWORD dst_unused:UNUSED_PAD src0_sel:WORD_1 src1_sel:WORD_1".into(),
            0x4000,
        ),
        (
            "v_cmp_lt_i32_sdwa s9, sext(v2), v1 src0_sel:BYTE_1 src1_sel:BYTE_3; v_mov_b32 v1, s9".into(),
            u32::MAX,
        ),
    ] {
        assert_eq!(with(instruction.clone()), expected, "{instruction}");
    }
}

#[test]
fn null_and_m0_and_the_operands_of_cmpst_have_their_old_places() {
    assert_eq!(result("s_mov_b32 m0, 7; s_mov_b32 null, 9; v_add_nc_u32 v1, m0, null"), 7);
    let swap = "v_mov_b32 v2, 5; v_mov_b32 v3, 6; ds_write_b32 v31, v2; ds_cmpst_b32 v31, v2, v3";
    assert_eq!(result(&format!("{swap}; ds_read_b32 v1, v31")), 6);
}

#[test]
fn missing_waits() {
    let vector = |counter| Violation::MissingWait { register: Registers::vector(1, 1), counter };
    let more = "global_load_dword v2, v31, s[2:3];".repeat(17);
    for chip in ["gfx1010", "gfx1030"] {
        // The count's upper bits are at the other end of the immediate.
        trips_on(
            chip,
            &format!(
                "global_load_dword v1, v31, s[2:3]; {more} s_waitcnt vmcnt(<18/17>); v_mov_b32 v3, v1"
            ),
            vector("vmcnt"),
        );
        trips_on(
            chip,
            "ds_read_b32 v1, v31; s_waitcnt <vmcnt/lgkmcnt>(0); v_mov_b32 v3, v1",
            vector("lgkmcnt"),
        );
        trips_on(
            chip,
            "s_memtime s[8:9]; </s_waitcnt lgkmcnt(0)>; s_mov_b32 s10, s8",
            Violation::MissingWait { register: Registers::scalar(8, 1), counter: "lgkmcnt(0)" },
        );
        trips_on(
            chip,
            "global_store_dword v31, v0, s[2:3]; <s_waitcnt 0/s_waitcnt_vscnt null, 0>; s_barrier",
            Violation::StoreAcrossBarrier("global memory"),
        );
        trips_on(
            chip,
            "global_atomic_fmax v31, v0, s[2:3]; s_nop <1/2>; s_denorm_mode 15",
            Violation::Hazard("FPAtomicToDenormModeHazard"),
        );
        trips_on(chip, "global_atomic_<or/add> v31, v0, s[4:5]", Violation::AtomicOnHost(0));
    }
}

#[test]
fn hazards_that_only_rdna1_has() {
    let image = "s_mov_b32 exec_lo, 0; s_mov_b32 s9, 0; s_mov_b32 s11, 0; image_sample_d v1, [v2, v4, v6, v8, v10, v12], s[8:15], s[16:19] dmask:1 dim:SQ_RSRC_IMG_2D";
    let pointer = "v_mov_b32 v2, s2; v_mov_b32 v3, s3";
    let hazards = [
        (
            "VMEMtoScalarWriteHazard",
            "global_store_dword v31, v0, s[2:3]; </s_waitcnt_depctr 0xffe3>; s_mov_b32 s2, 0".into(),
        ),
        ("VMEMtoScalarWriteHazard", "ds_write_b32 v31, v0; </v_nop>; s_mov_b32 exec_lo, 1".into()),
        (
            "SMEMtoVectorWriteHazard",
            "s_load_dword s8, s[2:3]; <s_nop 0/s_mov_b32 null, 0>; v_readfirstlane_b32 s2, v0".into(),
        ),
        (
            "VcmpxExecWARHazard",
            "s_mov_b32 s8, exec_lo; </s_waitcnt_depctr 0xfffe>; v_cmpx_eq_u32 v0, v0".into(),
        ),
        (
            "LdsBranchVmemWARHazard",
            "ds_write_b32 v31, v0; s_branch 0; </s_waitcnt_vscnt null, 0>; global_load_dword v1, v31, s[2:3]".into(),
        ),
        ("NSAtoVMEMBug", format!("{image}; </s_nop 0>; buffer_load_dword v3, off, s[8:11], 0 offset:4")),
        ("FlatSegmentOffsetBug", format!("{pointer}; flat_load_dword v1, v[2:3] <offset:4/>")),
        ("LdsMisalignedBug", "v_lshlrev_b32 v1, 3, v0; ds_read_b64 v[2:3], v1 offset:<4/8>".into()),
        ("InstFwdPrefetchBug", "<s_inst_prefetch/s_nop> 1".into()),
        ("Offset3fBug", "s_cbranch_execz <0x3f/0x40>".into()),
    ];
    let permlane = "v_cmpx_eq_u32 v0, v0; <v_nop/v_mov_b32 v0, v0>; v_permlane16_b32 v1, v0, 0, 0";
    let hazards = hazards.map(|(name, body): (_, String)| (Violation::Hazard(name), body));
    for (hazard, body) in
        hazards.into_iter().chain([(Violation::PermlaneAfterCmpx, permlane.into())])
    {
        trips_on("gfx1010", &body, hazard);
        run(strict_on("gfx1030"), &variants(&body)[0]).unwrap();
    }
}

#[test]
fn a_load_must_go_past_both_caches() {
    let load = |bits| reread("gfx1030", &format!("global_load_dword v1, v0, s[2:3] {bits}"), "");
    assert_eq!(["", "glc", "dlc", "glc dlc"].map(load), [0, 0, 0, 1]);
    let after = |between| reread("gfx1010", "global_load_dword v1, v0, s[2:3]", between);
    assert_eq!(["buffer_gl0_inv", "buffer_gl1_inv; buffer_gl0_inv"].map(after), [0, 1]);
}
