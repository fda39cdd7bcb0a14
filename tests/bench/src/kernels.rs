//! The chip that the benchmarks run on, and nvcc's build of their kernels.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use harness::{Build, Toolkit};
use kernel_pairs::{Kernel, SETS};
use vgpu_core::Chip;

/// The chip that the virtual GPU is.
pub fn chip() -> &'static Chip {
    let name = std::env::var("ZLUDA_VGPU_ARCH");
    name.map_or(Chip::DEFAULT, |name| Chip::named(&name).expect("ZLUDA_VGPU_ARCH names a chip"))
}

pub fn sources() -> PathBuf {
    harness::source("launcher/bench/kernels")
}

/// The file of nvcc's PTX.
pub fn ptx(kernel: &Kernel) -> PathBuf {
    let flags = ["-arch=compute_80", "--use_fast_math"];
    let flags = &flags[..1 + usize::from(kernel.fast_math)];
    Build::new(kernel.source(&sources()), Toolkit::Cuda12).with(flags).phase("ptx")
}

/// Writes what `zluda bench` needs into a package's folder.
pub fn write(package: &Path) -> Result<()> {
    let folder = package.join(kernel_pairs::FOLDER);
    fs::create_dir_all(&folder)?;
    for source in fs::read_dir(sources())? {
        let source = source?;
        fs::copy(source.path(), folder.join(source.file_name()))?;
    }
    for kernel in SETS.iter().flat_map(|set| set.1) {
        fs::copy(ptx(kernel), kernel.source(&folder).with_extension("ptx")).context(kernel.name)?;
    }
    Ok(())
}
