//! `cargo xtask test`.

use anyhow::{Result, ensure};

use crate::{bindings, build, cargo, debian, execute};

/// One of Debian's ROCms.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Rocm {
    #[value(name = "6")]
    Six,
    #[value(name = "7")]
    Seven,
}

pub fn run(full: bool, rocm: Option<Rocm>, cargo_arguments: &[String]) -> Result<()> {
    build::install(&[setup::HOST_COMPILER, setup::CUDA_12, setup::CUDA_13])?;
    build::install(&[setup::LIBRARIES_12, setup::LIBRARIES_13, setup::COMPILERS_12])?;
    build::product()?;
    execute(cargo().arg("test").args(["--package", "setup", "--package", "xtask"]).arg("--quiet"))?;

    // Starting cold makes every run compile, and leaves the user's cache alone.
    let cache = tempfile::tempdir_in(harness::target(""))?;
    let tests = |arguments: &[&str]| {
        let mut tests = cargo();
        tests.args(["test", "--no-fail-fast"]).args(build::release_selection()).args(arguments);
        tests.env("ZLUDA_VGPU_STRICT", "1").env("ZLUDA_CACHE_DIR", cache.path().join("cache"));
        tests
    };
    let chosen = Vec::from_iter(cargo_arguments.iter().map(String::as_str));
    let on_debians = |set, command| execute(&mut debian::on_its_rocm(set, &command)?);
    if !full {
        return match rocm {
            None => execute(&mut tests(&chosen)),
            Some(Rocm::Six) => on_debians(debian::HIP, tests(&chosen)),
            Some(Rocm::Seven) => on_debians(debian::HIP_7, tests(&chosen)),
        };
    }
    let slow = |suite| tests(&["--test", suite, "--", "--ignored"]);
    let seeded = |seed| execute(tests(&chosen).env("ZLUDA_VGPU_SEED", seed));
    let stages: [(&str, &dyn Fn() -> Result<()>); _] = [
        ("the suite", &|| execute(&mut tests(&chosen))),
        ("Debian's ROCm 6", &|| on_debians(debian::HIP, tests(&chosen))),
        ("Debian's ROCm 7", &|| on_debians(debian::HIP_7, tests(&chosen))),
        ("the driver's slow cases", &|| execute(&mut slow("suite"))),
        ("the random programs", &|| execute(&mut slow("conformance"))),
        ("real disks", &|| execute(&mut slow("behaviour"))),
        ("scheduling seed 1", &|| seeded("1")),
        ("scheduling seed 2", &|| seeded("2")),
        ("scheduling seed 3", &|| seeded("3")),
        ("ROCm's libraries", &|| on_debians(debian::WITH_LIBRARIES, slow("libraries"))),
        ("the bindings", &|| bindings::generate(true)),
        ("Windows", &crate::windows::test),
    ];
    // They take long, so one failure does not stop the rest.
    let mut failed = Vec::new();
    for (name, stage) in stages {
        eprintln!("Testing {name}");
        if let Err(error) = stage() {
            eprintln!("Failed on {name}: {error:#}");
            failed.push(name);
        }
    }
    ensure!(failed.is_empty(), "these failed: {}", failed.join(", "));
    Ok(())
}

/// Each package is checked in the profile that it is built in, to share build scripts and macros.
pub fn clippy() -> Result<()> {
    let tools = build::TOOLS.iter().flat_map(|tool| ["--package", tool]).collect();
    let product = [build::release_selection(), vec!["--features", "fuzz/libfuzzer"]].concat();
    for selection in [tools, product] {
        let checks = ["--all-targets", "--locked", "--", "-D", "warnings"];
        execute(cargo().arg("clippy").args::<Vec<_>, _>(selection).args(checks))?;
    }
    Ok(())
}
