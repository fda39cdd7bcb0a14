//! Sharing with OpenGL and Vulkan, on Mesa's software drivers. docs/graphics.md lists what they need.

use std::path::{Path, PathBuf};
use std::process::Command;

use harness::{Build, Cudart, Outcome, Toolkit, on_driver, run, source};

fn build(file: &str, libraries: &[&str]) -> PathBuf {
    let mut build = Build::new(source(file), Toolkit::Cuda12);
    // nvcc's compiler has headers of its own, without the graphics APIs'.
    build.flags.extend(["-Xcompiler", "-idirafter,/usr/include"].map(str::to_owned));
    build.program(Cudart::Static, &[libraries, &["-lcuda"]].concat())
}

fn in_software(program: impl AsRef<Path>) -> Command {
    let mut command = on_driver(program.as_ref());
    let lavapipe = "/usr/share/vulkan/icd.d/lvp_icd.x86_64.json";
    command.env("LIBGL_ALWAYS_SOFTWARE", "1").env("VK_ICD_FILENAMES", lavapipe);
    command.env("ZLUDA_DEVICE", "virtual").env_remove("DISPLAY");
    command
}

fn in_window(program: &Path, argument: &str) -> Outcome {
    let mut command = in_software("xvfb-run");
    command.args(["--auto-servernum", "--server-args=-screen 0 640x480x24"]);
    run(command.arg(program).arg(argument)).expect_success()
}

/// NAME.expected is what NAME.cu printed on an NVIDIA GPU, with NVIDIA's graphics drivers.
#[track_caller]
fn expect_nvidias(name: &str, outcome: Outcome) {
    let file = source(format!("tests/programs/graphics/{name}.expected"));
    let expected = std::fs::read_to_string(file).unwrap();
    assert!(outcome.stdout == expected, "{outcome}--- expected\n{expected}");
}

fn opengl() -> PathBuf {
    build("tests/programs/graphics/opengl.cu", &["-lEGL", "-lGL", "-lglut"])
}

#[test]
#[ignore = "needs Mesa"]
fn opengl_through_egl() {
    expect_nvidias("opengl", run(&mut in_software(opengl())).expect_success());
}

#[test]
#[ignore = "needs Mesa and Xvfb"]
fn opengl_through_glx() {
    expect_nvidias("opengl", in_window(&opengl(), "glx"));
}

#[test]
#[ignore = "needs Mesa"]
fn other_contexts_and_sharing_without_a_copy() {
    let libraries = ["-lEGL", "-lGL", "-lvulkan", "-rdynamic"];
    let program = build("tests/programs/graphics/contexts.cu", &libraries);
    run(&mut in_software(program)).expect_success().expect_output(&["passed"]);
}

#[test]
#[ignore = "needs Mesa"]
fn vulkan() {
    let folder = tempfile::tempdir().unwrap();
    let stand_in = harness::drm_stand_in(folder.path());
    let mut command = in_software(build("tests/programs/graphics/vulkan.cu", &["-lvulkan"]));
    expect_nvidias("vulkan", run(command.env("LD_PRELOAD", stand_in)).expect_success());
}

#[test]
#[ignore = "needs Mesa and Xvfb"]
fn the_example_draws() {
    let program = build("examples/opengl/ripples.cu", &["-lglut", "-lGL"]);
    let outcome = in_window(&program, "3").expect_output(&["ripples: passed on "]);
    assert!(outcome.stderr.lines().all(|line| line.contains("virtual")), "{outcome}");
}
