//! Building the programs, against NVIDIA's headers and, where it has them, its link stubs.

use std::path::PathBuf;

use harness::{Build, Cudart, Toolkit, product, source};

/// A file in programs/, and the libraries that it links.
#[derive(Clone, Copy)]
pub struct Program(pub &'static str, pub &'static [&'static str]);

/// `include` or `lib`, of the packages that hold NVIDIA's libraries.
pub fn folder(toolkit: Toolkit, name: &str) -> PathBuf {
    let major = if toolkit == Toolkit::Cuda12 { 12 } else { 13 };
    let root = host::paths::data_dir().unwrap().join(format!("cuda-libraries-{major}"));
    assert!(root.exists(), "{} is missing; run `cargo xtask test`", root.display());
    root.join("targets/x86_64-linux").join(name)
}

impl Program {
    pub fn build(self, toolkit: Toolkit, link_flags: &[&str]) -> PathBuf {
        let Self(name, libraries) = self;
        // cuDNN's header is not with the others, and we have only that of release 9.
        let includes = [folder(toolkit, "include"), folder(Toolkit::Cuda13, "../../include")];
        let [first, second] = includes.map(|include| format!("-I{}", include.display()));
        let build = Build::new(source(format!("tests/libraries/programs/{name}.cpp")), toolkit);
        let ours = product("libcuda.so.1").parent().unwrap().to_owned();
        let search =
            [folder(toolkit, "lib/stubs"), ours].map(|path| format!("-L{}", path.display()));
        let flags: Vec<_> =
            search.into_iter().chain(libraries.iter().map(|name| format!("-l{name}"))).collect();
        let flags: Vec<_> =
            flags.iter().map(String::as_str).chain(link_flags.iter().copied()).collect();
        build
            .with(&["-std=c++17", "-Xcompiler=-O0", &first, &second])
            .program(Cudart::Static, &flags)
    }
}
