//! Fatbins, and the cubins, objects, archives and Windows files that hold them.

use std::fs;
use std::process::Command;

use fatbin::Imports;
use harness::{Build, Toolkit};
use jit::{DEFAULT_CAPABILITY, Image};

pub fn read(bytes: &[u8]) -> bool {
    Imports::of(bytes);
    fatbin::elf_size(bytes);
    let has_ptx = |image: Result<Image, _>| {
        let sources = |module: &Image| module.sources(DEFAULT_CAPABILITY);
        image.is_ok_and(|image| image.modules().iter().all(|it| sources(it).is_ok()))
    };
    has_ptx(Image::from_bytes(bytes)) | has_ptx(Image::from_fatbins_in(bytes))
}

pub fn seeds() -> Vec<Vec<u8>> {
    let build = |flag, phase| {
        let build = Build::new(harness::source("jit/fatbin/tests/data/fill.cu"), Toolkit::Cuda12);
        build.with(&["-gencode=arch=compute_80,code=compute_80", flag]).phase(phase)
    };
    let cubin = Build::new(harness::source("jit/fatbin/tests/data/fill.cu"), Toolkit::Cuda12);
    let (object, folder) = (build("-rdc=true", "c"), tempfile::tempdir().unwrap());
    let [archive, windows] = ["fill.a", "fill.dll"].map(|name| folder.path().join(name));
    harness::run(Command::new("ar").arg("rcs").args([&archive, &object])).expect_success();
    // The linker can write Windows files, though this one would not run.
    let mut link = Command::new("ld");
    link.args(["-m", "i386pep", "--dll", "-s", "-b", "binary"]);
    let has_windows =
        harness::run(link.arg(build("--compress-mode=size", "fatbin")).arg("-o").arg(&windows));
    let files = [
        build("--compress-mode=none", "fatbin"),
        build("--compress-mode=speed", "fatbin"),
        build("--compress-mode=size", "fatbin"),
        cubin.with(&["-arch=sm_80", "-lineinfo"]).phase("cubin"),
        object,
        archive,
    ];
    let files = files.into_iter().chain(has_windows.status.success().then_some(windows));
    let files = files.map(|path| fs::read(path).unwrap());
    files.chain(crate::read_files("jit/fatbin/tests/data", "fatbin")).collect()
}
