//! NVRTC, nvJitLink and ptxas give images that we can load, where cubins were asked for.

use std::fs;

use harness::{Build, Toolkit, installed, run, source};

use crate::scene::{Driver, Folder, ROOT, windows_path};

fn answer_of(folder: &Folder, image: &str) -> String {
    let image = windows_path(&folder.path().join(image));
    run(&mut Driver::Windows.zluda(&["--", ".\\helper.exe", "answer", &image])).stdout
}

#[test]
#[ignore = "needs Wine"]
fn the_programs_own_nvrtc_and_nvjitlink_give_ptx() {
    let wheels = installed("windows-compilers-12").join("nvidia");
    let [nvrtc, builtins, linker] = [
        "cuda_nvrtc/bin/nvrtc64_120_0.dll",
        "cuda_nvrtc/bin/nvrtc-builtins64_128.dll",
        "nvjitlink/bin/nvJitLink_120_0.dll",
    ]
    .map(|file| wheels.join(file));
    let folder = Folder::with(&[&nvrtc, &builtins, &linker, &ROOT.join("programs/helper.exe")]);
    let includes = ["cuda_nvrtc/include", "nvjitlink/include"].map(|it| wheels.join(it));
    folder.build("tests/programs/data/make_cubins.cpp", &includes, &[&nvrtc, &linker]);

    // The program imports them. The helper loads them, twice, as Python would.
    run(&mut folder.program(Driver::Windows)).expect_success().expect_output(&["error", "six"]);
    let mut late = Driver::Windows.zluda(&["--", ".\\helper.exe", "compile"]);
    run(late.current_dir(folder.path())).expect_success();
    for image in ["compiled", "linked", "optimised", "mixed", "late"] {
        assert_eq!(answer_of(&folder, image), "42", "{image}");
    }
    run(Driver::Windows.wine(folder.path()).arg("program.exe")).expect_success();
    assert!(answer_of(&folder, "linked").contains("error 209"));
}

#[test]
#[ignore = "needs Wine"]
fn programs_are_pointed_at_our_ptxas() {
    let folder = Folder::with(&[]);
    let ptx = Build::new(source("tests/programs/data/answer.cu"), Toolkit::Cuda12);
    fs::copy(ptx.with(&["-arch=compute_80"]).phase("ptx"), folder.path().join("in.ptx")).unwrap();
    fs::write(folder.path().join("run.bat"), "\"%TRITON_PTXAS_PATH%\" in.ptx -o out").unwrap();
    let mut command = Driver::Windows.zluda(&["--", "cmd", "/c", "run.bat"]);
    run(command.current_dir(folder.path())).expect_success();
    assert_eq!(answer_of(&folder, "out"), "42");
}
