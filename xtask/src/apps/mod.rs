//! `cargo xtask apps`: real programs, as the registries serve them, run by the scripts in tests/apps.

mod environment;
mod scripts;

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::{build, debian, execute};
use environment::{Environment, wheels_apart};
pub use scripts::{DISTRIBUTED, LLAMA};
use scripts::{Needs, SCRIPTS, WARP};

fn pytest(python: &Path, script: &str, needs: Needs, arguments: &[String]) -> Command {
    let wrapper = matches!(needs, Needs::TwoGpus(_)).then(harness::two_gpus);
    let words = Vec::from_iter(wrapper.into_iter().chain([harness::product("zluda")]));
    let mut test = Command::new(&words[0]);
    test.args(&words[1..]).arg("--").arg(python);
    test.args(["-m", "pytest", "-p", "no:cacheprovider", "-v"]).args(arguments);
    test.arg(harness::source(format!("tests/apps/test_{script}.py")));
    test
}

/// Warp, which is one wheel, on the system's Python.
pub fn quick(pytest_arguments: &[String]) -> Result<()> {
    build::product()?;
    let python = Path::new("python3");
    let folder = wheels_apart("quick", python, &[WARP, "numpy", "pytest"])?;
    execute(pytest(python, "warp", Needs::Nothing, pytest_arguments).env("PYTHONPATH", folder))
}

/// Installs what a script needs, and returns the command that runs it.
fn prepare(
    name: &str,
    environment: &Environment,
    needs: Needs,
    pytest_arguments: &[String],
) -> Result<Command> {
    let programs = environment.ensure()?.join("bin");
    let python = programs.join("python");
    let mut test = pytest(&python, name, needs, pytest_arguments);
    match needs {
        Needs::Nothing => {}
        Needs::OwnPrograms => {
            let path = std::env::var_os("PATH").unwrap_or_default();
            let folders = [programs].into_iter().chain(std::env::split_paths(&path));
            test.env("PATH", std::env::join_paths(folders)?);
        }
        Needs::Wheels(wheels) => {
            let wheels = [&["--no-deps"], wheels].concat();
            test.env("PYTHONPATH", wheels_apart(name, &python, &wheels)?);
        }
        Needs::Debian(set) => {
            test = debian::on_its_rocm(set, &test)?;
            // These packages have no ROCm, so the usual search must find one.
            test.env_remove("ZLUDA_ROCM_PATH");
        }
        Needs::Rocm(set) | Needs::TwoGpus(set) => test = debian::on_its_rocm(set, &test)?,
    }
    test.env("APPS_DIR", setup::data_dir()?.join("apps"));
    Ok(test)
}

pub fn run(names: &[String], pytest_arguments: &[String]) -> Result<()> {
    let known = Vec::from_iter(SCRIPTS.iter().map(|row| row.0));
    ensure!(names.iter().all(|name| known.contains(&&**name)), "the applications are {known:?}");
    build::product()?;
    let mut failed = Vec::new();
    for &(name, environment, needs) in SCRIPTS {
        if !names.is_empty() && !names.iter().any(|wanted| wanted == name) {
            continue;
        }
        let mut test = prepare(name, environment, needs, pytest_arguments)?;
        let start = Instant::now();
        let passed = execute(&mut test).is_ok();
        println!("{name}: {} in {:.0?}", if passed { "passed" } else { "FAILED" }, start.elapsed());
        failed.extend((!passed).then_some(name));
    }
    ensure!(failed.is_empty(), "these failed: {}", failed.join(", "));
    Ok(())
}
