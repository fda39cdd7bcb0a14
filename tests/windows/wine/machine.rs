//! Finding AMD's DLLs, and the tools that examine the machine.

use std::fs;

use harness::run;

use crate::scene::{Driver, Folder, ROOT, expect_passes, forwarder, windows_path};

/// As in AMD's present SDK, each imports a DLL of its own folder, which is on no search path.
#[test]
#[ignore = "needs Wine"]
fn hip_and_comgr_load_under_each_name_with_their_siblings() {
    for comgr in ["amd_comgr.dll", "amd_comgr_drivers.dll", "amd_comgr0702.dll"] {
        let sdk = Folder::with(&[]);
        fs::create_dir(sdk.path().join("bin")).unwrap();
        for (name, sibling) in [("amdhip64_7.dll", "rocm_kpack.dll"), (comgr, "rocm_other.dll")] {
            let sibling = sdk.path().join("bin").join(sibling);
            fs::copy(forwarder(), &sibling).unwrap();
            let inputs = [sdk.definition(name, &sibling), sdk.import(&sibling)];
            run(sdk.tool("gcc").arg("-shared").args(inputs).args(["-o", &format!("bin/{name}")]))
                .expect_success();
        }
        fs::write(sdk.path().join("bin/rocblas.dll"), "").unwrap();
        let on_the_sdk = |arguments| {
            let mut command = Driver::Windows.zluda(arguments);
            run(command.env_remove("ZLUDA_ROCM_PATH").env("HIP_PATH", windows_path(sdk.path())))
        };
        expect_passes(on_the_sdk(&["--", ".\\program.exe"]), 1);
        on_the_sdk(&["doctor"]).expect_success().expect_output(&[
            "amdhip64_7.dll",
            "rocblas.dll",
            "right results",
        ]);
    }
}

#[test]
#[ignore = "needs Wine"]
fn selftest_compares_with_nvidias_results() {
    let report = ROOT.join("programs/selftest.json");
    let outcome = run(&mut Driver::Windows.zluda(&["selftest", "-o", "selftest.json", "bfind"]));
    let outcome = outcome.expect_success().expect_output(&["0 failed"]);
    assert!(!outcome.stdout.contains(" 0 passed"), "{outcome}");
    assert!(fs::read_to_string(report).unwrap().contains("virtual"));
}
