//! A GPU whose link to the processor carries no atomics. tests/programs/examples.rs runs cases on one too.

use std::collections::BTreeSet;
use std::process::Command;

use harness::{Build, Cudart, Toolkit, on_driver, run};

use crate::{data, zluda};

const NO_ATOMICS: [(&str, &str); 2] =
    [("ZLUDA_DEVICE", "virtual"), ("ZLUDA_VGPU_LINK_ATOMICS", "0")];

fn program() -> Command {
    let build = Build::new(data("link.cu"), Toolkit::Cuda12);
    let mut command = on_driver(build.program(Cudart::Static, &[]));
    command.envs(NO_ATOMICS);
    command
}

#[test]
fn the_programs_own_atomics_are_lost_and_the_user_is_told() {
    run(program().arg("add").env("ZLUDA_VGPU_STRICT", "0"))
        .expect_output(&["status 0, total 0\n"])
        .expect_messages(&["carries no atomics"]);
    run(program().arg("add")).expect_messages(&["has no effect over PCIe"]);
    run(zluda("doctor").envs(NO_ATOMICS)).expect_success().expect_output(&["carries no atomics"]);

    let usual = run(program().arg("add").env_remove(NO_ATOMICS[1].0));
    assert!(usual.stdout == "status 0, total 32\n" && !usual.stderr.contains("atomics"), "{usual}");
}

#[test]
fn printf_reuses_its_buffer_and_recovers_when_that_overflows() {
    let outcome = run(&mut program()).expect_success();
    let numbers = |tag: &str| -> BTreeSet<u32> {
        let lines = outcome.stdout.lines().filter_map(|line| line.strip_prefix(tag));
        lines.filter_map(|line| line.strip_suffix(&".".repeat(999))?.trim().parse().ok()).collect()
    };
    for (tag, count) in [("a", 256), ("b", 256), ("c", 256), ("z", 64)] {
        assert_eq!(numbers(tag), (0..count).collect(), "{tag}\n{}", outcome.stderr);
    }
    let fitted = numbers("x").len();
    assert!((480..=524).contains(&fitted), "{fitted} calls fitted in 512 KiB");
    assert_eq!(outcome.stdout.lines().count(), 3 * 256 + 64 + fitted);
    let (before, after) = outcome.stderr.split_once("too much").unwrap();
    assert!(!before.contains("were lost") && after.contains("were lost"), "{}", outcome.stderr);
}

/// HIP refuses to launch such a kernel on this link.
#[test]
fn a_kernel_does_not_ask_for_hips_hostcall_buffer() {
    let folder = tempfile::tempdir().unwrap();
    let text = ".version 8.0\n.target sm_80\n.address_size 64\n.entry k(.param .u64 out) {\n\
                .reg .b64 %out, %word; .reg .pred %is; ld.param.u64 %out, [out]; ld.u64 %word, [%out];\n\
                isspacep.param %is, %word; @%is st.u64 [%out], 1; }";
    std::fs::write(folder.path().join("k.ptx"), text).unwrap();
    let mut compile = zluda("compile");
    let code = run(compile.args(["k.ptx", "--arch", "gfx1100", "-o", "-"]).current_dir(&folder));
    let code = code.expect_success().expect_output(&["hidden_block_count_x"]).stdout;
    assert!(!code.contains("hidden_hostcall_buffer"));
}
