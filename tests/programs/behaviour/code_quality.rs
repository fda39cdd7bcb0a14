//! Our code against AMD's own compiler's, for the same source, counted on the virtual GPU.

use std::ffi::OsStr;
use std::fs;
use std::process::Command;

use comgr::Hiprtc;
use harness::{Build, Cudart, Toolkit, on_driver, product, run};
use host::rocm::Rocm;

use crate::{data, example};

const MOST_INSTRUCTIONS: f64 = 1.25;

#[derive(Debug, serde::Deserialize)]
struct Dispatch {
    kernel: String,
    waves: u64,
    instructions: u64,
    flat: u64,
    scratch: u64,
    scratch_bytes: u64,
}

fn measure(command: &mut Command, kernel: &str) -> Dispatch {
    let statistics = tempfile::NamedTempFile::new().unwrap();
    run(command.env("ZLUDA_DEVICE", "virtual").env("ZLUDA_VGPU_STATS", statistics.path()))
        .expect_success();
    let lines = fs::read_to_string(statistics).unwrap();
    let mut dispatches = lines.lines().map(|line| serde_json::from_str::<Dispatch>(line).unwrap());
    dispatches.find(|dispatch| dispatch.kernel.contains(kernel)).expect(&lines)
}

/// `launch` is the example's grid and block in x and y, its number of pointers, and its `n`. These
/// kernels take the same path whatever their data.
fn native(name: &str, launch: [u32; 6]) -> Dispatch {
    let rocm = Rocm::find().unwrap();
    let source = fs::read_to_string(&example(name).sources[0]).unwrap();
    let device_code = source
        .lines()
        .take_while(|line| !line.starts_with("int main"))
        .filter(|line| !line.starts_with("#include"));
    let source =
        device_code.collect::<Vec<_>>().join("\n").replace("__global__", "extern \"C\" __global__");
    let code = tempfile::NamedTempFile::new().unwrap();
    fs::write(
        &code,
        Hiprtc::load(&rocm.hiprtc.unwrap()).unwrap().compile(&source, "gfx1100", &[]).unwrap(),
    )
    .unwrap();

    let mut command = Command::new(
        Build::new(data("run_native.cu"), Toolkit::Cuda12).program(Cudart::Static, &[]),
    );
    command.args([
        product("libzluda_vgpu.so").as_os_str(),
        rocm.hip.as_os_str(),
        code.path().as_os_str(),
        OsStr::new(name),
    ]);
    measure(command.args(launch.map(|number| number.to_string())), name)
}

fn compare(name: &str, launch: [u32; 6]) {
    let native = native(name, launch);
    for toolkit in Toolkit::ALL {
        let ours = measure(
            &mut on_driver(Build { toolkit, ..example(name) }.program(Cudart::Static, &[])),
            name,
        );
        let ratio = ours.instructions as f64 / native.instructions as f64;
        println!(
            "{name}, {}: {} / {} = {ratio:.3}",
            toolkit.name(),
            ours.instructions,
            native.instructions
        );
        assert_eq!(ours.waves, native.waves, "the launches differ");
        assert_eq!((ours.flat, ours.scratch, ours.scratch_bytes), (0, 0, 0), "{ours:?}");
        assert!(ratio <= MOST_INSTRUCTIONS, "{ours:?} against {native:?}");
    }
}

#[test]
fn vector_add() {
    compare("vector_add", [391, 1, 256, 1, 3, 100_003]);
}

#[test]
fn matrix_multiply() {
    compare("matrix_multiply", [13, 13, 16, 16, 3, 200]);
}

#[test]
fn nbody() {
    compare("nbody", [8, 1, 128, 1, 2, 1024]);
}
