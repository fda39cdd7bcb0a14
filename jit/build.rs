//! Fingerprints the sources that decide what a kernel compiles to, for the cache's keys.

use std::path::Path;
use std::{fs, io};

use xxhash_rust::xxh3::Xxh3;

const CRATES: [&str; 6] = ["comgr", "jit", "jit/fatbin", "ptx", "ptx/device_lib", "ptx_parser"];

fn add(hasher: &mut Xxh3, path: &Path) -> io::Result<()> {
    if path.is_file() {
        hasher.update(&fs::read(path)?);
        return Ok(());
    }
    let mut children =
        fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    children.sort();
    children.iter().try_for_each(|child| add(hasher, child))
}

fn main() -> io::Result<()> {
    let mut hasher = Xxh3::new();
    for sources in CRATES.map(|name| format!("../{name}/src")) {
        println!("cargo::rerun-if-changed={sources}");
        add(&mut hasher, sources.as_ref())?;
    }
    println!("cargo::rustc-env=COMPILER_FINGERPRINT={:032x}", hasher.digest128());
    Ok(())
}
