//! Replacing a kernel with the user's own PTX or code object.

use std::fs;
use std::process::Command;

use harness::{Outcome, on_driver, run};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::{data, module_runner, zluda};

/// A home folder, with an empty folder `fixes` in it.
struct Scene {
    home: TempDir,
    original: String,
}

impl Scene {
    fn new() -> Self {
        let home = tempfile::tempdir().unwrap();
        fs::create_dir(home.path().join("fixes")).unwrap();
        Self { home, original: fs::read_to_string(data("mixed.ptx")).unwrap() }
    }

    /// As docs/tools.md defines it.
    fn hash(&self) -> String {
        Sha256::digest(&self.original)[..8].iter().map(|byte| format!("{byte:02x}")).collect()
    }

    /// The original, with `first` storing `value` and `last` another number.
    fn write_ptx(&self, name: &str, value: u32) {
        let text = self.original.replace("[%result], 1;", &format!("[%result], {value};"));
        fs::write(self.home.path().join(name), text.replace("[value], 7", "[value], 8")).unwrap();
    }

    fn command(&self, folder: &str) -> Command {
        let mut command = on_driver(module_runner());
        command.current_dir(&self.home).env("ZLUDA_OVERRIDE_DIR", folder);
        command.arg(data("mixed.ptx")).args(["first", "last"]);
        command
    }

    #[track_caller]
    fn expect_first(&self, result: &str) -> Outcome {
        let outcome = run(&mut self.command("fixes"));
        assert_eq!(outcome.stdout, format!("first: {result}\nlast: 7\n"), "{outcome}");
        outcome
    }
}

#[test]
fn ptx_replaces_its_kernel_and_no_other() {
    let scene = Scene::new();
    scene.write_ptx(&format!("fixes/first.{}.ptx", scene.hash()), 42);
    scene.expect_first("42");

    let data_home = host::paths::data_dir().unwrap().with_file_name("");
    let mut from_home = scene.command("~/fixes");
    from_home.current_dir("/").env("HOME", scene.home.path()).env("XDG_DATA_HOME", data_home);
    run(&mut from_home).expect_output(&["first: 42"]);
}

#[test]
fn a_code_object_is_used_on_its_own_target() {
    let scene = Scene::new();
    scene.write_ptx("tuned.ptx", 43);
    for (target, result) in [("gfx1030", "1"), ("gfx1100", "43")] {
        let output = format!("fixes/first.{}.{target}.hsaco", scene.hash());
        let arguments = ["tuned.ptx", "--kernel", "first", "--arch", target, "-o", &output];
        run(zluda("compile").current_dir(&scene.home).args(arguments)).expect_success();
        scene.expect_first(result);
    }
}

#[test]
fn an_override_for_other_ptx_is_named_and_the_original_runs() {
    let scene = Scene::new();
    scene.write_ptx("fixes/first.0123456789abcdef.ptx", 42);
    scene.expect_first("1").expect_messages(&[
        "first.0123456789abcdef.ptx",
        &scene.hash(),
        "original",
    ]);
}

#[test]
fn a_broken_override_is_an_error() {
    for suffix in ["ptx", "gfx1100.hsaco"] {
        let scene = Scene::new();
        let name = format!("first.{}.{suffix}", scene.hash());
        fs::write(scene.home.path().join("fixes").join(&name), "junk").unwrap();
        scene.expect_first("CUDA_ERROR_INVALID_PTX").expect_messages(&[&name]);
    }
}
