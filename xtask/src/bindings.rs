//! `cargo xtask bindgen`: fetches the vendors' headers and runs the generator over them.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use harness::Toolkit;
use host::catalog::{LIBRARIES, Library};

use crate::{build, cargo, debian, execute};

/// conda-forge lags behind NVIDIA's own Python package.
const NEWEST_HEADERS: &str = "nvidia-cuda-runtime==13.5.76";

pub fn generate(check: bool) -> Result<()> {
    build::install(&[setup::CUDA_12, setup::CUDA_13])?;
    let newest = build::install_wheel("cuda-headers", NEWEST_HEADERS)?.join("nvidia/cu13/include");
    let mut generator = cargo();
    generator.args(["run", "--quiet", "--package", "zluda_bindgen", "--", "--cuda"]);
    generator.args(Toolkit::ALL.map(|toolkit| toolkit.folder("include"))).arg(newest);
    generator.arg("--hsa").arg(setup::ROCM.ensure()?.join("include"));
    generator.arg("--nvidia-libraries").arg(nvidia_libraries()?);
    generator.arg("--toolkit").arg(Toolkit::Cuda13.folder("include"));
    generator.arg("--rocm-libraries").arg(debian::library_headers()?);
    execute(
        generator
            .arg("--hip")
            .arg(debian::rocm(debian::HIP)?.join("usr/include"))
            .args(check.then_some("--check")),
    )
}

/// A folder for each of NVIDIA's libraries, with its headers and the names that it exports.
fn nvidia_libraries() -> Result<PathBuf> {
    let root = setup::data_dir()?.join("nvidia-library-headers");
    for library in LIBRARIES {
        let fill = |staging: &Path, _: &Path| unpack_interface(library, staging);
        setup::install_once(&root.join(library.name), library.package, fill)?;
    }
    Ok(root)
}

/// Only the library's own file tells which functions it exports, since many are in no header.
fn unpack_interface(library: &Library, folder: &Path) -> Result<()> {
    let scratch = tempfile::tempdir_in(folder)?;
    let mut pip = Command::new("python3");
    pip.args("-m pip download --quiet --no-deps --no-cache-dir --only-binary=:all:".split(' '));
    execute(pip.arg(library.package).arg("--dest").arg(scratch.path()))?;
    let wheel = fs::read_dir(scratch.path())?.next().context("pip fetched nothing")??.path();
    let mut wheel = zip::ZipArchive::new(File::open(wheel)?)?;

    let mut exports = String::new();
    for index in 0..wheel.len() {
        let mut entry = wheel.by_index(index)?;
        let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
        if let Some((_, header)) = name.split_once("/include/").filter(|_| name.ends_with(".h")) {
            let header = folder.join("include").join(header);
            fs::create_dir_all(header.parent().expect("a joined path has a parent"))?;
            io::copy(&mut entry, &mut File::create(header)?)?;
        } else if name.ends_with(&format!("/{}", library.soname())) {
            let file = scratch.path().join(library.soname());
            io::copy(&mut entry, &mut File::create(&file)?)?;
            exports = exported_functions(&file)?;
        }
    }
    Ok(fs::write(folder.join("exports.txt"), exports)?)
}

/// One name on each line, without its version.
fn exported_functions(library: &Path) -> Result<String> {
    let mut nm = Command::new("nm");
    let output = nm.args(["--dynamic", "--defined-only", "--without-symbol-versions"]);
    let output = output.arg(library).output()?;
    ensure!(output.status.success(), "nm cannot read {}", library.display());
    let table = String::from_utf8(output.stdout)?;
    let functions =
        table.lines().filter_map(|line| line.split_once(" T ").or(line.split_once(" W ")));
    Ok(functions.map(|(_, name)| format!("{name}\n")).collect())
}
