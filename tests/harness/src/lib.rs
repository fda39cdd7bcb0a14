//! Builds CUDA programs with the nvcc that `cargo xtask` installs, and runs them on our driver.
//!
//! This is test code: it panics, with the command's output, where a product would return an error.

mod build;
pub mod cost;
pub mod optix;
mod run;

use std::path::{Path, PathBuf};

pub use build::{Build, Cudart, Toolkit, installed};
pub use run::{Outcome, on_driver, over_system, run};

/// A path in the source tree.
pub fn source(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the workspace").join(path)
}

/// A path in Cargo's target folder.
pub fn target(path: impl AsRef<Path>) -> PathBuf {
    let folder = host::settings::setting("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into());
    source(folder).join(path)
}

/// One of the files that `cargo xtask` builds.
pub fn product(name: &str) -> PathBuf {
    let path = target("release").join(name);
    assert!(path.exists(), "{} is missing; run `cargo xtask`", path.display());
    path
}

/// A script that runs its arguments on two GPUs that RCCL can use.
pub fn two_gpus() -> PathBuf {
    source("tests/harness/two_gpus.sh")
}

/// Builds in `folder` a library which, preloaded, stands in for Linux's DRM synchronisation objects.
pub fn drm_stand_in(folder: &Path) -> PathBuf {
    let (library, mut cc) = (folder.join("drm.so"), std::process::Command::new("cc"));
    cc.args(["-shared", "-fPIC", "-o"]).arg(&library);
    run(cc.arg(source("tests/harness/drm.c"))).expect_success();
    library
}

/// The files with this extension in a folder of the source tree, sorted.
pub fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let entries =
        std::fs::read_dir(source(folder)).expect(folder).map(|entry| entry.expect(folder).path());
    let mut files: Vec<_> =
        entries.filter(|path| path.extension().is_some_and(|e| e == extension)).collect();
    assert!(!files.is_empty(), "{folder} has no .{extension} files");
    files.sort();
    files
}

/// A file's name without its extension.
pub fn stem(path: &Path) -> &str {
    path.file_stem().and_then(|stem| stem.to_str()).expect("a plain file name")
}

/// Builds a program of tests/programs/cases. A folder of the same name holds its other translation units,
/// and asks for `-rdc=true`.
pub fn case_program(source: &Path) -> PathBuf {
    case_program_with(source, &[])
}

/// As [`case_program`], with more flags for nvcc.
pub fn case_program_with(source: &Path, flags: &[&str]) -> PathBuf {
    let mut build = Build::new(source, Toolkit::Cuda12);
    build.flags.extend(flags.iter().map(|&flag| flag.to_owned()));
    if let Some(units) =
        source.with_extension("").to_str().filter(|units| Path::new(units).is_dir())
    {
        build.sources.extend(files(units, "cu"));
        build.flags.push("-rdc=true".to_owned());
    }
    build.program(Cudart::Static, &["-lcuda"])
}

/// A child writes it: a descriptor open here could leak into another test's fork, and make the file
/// busy.
pub fn write_script(path: &Path, text: &str) {
    let write = r#"printf %s "$1" > "$0" && chmod +x "$0""#;
    run(std::process::Command::new("sh").args(["-c", write]).arg(path).arg(text)).expect_success();
}
