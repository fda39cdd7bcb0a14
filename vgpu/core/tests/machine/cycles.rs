//! The estimate of cycles, on kernels whose cost follows from the published figures by arithmetic.

use vgpu_core::{Estimate, Extent, Settings, Unit};

use crate::harness::{Machine, assemble_for, chip, lenient};

fn estimate_on(name: &str, extent: Extent, groups: u32, items: u16, body: &str) -> Estimate {
    let settings = Settings { chip: chip(name), cycles: Some(extent), ..lenient() };
    let machine = Machine::new(settings, &assemble_for(settings.chip, body));
    let buffer = machine.upload(&[0; 1 << 14]);
    machine.run("test", groups, items, &[buffer, buffer]).unwrap().estimate.unwrap()
}

/// The cycles that each further copy of `step` adds to one workgroup.
fn marginal(name: &str, items: u16, setup: &str, step: &str) -> u64 {
    let [few, many] = [20, 120].map(|count| {
        let body = format!("{setup}; {}", format!("{step};").repeat(count));
        estimate_on(name, Extent::Processor, 1, items, &body).cycles
    });
    (many - few + 50) / 100
}

#[test]
fn one_wave_pays_latency_and_many_pay_issue() {
    for (step, latency, issue) in [
        ("v_add_f32 v1, v1, v1", 5, 1),
        ("v_mul_lo_u32 v1, v1, v1", 8, 4),
        ("v_exp_f32 v1, v1", 10, 4),
        ("v_add_f64 v[2:3], v[2:3], v[2:3]", 38, 16),
        ("v_wmma_f32_16x16x16_f16 v[0:7], v[8:15], v[16:23], v[0:7]", 37, 32),
    ] {
        assert_eq!(marginal("gfx1100", 32, "", step), latency, "{step}");
        // Each SIMD has eight of these waves.
        assert_eq!(marginal("gfx1100", 1024, "", step), 8 * issue, "{step}");
    }
    assert_eq!(marginal("gfx90a", 64, "", "v_add_f32 v1, v1, v1"), 4);
}

#[test]
fn a_load_costs_only_what_is_not_overlapped() {
    let (load, wait) = ("global_load_b32 v1, v31, s[2:3] glc", "s_waitcnt vmcnt(0)");
    let work = "v_add_f32 v2, v2, v2;".repeat(40);
    let [serial, overlapped] =
        [format!("{load}; {wait}; {work}"), format!("{load}; {work} {wait}")]
            .map(|step| marginal("gfx1100", 32, "", &step));
    assert!((320..330).contains(&overlapped), "{overlapped}");
    assert!((515..530).contains(&serial), "{serial}");
}

#[test]
fn a_change_of_mode_waits_for_arithmetic() {
    let independent = "v_exp_f32 v1, v2";
    assert_eq!(marginal("gfx1100", 32, "", independent), 4);
    assert_eq!(marginal("gfx1100", 32, "", &format!("{independent}; s_round_mode 0")), 11);
}

#[test]
fn strides_cost_banks_and_lines() {
    let busy = |unit: Unit, shift: u32, access: &str| {
        let body = format!("v_lshlrev_b32 v1, {shift}, v0; {access}");
        estimate_on("gfx1100", Extent::Chip, 1, 32, &body).busy[unit as usize]
    };
    for (shift, passes) in [(2, 1), (3, 2), (5, 8)] {
        assert_eq!(busy(Unit::Lds, shift, "ds_load_b32 v2, v1"), passes);
        assert_eq!(busy(Unit::Cache, shift, "global_load_b32 v2, v1, s[2:3]"), passes);
    }
    // Lanes share a word that they read, and take turns at one that they update.
    assert_eq!(busy(Unit::Lds, 2, "v_mov_b32 v1, 0; ds_load_b32 v2, v1"), 1);
    assert_eq!(busy(Unit::Lds, 2, "v_mov_b32 v1, 0; ds_add_u32 v1, v0"), 32);
}

#[test]
fn a_barrier_holds_each_wave_for_the_slowest() {
    // In each half, one of the two waves does the work.
    let half = |wave: u32, label: &str| {
        let work = "v_add_f32 v2, v2, v2;".repeat(100);
        format!("s_cmp_eq_u32 s8, {}; s_cbranch_scc0 {label}; {work} {label}:", 32 * wave)
    };
    let [apart, together] = ["", "s_barrier"].map(|between| {
        let body =
            format!("v_readfirstlane_b32 s8, v0; {}; {between}; {}", half(0, "a"), half(1, "b"));
        estimate_on("gfx1100", Extent::Chip, 1, 64, &body).cycles
    });
    assert!((480..520).contains(&(together - apart)), "{apart} and {together}");
}

#[test]
fn a_grid_is_spread_over_the_processors() {
    let body = "v_add_f64 v[2:3], v[4:5], v[4:5];".repeat(100);
    let vector =
        |extent| estimate_on("gfx1100", extent, 96, 128, &body).busy[Unit::Vector as usize];
    // A wave also has one instruction of the harness.
    assert_eq!([vector(Extent::Chip), vector(Extent::Processor)], [2 * 1601, 96 * 1601]);
}
