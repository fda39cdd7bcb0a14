//! The time that llama.cpp's first run spends compiling, against what its modules would take whole.

use std::collections::HashSet;
use std::fs;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use jit::{Image, Jit, Variant};
use ptx::Target;
use ptx::interface::KernelId;

use crate::kernels::chip;
use crate::report::Report;

/// Compiling them all would take an hour, so the whole is scaled up from this many, evenly spaced.
const SAMPLE: usize = 60;

/// A kernel's name and seconds, from a line such as "zluda: k: compiled in 35ms".
fn compile_time(line: &str) -> Option<(&str, f64)> {
    let (name, time) = line.strip_prefix("zluda: ")?.split_once(": compiled in ")?;
    Some((name, time.strip_suffix("ms")?.parse::<f64>().ok()? / 1e3))
}

pub fn run(report: &mut Report) -> Result<()> {
    let apps = host::paths::data_dir().context("no home folder")?.join("apps");
    let model = apps.join("llama/smollm2-135m-q4_0.gguf");
    ensure!(model.exists(), "no model; `cargo xtask apps llama` makes it");
    let folder = tempfile::tempdir()?;
    let mut llama = Command::new(harness::product("zluda"));
    llama.args(["trace", "-o"]).arg(folder.path().join("trace")).arg("--");
    llama.arg(apps.join("llama/bin/llama-simple")).arg("-m").arg(model);
    llama.args(["-n", "2", "-ngl", "99", "The three primary colours are"]);
    llama.env("ZLUDA_CACHE_DIR", folder.path().join("cache")).env("ZLUDA_LOG", "info");
    let log = harness::run(&mut llama).expect_success().stderr;
    let (names, times): (HashSet<_>, Vec<_>) = log.lines().filter_map(compile_time).unzip();

    // SAFETY: no other thread has been started.
    unsafe { std::env::set_var("ZLUDA_CACHE_SIZE", "0") };
    let (jit, mut kernels) =
        (Jit::new(&host::rocm::Rocm::find()?, jit::DEFAULT_CAPABILITY), Vec::new());
    let trace = fs::read_dir(folder.path().join("trace"))?.next().context("no trace")??.path();
    let mut files =
        Vec::from_iter(fs::read_dir(trace.join("modules"))?.flatten().map(|it| it.path()));
    files.sort();
    for file in files {
        let module = jit.load(&Image::from_bytes(&fs::read(file)?)?)?;
        let all = &module.interface().kernels;
        if all.iter().any(|kernel| names.contains(kernel.name.as_str())) {
            kernels.extend((0..all.len() as u32).map(|id| (module.clone(), KernelId(id))));
        }
    }
    let (target, start) = (Target::parse(chip().name)?, Instant::now());
    for (module, id) in
        (0..SAMPLE).map(|index| &kernels[(2 * index + 1) * kernels.len() / (2 * SAMPLE)])
    {
        jit.compile(module, *id, &target, Variant::default())?;
    }
    let whole = start.elapsed().as_secs_f64() * kernels.len() as f64 / SAMPLE as f64;
    let spent: f64 = times.iter().sum();

    report.table(&["", "Kernels", "Compile time, s"]);
    report.row(&["A cold start".into(), times.len().to_string(), format!("{spent:.1}")]);
    report.row(&[
        "The modules that it uses".into(),
        kernels.len().to_string(),
        format!("{whole:.0}"),
    ]);
    println!();
    report.target("the share of the whole", spent / whole, ..=0.1);
    Ok(())
}
