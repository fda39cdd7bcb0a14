//! Checked-in output. A snapshot shows change; comgr judges whether the LLVM text is valid.

mod common;

use comgr::{Comgr, Job};
use common::{expect_file, files, in_crate, translate};
use ptx::Program;

/// One of each generation.
const TARGETS: [&str; 9] =
    ["gfx803", "gfx906", "gfx90a", "gfx942", "gfx1010", "gfx1030", "gfx1100", "gfx1151", "gfx1201"];

#[test]
fn output_is_as_checked_in() {
    for sample in files("tests/snapshots", "ptx") {
        let path = in_crate("tests/snapshots").join(&sample.name).with_extension("out");
        let program = Program::new(vec![sample]).unwrap();
        let show = |outcome: Result<ptx::Translation, _>| {
            outcome.map_or_else(|error| format!("{error}\n"), |done| done.llvm)
        };
        expect_file(
            &path,
            &translate(&program, "gfx1100", "").into_iter().map(show).collect::<String>(),
        );
    }
}

#[test]
fn comgr_compiles_every_snapshot_for_every_generation() {
    let comgr = Comgr::load(&host::rocm::Rocm::find().unwrap().comgr).unwrap();
    let programs: Vec<_> = files("tests/snapshots", "ptx")
        .into_iter()
        .map(|sample| Program::new(vec![sample]).unwrap())
        .collect();
    for target in TARGETS {
        let layout = comgr.data_layout(target).unwrap();
        let translations =
            programs.iter().flat_map(|program| translate(program, target, &layout)).flatten();
        let compiled =
            translations.map(|done| comgr.compile_ir(&done.llvm, &Job::new(target)).unwrap());
        assert_eq!(compiled.count(), programs.len() - 1, "all but the diagnostics should compile");
    }
}

#[test]
fn the_support_page_is_current() {
    const MARKER: &str = "<!-- The rest is generated from the instruction table. -->\n\n";
    let path = in_crate("../docs/ptx-support.md");
    let page = std::fs::read_to_string(&path).unwrap();
    let (written, _) = page.split_once(MARKER).unwrap();
    expect_file(&path, &format!("{written}{MARKER}{}", ptx::support::tables()));
}
