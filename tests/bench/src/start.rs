//! The time to a first finished kernel: with an empty cache, and with a full one.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};
use comgr::Hiprtc;
use harness::{Build, Cudart, Toolkit, product, source};

use crate::kernels::{self, chip};
use crate::report::Report;

const RUNS: usize = 15;
const LARGE: usize = 500;

/// The median of each of two measurements, which take turns.
fn side_by_side(measure: impl Fn(usize) -> Result<f64>) -> Result<[f64; 2]> {
    let mut times = [Vec::new(), Vec::new()];
    for run in 0..2 * RUNS {
        times[run % 2].push(measure(run % 2)?);
    }
    Ok(times.map(|mut times| *times.select_nth_unstable_by(RUNS / 2, f64::total_cmp).1))
}

fn on_driver(program: &Path, cache: &Path) -> Command {
    let mut command = harness::on_driver(program);
    command
        .env("ZLUDA_DEVICE", "virtual")
        .env("ZLUDA_VGPU_STRICT", "0")
        .env("ZLUDA_CACHE_DIR", cache);
    command
}

pub fn run(report: &mut Report) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let program = Build::new(source("tests/bench/programs/start.cu"), Toolkit::Cuda12);
    let program = program.program(Cudart::Static, &["-lcuda"]);
    let ([large, alone], [ours, native]) =
        (cold(&program, folder.path())?, warm(&program, folder.path())?);
    report.table(&["Start", "Ours, ms", "Compared with", "ms"]);
    let cell = |seconds: f64| format!("{:.0}", 1e3 * seconds);
    let first = format!("Empty cache, one kernel of {LARGE}");
    report.row(&[first, cell(large), "a module of its own".into(), cell(alone)]);
    report.row(&[
        "Full cache, whole process".into(),
        cell(ours),
        "native HIP".into(),
        cell(native),
    ]);
    println!();
    report.target("a large module's cost over a small one's", large / alone, ..=2.0);
    report.target("a warm start's time over native HIP's", ours / native, ..=1.2);
    Ok(())
}

fn cold(program: &Path, folder: &Path) -> Result<[f64; 2]> {
    let softmax =
        kernel_pairs::BASIC.iter().find(|kernel| kernel.name == "softmax").context("no softmax")?;
    let text = fs::read_to_string(kernels::ptx(softmax))?;
    let (head, kernel) = text.split_at(text.find(".visible .entry").context("no kernel")?);
    let copies = (1..LARGE).map(|copy| kernel.replace("softmax", &format!("copy{copy}")));
    let modules = ["large.ptx", "alone.ptx"].map(|name| folder.join(name));
    fs::write(&modules[0], [head, &copies.collect::<String>(), kernel].concat())?;
    fs::write(&modules[1], &text)?;
    side_by_side(|which| {
        let cache = tempfile::tempdir()?;
        let outcome =
            harness::run(on_driver(program, cache.path()).arg(&modules[which]).arg("softmax"));
        Ok(outcome.expect_success().stdout.trim().parse()?)
    })
}

fn warm(program: &Path, folder: &Path) -> Result<[f64; 2]> {
    let (rocm, native, object) =
        (host::rocm::Rocm::find()?, folder.join("native"), folder.join("first.co"));
    let hiprtc = Hiprtc::load(rocm.hiprtc.as_ref().context("this ROCm has no hiprtc")?)?;
    let kernel = r#"extern "C" __global__ void first(int *out) { *out = 1; }"#;
    fs::write(&object, hiprtc.compile(kernel, chip().name, &[])?)?;
    let mut link = Command::new("cc");
    link.arg(source("tests/bench/programs/native_start.c")).arg(&rocm.hip).arg("-o").arg(&native);
    link.args(["-Wl,--allow-shlib-undefined", "-Xlinker", "-rpath", "-Xlinker"])
        .args(rocm.hip.parent());
    harness::run(&mut link).expect_success();
    side_by_side(|which| {
        let mut command = on_driver([program, &native][which], &folder.join("cache"));
        if which == 1 {
            command.arg(&object).env("LD_PRELOAD", product("libzluda_vgpu.so"));
        }
        let start = Instant::now();
        harness::run(&mut command).expect_success();
        Ok(start.elapsed().as_secs_f64())
    })
}
