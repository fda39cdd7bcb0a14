//! A seeded sample of kernels, compiled all the way.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use jit::{Image, Jit, Variant};
use ptx::interface::KernelId;
use ptx::{Program, Target};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use corpus::PackageFile;

const SEED: u64 = 1;
const TARGETS: [&str; 4] = ["gfx90a", "gfx1030", "gfx1100", "gfx1201"];

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Kernel {
    file: PathBuf,
    module: usize,
    id: u32,
    /// Its place in the draw.
    lot: u64,
}

fn program(module: &Image) -> Option<Program> {
    Program::new(module.sources(jit::DEFAULT_CAPABILITY).ok()?).ok()
}

/// A package's kernels, in the order of the draw.
fn draw(folder: &Path) -> Result<Vec<Kernel>> {
    let mut kernels = Vec::new();
    for file in PackageFile::all_in(folder)? {
        for (module, image) in file.modules()?.iter().enumerate() {
            let Some(program) = program(image) else { continue };
            kernels.extend((0..).zip(&program.interface().kernels).map(|(id, kernel)| {
                let lot = xxh3_64_with_seed(format!("{module} {}", kernel.name).as_bytes(), SEED);
                Kernel { file: file.path.clone(), module, id, lot }
            }));
        }
    }
    kernels.sort_by_key(|kernel| kernel.lot);
    Ok(kernels)
}

/// Packages take turns, so that the largest does not crowd the others out.
pub fn choose(packages: &[PathBuf], size: usize, to: &Path) -> Result<()> {
    let mut turns = Vec::new();
    for folder in packages {
        turns.extend(draw(folder)?.into_iter().enumerate());
    }
    turns.sort();
    let mut sample: Vec<_> = turns.into_iter().take(size).map(|(_, kernel)| kernel).collect();
    sample.sort();
    Ok(fs::write(to, serde_json::to_vec(&sample)?)?)
}

pub fn compile(sample: &Path) -> Result<bool> {
    let sample: Vec<Kernel> = serde_json::from_slice(&fs::read(sample)?)?;
    let rocm = host::rocm::Rocm::find()?;
    let jit = Jit::new(&rocm, jit::DEFAULT_CAPABILITY);
    let targets = TARGETS.map(Target::parse).into_iter().collect::<Result<Vec<_>, _>>()?;
    let mut failures = 0;
    for kernels in sample.chunk_by(|a, b| a.file == b.file) {
        let file = PackageFile::open(&kernels[0].file)?;
        let images = file.modules()?;
        let failed = kernels.par_chunk_by(|a, b| a.module == b.module).map(|kernels| {
            let module = jit.load(&images[kernels[0].module])?;
            let jobs = kernels
                .par_iter()
                .flat_map_iter(|kernel| targets.iter().map(move |target| (kernel, target)));
            let failed = jobs.filter_map(|(kernel, target)| {
                let error =
                    jit.compile(&module, KernelId(kernel.id), target, Variant::default()).err()?;
                println!(
                    "FAILED for {}: {} #{}: {error}",
                    target.id(),
                    file.path.display(),
                    kernel.module
                );
                Some(())
            });
            anyhow::Ok(failed.count())
        });
        failures += failed.sum::<Result<usize>>()?;
    }
    println!(
        "{} kernels for {} with {}: {failures} failures",
        sample.len(),
        TARGETS.join(", "),
        rocm.comgr.display()
    );
    Ok(failures == 0)
}
