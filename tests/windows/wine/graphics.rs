//! Sharing with Direct3D 11 and OpenGL, which are Wine's own over Mesa, and importing shared handles.

use std::process::Command;

use harness::{Toolkit, run};

use crate::scene::{Driver, Folder, ROOT, cudart, expect_passes};

fn build(folder: &Folder, source: &str, libraries: &[&str]) {
    let mut gcc = folder.tool("gcc");
    gcc.arg(harness::source("tests/windows/data").join(source)).arg(ROOT.join("nvcuda.a"));
    gcc.arg("-I").arg(Toolkit::Cuda12.folder("include")).args(libraries);
    run(gcc.args(["-o", "program.exe"])).expect_success();
}

#[test]
#[ignore = "needs Wine, Mesa and Xvfb"]
fn direct3d_11_and_opengl_share_both_ways() {
    let folder = Folder::with(&[&cudart("12")]);
    build(&folder, "drawing.c", &["-ld3d11", "-ldxguid", "-luuid", "-lopengl32", "-lgdi32"]);
    for driver in [Driver::Windows, Driver::Bridge] {
        let (wine, mut command) = (folder.program(driver), Command::new("xvfb-run"));
        command.args(["--auto-servernum", "--server-args=-screen 0 640x480x24"]);
        // A Wine server keeps the display that it started with, and other tests' has none.
        let script = r#"wine "$@"; status=$?; wineserver --kill; exit $status"#;
        command.args(["sh", "-c", script, "sh"]).args(wine.get_args()).current_dir(folder.path());
        for (name, value) in wine.get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command.env("WINEPREFIX", crate::scene::prefix("prefix-with-display"));
        expect_passes(run(&mut command), 1).expect_messages(&["Direct3D's format 24"]);
    }
}

#[test]
#[ignore = "needs Wine"]
fn shared_handles_are_imported_both_ways() {
    let folder = Folder::with(&[]);
    build(&folder, "imports.c", &[]);
    expect_passes(run(&mut folder.program(Driver::Windows)), 1);
    let mut bridge = folder.program(Driver::Bridge);
    let outcome = run(bridge.env("LD_PRELOAD", harness::drm_stand_in(folder.path())));
    expect_passes(outcome, 1).expect_messages(&["SharedGpuResource"]);
}
