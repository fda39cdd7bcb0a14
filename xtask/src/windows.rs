//! `cargo xtask windows`: cross-builds with mingw-w64, and tests under Wine.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::{build, cargo, execute};

const TARGET: &str = "x86_64-pc-windows-gnu";

/// Each package, the file that it builds, and that file's names in the product. The folder `wine`
/// is a second product, whose driver is the bridge.
const FILES: [(&str, &str, &[&str]); 11] = [
    ("launcher", "zluda.exe", &["zluda.exe", "wine/zluda.exe"]),
    ("zluda_redirect", "zluda_redirect.dll", &["zluda_redirect.dll", "wine/zluda_redirect.dll"]),
    ("zluda", "cuda.dll", &["nvcuda.dll"]),
    ("jit", "zluda-worker.exe", &["zluda-worker.exe"]),
    ("nvrtc_hooks", "zluda-ptxas.exe", &["zluda-ptxas.exe", "wine/zluda-ptxas.exe"]),
    ("library_nvml", "zluda-devices.exe", &["zluda-devices.exe"]),
    ("library_nvml", "zluda-smi.exe", &["nvidia-smi.exe"]),
    ("zluda_nvapi", "zluda_nvapi.dll", &["nvapi64.dll"]),
    ("zluda_dump", "zluda_dump.dll", &["trace/nvcuda.dll"]),
    ("zluda_bridge", "zluda_bridge.dll", &["wine/nvcuda.dll"]),
    ("wine_rocm", "wine_rocm.dll", &[]),
];

fn rustc(arguments: &[&str]) -> Result<String> {
    Ok(String::from_utf8(Command::new("rustc").args(arguments).output()?.stdout)?.trim().to_owned())
}

/// Makes Cargo build Rust's standard library, unless rustup has it for Windows or can get it.
fn provide_std(cargo: &mut Command) -> Result<()> {
    let installed = Path::new(&rustc(&["--print=target-libdir", "--target", TARGET])?).exists();
    let sources_fetched = setup::data_dir()?.join(setup::RUST_SOURCE.name).exists();
    let add = || Command::new("rustup").args(["target", "add", TARGET]).output();
    if installed || !sources_fetched && add().is_ok_and(|output| output.status.success()) {
        return Ok(());
    }
    let version = setup::RUST_SOURCE.name.trim_start_matches("rust-src-");
    ensure!(
        rustc(&["--version"])?.contains(version),
        "run `rustup target add {TARGET}`, or use Rust {version}, whose sources we can fetch"
    );
    let sources = setup::RUST_SOURCE.ensure()?.join("lib/rustlib/src/rust/library");
    cargo
        .arg("-Zbuild-std")
        .env("RUSTC_BOOTSTRAP", "1")
        .env("__CARGO_TESTS_ONLY_SRC_ROOT", sources);
    Ok(())
}

/// [`FILES`], and the libraries.
fn files() -> Vec<(String, String, &'static [&'static str])> {
    let mut files: Vec<_> =
        FILES.map(|(package, file, names)| (package.to_owned(), file.to_owned(), names)).into();
    for library in host::catalog::all().filter(|library| !library.windows.is_empty()) {
        let package = format!("zluda_{}", library.name);
        files.push((package.clone(), format!("{package}.dll"), library.windows));
    }
    files
}

/// A Cargo command over every package of the Windows product.
fn cross_cargo(command: &str) -> Result<Command> {
    let mut cargo = cargo();
    cargo.args([command, "--target", TARGET, "--target-dir"]).arg(harness::target("windows"));
    for (package, ..) in files() {
        cargo.args(["--package", &package]);
    }
    provide_std(&mut cargo)?;
    Ok(cargo)
}

/// Type-checks the product, and lints it.
pub fn check() -> Result<()> {
    let mut clippy = cross_cargo("clippy")?;
    // Nothing is linked, so the build scripts that compile C are overridden, and mingw-w64 is not
    // needed. See "Overriding Build Scripts" in the Cargo book.
    for library in ["detours", "zstd"] {
        clippy.arg(format!("--config=target.{TARGET}.{library}.rustc-link-lib=[]"));
    }
    execute(clippy.args(["--locked", "--", "-D", "warnings"]))
}

/// Returns the folder that holds the product.
pub fn build() -> Result<PathBuf> {
    let compiler = Command::new("x86_64-w64-mingw32-g++").arg("--version").output();
    compiler.context("this task needs mingw-w64 (Debian: g++-mingw-w64-x86-64-win32)")?;
    let mut cargo = cross_cargo("build")?;
    // Detours is C++, and its runtime must not be one more DLL to find.
    cargo.env("CXXSTDLIB_x86_64_pc_windows_gnu", "static:-bundle=stdc++");
    execute(cargo.arg("--release"))?;

    let root = harness::target("windows");
    let product = root.join("zluda");
    drop(fs::remove_dir_all(&product));
    for (_, file, names) in files() {
        for copy in names.iter().map(|name| product.join(name)) {
            fs::create_dir_all(copy.parent().unwrap_or(&product))?;
            fs::copy(root.join(TARGET).join("release").join(&file), copy)?;
        }
    }
    Ok(product)
}

pub fn test() -> Result<()> {
    Command::new("wine").arg("--version").output().context("these tests need Wine")?;
    build::install(&[setup::HOST_COMPILER, setup::CUDA_12, setup::CUDA_13])?;
    build::install(&[setup::LIBRARIES_12, setup::LIBRARIES_13, setup::COMPILERS_12])?;
    for (name, wheel) in [
        ("windows-cudart-12", "nvidia-cuda-runtime-cu12==12.8.90"),
        ("windows-cudart-13", "nvidia-cuda-runtime==13.0.96"),
        ("windows-cudart-13.5", "nvidia-cuda-runtime==13.5.76"),
        ("windows-compilers-12", "nvidia-cuda-nvrtc-cu12==12.8.93 nvidia-nvjitlink-cu12==12.8.93"),
    ] {
        build::install_wheel(name, &format!("{wheel} --platform=win_amd64"))?;
    }
    build::product()?;
    build()?;
    execute(cargo().arg("test").args(build::release_selection()).args([
        "--test=wine",
        "--",
        "--ignored",
    ]))
}
