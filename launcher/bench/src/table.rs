//! How each kernel is launched. A kernel must bear being run many times at once on the same data.

use crate::Argument::{self, *};
use crate::Element::*;
use crate::Kernel;

const fn kernel(
    name: &'static str,
    grid: [u32; 2],
    block: [u32; 2],
    arguments: &'static [Argument],
) -> Kernel {
    Kernel { name, grid, block, arguments, fast_math: false }
}

const K: usize = 1 << 10;

pub const SETS: [(&str, &[Kernel]); 3] =
    [("basic", BASIC), ("applied", APPLIED), ("held out", HELD_OUT)];

/// Textbook kernels.
#[rustfmt::skip]
pub const BASIC: &[Kernel] = &[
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
];

/// Kernels in the styles of applications.
#[rustfmt::skip]
pub const APPLIED: &[Kernel] = &[
    kernel("deposit", [64, 1], [256, 1], &[In(Float, 64 * K), Out(Float, K), Int(32)]),
    kernel("pair_forces", [16, 1], [128, 1], &[In(Float, 8 * K), In(Word, 32 * K), Out(Float, 6 * K), Int(2048), Int(16)]),
    kernel("kmeans", [16, 1], [256, 1], &[In(Float, 128 * K), In(Float, 64), Out(Float, 80), Int(32_768)]),
    kernel("gelu_half2", [64, 1], [128, 1], &[In(Half, 128 * K), In(Half, 2 * K), Out(Half, 128 * K), Int(1024)]),
    kernel("adam_bf16", [32, 1], [256, 1], &[In(Bfloat, 64 * K), In(Bfloat, 64 * K), In(Float, 128 * K), Out(Bfloat, 64 * K), Out(Float, 128 * K), Int(65_536)]),
    kernel("lstm_cell", [128, 1], [256, 1], &[In(Float, 128 * K), In(Float, 2 * K), In(Float, 32 * K), Out(Float, 32 * K), Out(Float, 32 * K), Int(512)]),
    kernel("shapes", [16, 1], [256, 1], &[In(Float, 128), Work(16 * K), Out(Float, 4 * K), Int(32)]),
    kernel("gemm_pipeline", [4, 4], [256, 1], &[In(Float, 32 * K), In(Float, 32 * K), Out(Float, 64 * K), Int(256), Int(128)]),
    kernel("staged_distances", [8, 1], [128, 1], &[In(Float, 128 * K), Out(Float, K), Int(32)]),
    kernel("kepler", [16, 1], [256, 1], &[In(Double, 8 * K), Out(Double, 8 * K), Int(6)]),
    kernel("reaction", [8, 1], [256, 1], &[In(Double, 2 * K), In(Double, 32), Out(Double, 2 * K), Int(8)]),
    kernel("bvh", [32, 1], [128, 1], &[In(Float, 8 * K), In(Float, 12 * K), Out(Float, 4 * K), Int(1024)]),
    kernel("compaction", [16, 1], [256, 1], &[In(Word, 64 * K), Out(Word, 64 * K), Int(16)]),
    kernel("welford", [32, 1], [256, 1], &[In(Float, 128 * K), Out(Float, 64), Int(4096)]),
    kernel("fft", [32, 1], [256, 1], &[In(Float, 32 * K), Out(Float, 32 * K)]),
    kernel("cross_entropy", [32, 1], [256, 1], &[In(Float, 64 * K), In(Word, 32), Out(Float, 32), Out(Float, 64 * K), Int(2048)]),
    kernel("normal_noise", [16, 1], [256, 1], &[Out(Float, 64 * K), Int(2026), Int(16_384)]),
    kernel("im2col", [16, 1], [256, 1], &[In(Float, 16 * K), Out(Float, 144 * K), Int(16_384), Int(32), Int(3), Int(1)]),
    kernel("lattice_boltzmann", [4, 16], [32, 8], &[In(Float, 144 * K), Out(Float, 144 * K), Int(128)]),
    kernel("fir_pipeline", [8, 1], [128, 1], &[In(Float, 64 * K), In(Float, 16), Out(Float, 64 * K), Int(16)]),
    kernel("strided_copy", [16, 1], [256, 1], &[In(Float, 60 * K), Out(Half, 60 * K), Int(48), Int(40), Int(32)]),
    kernel("max_pool", [16, 1], [256, 1], &[In(Float, 64 * K), Out(Float, 16 * K), Out(Word, 16 * K), Int(16_384), Int(32), Int(3), Int(2)]),
    kernel("hash_join", [16, 1], [128, 1], &[In(Word, 32 * K), Work(256 * K), Out(Word, 2 * K), Int(1024), Int(2039)]),
    kernel("diffusion", [4, 4], [16, 16], &[In(Float, 64 * K), Out(Float, 64 * K), Int(64), Int(16)]),
    kernel("shading", [16, 1], [256, 1], &[In(Float, 16 * K), Out(Float, 4 * K), Int(4)]),
    kernel("montgomery", [16, 1], [128, 1], &[In(Word, 16 * K), In(Word, 10), Out(Word, 16 * K), Int(4)]),
    kernel("sobel", [8, 32], [32, 8], &[In(Word, 16 * K), Out(Word, 16 * K), Int(256)]),
];

/// More of those. They stand for programs that we have not seen, so nobody may tune the compiler on them.
#[rustfmt::skip]
pub const HELD_OUT: &[Kernel] = &[
    kernel("embedding_gradient", [32, 1], [128, 1], &[In(Word, 256), In(Half, 64 * K), Out(Float, 64 * K), Int(256), Int(256)]),
    kernel("radial_energy", [16, 1], [256, 1], &[In(Double, 64 * K), Out(Double, K), Int(16_384)]),
    kernel("rms_norm_bf16", [32, 1], [128, 1], &[In(Bfloat, 64 * K), In(Bfloat, 64 * K), In(Bfloat, 2 * K), Out(Bfloat, 64 * K), Int(1024)]),
    kernel("gemv_int4", [64, 1], [128, 1], &[In(Word, 128 * K), In(Half, 8 * K), In(Half, 4 * K), Out(Float, 256), Int(512)]),
    kernel("integrator", [16, 1], [128, 1], &[In(Word, 16), In(Float, 4 * K), Out(Float, 4 * K), Int(32)]),
    kernel("haversine", [8, 1], [256, 1], &[In(Double, 4 * K), In(Double, 16), Out(Double, 4 * K), Int(8)]),
    kernel("volume_march", [4, 8], [16, 8], &[In(Float, 32 * K), Out(Float, 8 * K), Int(32)]),
    kernel("merge_sort", [16, 1], [128, 1], &[In(Word, 14 * K), Out(Word, 14 * K)]),
    kernel("alignment", [16, 1], [128, 1], &[In(Word, 512), In(Word, 2 * K), Out(Word, 64), Int(128)]),
    kernel("paged_attention", [16, 1], [128, 1], &[In(Half, 4 * K), In(Half, 128 * K), In(Word, 256), Out(Half, 4 * K), Int(64)]),
    kernel("nv12_to_rgba", [4, 32], [32, 8], &[In(Word, 24 * K), Out(Word, 64 * K), Int(256), Int(256)]),
    kernel("frontier", [16, 1], [256, 1], &[In(Word, 128 * K), In(Word, 512), Out(Word, 512), Out(Word, 1), Int(16_384), Int(8)]),
    kernel("tridiagonal", [16, 1], [128, 1], &[In(Double, 96 * K), In(Double, 32 * K), Out(Double, 32 * K), Out(Double, 32 * K), Int(16)]),
    kernel("nearest", [16, 1], [128, 1], &[In(Float, 128), In(Float, 4 * K), Out(Float, 16 * K), Int(64)]),
];
