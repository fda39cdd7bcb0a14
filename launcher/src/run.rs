//! `zluda -- PROGRAM`.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};

/// Becomes the program, so its signals, exit status and process ID need no passing on.
pub fn run(command: &[OsString]) -> Result<ExitCode> {
    let (program, arguments) = command.split_first().context("name a program after `--`")?;
    let (driver, audit) = (companion("libcuda.so.1")?, companion("libzluda_audit.so")?);
    let error = Command::new(program)
        .args(arguments)
        .env("LD_AUDIT", put_first("LD_AUDIT", &audit)?)
        // For programs that look for the file themselves.
        .env("LD_LIBRARY_PATH", put_first("LD_LIBRARY_PATH", driver.parent().unwrap_or(&driver))?)
        .exec();
    eprintln!("zluda: cannot run {}: {error}", program.display());
    // As shells do.
    Ok(ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 }))
}

fn companion(name: &str) -> Result<PathBuf> {
    rocm::companion(name)
        .with_context(|| format!("{name} is not beside this program; `cargo xtask` builds it"))
}

fn put_first(variable: &str, first: &Path) -> Result<OsString> {
    let old = rocm::setting(variable);
    let rest = old.iter().flat_map(std::env::split_paths).filter(|path| path != first);
    std::env::join_paths([first.to_owned()].into_iter().chain(rest)).with_context(|| {
        format!("the dynamic loader cannot use {}: it has a colon", first.display())
    })
}
