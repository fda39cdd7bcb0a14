//! `cargo xtask dist` and `cargo xtask install`. Our files find each other by sitting in one folder.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use flate2::write::GzEncoder;

use crate::build;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const TEXTS: [&str; 3] = ["README.md", "LICENSE-APACHE", "LICENSE-MIT"];

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum System {
    Linux,
    Windows,
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to.parent().context("a file needs a folder")?)?;
    fs::copy(from, to).with_context(|| format!("cannot copy {}", from.display())).map(drop)
}

fn add_texts(folder: &Path) -> Result<()> {
    let pages = harness::files("docs", "md").into_iter().chain(TEXTS.map(harness::source));
    pages
        .into_iter()
        .try_for_each(|page| copy(&page, &folder.join(page.strip_prefix(harness::source(""))?)))
}

/// The kernels of `zluda bench`. Their PTX is made here, so that users need no nvcc.
fn add_benchmarks(folder: &Path) -> Result<()> {
    build::install(&[setup::HOST_COMPILER, setup::CUDA_12])?;
    crate::execute(Command::new(harness::product("bench")).arg("--write").arg(folder))
}

fn lay_out_linux(folder: &Path) -> Result<()> {
    for name in host::paths::OWN_FILES {
        copy(&harness::product(name), &folder.join(name))?;
    }
    for (link, target) in build::links() {
        let (link, built) = (folder.join(link), harness::product(link));
        fs::create_dir_all(link.parent().context("a link needs a folder")?)?;
        copy(&built, &link.with_file_name(&target))?;
        symlink(target, link)?;
    }
    add_benchmarks(folder)?;
    add_texts(folder)
}

pub fn dist(system: Option<System>) -> Result<()> {
    fs::create_dir_all(harness::target("dist"))?;
    match system {
        Some(System::Linux) => linux(),
        Some(System::Windows) => windows(),
        None => linux().and_then(|()| windows()),
    }
}

fn linux() -> Result<()> {
    build::product()?;
    let (name, staging) = (format!("zluda-{VERSION}-linux-x86_64"), tempfile::tempdir()?);
    lay_out_linux(&staging.path().join(&name))?;
    let path = harness::target(format!("dist/{name}.tar.gz"));
    let mut archive = tar::Builder::new(GzEncoder::new(File::create(&path)?, Default::default()));
    archive.follow_symlinks(false);
    // The builder's user and umask must not decide who can run it.
    archive.mode(tar::HeaderMode::Deterministic);
    archive.append_dir_all(&name, staging.path().join(&name))?;
    archive.into_inner()?.finish()?;
    println!("Wrote {}", path.display());
    Ok(())
}

fn windows() -> Result<()> {
    let (name, folder) = (format!("zluda-{VERSION}-windows-x86_64"), crate::windows::build()?);
    build::product()?;
    add_benchmarks(&folder)?;
    add_texts(&folder)?;
    let path = harness::target(format!("dist/{name}.zip"));
    let mut archive = zip::ZipWriter::new(File::create(&path)?);
    for entry in walkdir::WalkDir::new(&folder).sort_by_file_name() {
        let file = entry?.into_path();
        if file.is_file() {
            let inside = Path::new(&name).join(file.strip_prefix(&folder)?);
            archive.start_file_from_path(inside, zip::write::SimpleFileOptions::default())?;
            std::io::copy(&mut File::open(file)?, &mut archive)?;
        }
    }
    archive.finish()?;
    println!("Wrote {}", path.display());
    Ok(())
}

/// The files go in `PREFIX/lib/zluda`, in place of an earlier release's.
pub fn install(prefix: &Path) -> Result<()> {
    build::product()?;
    let (command, folder) = (prefix.join("bin/zluda"), prefix.join("lib/zluda"));
    let staging = fs::create_dir_all(prefix.join("bin"))
        .and_then(|()| fs::create_dir_all(prefix.join("lib")))
        .and_then(|()| tempfile::tempdir_in(prefix.join("lib")))
        .with_context(|| format!("cannot write to {}", prefix.display()))?;
    lay_out_linux(&staging.path().join("new"))?;
    if folder.exists() {
        anyhow::ensure!(folder.join("zluda").is_file(), "{} is not ours", folder.display());
        fs::rename(&folder, staging.path().join("old"))?;
    }
    fs::rename(staging.path().join("new"), folder)?;
    symlink("../lib/zluda/zluda", staging.path().join("link"))?;
    fs::rename(staging.path().join("link"), &command)?;
    println!("Installed {}", command.display());
    Ok(())
}
