//! The processor time to Blender Cycles' first image, with an empty cache and with a full one.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::processor_time;
use crate::report::Report;

fn pixels(file: &Path) -> Result<Vec<f32>> {
    Ok(std::fs::read(file)?.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect())
}

pub fn run(report: &mut Report) -> Result<()> {
    let apps = host::paths::data_dir().context("no home folder")?.join("apps");
    let (python, folder) = (apps.join("blender/bin/python"), tempfile::tempdir()?);
    ensure!(python.exists(), "no Blender; `cargo xtask apps blender` installs it");
    let render = |device: &str| -> Result<_> {
        let (mut command, image) =
            (Command::new(harness::product("zluda")), folder.path().join(device));
        command.arg("--").arg(&python).arg(harness::source("tests/apps/blender_render.py"));
        command.args(["cube", device]).arg(&image);
        command.env("ZLUDA_CACHE_DIR", folder.path().join("cache")).env("ZLUDA_LOG", "info");
        let (seconds, outcome) = processor_time::of(&mut command)?;
        Ok((seconds, outcome.stderr, pixels(&image)?))
    };
    report.table(&["Render", "Kernels compiled", "Estimated", "Processor time, s"]);
    let (mut times, mut expected) = (Vec::new(), None);
    for (name, device) in [("On the CPU", "CPU"), ("Empty cache", "CUDA"), ("Full cache", "CUDA")] {
        let (seconds, log, image) = render(device)?;
        let expected = expected.get_or_insert_with(|| image.clone());
        let agrees =
            image.iter().zip(&*expected).all(|(ours, theirs)| (ours - theirs).abs() < 1e-4);
        ensure!(
            agrees && image.len() == expected.len(),
            "{name}: the image differs from the CPU's"
        );
        let count = |what| log.matches(what).count().to_string();
        report.row(&[
            name.into(),
            count("compiled in"),
            count("estimated in"),
            format!("{seconds:.1}"),
        ]);
        times.push(seconds);
    }
    println!();
    report.target("the seconds to the first image", times[1], ..=120.0);
    Ok(())
}
