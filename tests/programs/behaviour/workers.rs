//! Compile workers and the cache.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use harness::{Outcome, on_driver, product, run};
use tempfile::TempDir;

use crate::{data, module_runner};

/// A cache of its own, and a script in the worker's place that counts its starts.
struct Scene(TempDir);

impl Scene {
    /// `script` sees the number of this start as `$start`, and the real worker as `$worker`.
    fn new(script: &str) -> Self {
        let scene = Self(tempfile::tempdir().unwrap());
        let text = format!(
            "#!/bin/sh\necho >> \"$0.starts\"\nstart=$(wc -l < \"$0.starts\")\nworker='{}'\n{script}\n",
            product("zluda-worker").display()
        );
        harness::write_script(&scene.path("worker"), &text);
        fs::create_dir(scene.path("tmp")).unwrap();
        scene
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn starts(&self) -> usize {
        fs::read(self.path("worker.starts")).unwrap_or_default().len()
    }

    fn launch(&self, kernels: &[&str]) -> Outcome {
        let mut command = on_driver(module_runner());
        command.env("ZLUDA_WORKER", self.path("worker")).env("ZLUDA_CACHE_DIR", self.path("cache"));
        // Guesses would make the counts vary.
        command.env("ZLUDA_LOOK_AHEAD", "0");
        run(command.env("TMPDIR", self.path("tmp")).arg(data("mixed.ptx")).args(kernels))
    }

    #[track_caller]
    fn expect_first_runs(&self) -> Outcome {
        let outcome = self.launch(&["first"]);
        assert_eq!(outcome.stdout, "first: 1\n", "{outcome}");
        outcome
    }

    fn cached(&self) -> Vec<PathBuf> {
        fs::read_dir(self.path("cache/v1")).unwrap().map(|entry| entry.unwrap().path()).collect()
    }
}

const REAL: &str = r#"exec "$worker" "$@""#;

/// Detaches like a worker, takes a request, and dies without an answer.
const DIES: &str = "exec 3<&0; head -c 1 <&3 >/dev/null & exit 0";

#[test]
fn kernels_compile_on_first_use_and_only_once() {
    let scene = Scene::new(REAL);
    let code_objects = || {
        scene.cached().iter().filter(|file| fs::read(file).unwrap().starts_with(b"\x7fELF")).count()
    };
    for _cold_then_warm in 0..2 {
        scene.expect_first_runs();
        assert_eq!((scene.starts(), code_objects()), (1, 1));
    }
    assert_eq!(scene.launch(&["first", "last"]).stdout, "first: 1\nlast: 7\n");
    assert_eq!((scene.starts(), code_objects()), (2, 2));
}

#[test]
fn a_damaged_cache_is_rebuilt() {
    let scene = Scene::new(REAL);
    scene.expect_first_runs();
    for file in scene.cached() {
        let mut bytes = fs::read(&file).unwrap();
        let middle = bytes.len() / 2;
        bytes[middle] ^= 0x40;
        fs::write(file, bytes).unwrap();
        scene.expect_first_runs();
    }
    assert_eq!(fs::metadata(scene.path("cache")).unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn a_worker_that_dies_is_replaced() {
    let scene = Scene::new(&format!("if [ $start = 2 ]; then {DIES}; fi\n{REAL}"));
    scene.expect_first_runs();
    let outcome = scene.launch(&["last"]).expect_messages(&["kernel last", "less optimisation"]);
    assert_eq!((outcome.stdout.as_str(), scene.starts()), ("last: 7\n", 3));
}

#[test]
fn workers_that_always_die_give_an_error_and_the_ir() {
    let scene = Scene::new(&format!("if [ $start != 1 ]; then {DIES}; fi\n{REAL}"));
    scene.expect_first_runs();
    let outcome = scene.launch(&["last", "first"]).expect_success();
    assert_eq!(outcome.stdout, "last: CUDA_ERROR_INVALID_PTX\nfirst: 1\n");
    let saved =
        outcome.stderr.lines().find_map(|line| line.strip_prefix("The LLVM IR is in ")).unwrap();
    assert!(fs::read_to_string(saved).unwrap().contains("amdgpu_kernel"));
}

#[test]
fn without_a_worker_the_program_compiles_for_itself() {
    Scene::new("exit 1").expect_first_runs().expect_messages(&["cannot start zluda-worker"]);
}

#[test]
fn workers_end_with_the_program_and_leave_no_files() {
    let scene = Scene::new(REAL);
    scene.expect_first_runs();
    // A worker's last act is to remove its folder.
    let gone = || {
        std::thread::sleep(std::time::Duration::from_millis(50));
        fs::read_dir(scene.path("tmp")).unwrap().next().is_none()
    };
    assert!(scene.starts() == 1 && (0..200).any(|_| gone()));
}
