//! What RDNA4 does otherwise than RDNA3.

use crate::harness::*;
use vgpu_core::{Cause, Random, Violation};
use vgpu_isa::Registers;

const CHIP: &str = "gfx1201";

/// What `body` leaves in v1 of the first lane.
fn result(body: &str) -> u32 {
    let body = format!("{body}; s_wait_idle; global_store_b32 v31, v1, s[2:3]");
    run(strict_on(CHIP), &body).unwrap()[0]
}

#[test]
fn each_kind_of_load_has_its_counter() {
    let vector = |counter| Violation::MissingWait { register: Registers::vector(1, 1), counter };
    let (load, read) = ("global_load_b32 v1, v31, s[2:3]", "v_mov_b32 v2, v1");
    let sample = "s_mov_b32 exec_lo, 0; image_sample_lz v1, v0, s[8:15], s[16:19] dmask:1 dim:SQ_RSRC_IMG_1D";
    for (before, wait, counter) in [
        (load, "<s_wait_dscnt/s_wait_loadcnt> 0", "loadcnt"),
        (load, "s_wait_loadcnt_dscnt <0x100/0x001>", "loadcnt"),
        (load, "<global_wb/global_inv>; s_wait_loadcnt 1", "loadcnt"),
        ("ds_load_b32 v1, v31", "<s_wait_kmcnt/s_wait_dscnt> 0", "dscnt"),
        ("ds_load_b32 v1, v31", "s_wait_storecnt_dscnt <0x001/0x100>", "dscnt"),
        (sample, "<s_wait_loadcnt/s_wait_samplecnt> 0", "samplecnt"),
    ] {
        trips_on(CHIP, &format!("{before}; {wait}; {read}"), vector(counter));
    }
    trips_on(
        CHIP,
        "s_load_b32 s8, s[2:3]; <s_wait_dscnt/s_wait_kmcnt> 0; s_mov_b32 s9, s8",
        Violation::MissingWait { register: Registers::scalar(8, 1), counter: "kmcnt" },
    );
    trips_on(
        CHIP,
        "ds_store_b32 v31, v0; </s_wait_dscnt 0>; s_barrier_signal -1",
        Violation::StoreAcrossBarrier("LDS"),
    );
    trips_on(
        CHIP,
        "global_store_b32 v31, v0, s[2:3]; <s_wait_loadcnt/s_wait_storecnt> 0; s_barrier_signal -1",
        Violation::StoreAcrossBarrier("global memory"),
    );
}

#[test]
fn a_pair_that_the_vector_unit_has_read_needs_waits() {
    let stale = |number| Violation::ScalarForwarding(Registers::scalar(number, 1));
    trips_on(CHIP, "v_mov_b32 v1, <s9/s10>; s_mov_b32 s8, 1; s_mov_b32 s12, s8", stale(8));
    trips_on(
        CHIP,
        "v_mov_b32 v1, s8; s_mov_b32 s8, 1; s_wait_alu <0xf1ff/0xfffe>; v_mov_b32 v1, s8",
        stale(8),
    );
    trips_on(
        CHIP,
        "v_mov_b32 v1, s8; v_readfirstlane_b32 s8, v0; s_wait_alu <0xfffe/0xf1ff>; v_mov_b32 v1, s8",
        stale(8),
    );
    trips_on(
        CHIP,
        "v_add_co_ci_u32 v1, vcc_lo, v0, v0, vcc_lo; s_wait_alu <0xf1ff/0xfffd>; v_cndmask_b32 v1, v0, v0, vcc_lo",
        stale(vgpu_isa::sgpr::VCC),
    );
}

#[test]
fn it_has_the_hazards_of_rdna3_but_that_of_transcendentals() {
    run(strict_on(CHIP), "v_rcp_f32 v1, v0; v_add_f32 v2, v1, v1").unwrap();
    trips_on(
        CHIP,
        "v_cmpx_eq_u32 v0, v0; <v_nop/v_mov_b32 v0, v0>; v_permlane16_var_b32 v1, v0, v0",
        Violation::PermlaneAfterCmpx,
    );
    let wmma = |result, factor| format!("v_wmma_f32_16x16x16_f16 {result}, {factor}, v[4:7], 0");
    let (first, second) = (wmma("v[8:15]", "v[4:7]"), wmma("v[16:23]", "v[12:15]"));
    trips_on(CHIP, &format!("s_mov_b32 exec_lo, <0xffff/-1>; {first}"), Violation::MatrixLanes);
    trips_on(CHIP, &format!("{first}; </v_nop>; {second}"), Violation::MatrixUse);
}

#[test]
fn scopes_say_which_caches_count() {
    let scopes = ["CU", "SE", "DEV", "SYS"].map(|scope| format!("scope:SCOPE_{scope}"));
    let load = "global_load_b32 v1, v0, s[2:3]";
    assert_eq!(scopes.each_ref().map(|it| reread(CHIP, &format!("{load} {it}"), "")), [0, 0, 1, 1]);
    assert_eq!(scopes.map(|it| reread(CHIP, load, &format!("global_inv {it}"))), [0, 0, 1, 1]);
    assert_eq!(reread(CHIP, load, "global_wb scope:SCOPE_SYS"), 0);
    run(strict_on(CHIP), "global_atomic_or_b32 v31, v0, s[4:5] scope:SCOPE_SYS").unwrap();
}

/// The first wave signals, and then waits for a word that the second writes after the barrier.
#[test]
fn a_barrier_completes_when_all_have_signalled() {
    let code = assemble_for(
        chip(CHIP),
        "v_readfirstlane_b32 s8, v0; v_mov_b32 v1, 0; s_barrier_signal -1; s_cmp_eq_u32 s8, 0; s_cbranch_scc0 second
        spin: global_load_b32 v2, v1, s[2:3] scope:SCOPE_DEV; s_wait_loadcnt 0; v_cmp_eq_u32 vcc_lo, 0, v2; s_cbranch_vccnz spin
        second: s_barrier_wait -1; global_atomic_add_u32 v1, v0, s[2:3]",
    );
    let machine = Machine::new(strict_on(CHIP), &code);
    let sum = machine.upload(&[0]);
    machine.run("test", 1, 64, &[sum]).unwrap();
    assert_eq!(machine.download(sum, 1), [(0..64).sum()]);
    trips_on(CHIP, "</s_barrier_signal -1>; s_barrier_wait -1", Cause::UnsignalledBarrier);
}

#[test]
fn scalar_instructions_take_floats_and_bytes() {
    let scalar =
        |body| result(&format!("{body}; s_wait_idle; s_mov_b32 exec_lo, -1; v_mov_b32 v1, s8"));
    let bytes = "v_mov_b32 v1, 0x80fe7f01; global_store_b32 v31, v1, s[2:3]; s_wait_storecnt 0";
    for (body, expected) in [
        ("s_mov_b32 exec_lo, 0; s_mov_b32 s8, 1.0; s_fmac_f32 s8, 2.0, 4.0".into(), 9f32.to_bits()),
        ("s_mov_b32 exec_lo, 2; v_s_rcp_f32 s8, -4.0".into(), (-0.25f32).to_bits()),
        ("s_mov_b32 s8, -1; s_add_f16 s8, 1.0, 1.0".into(), 0x4000),
        ("s_cvt_hi_f32_f16 s8, 0x40003c00".into(), 2f32.to_bits()),
        ("s_cmp_nge_f32 0x7fc00000, 1.0; s_cselect_b32 s8, 3, 4".into(), 3),
        (format!("{bytes}; s_load_i8 s8, s[2:3], 2"), -2i32 as u32),
        (format!("{bytes}; s_load_u16 s8, s[2:3], 2"), 0x80fe),
    ] {
        let body: String = body;
        assert_eq!(scalar(body.clone()), expected, "{body}");
    }
}

#[test]
fn minimum_and_min_num_differ_in_their_nans() {
    const SIGNALLING: u32 = 0x7f80_0001;
    let with = |name, b| result(&format!("v_mov_b32 v2, {SIGNALLING}; v_{name}_f32 v1, v2, {b}"));
    let quiet = SIGNALLING | 1 << 22;
    assert_eq!([with("min_num", "1.0"), with("max_num", "v2")], [1f32.to_bits(), quiet]);
    assert_eq!([with("minimum", "1.0"), with("maximum", "1.0")], [quiet; 2]);
}

#[test]
fn only_atomics_on_lds_flush_denormals() {
    let start = "s_denorm_mode 0; v_mov_b32 v2, 1; v_mov_b32 v3, 0";
    let local = "ds_store_b32 v31, v3; ds_add_f32 v31, v2; ds_load_b32 v1, v31";
    let global = "global_atomic_add_f32 v31, v2, s[2:3]; global_load_b32 v1, v31, s[2:3]";
    assert_eq!([local, global].map(|sum| result(&format!("{start}; {sum}"))), [0, 1]);
}

/// Packs 16 rows of A or columns of B as the manual's table "Matrix Element Storage in VGPRs" does.
/// `lane_bit` is the bit of a term's number that chooses the half of the wave.
fn pack(
    terms: usize,
    bits: usize,
    lane_bit: usize,
    value: impl Fn(usize, usize) -> u32,
) -> Vec<u32> {
    let mut words = vec![0; 32 * 8];
    for (line, term) in (0..16).flat_map(|line| (0..terms).map(move |term| (line, term))) {
        let lane = line + 16 * (term >> lane_bit & 1);
        let at = bits * ((term >> (lane_bit + 1) << lane_bit) + term % (1 << lane_bit));
        words[8 * lane + at / 32] |= (value(line, term) & u32::MAX >> (32 - bits)) << (at % 32);
    }
    words
}

#[test]
fn wmma_multiplies_matrices() {
    type Encoder = fn(i32) -> u32;
    let integer: Encoder = |value| value as u32;
    let single: Encoder = |value| (value as f32).to_bits();
    let brain: Encoder = |value| (value as f32).to_bits() >> 16;
    let half: Encoder = |value| {
        use rustc_apfloat::Float;
        rustc_apfloat::ieee::Half::from_i128(value.into()).value.to_bits() as u32
    };
    let mut random = Random(4);
    for (name, (terms, bits, lane_bit, factor), (sum_bits, sum)) in [
        ("f32_16x16x16_f16", (16, 16, 2, half), (32, single)),
        ("f32_16x16x16_bf16", (16, 16, 2, brain), (32, single)),
        ("f16_16x16x16_f16", (16, 16, 2, half), (16, half)),
        ("bf16_16x16x16_bf16", (16, 16, 2, brain), (16, brain)),
        ("i32_16x16x16_iu8", (16, 8, 3, integer), (32, integer)),
        ("i32_16x16x16_iu4", (16, 4, 3, integer), (32, integer)),
        ("i32_16x16x32_iu4", (32, 4, 4, integer), (32, integer)),
    ] {
        // A is signed and B is not. The sums stay exact even in bf16.
        let [a, b, c] = [-2, 0, -2]
            .map(|least| [[0; 32]; 16].map(|row| row.map(|_| least + random.below(5) as i32)));
        let d = |row: usize, column: usize| {
            c[row][column] + (0..terms).map(|term| a[row][term] * b[column][term]).sum::<i32>()
        };
        let run = |first: usize, bits: usize| format!("v[{first}:{}]", first + bits / 64 - 1);
        let (a_run, b_run, c_run) =
            (run(4, terms * bits), run(8, terms * bits), run(16, 16 * sum_bits));
        let signs = if bits < 16 { "neg_lo:[1,0,0]" } else { "" };
        let code = assemble_for(
            chip(CHIP),
            &format!(
                "v_lshlrev_b32 v0, 5, v0
                global_load_b128 v[4:7], v0, s[2:3]; global_load_b128 v[8:11], v0, s[2:3] offset:1024
                global_load_b128 v[16:19], v0, s[4:5]; global_load_b128 v[20:23], v0, s[4:5] offset:16
                s_wait_loadcnt 0; v_wmma_{name} {c_run}, {a_run}, {b_run}, {c_run} {signs}
                global_store_b128 v0, v[16:19], s[4:5]; global_store_b128 v0, v[20:23], s[4:5] offset:16"
            ),
        );
        let machine = Machine::new(strict_on(CHIP), &code);
        let factors =
            [a, b].map(|it| pack(terms, bits, lane_bit, |line, term| factor(it[line][term])));
        let sums = machine.upload(&pack(16, sum_bits, 3, |column, row| sum(c[row][column])));
        machine.run("test", 1, 32, &[machine.upload(&factors.concat()), sums]).unwrap();
        let expected = pack(16, sum_bits, 3, |column, row| sum(d(row, column)));
        assert_eq!(machine.download(sums, 256), expected, "{name}");
    }
}
