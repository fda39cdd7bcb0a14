//! NVIDIA's own runtime DLLs.

use std::fs;

use harness::{Toolkit, run};

use crate::scene::{Driver, Folder, ROOT, cudart, expect_passes, exports, windows_path};

#[test]
#[ignore = "needs Wine"]
fn each_release_launches_a_kernel_both_ways() {
    let folder = Folder::with(&[
        &ROOT.join("programs/runtime.exe"),
        &ROOT.join("programs/store.fatbin"),
        &cudart("12"),
    ]);
    for driver in [Driver::Windows, Driver::Bridge] {
        for release in ["12", "13", "13.5"] {
            let mut command =
                driver.zluda(&["--", ".\\runtime.exe", &windows_path(&cudart(release))]);
            expect_passes(run(command.current_dir(folder.path())), 1);
        }
    }
}

#[test]
#[ignore = "needs Wine"]
fn release_13_has_its_own_structures_and_arguments() {
    let folder = Folder::with(&[&cudart("13")]);
    let include = Toolkit::Cuda13.folder("include");
    folder.build("tests/windows/data/runtime_13.c", &[include], &[&cudart("13")]);
    run(&mut folder.program(Driver::Windows))
        .expect_exit(1)
        .expect_messages(&["put cudart64_12.dll", "pip install"]);

    // As that message says, and with no launcher.
    let ours = ["nvcuda.dll", "zluda-worker.exe"].map(|file| Driver::Windows.folder().join(file));
    let installation = Folder::with(&[&ours[0], &ours[1], &cudart("12")]);
    let mut command = Driver::Windows.wine(folder.path());
    command.arg("program.exe").arg(windows_path(&installation.path().join("nvcuda.dll")));
    expect_passes(run(&mut command), 1).expect_messages(&["not supported: cudaLogsCurrent"]);
}

/// In the place of CUDA 12's runtime is one whose functions print their names.
#[test]
#[ignore = "needs Wine"]
fn every_function_of_release_13_reaches_its_namesake_or_is_refused() {
    let folder = Folder::with(&[]);
    // A function that returns a structure returns its first argument.
    let functions = exports(&cudart("12")).into_iter().map(|name| {
        let result = if name == "cudaCreateChannelDesc" { "first" } else { "0" };
        format!(
            "void *{name}(void *first) {{ puts(\"{name}\"); fflush(stdout); return {result}; }}\n"
        )
    });
    let text = format!("#include <stdio.h>\n{}", String::from_iter(functions));
    fs::write(folder.path().join("names.c"), text).unwrap();
    run(folder.tool("gcc").args(["-shared", "names.c", "-o", "cudart64_12.dll"])).expect_success();
    folder.build("tests/windows/data/call_each.c", &[], &[]);

    for stub in ["13", "13.5"].map(cudart) {
        let mut names = exports(&stub);
        names.retain(|name| !["__cudaGetProcAddress", "cudaRuntimeGetVersion"].contains(&&**name));
        let mut command = folder.program(Driver::Windows);
        let outcome = run(command.arg(windows_path(&stub)).args(&names)).expect_success();
        let calls: Vec<_> = outcome.stdout.split('>').skip(1).collect();
        assert_eq!(calls.len(), names.len(), "{outcome}");
        for (name, call) in names.iter().zip(calls) {
            let plain = |name: &str| {
                ["_v2", "_v3", "ByVersion"]
                    .iter()
                    .fold(name.to_owned(), |it, part| it.replace(part, ""))
            };
            match call.split_whitespace().next() {
                Some(reached) => assert_eq!(plain(reached), plain(name)),
                None => assert!(outcome.stderr.contains(&format!("supported: {name},")), "{name}"),
            }
        }
    }
}
