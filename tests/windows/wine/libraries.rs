//! The programs of tests/libraries, built for Windows. CUDA 13's run on its own runtime DLL.

use harness::{Toolkit, installed, run};

use crate::scene::{Driver, Folder, cudart, windows_path};

fn check(program: &str, toolkit: Toolkit, dll: &str, parts: &[&str]) {
    let major = if toolkit == Toolkit::Cuda12 { "12" } else { "13" };
    let folder = Folder::with(&[&cudart(major), &cudart("12")]);
    let includes = [
        toolkit.folder("include"),
        installed(&format!("cuda-libraries-{major}")).join("targets/x86_64-linux/include"),
        installed("cuda-libraries-13").join("include"),
    ];
    let dlls = [&*Driver::Windows.folder().join(dll), &cudart(major)];
    folder.build(&format!("tests/libraries/programs/{program}.cpp"), &includes, &dlls);
    let outcome = run(folder.program(Driver::Windows).args(parts)).expect_success();
    assert_eq!(outcome.stdout.matches(": passed").count(), parts.len(), "{outcome}");
}

macro_rules! libraries {
    ($($test:ident: $program:literal $toolkit:ident $dll:literal $parts:tt;)*) => {$(
        #[test]
        #[ignore = "needs Wine"]
        fn $test() {
            check($program, Toolkit::$toolkit, $dll, &$parts);
        }
    )*};
}

libraries! {
    cublas_12: "blas" Cuda12 "cublas64_12.dll" ["handles"];
    cublas_13: "blas" Cuda13 "cublas64_13.dll" ["handles", "streams", "gemm"];
    cublaslt_12: "blaslt" Cuda12 "cublasLt64_12.dll" ["layouts"];
    cublaslt_13: "blaslt" Cuda13 "cublasLt64_13.dll" ["epilogues", "descriptors"];
    cudnn_8: "dnn" Cuda13 "cudnn64_8.dll" ["release_8"];
    cudnn_9: "dnn" Cuda13 "cudnn64_9.dll" ["handles", "convolutions"];
    cufft_11: "fft" Cuda12 "cufft64_11.dll" ["plans"];
    cufft_12: "fft" Cuda13 "cufft64_12.dll" ["complex", "real"];
    cusparse_12: "sparse" Cuda13 "cusparse64_12.dll" ["descriptors", "products"];
    nvml: "nvml" Cuda13 "nvml.dll" ["devices", "properties"];
}

/// The program has loaded NVRTC from its wheel, and nvJitLink is in the wheel beside that.
#[test]
#[ignore = "needs Wine"]
fn cufft_callbacks() {
    let (folder, wheels) = (Folder::with(&[&cudart("12")]), installed("windows-compilers-12"));
    let nvrtc = wheels.join("nvidia/cuda_nvrtc/bin");
    let includes = [
        Toolkit::Cuda12.folder("include"),
        installed("cuda-libraries-12").join("targets/x86_64-linux/include"),
        nvrtc.join("../include"),
    ];
    let cufft = Driver::Windows.folder().join("cufft64_11.dll");
    let dlls = [&*cufft, &cudart("12"), &nvrtc.join("nvrtc64_120_0.dll")];
    folder.build("tests/libraries/programs/fft_callbacks.cpp", &includes, &dlls);
    let mut program = folder.program(Driver::Windows);
    run(program.env("WINEPATH", windows_path(&nvrtc)).arg("uses")).expect_success();
}
