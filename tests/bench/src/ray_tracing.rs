//! What a ray costs on our OptiX: as the scene grows, and beside Cycles' own traversal.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use harness::optix;

use crate::report::Report;
use crate::statistics::{Dispatch, Log};

/// Functions of tests/apps/blender_render.py.
const SCENES: [&str; 5] = ["heads", "ribbons", "round_hair", "motion", "cube"];

/// The launch of `rays.cpp`'s `sphere`.
const WAVES: u64 = 2048 / 32;

fn growth(report: &mut Report) -> Result<()> {
    report.table(&["Triangles", "Instructions for each 32 rays", "Per doubling of the triangles"]);
    let mut slopes = Vec::new();
    for count in ["1000", "10000", "100000", "1000000"] {
        let (log, mut command) = (Log::new()?, harness::on_driver(optix::program("rays")));
        command.arg(optix::probe()).args(["sphere", count]).envs(log.settings());
        let triangles: f64 = harness::run(&mut command).expect_success().stdout.trim().parse()?;
        let each = log.last()?.instructions / WAVES;
        let slope = slopes.push_mut(each as f64 / triangles.log2());
        report.row(&[triangles.to_string(), each.to_string(), format!("{slope:.0}")]);
    }
    println!();
    report.target("the last figure over the first", slopes[slopes.len() - 1] / slopes[0], ..=1.25);
    Ok(())
}

/// The launches that find intersections.
fn render(scene: &str, device: &str) -> Result<Vec<Dispatch>> {
    let python = host::paths::data_dir().context("no home folder")?.join("apps/blender/bin/python");
    ensure!(python.exists(), "no Blender; `cargo xtask apps blender` installs it");
    let (log, folder) = (Log::for_one_processor()?, tempfile::tempdir()?);
    let mut command = Command::new(harness::product("zluda"));
    command.arg("--").arg(python).arg(harness::source("tests/apps/blender_render.py"));
    command.args([scene, device]).arg(folder.path().join("image")).envs(log.settings());
    ensure!(command.output()?.status.success(), "Cycles cannot render {scene} on {device}");
    let mut launches = log.take()?;
    launches.retain(|it| it.kernel.contains("integrator_intersect") || it.kernel.contains("optix"));
    Ok(launches)
}

pub fn run(report: &mut Report) -> Result<()> {
    if report.wants("growth") {
        growth(report)?;
    }
    report.table(&["Scene", "Cycles on CUDA", "On OptiX", "Ratio", "Ratio of instructions"]);
    let mut worst = 0f64;
    for scene in SCENES.into_iter().filter(|scene| report.wants(scene)) {
        let launches = [render(scene, "CUDA")?, render(scene, "OPTIX")?];
        let total = |figure: fn(&Dispatch) -> u64| {
            launches.each_ref().map(|all| all.iter().map(figure).sum::<u64>() as f64)
        };
        let ([own, ours], instructions) = (total(|it| it.cycles), total(|it| it.instructions));
        let ratios = [ours / own, instructions[1] / instructions[0]].map(|it| format!("{it:.2}"));
        report.row(&[&[scene.into(), own.to_string(), ours.to_string()], &ratios[..]].concat());
        worst = worst.max(ours / own);
    }
    println!();
    report.target("OptiX's cycles over CUDA's, at worst", worst, ..=1.0);
    Ok(())
}
