//! `zluda compile`.

use std::fs;
use std::path::Path;
use std::process::Command;

use harness::{Outcome, product, run};

use crate::{data, example, vector_add};

fn compile(file: &Path, output: &Path, options: &[&str]) -> Outcome {
    let arch = if options.contains(&"--arch") { &[][..] } else { &["--arch", "gfx1100"] };
    run(Command::new(product("zluda"))
        .arg("compile")
        .arg(file)
        .arg("-o")
        .arg(output)
        .args(arch)
        .args(options))
}

#[test]
fn ptx_fatbins_and_programs_give_the_same_code() {
    let build = example("vector_add");
    let listings = [build.phase("ptx"), build.phase("fatbin"), build.phase("c"), vector_add()]
        .map(|file| compile(&file, "-".as_ref(), &["--emit", "asm"]).expect_success().stdout);
    assert!(listings[0].contains("v_add_f32"), "{}", listings[0]);
    assert!(listings.iter().all(|listing| *listing == listings[0]));
}

#[test]
fn one_kernel_can_be_chosen() {
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("out");
    compile(&data("mixed.ptx"), &output, &["--kernel", "last"]).expect_success();
    assert!(fs::read(&output).unwrap().starts_with(b"\x7fELF"));
    compile(&data("mixed.ptx"), &output, &["--kernel", "last", "--emit", "llvm"]).expect_success();
    assert!(fs::read_to_string(&output).unwrap().contains("define"));
}

#[test]
fn the_ir_is_shown_after_the_steps_that_are_named() {
    let file = example("vector_add").phase("ptx");
    let show = |after: &[&str]| {
        compile(&file, "-".as_ref(), &[&["--emit", "ir"], after].concat()).expect_success().stdout
    };
    let steps = |text: &str| text.matches("; after ").count();
    let (last, first) = (show(&[]), show(&["--after", "lower"]));
    assert!(steps(&last) == 1 && last.contains("fadd") && !last.contains("get.var"), "{last}");
    assert!(steps(&first) == 1 && first.contains("get.var"), "{first}");
    assert_eq!(steps(&show(&["--after", "ssa,lanes"])), 2);
    let all = show(&["--after", "all"]);
    assert!(all.starts_with(&first) && all.ends_with(&last), "{all}");
}

#[test]
fn errors_show_the_line_and_spare_the_other_kernels() {
    let folder = tempfile::tempdir().unwrap();
    let outcome = compile(&data("mixed.ptx"), folder.path(), &[]);
    assert_eq!(outcome.status.code(), Some(1));
    let outcome = outcome.expect_messages(&["mixed.ptx:23:5"]);
    let mut lines = outcome
        .stderr
        .lines()
        .skip_while(|line| !line.contains("wgmma.commit_group.sync.aligned;"));
    assert_eq!(
        lines.next().unwrap().find("wgmma.commit_group"),
        lines.next().unwrap().find('^'),
        "{outcome}"
    );
    assert!(["first.hsaco", "last.hsaco"].iter().all(|name| folder.path().join(name).exists()));
}

#[test]
fn mistakes_in_the_request_are_named() {
    for (file, options, named) in [
        ("missing.ptx", &[][..], "missing.ptx"),
        ("mixed.ptx", &["--kernel", "absent"], "absent"),
        ("mixed.ptx", &["--arch", "sm_80"], "sm_80"),
        ("mixed.ptx", &["--after", "ssa"], "--emit ir"),
        ("mixed.ptx", &["--emit", "ir", "--after", "inlining"], "inlining"),
    ] {
        let outcome = compile(&data(file), "-".as_ref(), options).expect_messages(&[named]);
        assert_eq!(outcome.status.code(), Some(2));
    }
}
