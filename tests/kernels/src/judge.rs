//! Builds kernels, runs them, and shrinks those that go wrong.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use harness::{Cudart, Toolkit, on_driver, run};

use crate::Kernel;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Optimised,
    Debug,
}

impl Mode {
    pub const ALL: [Self; 2] = [Self::Optimised, Self::Debug];

    fn flags(self) -> Vec<&'static str> {
        let level = if self == Self::Debug { "-G" } else { "-O3" };
        // The model runs briefly, so optimising it would only cost time.
        vec!["-gencode=arch=compute_80,code=compute_80", "-w", "-Xcompiler=-O0", level]
    }
}

pub struct Failure {
    /// Which of the kernels it is.
    pub index: usize,
    pub messages: String,
}

/// Writes a program that checks `kernels`, with its headers, and returns its source file.
pub fn write_program(kernels: &[Kernel], folder: &Path) -> PathBuf {
    fs::create_dir_all(folder).unwrap();
    for header in harness::files("tests/kernels/runtime", "h") {
        fs::copy(&header, folder.join(header.file_name().unwrap())).unwrap();
    }
    let mut text = "#include \"program.h\"\n".to_owned();
    for (index, kernel) in kernels.iter().enumerate() {
        writeln!(text, "\nstruct K{index} {{\n{kernel}}};").unwrap();
    }
    let names: Vec<_> = (0..kernels.len()).map(|index| format!("K{index}")).collect();
    let call = format!("run_kernels<{}>(argc, argv)", names.join(", "));
    writeln!(text, "\nint main(int argc, char **argv) {{ return {call}; }}").unwrap();
    let source = folder.join("kernels.cu");
    fs::write(&source, text).unwrap();
    source
}

/// The kernels that fail to compile, crash, hang or give other results than the model, in order.
pub fn failures(kernels: &[Kernel], mode: Mode) -> impl Iterator<Item = Failure> + use<> {
    let folder = tempfile::tempdir().unwrap();
    let source = write_program(kernels, folder.path());
    let build = harness::Build::new(source, Toolkit::Cuda12).with(&mode.flags());
    let (program, count, mut next) = (build.program(Cudart::Static, &[]), kernels.len(), 0);
    // The build is never wanted again, so its folder goes when the iterator does.
    let built = Removed(program.parent().unwrap().to_owned());
    std::iter::from_fn(move || {
        let _ = &built;
        let outcome = (next < count).then(|| run(on_driver(&program).arg(next.to_string())))?;
        let index = next + outcome.stdout.lines().count();
        next = index + 1;
        let messages = format!("{}\n{}", outcome.status, outcome.stderr);
        assert!(index < count || outcome.status.success(), "{outcome}");
        (index < count).then_some(Failure { index, messages })
    })
}

struct Removed(PathBuf);

impl Drop for Removed {
    fn drop(&mut self) {
        fs::remove_dir_all(&self.0).unwrap();
    }
}

/// Removes statements from a kernel for as long as it stays wrong. `first_wrong` finds the first
/// wrong one of several kernels, since building them together is quicker.
pub fn reduce(mut kernel: Kernel, first_wrong: impl Fn(&[Kernel]) -> Option<usize>) -> Kernel {
    const BATCH: usize = 4;
    let mut next = 0;
    while next < kernel.statements() {
        let end = kernel.statements().min(next + BATCH);
        let mut candidates: Vec<_> = (next..end).map(|index| kernel.without(index)).collect();
        match first_wrong(&candidates) {
            Some(index) => (kernel, next) = (candidates.swap_remove(index), next + index),
            None => next = end,
        }
    }
    kernel
}
