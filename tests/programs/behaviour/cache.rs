//! `zluda cache`, `zluda precompile`, and compiling ahead.

use std::fs;
use std::path::Path;
use std::process::Command;

use harness::{on_driver, run};

use crate::{data, module_runner, pipeline, report, zluda};

fn using<'a>(cache: &Path, command: &'a mut Command) -> &'a mut Command {
    command.env("ZLUDA_CACHE_DIR", cache).env("ZLUDA_LOG", "info")
}

#[test]
fn a_precompiled_program_compiles_nothing() {
    let cache = tempfile::tempdir().unwrap();
    let filled = report(using(cache.path(), zluda("precompile").arg(pipeline())), 0);
    assert!(filled["compiled"] == 3 && filled["targets"][0] == "gfx1100", "{filled}");
    let outcome = run(using(cache.path(), &mut on_driver(pipeline()))).expect_success();
    assert!(!outcome.stderr.contains("compiled in"), "{outcome}");

    let usage =
        |action| report(using(cache.path(), zluda("cache").arg(action)), 0)["bytes"].as_u64();
    assert!(usage("info") > Some(3000));
    assert_eq!(usage("clear"), Some(0));
    run(using(cache.path(), &mut on_driver(pipeline()))).expect_messages(&["blur: compiled in"]);
}

#[test]
fn precompiling_reports_what_does_not_compile() {
    let mut command = zluda("precompile");
    command.args(["--arch", "gfx1030", "--kernel", "first|hopper"]).arg(data("mixed.ptx"));
    run(&mut command).expect_exit(1).expect_output(&["wgmma", "1 kernel in the cache for gfx1030"]);
}

#[test]
fn the_size_setting_bounds_the_cache() {
    for (setting, most) in [("0", 0), ("8k", 8 << 10), (" 8 KiB", 8 << 10)] {
        let cache = tempfile::tempdir().unwrap();
        let mut command = on_driver(pipeline());
        command.env("ZLUDA_CACHE_SIZE", setting).env("ZLUDA_LOOK_AHEAD", "off");
        run(using(cache.path(), &mut command)).expect_success();
        let bytes = report(using(cache.path(), &mut zluda("cache")), 0)["bytes"].as_u64().unwrap();
        assert!(bytes <= most && (bytes > 0) == (most > 0), "{bytes} with {setting:?}");
    }
    run(zluda("cache").env("ZLUDA_CACHE_SIZE", "lots"))
        .expect_messages(&["ZLUDA_CACHE_SIZE", "lots"]);
}

#[test]
fn a_large_module_compiles_only_what_is_launched() {
    let folder = tempfile::tempdir().unwrap();
    let kernel = |number| {
        format!(
            ".entry k{number}(.param .u64 p) {{ .reg .b64 %a; ld.param.u64 %a, [p]; st.u32 [%a], {number}; }}\n"
        )
    };
    let module = folder.path().join("large.ptx");
    let kernels: String = (0..50).map(kernel).collect();
    fs::write(&module, format!(".version 8.0\n.target sm_80\n.address_size 64\n{kernels}"))
        .unwrap();
    let mut command = on_driver(module_runner());
    let outcome = run(using(&folder.path().join("cache"), command.arg(module).args(["k7", "k31"])));
    assert_eq!(
        (outcome.stdout.as_str(), outcome.stderr.matches("compiled in").count()),
        ("k7: 7\nk31: 31\n", 2)
    );
}
