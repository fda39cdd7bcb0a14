//! Building the programs, against NVIDIA's headers and, where it has them, its link stubs.

use std::path::PathBuf;

use harness::{Build, Cudart, Toolkit, product, source};

/// A file in programs/, and the libraries that it links.
#[derive(Clone, Copy)]
pub struct Program(pub &'static str, pub &'static [&'static str]);

fn installed(packages: &str, toolkit: Toolkit) -> PathBuf {
    let major = if toolkit == Toolkit::Cuda12 { 12 } else { 13 };
    harness::installed(&format!("cuda-{packages}-{major}")).join("targets/x86_64-linux")
}

/// `include` or `lib`, of the packages that hold NVIDIA's libraries.
pub fn folder(toolkit: Toolkit, name: &str) -> PathBuf {
    installed("libraries", toolkit).join(name)
}

impl Program {
    pub fn build(self, toolkit: Toolkit, link_flags: &[&str]) -> PathBuf {
        let Self(name, libraries) = self;
        // cuDNN's header is not with the others, and we have only that of release 9.
        let includes = [
            folder(toolkit, "include"),
            folder(Toolkit::Cuda13, "../../include"),
            installed("compilers", toolkit).join("include"),
        ];
        let [first, second, third] = includes.map(|include| format!("-I{}", include.display()));
        let build = Build::new(source(format!("tests/libraries/programs/{name}.cpp")), toolkit);
        let ours = product("libcuda.so.1").parent().unwrap().to_owned();
        let compilers = installed("compilers", toolkit).join("lib");
        let rpath = format!("-Wl,-rpath,{}", compilers.display());
        let search = [folder(toolkit, "lib/stubs"), ours, compilers];
        let search = search.map(|path| format!("-L{}", path.display())).into_iter().chain([rpath]);
        let flags: Vec<_> =
            search.chain(libraries.iter().map(|name| format!("-l{name}"))).collect();
        let flags: Vec<_> =
            flags.iter().map(String::as_str).chain(link_flags.iter().copied()).collect();
        build
            .with(&["-std=c++17", "-Xcompiler=-O0", &first, &second, &third])
            .program(Cudart::Static, &flags)
    }
}
