//! `zluda -- PROGRAM`.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};

use crate::installation::{self, AUDIT};

pub fn run(words: &[OsString]) -> Result<ExitCode> {
    become_program(command(words)?, &[installation::folder()?])
}

pub fn command(words: &[OsString]) -> Result<Command> {
    let (program, arguments) = words.split_first().context("name a program after `--`")?;
    let mut command = Command::new(program);
    command.args(arguments);
    Ok(command)
}

/// Runs the program with the libraries in `folders`. It takes this process over, so its signals,
/// exit status and process ID need no passing on.
pub fn become_program(mut command: Command, folders: &[PathBuf]) -> Result<ExitCode> {
    let ours = installation::folder()?;
    if folders.contains(&ours) {
        host::app_profiles::apply(&mut command, &ours);
        // It has `nvidia-smi` and `ptxas`.
        // Without the variable there is a default, which must not be lost.
        if let Some(path) = host::settings::setting("PATH") {
            command.env("PATH", put_first(&[ours.join("bin")], Some(path))?);
        }
    }
    let error = command
        .env(
            "LD_AUDIT",
            put_first(&[installation::file(AUDIT)?], host::settings::setting("LD_AUDIT"))?,
        )
        .env("ZLUDA_AUDIT_FOLDERS", put_first(folders, None)?)
        // For programs that look for the file themselves.
        .env("LD_LIBRARY_PATH", put_first(folders, host::settings::setting("LD_LIBRARY_PATH"))?)
        .exec();
    crate::output::complain(format_args!(
        "cannot run {}: {error}",
        command.get_program().display()
    ));
    // As shells do.
    Ok(ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 }))
}

fn put_first(first: &[PathBuf], list: Option<OsString>) -> Result<OsString> {
    let rest = list.iter().flat_map(std::env::split_paths).filter(|path| !first.contains(path));
    std::env::join_paths(first.iter().cloned().chain(rest)).with_context(|| {
        format!("the dynamic loader cannot use {}: it has a colon", first[0].display())
    })
}
