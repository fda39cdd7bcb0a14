//! The benchmarks' kernels. Each is one source in `kernels`, which nvcc builds for our driver and
//! hiprtc builds for HIP.
//!
//! `zluda bench` times both builds on the user's GPU, and `cargo xtask bench` counts what they
//! execute on the virtual one.

mod element;
mod machine;
mod table;

pub use element::Element;
pub use machine::{Code, Machine, Outputs, checked};
pub use table::{APPLIED, BASIC, HELD_OUT, SETS};

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use comgr::Hiprtc;

/// The folder of a package that has the sources, and nvcc's PTX for them.
pub const FOLDER: &str = "bench";

/// Without the last, HIP's atomics on floats are loops even where the GPU has an instruction.
const NATIVE_OPTIONS: [&str; 3] = ["-std=c++17", "-w", "-munsafe-fp-atomics"];

/// What nvcc's `--use_fast_math` allows. Clang's `-ffast-math` would allow much more.
const NATIVE_FAST_MATH: [&str; 3] = [
    "-fgpu-flush-denormals-to-zero",
    "-fno-hip-fp32-correctly-rounded-divide-sqrt",
    "-fgpu-approx-transcendentals",
];

#[derive(Clone, Copy)]
pub enum Argument {
    /// This many random elements. Floats are between 0 and 1.
    In(Element, usize),
    /// This many zeros.
    Out(Element, usize),
    /// Room for this many bytes, which are not compared.
    Work(usize),
    Int(i32),
    /// A filtered square texture of random floats, with this side.
    Image(usize),
}

pub struct Kernel {
    pub name: &'static str,
    pub grid: [u32; 2],
    pub block: [u32; 2],
    pub arguments: &'static [Argument],
    pub fast_math: bool,
}

impl Kernel {
    pub fn source(&self, folder: &Path) -> PathBuf {
        folder.join(self.name).with_extension("cu")
    }

    /// hiprtc's code object, or `None` if the native side uses an instruction that this GPU lacks.
    pub fn native(&self, folder: &Path, hiprtc: &Hiprtc, target: &str) -> Result<Option<Vec<u8>>> {
        let read = |path: PathBuf| {
            fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))
        };
        let mut text = String::new();
        for line in read(self.source(folder))?.lines() {
            text += &match line.strip_prefix("#include \"") {
                Some(header) => read(folder.join(header.trim_end_matches('"')))?,
                None => format!("{line}\n"),
            };
        }
        let options: &[_] = if self.fast_math { &NATIVE_FAST_MATH } else { &[] };
        match hiprtc.compile(&text, target, &[&NATIVE_OPTIONS, options].concat()) {
            Err(error) if error.to_string().contains("needs target feature") => Ok(None),
            compiled => compiled.map(Some).context(self.name),
        }
    }
}

pub fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}
