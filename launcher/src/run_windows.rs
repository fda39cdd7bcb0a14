//! `zluda.exe -- PROGRAM`. Windows has no `exec`, so this process stays, and passes on the exit code.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::os::windows::ffi::OsStringExt;
use std::os::windows::io::{AsHandle, AsRawHandle, RawHandle};
use std::os::windows::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitCode};

use anyhow::{Context, Result};
use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;
use windows_sys::Win32::System::Environment::GetCommandLineW;
use windows_sys::Win32::System::JobObjects::*;
use windows_sys::Win32::System::Threading::CREATE_SUSPENDED;

use crate::installation::{self, DRIVER, REDIRECT};

#[link(name = "ntdll", kind = "raw-dylib")]
unsafe extern "system" {
    fn NtResumeProcess(process: RawHandle) -> i32;
}

pub fn run(words: &[OsString]) -> Result<ExitCode> {
    become_program(command(words)?, &[installation::folder()?])
}

/// What follows the first `count` arguments of a command line, by the C library's rules for quotes.
fn after_arguments(line: &[u16], count: usize) -> &[u16] {
    let is_blank = |unit: &u16| b" \t".contains(&u8::try_from(*unit).unwrap_or(0));
    (0..count).fold(line, |rest, index| {
        let (mut quoted, mut escaped) = (false, false);
        let end = rest.iter().position(|unit| {
            quoted ^= *unit == u16::from(b'"') && !escaped;
            // The program's own name has no escapes.
            escaped = *unit == u16::from(b'\\') && !escaped && index > 0;
            !quoted && is_blank(unit)
        });
        let rest = &rest[end.unwrap_or(rest.len())..];
        &rest[rest.iter().take_while(|unit| is_blank(unit)).count()..]
    })
}

/// Each program parses its own command line, so the arguments are passed on as they were typed.
pub fn command(words: &[OsString]) -> Result<Command> {
    let (program, arguments) = words.split_first().context("name a program after `--`")?;
    // SAFETY: the command line ends in a NUL, and lasts.
    let line = unsafe {
        let start = GetCommandLineW();
        std::slice::from_raw_parts(start, (0..).take_while(|&at| *start.add(at) != 0).count())
    };
    let typed = after_arguments(line, std::env::args_os().count() - arguments.len());
    let mut command = Command::new(program);
    if !typed.is_empty() {
        command.raw_arg(OsString::from_wide(typed));
    }
    Ok(command)
}

/// Every DLL in the folders. Of two with one name, the first wins.
fn dlls(folders: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut dlls = vec![installation::file(REDIRECT)?];
    for entry in folders.iter().flat_map(|folder| folder.read_dir()).flatten() {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_ours =
            [DRIVER, "nvapi64.dll"].contains(&&*name) || host::catalog::find(&name).is_some();
        if is_ours && dlls.iter().all(|dll| dll.file_name() != path.file_name()) {
            dlls.push(path);
        }
    }
    Ok(dlls)
}

/// Ends the program, but not its children, if this process is killed. Ctrl-C reaches the program
/// through the console, and is its to handle.
fn stand_in_for(program: &Child) {
    extern "system" fn ignore(_: u32) -> i32 {
        1
    }
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
        | JOB_OBJECT_LIMIT_BREAKAWAY_OK
        | JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK;
    // SAFETY: the limits have the size given, and the job stays open until this process ends. If it
    // cannot be made, the other calls fail and the program runs without it.
    unsafe {
        SetConsoleCtrlHandler(Some(ignore), 1);
        let (job, size) =
            (CreateJobObjectW(std::ptr::null(), std::ptr::null()), size_of_val(&limits) as u32);
        SetInformationJobObject(
            job,
            JobObjectExtendedLimitInformation,
            (&raw const limits).cast(),
            size,
        );
        AssignProcessToJobObject(job, program.as_raw_handle());
    }
}

/// Runs the program with the DLLs in `folders`.
pub fn become_program(mut command: Command, folders: &[PathBuf]) -> Result<ExitCode> {
    let ours = installation::folder()?;
    if folders.contains(&ours) {
        host::app_profiles::apply(&mut command, &ours);
    }
    let traced = command.get_envs().find(|(name, _)| *name == "ZLUDA_TRACE_DRIVER");
    let exempt = traced.and_then(|(_, path)| path).map(PathBuf::from).unwrap_or_default();
    let plan = inject::Plan { dlls: dlls(folders)?, exempt };
    let mut program = match command.creation_flags(CREATE_SUSPENDED).spawn() {
        Ok(program) => program,
        Err(error) => {
            crate::output::complain(format_args!(
                "cannot run {}: {error}",
                command.get_program().display()
            ));
            return Ok(ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 }));
        }
    };
    stand_in_for(&program);
    let started = plan.inject(program.as_handle()).and_then(|()| {
        // SAFETY: the handle is live.
        let status = unsafe { NtResumeProcess(program.as_raw_handle()) };
        if status == 0 { Ok(()) } else { Err(io::Error::other(format!("status {status:#x}"))) }
    });
    started.inspect_err(|_| drop(program.kill())).context("cannot give the program our DLLs")?;
    // An exit code has 32 bits, and `ExitCode` 8.
    std::process::exit(program.wait()?.code().unwrap_or(1))
}
