//! The programs that use OptiX. Each is a host program, and PTX that it loads.

use std::path::PathBuf;

use crate::build::hash;
use crate::{Build, Cudart, Toolkit, files, source};

fn build(path: &str, flags: &[&str]) -> Build {
    // A build is known by its flags and by the headers beside it, which these may not be.
    let headers = files("examples/optix", "h").into_iter().map(|it| std::fs::read(it).unwrap());
    let version = format!("-DHEADERS={}", hash(Vec::from_iter(headers)));
    let common = ["-std=c++17", "-arch=compute_80", "-Xcompiler=-O2", &version];
    Build::new(source(path), Toolkit::Cuda12).with(&[&common, flags].concat())
}

/// One of tests/optix/programs.
pub fn program(name: &str) -> PathBuf {
    build(&format!("tests/optix/programs/{name}.cpp"), &[]).program(Cudart::Static, &[])
}

/// The PTX that those load. Without `-rdc`, nvcc would drop the callables.
pub fn probe() -> PathBuf {
    build("tests/optix/programs/probe.cu", &["-rdc=true"]).phase("ptx")
}

/// The example's program, and its PTX.
pub fn example() -> [PathBuf; 2] {
    let path = "examples/optix/ray_trace.cu";
    [build(path, &[]).program(Cudart::Static, &[]), build(path, &["-DPROGRAMS"]).phase("ptx")]
}
