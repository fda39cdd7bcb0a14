//! Each program in programs/ checks one library against a reference on the CPU, in named parts.
//!
//! Every part runs on our own kernels, unless it needs ROCm's library. The ignored tests run the
//! parts again on ROCm's libraries, which must be installed. A run of all of either kind also checks
//! their [`coverage`].

mod coverage;
mod loading;
mod program;
mod releases;
mod status;

use std::process::ExitCode;

use coverage::{OUR_KERNELS, ROCMS_LIBRARIES};
use harness::{Toolkit, on_driver, run, two_gpus};
use libtest_mimic::{Arguments, Trial};
use program::Program;

struct Suite {
    program: Program,
    parts: &'static str,
    /// Run again as a CUDA 12 program.
    older_part: Option<&'static str>,
    /// The ROCm library, and the parts that must load it.
    backend: Option<(&'static str, &'static str)>,
}

const SUITES: &[Suite] = &[
    Suite {
        program: Program("blas", &["cublas"]),
        parts: "handles settings transfers streams gemm gemm_loads gemm_tiles gemm_thin gemm_slices \
                typed_gemm level1 rotations rotation_cases level2 level2_forms banded_and_packed \
                compact_shapes level3 level3_forms solve least_squares xt",
        older_part: Some("handles"),
        backend: Some((
            "librocblas",
            "streams gemm typed_gemm level1 rotations level2 level2_forms banded_and_packed level3 \
             level3_forms solve",
        )),
    },
    Suite {
        program: Program("blaslt", &["cublasLt"]),
        parts: "epilogues training layouts descriptors",
        older_part: Some("layouts"),
        backend: Some(("librocblas", "epilogues")),
    },
    Suite {
        program: Program("dnn", &["cudnn"]),
        parts: "handles descriptors convolutions convolution_windows convolution_shapes depthwise \
                algorithms graphs layers normalisation",
        older_part: None,
        backend: Some(("libMIOpen", "convolutions normalisation")),
    },
    Suite {
        program: Program("dnn_layers", &["cudnn"]),
        parts: "recurrent recurrent_forms recurrent_descriptors dropout reductions responses \
                transformers ctc",
        older_part: None,
        backend: None,
    },
    Suite {
        program: Program("dnn_graphs", &["cudnn"]),
        parts: "normalisations batch_inference attention attention_forms functions activations",
        older_part: None,
        backend: None,
    },
    Suite {
        program: Program("fft", &["cufft"]),
        parts: "complex real primes plans shapes",
        older_part: Some("plans"),
        backend: Some(("librocfft", "complex real plans")),
    },
    Suite {
        program: Program("fft_callbacks", &["cufft", "nvrtc"]),
        parts: "kinds uses",
        older_part: Some("uses"),
        backend: Some(("librocfft", "kinds")),
    },
    Suite {
        program: Program("sparse", &["cusparse"]),
        parts: "descriptors products conversions staged sparse_products from_dense triangles \
                sums_and_pruning factors tridiagonal banded other_patterns",
        older_part: None,
        backend: Some((
            "librocsparse",
            "products conversions staged sparse_products from_dense triangles sums_and_pruning \
             factors tridiagonal blocks",
        )),
    },
    Suite {
        program: Program("cupti", &[":libcupti.so.13", "cuda"]),
        parts: "work graphs calls buffers clocks contexts arguments refusals",
        older_part: None,
        backend: None,
    },
    Suite {
        program: Program("nvml", &["nvidia-ml"]),
        parts: "devices revisions properties processes",
        older_part: None,
        backend: None,
    },
    Suite {
        program: Program("nccl", &["nccl"]),
        parts: "one_rank",
        older_part: None,
        backend: None,
    },
];

/// Parts for which Debian's ROCm 6 will not do. Each has the library that it must load, and a piece of
/// the name of one of that library's kernels. None may run a kernel of ours.
const ON_ROCM_7: [(Program, &str, &str, &str); 3] = [
    (Program("blaslt", &["cublasLt"]), "fused", "libhipblaslt", "_Bias_"),
    (Program("dnn", &["cudnn"]), "halves", "libMIOpen", "_half_"),
    (
        Program("nccl", &["nccl"]),
        "two_devices two_processes shared_memory sockets",
        "librccl",
        "nccl",
    ),
];

/// Three GPUs share most sizes unevenly.
const ON_THREE_GPUS: [(Program, &str); 2] =
    [(Program("blas", &["cublas"]), "xt_tiles"), (Program("fft", &["cufft"]), "spread")];

fn main() -> ExitCode {
    let mut trials: Vec<_> = loading::TESTS
        .iter()
        .map(|&(name, test)| trial(format!("loading::{name}"), test))
        .collect();
    for &Suite { program, parts, older_part, backend } in SUITES {
        let name = program.0;
        let parts = parts.split(' ').map(|part| (Toolkit::Cuda13, part));
        for (toolkit, part) in parts.chain(older_part.map(|part| (Toolkit::Cuda12, part))) {
            let test = move || check(program, toolkit, part);
            trials.push(trial(format!("{name}::{part}::{}", toolkit.name()), test));
        }
        for (library, part) in backend
            .iter()
            .flat_map(|&(library, parts)| parts.split(' ').map(move |part| (library, part)))
        {
            let test = move || drop(on_rocm(program, part, library));
            trials.push(trial(format!("{name}::{part}::{library}"), test).with_ignored_flag(true));
        }
    }
    for (program, parts, library, kernel) in ON_ROCM_7 {
        for part in parts.split(' ') {
            let test = move || {
                let launches = on_rocm(program, part, library);
                assert!(launches.is_empty() || launches.contains(kernel), "{launches}");
                assert!(!launches.contains("\"zluda_"), "{launches}");
            };
            trials.push(
                trial(format!("{}::{part}::rocm-7", program.0), test).with_ignored_flag(true),
            );
        }
    }
    trials.push(trial("dnn::handles::cudnn-8".into(), || {
        check(Program("dnn", &[":libcudnn.so.8"]), Toolkit::Cuda13, "release_8");
    }));
    for (program, part) in ON_THREE_GPUS {
        let test = move || check_on(program, Toolkit::Cuda13, part, 3);
        trials.push(trial(format!("{}::{part}::three-gpus", program.0), test));
    }
    trials
        .push(trial("nvml::devices::profile".into(), nvml_agrees_with_the_driver_under_a_profile));
    trials.push(trial("curand".into(), nvidias_curand_runs_as_it_is));
    trials.push(trial("status::the_page_is_current".into(), status::the_page_is_current));
    trials.push(trial(
        "status::every_row_applies".into(),
        status::every_row_of_a_table_applies_to_a_symbol,
    ));
    trials.push(trial("coverage::failures".into(), coverage::only_a_call_that_succeeded_counts));

    let arguments = Arguments::from_args();
    let conclusion = libtest_mimic::run(&arguments, trials);
    if conclusion.has_failed()
        || arguments.list
        || arguments.filter.is_some()
        || !arguments.skip.is_empty()
    {
        return conclusion.exit_code();
    }
    let mut missing = Vec::new();
    if !arguments.ignored {
        missing.extend(OUR_KERNELS.missing());
    }
    if arguments.ignored || arguments.include_ignored {
        missing.extend(ROCMS_LIBRARIES.missing());
    }
    assert!(missing.is_empty(), "no test calls {}", missing.join(", "));
    ExitCode::SUCCESS
}

fn trial(name: String, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        test();
        Ok(())
    })
}

/// Blender's profile changes the compute capability, unless the user has set one.
fn nvml_agrees_with_the_driver_under_a_profile() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("blender");
    std::fs::copy(Program("nvml", &["nvidia-ml"]).build(Toolkit::Cuda13, &[]), &program).unwrap();
    for setting in [None, Some(("ZLUDA_COMPUTE_CAPABILITY", "8.9"))] {
        let outcome = run(on_driver(&program).envs(setting).arg("devices"));
        outcome.expect_success().expect_output(&["devices: passed"]);
    }
}

/// Runs a part on our own kernels.
fn check(program: Program, toolkit: Toolkit, part: &str) {
    check_on(program, toolkit, part, 1);
}

fn check_on(program: Program, toolkit: Toolkit, part: &str, gpus: usize) {
    let mut command = on_driver(program.build(toolkit, &[]));
    command.env("ZLUDA_VGPU_DEVICES", gpus.to_string());
    let outcome =
        run(command.env("ZLUDA_LOG", "debug").env("ZLUDA_ROCM_LIBRARIES", "none").arg(part));
    OUR_KERNELS
        .record(&outcome.expect_success().expect_output(&[&format!("{part}: passed")]).stderr);
}

/// Runs a part on one of ROCm's libraries, and returns the virtual GPU's log of launches.
fn on_rocm(program: Program, part: &str, library: &str) -> String {
    let program = program.build(Toolkit::Cuda13, &[]);
    let mut command = on_driver(if library == "librccl" { two_gpus() } else { program.clone() });
    command.args((library == "librccl").then_some(program)).arg(part).env("ZLUDA_LOG", "debug");
    // Debian's MIOpen lacks the sources of these kernels, and ours would run in their place.
    command.env("MIOPEN_DEBUG_CONV_WINOGRAD", "0");
    // rocFFT reads past the end of shared memory, as the hardware allows and strict mode does not.
    let launches = tempfile::NamedTempFile::new().unwrap();
    command.env("ZLUDA_VGPU_STRICT", "0").env("ZLUDA_VGPU_STATS", launches.path());
    let outcome = run(&mut command).expect_success().expect_output(&[&format!("{part}: passed")]);
    let outcome = outcome.expect_messages(&[&format!("/{library}.so")]);
    // Our kernels step in silently, so see that the library's own ran. A real GPU logs none.
    let launches = std::fs::read_to_string(launches).unwrap();
    let is_theirs = |line: &str| !line.contains("\"zluda_") && !line.contains("\"__amd_rocclr");
    assert!(launches.is_empty() || launches.lines().any(is_theirs), "{outcome}");
    ROCMS_LIBRARIES.record(&outcome.stderr);
    launches
}

fn nvidias_curand_runs_as_it_is() {
    let rpath = format!("-Wl,-rpath,{}", program::folder(Toolkit::Cuda13, "lib").display());
    let program = Program("curand", &["curand"]).build(Toolkit::Cuda13, &[&rpath]);
    run(on_driver(program).args(["philox", "sobol"])).expect_success();
}
