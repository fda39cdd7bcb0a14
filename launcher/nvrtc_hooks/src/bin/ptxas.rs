//! Stands in for ptxas, for programs that run it and load what it writes.

use std::error::Error;
use std::ffi::OsString;
use std::process::ExitCode;

/// Callers read the release to choose a PTX version. It is older than any driver that we report.
const VERSION: &str = "zluda's stand-in for ptxas\nCuda compilation tools, release 12.8, V12.8.0";

/// The options whose value may be the next word. All but the output tune NVIDIA's machine code, or
/// what is said about it, so there is nothing in them to follow.
const TAKE_A_VALUE: [&str; 12] = [
    "-o",
    "--output-file",
    "-arch",
    "--gpu-name",
    "-O",
    "--opt-level",
    "-m",
    "--machine",
    "-maxrregcount",
    "--maxrregcount",
    "-fmad",
    "--fmad",
];

fn main() -> ExitCode {
    let result = run(std::env::args_os().skip(1));
    result
        .inspect_err(|error| host::log::error(error))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(mut words: impl Iterator<Item = OsString>) -> Result<(), Box<dyn Error>> {
    let (mut output, mut sources) = (OsString::from("elf.o"), Vec::new());
    while let Some(word) = words.next() {
        let text = word.to_string_lossy();
        let (name, value) =
            text.split_once('=').map_or((&*text, None), |it| (it.0, Some(it.1.into())));
        let value = value.or_else(|| TAKE_A_VALUE.contains(&name).then(|| words.next())?);
        match name {
            "--version" | "-V" => {
                println!("{VERSION}");
                return Ok(());
            }
            "-o" | "--output-file" => output = value.ok_or("-o needs a file")?,
            "-ias" | "--input-as-string" | "-optf" | "--options-file" => {
                return Err(format!("not supported: the ptxas option {name}").into());
            }
            _ if name.starts_with('-') => {}
            _ => {
                let bytes =
                    std::fs::read(&word).map_err(|error| format!("cannot read {text}: {error}"))?;
                sources.extend(jit::Image::from_bytes(&bytes)?.named(&text).sources(0)?);
            }
        }
    }
    if sources.is_empty() {
        return Err("ptxas needs a file of PTX".into());
    }
    let image = nvrtc_hooks::image(&sources);
    match ptx::Program::new(sources)?.check_syntax().into_iter().next() {
        Some(error) => Err(error.into()),
        None => Ok(std::fs::write(output, image)?),
    }
}
