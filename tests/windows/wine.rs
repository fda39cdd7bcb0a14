//! Runs Windows programs under Wine, on our Windows driver and through the bridge.
//!
//! They are ignored unless asked for: `cargo xtask windows --test` builds the DLLs and runs them.

#![cfg(target_os = "linux")]

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use harness::{Build, Outcome, Toolkit, product, run, target};

/// The DLLs are copied here, so that their path has a space and letters of no one code page.
const INSTALLED: &str = "zluda \u{17c}\u{3a9}\u{65e5}";

/// Wine's prefix and the programs, made once. `programs` has a decoy `nvcuda.dll`.
static ROOT: LazyLock<PathBuf> = LazyLock::new(|| {
    let root = target("windows/tests");
    for folder in ["programs", "rocm", INSTALLED] {
        drop(fs::remove_dir_all(root.join(folder)));
        fs::create_dir_all(root.join(folder)).unwrap();
    }
    let compile = |source: &str, output: &str, flags: &[&str]| {
        let mut gcc = Command::new("x86_64-w64-mingw32-gcc");
        gcc.current_dir(&root).arg(harness::source("tests/windows/data").join(source));
        gcc.arg("-I").arg(Toolkit::Cuda12.folder("include")).args(["-o", output]).args(flags);
        run(&mut gcc).expect_success();
    };
    if !root.join("prefix").exists() {
        run(wine_in(&root).args(["wineboot", "--init"])).expect_success();
    }
    let random = "prefix/drive_c/windows/system32/bcryptprimitives.dll";
    if !root.join(random).exists() {
        compile("random.c", random, &["-shared"]);
    }
    let exports: String =
        cuda_base::ENTRY_POINTS.iter().map(|it| format!("{}\n", it.symbol)).collect();
    fs::write(root.join("nvcuda.def"), format!("LIBRARY nvcuda.dll\nEXPORTS\n{exports}")).unwrap();
    let mut dlltool = Command::new("x86_64-w64-mingw32-dlltool");
    run(dlltool.current_dir(&root).args(["-d", "nvcuda.def", "-l", "nvcuda.a"])).expect_success();
    compile("program.c", "programs/program.exe", &["nvcuda.a"]);
    compile("runtime.c", "programs/runtime.exe", &[]);
    let kernel = Build::new(harness::source("tests/windows/data/store.cu"), Toolkit::Cuda12);
    fs::copy(kernel.phase("fatbin"), root.join("programs/store.fatbin")).unwrap();
    compile("helper.c", "programs/helper.exe", &["-municode"]);
    compile("decoy.c", "programs/nvcuda.dll", &["-shared"]);
    for name in ["amdhip64_6.dll", "amd_comgr_2.dll"] {
        let forwarder = target("windows/x86_64-pc-windows-gnu/release/wine_rocm.dll");
        fs::copy(forwarder, root.join("rocm").join(name)).unwrap();
    }
    run(Command::new("cp").arg("-rl").arg(target("windows/zluda/.")).arg(root.join(INSTALLED)))
        .expect_success();
    root
});

fn wine_in(root: &Path) -> Command {
    let mut wine = Command::new("wine");
    wine.env("WINEPREFIX", root.join("prefix")).env("WINEDEBUG", "-all").env("LC_ALL", "C.UTF-8");
    wine.env("WINEDLLOVERRIDES", "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=");
    wine.env("ZLUDA_VGPU_STRICT", "1").env_remove("LD_LIBRARY_PATH").env_remove("ZLUDA_DEVICE");
    wine
}

fn windows_path(path: &Path) -> String {
    format!("Z:{}", path.display()).replace('/', "\\")
}

#[derive(Clone, Copy, Debug)]
enum Driver {
    Windows,
    Bridge,
}

impl Driver {
    /// Wine, with the settings by which this driver finds what it needs.
    fn wine(self, folder: &Path) -> Command {
        let (mut wine, rocm) = (wine_in(&ROOT), host::rocm::Rocm::find().unwrap());
        match self {
            Self::Windows => {
                let libraries = [product("libzluda_vgpu.so"), rocm.hip, rocm.comgr];
                wine.env("WINE_ROCM", std::env::join_paths(libraries).unwrap());
                wine.env("ZLUDA_ROCM_PATH", windows_path(&ROOT.join("rocm")));
                // No cache, so that every run compiles in a worker.
                wine.env_remove("ZLUDA_CACHE_DIR").env("ZLUDA_CACHE_SIZE", "0")
            }
            Self::Bridge => wine
                .env("ZLUDA_WINE_DRIVER", product("libcuda.so.1"))
                .env("ZLUDA_ROCM_PATH", rocm.hip.parent().unwrap()),
        };
        wine.current_dir(folder);
        wine
    }

    fn folder(self) -> PathBuf {
        ROOT.join(INSTALLED).join(if let Self::Bridge = self { "wine" } else { "" })
    }

    fn zluda(self, arguments: &[&str]) -> Command {
        let mut wine = self.wine(&ROOT.join("programs"));
        wine.arg(self.folder().join("zluda.exe")).args(arguments);
        wine
    }
}

#[track_caller]
fn expect_passes(outcome: Outcome, times: usize) -> Outcome {
    assert!(
        outcome.status.success() && outcome.stdout.matches("passed").count() == times,
        "{outcome}"
    );
    outcome
}

#[test]
#[ignore = "needs Wine"]
fn a_program_runs_both_ways_despite_a_decoy() {
    let alone = run(Driver::Windows.wine(&ROOT.join("programs")).arg("program.exe"));
    assert!(!alone.status.success(), "the decoy should win without zluda.exe\n{alone}");
    for driver in [Driver::Windows, Driver::Bridge] {
        let outcome = expect_passes(run(&mut driver.zluda(&["--", ".\\program.exe"])), 1);
        assert!(
            outcome.stdout.contains("kernel") && !outcome.stderr.contains("cannot"),
            "{outcome}"
        );
    }
}

#[test]
#[ignore = "needs Wine"]
fn nvidias_runtime_works_both_ways() {
    let run_on = |driver: Driver, dll| {
        let dll = windows_path(&host::paths::data_dir().unwrap().join(dll));
        run(&mut driver.zluda(&["--", ".\\runtime.exe", &dll]))
    };
    for driver in [Driver::Windows, Driver::Bridge] {
        expect_passes(
            run_on(driver, "windows-cudart-12/nvidia/cuda_runtime/bin/cudart64_12.dll"),
            1,
        );
        run_on(driver, "windows-cudart-13/nvidia/cu13/bin/x86_64/cudart64_13.dll")
            .expect_messages(&["not supported: CUDA 13's runtime for Windows"]);
    }
}

#[test]
#[ignore = "needs Wine"]
fn children_inherit_the_redirection() {
    for driver in [Driver::Windows, Driver::Bridge] {
        expect_passes(run(&mut driver.zluda(&["--", ".\\helper.exe", "spawn", "program.exe"])), 3);
    }
    expect_passes(run(&mut Driver::Windows.zluda(&["--", "cmd", "/c", "helper", "loads"])), 1);
}

#[test]
#[ignore = "needs Wine"]
fn copying_the_dlls_beside_a_program_works() {
    for (driver, files) in [
        (Driver::Windows, &["nvcuda.dll", "zluda-worker.exe"][..]),
        (Driver::Bridge, &["nvcuda.dll"]),
    ] {
        let folder = tempfile::tempdir_in(&*ROOT).unwrap();
        for file in files
            .iter()
            .map(|file| driver.folder().join(file))
            .chain([ROOT.join("programs/program.exe")])
        {
            fs::hard_link(&file, folder.path().join(file.file_name().unwrap())).unwrap();
        }
        expect_passes(run(driver.wine(folder.path()).arg("program.exe")), 1);
    }
}

#[test]
#[ignore = "needs Wine"]
fn every_form_of_load_library_gets_our_dll() {
    expect_passes(run(&mut Driver::Windows.zluda(&["--", ".\\helper.exe", "loads"])), 1);
}

#[test]
#[ignore = "needs Wine"]
fn nvapi_nvml_and_cublas_answer() {
    expect_passes(run(&mut Driver::Windows.zluda(&["--", ".\\helper.exe", "libraries"])), 1);
    expect_passes(run(&mut Driver::Windows.zluda(&["--", ".\\helper.exe", "nvapi"])), 1);
}

#[test]
#[ignore = "needs Wine"]
fn the_tracer_logs_a_windows_program() {
    let outcome =
        run(&mut Driver::Windows.zluda(&["trace", "-o", "trace", "--", ".\\program.exe"]));
    expect_passes(outcome, 1);
    let folder = fs::read_dir(ROOT.join("programs/trace")).unwrap().next().unwrap().unwrap();
    let log = fs::read_to_string(folder.path().join("calls.log")).unwrap();
    assert!(log.contains("cuLaunchKernel") && log.contains("\"twice\""), "{log}");
}

#[test]
#[ignore = "needs Wine"]
fn arguments_and_exit_codes_pass_through() {
    let words =
        ["two words", "", "a\"quote", "back\\slash\\", "ends in\\", "--", "\u{17c}\u{65e5}"];
    let outcome = run(Driver::Windows.zluda(&["--", ".\\helper.exe", "42"]).args(words));
    let expected = words.map(|word| format!("<{word}>")).concat();
    assert_eq!((outcome.status.code(), &outcome.stdout), (Some(42), &expected), "{outcome}");

    // Linux would keep only eight bits of the code.
    let line =
        format!("\"{}\" -- .\\helper.exe 70000", windows_path(&target("windows/zluda/zluda.exe")));
    let outcome =
        run(Driver::Windows.wine(&ROOT.join("programs")).args(["helper.exe", "spawn", &line]));
    assert!(outcome.stdout.contains("error 70000"), "{outcome}");
    let missing = run(&mut Driver::Windows.zluda(&["--", "absent.exe"]));
    assert_eq!(missing.expect_messages(&["cannot run absent.exe"]).status.code(), Some(127));
}

#[test]
#[ignore = "needs Wine"]
fn ctrl_c_is_the_programs_to_handle() {
    let mut zluda = Driver::Windows.zluda(&["--", ".\\helper.exe", "wait"]);
    let mut zluda = zluda.process_group(0).stdout(Stdio::piped()).spawn().unwrap();
    let mut line = String::new();
    BufReader::new(zluda.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    // SAFETY: takes no pointers. The group is the one just made, and gets what a terminal would send.
    unsafe { libc::killpg(zluda.id() as i32, libc::SIGINT) };
    assert_eq!((line.trim(), zluda.wait().unwrap().code()), ("waiting", Some(7)));
}
