//! A seeded sample of kernels, compiled all the way.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use jit::{Jit, Variant};
use ptx::Target;
use ptx::interface::KernelId;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use corpus::PackageFile;

const SEED: u64 = 1;
const TARGETS: [&str; 3] = ["gfx1030", "gfx1100", "gfx1201"];

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Kernel {
    file: PathBuf,
    module: usize,
    id: u32,
    /// Its place in the draw.
    lot: u64,
}

impl Kernel {
    pub fn new(file: &Path, module: usize, id: u32, name: &str) -> Self {
        let lot = xxhash_rust::xxh3::xxh3_64_with_seed(format!("{module} {name}").as_bytes(), SEED);
        Self { file: file.to_owned(), module, id, lot }
    }
}

/// Packages take turns, so that the largest does not crowd the others out.
pub fn choose(packages: Vec<Vec<Kernel>>, size: usize, to: &Path) -> Result<()> {
    let mut draw = Vec::new();
    for mut kernels in packages {
        kernels.sort_by_key(|kernel| kernel.lot);
        draw.extend(kernels.into_iter().enumerate());
    }
    draw.sort();
    let mut sample: Vec<_> = draw.into_iter().take(size).map(|(_, kernel)| kernel).collect();
    sample.sort();
    Ok(fs::write(to, serde_json::to_vec(&sample)?)?)
}

pub fn compile(sample: &Path) -> Result<bool> {
    let sample: Vec<Kernel> = serde_json::from_slice(&fs::read(sample)?)?;
    let rocm = rocm::Rocm::find()?;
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
