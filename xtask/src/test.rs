//! `cargo xtask test`.

use anyhow::Result;

use crate::{bindings, build, cargo, debian, execute};

pub fn run(full: bool, cargo_arguments: &[String]) -> Result<()> {
    build::install(&[setup::HOST_COMPILER, setup::CUDA_12, setup::CUDA_13])?;
    build::install(&[setup::LIBRARIES_12, setup::LIBRARIES_13, setup::COMPILERS_12])?;
    build::product()?;
    execute(cargo().arg("test").args(["--package", "setup", "--package", "xtask"]).arg("--quiet"))?;

    // Starting cold makes every run compile, and leaves the user's cache alone.
    let cache = tempfile::tempdir_in(harness::target(""))?;
    let mut tests = cargo();
    tests.args(["test", "--no-fail-fast"]).args(build::release_selection()).args(cargo_arguments);
    tests.env("ZLUDA_VGPU_STRICT", "1").env("ZLUDA_CACHE_DIR", cache.path().join("cache"));
    execute(&mut tests)?;
    if full {
        let mut slow = cargo();
        slow.arg("test").args(build::release_selection());
        slow.args(["--test=suite", "--test=behaviour", "--", "--ignored"]);
        execute(&mut slow)?;
        for seed in ["1", "2", "3"] {
            eprintln!("Testing again with waves and workgroups in the order of seed {seed}");
            execute(tests.env("ZLUDA_VGPU_SEED", seed))?;
        }
        tests.env_remove("ZLUDA_VGPU_SEED");
        eprintln!("Testing again on Debian's ROCm");
        execute(&mut debian::on_its_rocm(debian::HIP, &tests)?)?;
        eprintln!("Testing the libraries on ROCm's");
        let mut libraries = cargo();
        libraries.arg("test").args(build::release_selection());
        libraries.args(["--test", "libraries", "--", "--ignored"]);
        execute(&mut debian::on_its_rocm(debian::WITH_LIBRARIES, &libraries)?)?;
        bindings::generate(true)?;
        crate::windows::test()?;
    }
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
