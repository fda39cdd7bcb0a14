//! A program with a cache and a temporary folder of its own, and a script in the worker's place that
//! counts its starts.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use harness::{Outcome, on_driver, product, run};
use tempfile::TempDir;

use crate::{data, module_runner};

pub const REAL_WORKER: &str = r#"exec "$worker" "$@""#;

/// See fault.c.
pub static FAULT_LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let library = harness::target("programs/fault.so");
    let mut compile = Command::new("cc");
    run(compile.args(["-shared", "-fPIC", "-o"]).arg(&library).arg(data("fault.c")))
        .expect_success();
    library
});

pub struct Scene(TempDir);

impl Scene {
    pub fn new() -> Self {
        Self::with_worker(REAL_WORKER)
    }

    /// `script` sees the number of this start as `$start`, and the real worker as `$worker`.
    pub fn with_worker(script: &str) -> Self {
        let scene = Self(tempfile::tempdir().unwrap());
        let text = format!(
            "#!/bin/sh\necho >> \"$0.starts\"\nstart=$(wc -l < \"$0.starts\")\nworker='{}'\n{script}\n",
            product("zluda-worker").display()
        );
        harness::write_script(&scene.path("worker"), &text);
        fs::create_dir(scene.path("tmp")).unwrap();
        scene
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn files(&self, folder: &str) -> Vec<PathBuf> {
        fs::read_dir(self.path(folder)).unwrap().map(|entry| entry.unwrap().path()).collect()
    }

    pub fn starts(&self) -> usize {
        fs::read(self.path("worker.starts")).unwrap_or_default().len()
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = on_driver(program.as_ref());
        command.env("ZLUDA_WORKER", self.path("worker")).env("ZLUDA_CACHE_DIR", self.path("cache"));
        // Guesses would make the counts vary.
        command.env("ZLUDA_LOOK_AHEAD", "0").env("TMPDIR", self.path("tmp"));
        command
    }

    /// Launches kernels of mixed.ptx.
    pub fn launch(&self, kernels: &[&str]) -> Command {
        let mut command = self.command(module_runner());
        command.arg(data("mixed.ptx")).args(kernels);
        command
    }

    #[track_caller]
    pub fn expect_first_runs(&self, change: impl FnOnce(&mut Command) -> &mut Command) -> Outcome {
        let outcome = run(change(&mut self.launch(&["first"]))).expect_success();
        assert_eq!(outcome.stdout, "first: 1\n", "{outcome}");
        outcome
    }

    /// The processes that have this scene's settings, apart from the program itself.
    pub fn workers(&self) -> usize {
        let has = |path: PathBuf, part: &str| {
            String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).contains(part)
        };
        let processes = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
        let ours = processes.filter(|it| has(it.join("environ"), self.0.path().to_str().unwrap()));
        ours.filter(|process| has(process.join("cmdline"), "zluda-worker")).count()
    }

    #[track_caller]
    pub fn expect_no_trace_of_workers(&self) {
        let is_clean = || {
            std::thread::sleep(std::time::Duration::from_millis(50));
            self.workers() == 0 && self.files("tmp").is_empty()
        };
        assert!(self.starts() > 0 && (0..200).any(|_| is_clean()), "{:?}", self.files("tmp"));
    }
}

/// For [`Scene::expect_first_runs`].
pub fn as_it_is(command: &mut Command) -> &mut Command {
    command
}
