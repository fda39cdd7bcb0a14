//! The programs that use OptiX. Each is a host program, and PTX that it loads.

use std::path::PathBuf;

use crate::build::hash;
use crate::{Build, Cudart, Outcome, Toolkit, files, source};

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

/// How far a distance or a parameter may be from NVIDIA's. On curves, NVIDIA's own parameter is up to
/// 0.0013 from that which Newton's method gives in double precision.
const TOLERANCE: f64 = 2e-3;

/// Asserts that a part printed what it did on NVIDIA's OptiX.
pub fn compare(part: &str, outcome: &Outcome) {
    let expected =
        std::fs::read_to_string(source(format!("tests/optix/expected/{part}.txt"))).unwrap();
    let is_near = |(ours, theirs): (&str, &str)| {
        let distance = || Some(ours.parse::<f64>().ok()? - theirs.parse::<f64>().ok()?);
        ours == theirs || theirs.contains('.') && distance().is_some_and(|it| it.abs() <= TOLERANCE)
    };
    assert_eq!(outcome.stdout.lines().count(), expected.lines().count(), "{outcome}");
    for (number, (ours, theirs)) in (1..).zip(outcome.stdout.lines().zip(expected.lines())) {
        let [a, b] = [ours, theirs].map(str::split_whitespace);
        let agrees = a.clone().count() == b.clone().count() && a.zip(b).all(is_near);
        assert!(agrees, "line {number} is\n{ours}\nand NVIDIA's is\n{theirs}");
    }
}
