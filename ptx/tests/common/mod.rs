//! Shared by the tests.

#![allow(dead_code, reason = "each test file uses a part")]

use std::fs;
use std::path::{Path, PathBuf};

use ptx::interface::KernelId;
use ptx::{Diagnostic, Options, Program, Source, Target, Translation};

pub const HEADER: &str = ".version 8.0\n.target sm_80\n.address_size 64\n";

pub fn source(name: &str, text: impl Into<String>) -> Source {
    Source { name: name.to_owned(), text: text.into() }
}

/// Translates each of the program's kernels.
pub fn translate(
    program: &Program,
    target: &str,
    data_layout: &str,
) -> Vec<Result<Translation, Diagnostic>> {
    let options = Options {
        target: &Target::parse(target).unwrap(),
        data_layout,
        variant: Default::default(),
    };
    let kernels = 0..program.interface().kernels.len() as u32;
    kernels.map(|kernel| program.translate(KernelId(kernel), &options)).collect()
}

pub fn in_crate(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The files of one kind in a folder of this crate.
pub fn files(folder: &str, kind: &str) -> Vec<Source> {
    let mut paths: Vec<_> =
        fs::read_dir(in_crate(folder)).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == kind));
    paths.sort();
    assert!(!paths.is_empty());
    let read = |path: &PathBuf| {
        source(path.file_name().unwrap().to_str().unwrap(), fs::read_to_string(path).unwrap())
    };
    paths.iter().map(read).collect()
}

/// Compares a checked-in file with what it should hold, or rewrites it if `ZLUDA_UPDATE` is set.
pub fn expect_file(path: &Path, wanted: &str) {
    if std::env::var_os("ZLUDA_UPDATE").is_some() {
        return fs::write(path, wanted).unwrap();
    }
    let found = fs::read_to_string(path).unwrap_or_default();
    let difference = found.lines().zip(wanted.lines()).find(|(found, wanted)| found != wanted);
    assert!(
        found == wanted,
        "{} is out of date at {difference:?}; rerun with ZLUDA_UPDATE=1 and read the diff",
        path.display()
    );
}
