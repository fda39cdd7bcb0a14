//! Every check has a kernel that trips it, and a corrected one that does not.

use crate::harness::*;
use std::time::Duration;
use vgpu_core::memory::Location;
use vgpu_core::{Cause, Chip, CodeObject, Gpu, LoadError, Settings, Violation};
use vgpu_isa::Registers;

#[track_caller]
fn trips(body: &str, expected: impl Into<Cause>) {
    trips_on(TARGET, body, expected)
}

#[test]
fn missing_waits() {
    let vector = |number, counter| Violation::MissingWait {
        register: Registers::vector(number, 1),
        counter,
    };
    let scalar = |number| Violation::MissingWait {
        register: Registers::scalar(number, 1),
        counter: "lgkmcnt(0)",
    };
    trips(
        "global_load_b32 v1, v31, s[2:3]; </s_waitcnt vmcnt(0)>; v_mov_b32 v2, v1",
        vector(1, "vmcnt"),
    );
    trips(
        "global_load_b64 v[1:2], v31, s[2:3]; </s_waitcnt vmcnt(0)>; v_mov_b32 v2, 0",
        vector(2, "vmcnt"),
    );
    trips(
        "global_load_b32 v1, v31, s[2:3]; global_load_b32 v2, v31, s[2:3]; s_waitcnt vmcnt(1); v_mov_b32 v3, <v2/v1>",
        vector(2, "vmcnt"),
    );
    let halves = "global_load_d16_u8 v1, v31, s[2:3]; global_load_d16_hi_u8 v1, v31, s[2:3]; s_waitcnt vmcnt(1)";
    trips(&format!("{halves}; <ds_store_b8_d16_hi/ds_store_b8> v31, v1"), vector(1, "vmcnt"));
    // Stores have a counter of their own, so one does not push a load along.
    trips(
        "global_load_b32 v1, v31, s[2:3]; global_store_b32 v31, v0, s[2:3]; s_waitcnt vmcnt(<1/0>); v_mov_b32 v2, v1",
        vector(1, "vmcnt"),
    );
    trips(
        "ds_load_b32 v1, v31; ds_load_b32 v2, v31; s_waitcnt lgkmcnt(1); ds_store_b32 v31, <v2/v1>",
        vector(2, "lgkmcnt"),
    );
    trips(
        "ds_load_b32 v1, v31; <global_load_b32 v1, v31, s[2:3]/ds_load_b32 v1, v31>",
        vector(1, "lgkmcnt"),
    );
    trips(
        "s_load_b32 s8, s[2:3]; s_load_b32 s9, s[2:3]; s_waitcnt lgkmcnt(<1/0>); s_mov_b32 s10, s8",
        scalar(8),
    );
    trips(
        "s_sendmsg_rtn_b64 s[8:9], sendmsg(MSG_RTN_GET_REALTIME); </s_waitcnt lgkmcnt(0)>; v_mov_b32 v1, s9",
        scalar(9),
    );
    let flat = "v_mov_b32 v2, s2; v_mov_b32 v3, s3; flat_load_b32 v1, v[2:3]";
    trips(
        &format!("{flat}; s_waitcnt vmcnt(0) </lgkmcnt(0)>; v_mov_b32 v2, v1"),
        vector(1, "lgkmcnt"),
    );
    trips(
        &format!("{flat}; s_waitcnt lgkmcnt(0) </vmcnt(0)>; v_mov_b32 v2, v1"),
        vector(1, "vmcnt"),
    );
    trips(
        "ds_store_b32 v31, v0; ds_load_b32 v1, v31; s_waitcnt lgkmcnt(<2/1>); s_barrier",
        Violation::StoreAcrossBarrier("LDS"),
    );
    trips(
        "global_store_b32 v31, v0, s[2:3]; <s_waitcnt 0/s_waitcnt_vscnt null, 0>; s_barrier",
        Violation::StoreAcrossBarrier("global memory"),
    );
}

#[test]
fn pipeline_hazards() {
    let early = || Violation::TranscendentalUse(Registers::vector(1, 1));
    trips("v_rcp_f32 v1, v0; </s_waitcnt_depctr 0xfff>; v_add_f32 v2, v1, v1", early());
    trips(
        &format!(
            "v_exp_f32 v1, v0; {} </v_nop>; v_add_f32 v2, v1, v1",
            "v_mov_b32 v3, 0;".repeat(5)
        ),
        early(),
    );
    trips("v_log_f32 v1, v0; v_log_f32 v2, v0; </v_log_f32 v3, v0>; v_add_f32 v2, v1, v1", early());
    trips(
        "v_cmpx_eq_u32 v0, v0; <v_nop/v_mov_b32 v0, v0>; v_permlane16_b32 v1, v0, 0, 0",
        Violation::PermlaneAfterCmpx,
    );
}

#[test]
fn matrix_rules() {
    let zeros: String = (1..=24).map(|number| format!("v_mov_b32 v{number}, 0;")).collect();
    let wmma =
        |result, factor| format!("v_wmma_f32_16x16x16_f16 {result}, {factor}, v[1:8], v[17:24]");
    let first = wmma("v[9:16]", "v[1:8]");
    trips(&format!("{zeros} s_mov_b32 exec_lo, <0xffff/-1>; {first}"), Violation::MatrixLanes);
    trips(&format!("{zeros} v_and_b32 v8, <31/15>, v0; {first}"), Violation::MatrixHalves);
    trips(
        &format!("{zeros} {first}; </v_nop>; {}", wmma("v[17:24]", "v[9:16]")),
        Violation::MatrixUse,
    );
}

#[test]
fn bounds() {
    trips("v_mov_b32 <v40/v39>, 0", Cause::RegisterRange(40));
    trips("s_mov_b32 m0, <39/38>; v_movreld_b32 v1, v0", Cause::RegisterRange(40));
    trips(
        "scratch_store_b64 off, v[0:1], off offset:<60/56>",
        Cause::ScratchRange { offset: 60, size: 64 },
    );
    trips(
        "ds_load_b32 v1, v31 offset:<900/896>",
        Violation::LdsRange { address: 1024, size: 1024 },
    );
    trips("global_store_b32 v31, v0, s[2:3] offset:<3972/3968>", Cause::Unmapped(0));
    trips("global_load_b64 v[1:2], v31, s[2:3] offset:<3968/3964>", Cause::Unmapped(3));
    trips("s_load_b64 s[8:9], s[2:3], <4092/4088>", Cause::Unmapped(3));
    trips("global_atomic_add_u32 v31, v0, s[2:3] offset:<2/4>", Cause::MisalignedAtomic);
    trips("global_atomic_<or_b32/add_u32> v31, v0, s[4:5]", Violation::AtomicOnHost(0));
    trips("global_atomic_add_f32 v31, v0, <s[4:5]/s[2:3]>", Violation::AtomicOnHost(0));
}

#[test]
fn lds_out_of_bounds_reads_zero_when_not_strict() {
    let body = "v_add_nc_u32 v1, 1, v0; ds_store_b32 v31, v1 offset:960; ds_load_b32 v1, v31 offset:960; global_store_b32 v31, v1, s[2:3]";
    assert_eq!(run(lenient(), body).unwrap(), (1..=16).chain([0; 16]).collect::<Vec<_>>());
}

#[test]
fn instructions_that_stop() {
    trips("s_trap <2/3>", Cause::Trap(2));
    trips("<.long 0xbfff0000/>", vgpu_isa::Error::Unknown);
    trips(
        "s_getreg_b32 s8, hwreg(<HW_REG_IB_STS/HW_REG_MODE>)",
        Cause::Unsupported("reading this hardware register"),
    );
    assert_eq!(run(lenient(), "s_setpc_b64 s[2:3]").unwrap_err().cause, Cause::NoCode);
}

#[test]
fn a_fault_names_the_place_that_a_disassembler_shows() {
    let body = "s_nop 0; v_mov_b32 v1, 16; v_mov_b32 v2, 0; global_load_b32 v3, v[1:2], off";
    let listing = COMGR.disassemble(&assemble(body), TARGET).unwrap().swap_remove(0).instructions;
    let comgr::Instruction { address, text, .. } = &listing[listing.len() - 2];
    assert_eq!(
        run(lenient(), body).unwrap_err().to_string(),
        format!(
            "kernel test stopped at {address:#x} `{text}`, in wave 0 of workgroup [0, 0, 0]: address 0x10 is not mapped for this GPU"
        )
    );
}

#[test]
fn memory_of_the_host_and_of_other_gpus_is_out_of_reach() {
    let machine = Machine::new(lenient(), &assemble("global_store_b32 v31, v0, s[2:3]"));
    let (memory, mut local) = (machine.gpu.memory(), [0u32; 32]);
    let (address, foreign) =
        (local.as_mut_ptr() as u64, memory.allocate(128, Location::Device(1)).unwrap().start);
    let cause = |address| machine.run("test", 1, 32, &[address]).unwrap_err().cause;
    assert_eq!(
        (cause(address), cause(foreign)),
        (Cause::Unmapped(address), Cause::Unmapped(foreign))
    );
    memory.regions_mut().region_mut(foreign).unwrap().readers = 1;
    assert_eq!(cause(foreign), Cause::ReadOnly(foreign));
    // SAFETY: the array outlives the machine's last run.
    unsafe { memory.regions_mut().pin(address, 128) };
    machine.run("test", 1, 32, &[address]).unwrap();
    assert_eq!(std::hint::black_box(local)[31], 31);

    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let holds = |line: &&str| {
        line.split(['-', ' '])
            .nth(1)
            .is_some_and(|end| u64::from_str_radix(end, 16).unwrap() > foreign)
    };
    assert!(
        maps.lines().find(holds).unwrap().contains(" ---p "),
        "the host can reach device memory"
    );
}

#[test]
fn what_nobody_wrote_is_noise_that_follows_the_seed() {
    for read in ["", "v_mov_b32 v1, s50", "ds_load_b32 v1, v31", "scratch_load_b32 v1, off, off"] {
        let values = |seed| {
            run(
                Settings { seed, ..strict() },
                &format!("{read}; s_waitcnt 0; global_store_b32 v31, v1, s[2:3]"),
            )
            .unwrap()
        };
        assert!(values(1) == values(1) && values(1) != values(2), "{read}");
    }
    let machine = Machine::new(strict(), &assemble(""));
    let fresh = machine.gpu.memory().allocate(64, Location::Device(0)).unwrap().start;
    assert!(!machine.download(fresh, 16).contains(&0));
}

#[test]
fn transcendentals_vary_by_one_unit() {
    let body = "v_cvt_f32_u32 v1, v0; v_add_f32 v1, 1.0, v1; v_rcp_f32 v1, v1; global_store_b32 v31, v1, s[2:3]";
    let errors = |settings| {
        let exact = (1..=32u8).map(|value| f32::from(value).recip().to_bits());
        run(settings, body)
            .unwrap()
            .into_iter()
            .zip(exact)
            .map(|(ours, exact)| ours.abs_diff(exact))
            .collect::<Vec<_>>()
    };
    let varied = errors(strict());
    assert_eq!((errors(lenient()), varied.iter().max()), (vec![0; 32], Some(&1)));
    assert_eq!([0, 1, 3, 7, 15, 31].map(|power_of_two| varied[power_of_two]), [0; 6]);
}

#[test]
fn caches_stay_stale_without_the_right_bits() {
    let (vector, scalar) = ("global_load_b32 v1, v0, s[2:3]", "s_load_b32 s8, s[2:3]");
    assert_eq!(
        ["", "buffer_gl0_inv", "buffer_gl1_inv", "buffer_gl1_inv; buffer_gl0_inv"]
            .map(|between| reread(TARGET, vector, between)),
        [0, 0, 0, 1]
    );
    assert_eq!(
        ["", "buffer_gl1_inv; buffer_gl0_inv", "s_dcache_inv"]
            .map(|between| reread(TARGET, scalar, between)),
        [0, 0, 1]
    );
    assert_eq!(reread(TARGET, &format!("{vector} glc"), ""), 1);
}

#[test]
fn a_seed_changes_the_order_of_waves() {
    let machine = |seed| {
        Machine::new(
            Settings { seed, ..strict() },
            &assemble(
                "global_store_b32 v31, v0, s[2:3]; v_mov_b32 v1, 0; global_store_b32 v1, v0, s[4:5]",
            ),
        )
    };
    let last_writer = |machine: Machine| {
        let (ignored, winner) = (machine.upload(&[0; 256]), machine.upload(&[0]));
        machine.run("test", 1, 256, &[ignored, winner]).unwrap();
        machine.download(winner, 1)[0]
    };
    let winners: std::collections::BTreeSet<_> = (0..12).map(machine).map(last_writer).collect();
    assert!(winners.len() > 2, "{winners:?}");
}

#[test]
fn a_grid_barrier_hangs_when_the_grid_does_not_fit() {
    let code = assemble(
        "v_mov_b32 v1, 1; global_atomic_add_u32 v0, v1, s[2:3]
        spin: global_load_b32 v1, v0, s[2:3] glc; s_waitcnt 0; v_cmp_gt_u32 vcc_lo, s4, v1; s_cbranch_vccnz spin",
    );
    let run = |groups: u32, seconds| {
        let machine = Machine::new(
            Settings { timeout: Some(Duration::from_secs_f32(seconds)), ..strict() },
            &code,
        );
        let launch = machine.launch("test", groups, 1, &[machine.upload(&[0]), groups.into()]);
        machine.gpu.run(vgpu_core::Launch { lds_bytes: 32 << 10, ..launch })
    };
    // 48 processors have room for four such workgroups each.
    assert_eq!(run(192, 60.0).unwrap().waves, 192);
    let fault = run(193, 0.25).unwrap_err();
    assert_eq!(
        (fault.cause, fault.instruction.as_str()),
        (Cause::Hang(0.25), "global_load_b32 v1, v0, s[2:3] glc")
    );
}

#[test]
fn the_loader_refuses_what_amds_refuses() {
    let load = |code: &[u8]| CodeObject::load(&Gpu::new(strict()), 0, code, |_| None).err();
    let other_chip = COMGR.assemble(".text\ns_endpgm", "gfx1030").unwrap();
    assert!(matches!(load(&other_chip), Some(LoadError::WrongMachine { flags: 0x36, .. })));
    let gfx90a = Gpu::new(Settings { chip: Chip::named("gfx90a").unwrap(), ..strict() });
    let loads = ["", ":sramecc+:xnack-", ":sramecc-", ":xnack+"].map(|features| {
        let code = COMGR.assemble(".text\ns_endpgm", &format!("gfx90a{features}")).unwrap();
        CodeObject::load(&gfx90a, 0, &code, |_| None).is_ok()
    });
    assert_eq!(loads, [true, true, false, false]);
    let undefined = COMGR.assemble(".data\n.weak elsewhere\n.quad elsewhere", TARGET).unwrap();
    assert!(matches!(load(&undefined), Some(LoadError::Undefined(name)) if name == "elsewhere"));

    let mut relative = COMGR.assemble(".data\nhere: .quad here", TARGET).unwrap();
    assert!(load(&relative).is_none());
    let relocations = goblin::elf::Elf::parse(&relative).unwrap().dynamic.unwrap().info.rela;
    relative[relocations + 8] = 4;
    assert!(matches!(load(&relative), Some(LoadError::Relocation(4))));
}

#[test]
fn damaged_code_objects_fail_without_a_panic() {
    let (intact, mut random) = (assemble("v_mov_b32 v1, v0"), vgpu_core::Random(3));
    let gpu = Gpu::new(strict());
    let refused = (0..3000).filter(|_| {
        let mut code = intact.clone();
        (0..4).for_each(|_| code[random.below(intact.len().min(1400))] = random.bits() as u8);
        CodeObject::load(&gpu, 0, &code, |_| None).is_err()
    });
    assert!(refused.count() > 100);
}
