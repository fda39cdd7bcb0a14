//! The kernels in `tests/bench/kernels`, how each is launched, and its two builds.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use comgr::Hiprtc;
use harness::{Build, Toolkit};
use vgpu_core::Chip;

/// The chip that the virtual GPU is.
pub fn chip() -> &'static Chip {
    let name = std::env::var("ZLUDA_VGPU_ARCH");
    name.map_or(Chip::DEFAULT, |name| Chip::named(&name).expect("ZLUDA_VGPU_ARCH names a chip"))
}

/// What nvcc's `--use_fast_math` allows. Clang's `-ffast-math` would allow much more.
const NATIVE_FAST_MATH: [&str; 3] = [
    "-fgpu-flush-denormals-to-zero",
    "-fno-hip-fp32-correctly-rounded-divide-sqrt",
    "-fgpu-approx-transcendentals",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Element {
    Word,
    Half,
    Bfloat,
    Float,
    Double,
}

#[derive(Clone, Copy)]
pub enum Argument {
    /// This many random elements. Floats are between 0 and 1.
    In(Element, usize),
    /// This many zeros.
    Out(Element, usize),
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

const fn kernel(
    name: &'static str,
    grid: [u32; 2],
    block: [u32; 2],
    arguments: &'static [Argument],
) -> Kernel {
    Kernel { name, grid, block, arguments, fast_math: false }
}

const K: usize = 1 << 10;

#[rustfmt::skip]
pub const KERNELS: &[Kernel] = {
    use Argument::*;
    use Element::*;
    &[
        kernel("saxpy", [1024, 1], [256, 1], &[In(Float, 256 * K), In(Float, 256 * K), Out(Float, 256 * K), Int(262_000)]),
        kernel("triad", [16, 1], [256, 1], &[In(Float, 256 * K), In(Float, 256 * K), Out(Float, 256 * K), Int(65_536)]),
        kernel("gemm_tiled", [8, 8], [16, 16], &[In(Float, 16 * K), In(Float, 16 * K), Out(Float, 16 * K), Int(128)]),
        kernel("gemm_registers", [4, 4], [256, 1], &[In(Float, 64 * K), In(Float, 64 * K), Out(Float, 64 * K), Int(256)]),
        kernel("gemm_wmma", [2, 2], [128, 1], &[In(Half, 64 * K), In(Half, 64 * K), Out(Float, 16 * K), Int(128), Int(512)]),
        kernel("gemm_mma_f16", [2, 2], [128, 1], &[In(Half, 64 * K), In(Half, 64 * K), Out(Float, 16 * K), Int(128), Int(512)]),
        kernel("gemm_mma_bf16", [2, 2], [128, 1], &[In(Bfloat, 64 * K), In(Bfloat, 64 * K), Out(Float, 16 * K), Int(128), Int(512)]),
        kernel("gemm_mma_s8", [2, 2], [128, 1], &[In(Word, 16 * K), In(Word, 16 * K), Out(Word, 16 * K), Int(128), Int(512)]),
        kernel("reduction", [64, 1], [256, 1], &[In(Float, 256 * K), Out(Float, 64), Int(262_144)]),
        kernel("scan", [256, 1], [256, 1], &[In(Word, 256 * K), Out(Word, 256 * K)]),
        kernel("radix_sort", [32, 1], [256, 1], &[In(Word, 8 * K), Out(Word, 8 * K), Int(32)]),
        kernel("bitonic_sort", [32, 1], [256, 1], &[In(Float, 16 * K), Out(Float, 16 * K)]),
        kernel("stencil", [2, 8], [32, 8], &[In(Float, 256 * K), Out(Float, 256 * K), Int(64)]),
        kernel("convolution", [8, 32], [32, 8], &[In(Float, 64 * K), Out(Float, 64 * K), Int(256)]),
        kernel("nbody", [8, 1], [128, 1], &[In(Float, 4 * K), Out(Float, 4 * K), Int(1024)]),
        kernel("softmax", [32, 1], [128, 1], &[In(Float, 128 * K), Out(Float, 128 * K), Int(1024)]),
        Kernel { fast_math: true, ..kernel("attention", [16, 1], [128, 1], &[In(Half, 4 * K), In(Half, 16 * K), In(Half, 16 * K), Out(Float, 4 * K), Int(256)]) },
        kernel("layer_norm", [32, 1], [128, 1], &[In(Half, 128 * K), In(Half, K), Out(Half, 128 * K), Int(1024)]),
        kernel("quantised_dot", [128, 1], [128, 1], &[In(Word, 256 * K), In(Half, 64 * K), In(Word, K), Out(Float, 512), Int(128)]),
        kernel("histogram", [32, 1], [256, 1], &[In(Word, 128 * K), Out(Word, 256), Int(131_072)]),
        kernel("transpose", [16, 16], [32, 8], &[In(Float, 256 * K), Out(Float, 256 * K), Int(512)]),
        kernel("permute", [512, 1], [256, 1], &[In(Float, 128 * K), Out(Float, 128 * K), Int(31), Int(17), Int(24), Int(10)]),
        kernel("sparse_product", [32, 1], [256, 1], &[In(Word, 8 * K), In(Word, 256 * K), In(Float, 256 * K), In(Float, 8 * K), Out(Float, 8 * K), Int(8192)]),
        kernel("monte_carlo", [16, 1], [256, 1], &[In(Word, 4 * K), Out(Float, 4 * K), Int(128)]),
        kernel("black_scholes", [256, 1], [256, 1], &[In(Float, 64 * K), In(Float, 64 * K), In(Float, 64 * K), Out(Float, 64 * K)]),
        kernel("orbits", [16, 1], [256, 1], &[In(Double, 8 * K), Out(Double, 8 * K), Int(64)]),
        kernel("blake2s", [32, 1], [256, 1], &[In(Word, 128 * K), Out(Word, 64 * K), Int(10)]),
        kernel("hash64", [16, 1], [256, 1], &[In(Word, 256 * K), Out(Word, 8 * K), Int(32)]),
        kernel("rotary", [512, 1], [64, 1], &[In(Float, 64 * K), Out(Float, 64 * K), Int(64)]),
        kernel("quantise", [256, 1], [256, 1], &[In(Float, 256 * K), Out(Word, 64 * K)]),
        kernel("private_bins", [16, 1], [256, 1], &[In(Float, 256 * K), Out(Float, 32 * K), Int(64)]),
        kernel("texture_blur", [4, 16], [32, 8], &[Image(128), Out(Float, 16 * K), Int(128)]),
    ]
};

impl Element {
    pub fn bytes(self) -> usize {
        match self {
            Self::Half | Self::Bfloat => 2,
            Self::Word | Self::Float => 4,
            Self::Double => 8,
        }
    }

    /// `count` elements that depend only on `seed`.
    pub fn random(self, count: usize, seed: usize) -> Vec<u8> {
        let mut state = seed as u64;
        let element = |_| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            let word = (state >> 32) as u32;
            let number = f64::from(word) / 2f64.powi(32);
            let single = u64::from((number as f32).to_bits());
            let bits = match self {
                Self::Word => word.into(),
                Self::Half => (single >> 13).saturating_sub(112 << 10),
                Self::Bfloat => single >> 16,
                Self::Float => single,
                Self::Double => number.to_bits(),
            };
            bits.to_le_bytes().into_iter().take(self.bytes())
        };
        (0..count).flat_map(element).collect()
    }

    /// Whether two results differ by no more than rounding and the choice of mathematics library.
    pub fn agree(self, ours: &[u8], theirs: &[u8]) -> bool {
        let number = |bytes: &[u8]| {
            let bits = bytes.iter().rev().fold(0, |all, &byte| all << 8 | u64::from(byte));
            let single = |bits: u64| f64::from(f32::from_bits(bits as u32));
            match self {
                Self::Word => bits as f64,
                Self::Half => {
                    single((bits & 0x8000) << 16 | (bits & 0x7fff) << 13) * 2f64.powi(112)
                }
                Self::Bfloat => single(bits << 16),
                Self::Float => single(bits),
                Self::Double => f64::from_bits(bits),
            }
        };
        let error = match self {
            Self::Word => 0.0,
            Self::Half | Self::Bfloat => 1e-2,
            Self::Float => 1e-3,
            Self::Double => 1e-10,
        };
        let [ours, theirs] = [ours, theirs].map(|bytes| bytes.chunks(self.bytes()).map(number));
        let largest = theirs.clone().fold(0f64, |most, value| most.max(value.abs()));
        largest > 0.0 && ours.zip(theirs).all(|(a, b)| (a - b).abs() <= error * largest)
    }
}

impl Kernel {
    fn source(&self) -> PathBuf {
        harness::source(format!("tests/bench/kernels/{}.cu", self.name))
    }

    /// The file of nvcc's PTX.
    pub fn ptx(&self) -> PathBuf {
        let flags = ["-arch=compute_80", "--use_fast_math"];
        let flags = &flags[..1 + usize::from(self.fast_math)];
        Build::new(self.source(), Toolkit::Cuda12).with(flags).phase("ptx")
    }

    /// hiprtc's code object.
    pub fn native(&self, hiprtc: &Hiprtc) -> Result<Vec<u8>> {
        let mut text = String::new();
        for line in fs::read_to_string(self.source())?.lines() {
            text += &match line.strip_prefix("#include \"") {
                Some(header) => {
                    fs::read_to_string(self.source().with_file_name(header.trim_end_matches('"')))?
                }
                None => format!("{line}\n"),
            };
        }
        let options: &[_] = if self.fast_math { &NATIVE_FAST_MATH } else { &[] };
        hiprtc
            .compile(&text, chip().name, &[&["-std=c++17", "-w"], options].concat())
            .context(self.name)
    }
}
