//! What each crate must not know (ARCHITECTURE.md), checked against the dependency graph.

use std::process::Command;

const HIP: &str = "hip_runtime_sys";

const FORBIDDEN: [(&str, &[&str]); 12] = [
    ("cuda_base", &[HIP]),
    (HIP, &["cuda_types"]),
    ("zluda", &["vgpu_isa", "vgpu_core", "zluda_vgpu"]),
    ("fatbin", &[HIP, "ptx"]),
    ("ptx_parser", &["ptx", "comgr"]),
    ("ptx", &[HIP, "rocm", "comgr", "fatbin"]),
    ("ptx_runtime", &[HIP]),
    ("comgr", &["ptx", "ptx_parser"]),
    ("jit", &[HIP, "cuda_types"]),
    ("zluda_vgpu", &["ptx", "ptx_parser", "ptx_runtime", "cuda_types"]),
    ("library", &[HIP, "ptx", "jit", "zluda"]),
    ("launcher", &["zluda"]),
];

#[test]
fn crates_depend_only_on_what_they_may_know() {
    for (package, forbidden) in FORBIDDEN {
        let mut tree = Command::new(env!("CARGO"));
        tree.args(["tree", "--edges=normal", "--prefix=none", "--package", package]);
        let tree = harness::run(&mut tree).expect_success().stdout;
        let used: Vec<_> = tree.lines().filter_map(|line| line.split(' ').next()).collect();
        assert_eq!(used[0], package);
        for name in forbidden {
            assert!(!used.contains(name), "{package} depends on {name}");
        }
    }
}
