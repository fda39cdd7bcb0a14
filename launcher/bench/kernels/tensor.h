// C = A * transpose(B), for square matrices. A block of four warps computes 64 by 64 sums, each
// warp 32 by 32, from 64 bytes of each row at a time. `Warp` is all that differs between GPUs.
#pragma once

constexpr int ROW_BYTES = 64, PITCH = ROW_BYTES + 16;

#ifdef __HIP__
template <typename T, int N> using Vector = T __attribute__((ext_vector_type(N)));

// A wave of 64 does the work of two warps. `PARTS` lanes share a row's 16 values of k.
#if defined __GFX9__
constexpr int WAVE = 64, PARTS = 4;
#elif defined __GFX12__
constexpr int WAVE = 32, PARTS = 2;
#else
constexpr int WAVE = 32, PARTS = 1;
#endif
constexpr int COLUMN_TILES = WAVE / 16, SUMS = 256 / WAVE;

using Halves = Vector<_Float16, 16 / PARTS>;
using Bfloats = Vector<short, 16 / PARTS>;
using Bytes = Vector<int, 4 / PARTS>;

#if defined __GFX9__
__device__ auto product(Halves a, Halves b, Vector<float, 4> c) { return __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, 0, 0, 0); }
__device__ auto product(Bfloats a, Bfloats b, Vector<float, 4> c) { return __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(a, b, c, 0, 0, 0); }
__device__ auto product(Bytes a, Bytes b, Vector<int, 4> c) { return __builtin_amdgcn_mfma_i32_16x16x16i8(a[0], b[0], c, 0, 0, 0); }
#elif defined __GFX12__
__device__ auto product(Halves a, Halves b, Vector<float, 8> c) { return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(a, b, c); }
__device__ auto product(Bfloats a, Bfloats b, Vector<float, 8> c) { return __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12(a, b, c); }
__device__ auto product(Bytes a, Bytes b, Vector<int, 8> c) { return __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12(true, a, true, b, c, false); }
#else
__device__ auto product(Halves a, Halves b, Vector<float, 8> c) { return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, c); }
__device__ auto product(Bfloats a, Bfloats b, Vector<float, 8> c) { return __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(a, b, c); }
__device__ auto product(Bytes a, Bytes b, Vector<int, 8> c) { return __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(true, a, true, b, c, false); }
#endif

template <typename Factor, typename Sum> struct NativeWarp {
  Vector<Sum, SUMS> sums[2][COLUMN_TILES] = {};

  __device__ static Factor load(const char *rows, int tile, int k, int lane) {
    const char *at = rows + (16 * tile + lane % 16) * PITCH + k + lane / 16 % PARTS * sizeof(Factor);
    Factor factor;
    __builtin_memcpy(&factor, __builtin_assume_aligned(at, sizeof factor < 16 ? sizeof factor : 16), sizeof factor);
    return factor;
  }

  __device__ void multiply(const char *a, const char *b, int lane) {
#pragma unroll
    for (int k = 0; k < ROW_BYTES; k += PARTS * sizeof(Factor)) {
      Factor rows[2], columns[COLUMN_TILES];
#pragma unroll
      for (int i = 0; i < COLUMN_TILES; i++) {
        if (i < 2) rows[i] = load(a, i, k, lane);
        columns[i] = load(b, i, k, lane);
      }
#pragma unroll
      for (int i = 0; i < 2 * COLUMN_TILES; i++) {
        auto &sum = sums[i / COLUMN_TILES][i % COLUMN_TILES];
        sum = product(rows[i / COLUMN_TILES], columns[i % COLUMN_TILES], sum);
      }
    }
  }

  __device__ void store(Sum *c, int n, int lane) {
#pragma unroll
    for (int i = 0; i < 32; i++) {
      int tile = i / SUMS, row = PARTS == 1 ? i % SUMS * 2 + lane / 16 : i % SUMS + lane / 16 * SUMS;
      c[(i / 16 * 16 + row) * n + tile % COLUMN_TILES * 16 + lane % 16] = sums[i / 16][tile % COLUMN_TILES][i % SUMS];
    }
  }
};
#else
constexpr int WAVE = 32;

__device__ inline void load_tiles(unsigned (&tiles)[4], const char *row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(tiles[0]), "=r"(tiles[1]), "=r"(tiles[2]), "=r"(tiles[3])
               : "r"(static_cast<unsigned>(__cvta_generic_to_shared(row))));
}

#define MMA(types, kind, c, a, b0, b1)                                                               \
  asm("mma.sync.aligned." types " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : kind(c[0]), kind(c[1]), kind(c[2]), kind(c[3])                                               \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))

template <typename Sum, typename Multiply> struct MmaWarp {
  Sum sums[2][4][4] = {};

  __device__ void multiply(const char *a, const char *b, int lane) {
#pragma unroll
    for (int k = 0; k < ROW_BYTES; k += 32) {
      unsigned rows[2][4], columns[2][4];
#pragma unroll
      for (int i = 0; i < 2; i++) {
        int at = (16 * i + lane % 16) * PITCH + k + lane / 16 * 16;
        load_tiles(rows[i], a + at);
        load_tiles(columns[i], b + at);
      }
#pragma unroll
      for (int i = 0; i < 8; i++) {
        Multiply()(sums[i / 4][i % 4], rows[i / 4], columns[i % 4 / 2][i % 2], columns[i % 4 / 2][i % 2 + 2]);
      }
    }
  }

  __device__ void store(Sum *c, int n, int lane) {
#pragma unroll
    for (int i = 0; i < 32; i++) {
      c[(i / 16 * 16 + i % 4 / 2 * 8 + lane / 4) * n + i / 4 % 4 * 8 + lane % 4 * 2 + i % 2] = sums[i / 16][i / 4 % 4][i % 4];
    }
  }
};
#endif

template <typename Warp, typename Sum> __device__ void gemm(const uint4 *a, const uint4 *b, Sum *c, int n, int row_bytes) {
  __shared__ __attribute__((aligned(32))) char tiles[2][64 * PITCH];
  int warp = threadIdx.x / WAVE * (WAVE / 32), lane = threadIdx.x % WAVE, pieces = row_bytes / 16;
  Warp mine;
  for (int k = 0; k < pieces; k += ROW_BYTES / 16) {
#pragma unroll
    for (int i = 0; i < 2; i++) {
      int row = threadIdx.x / 4 + 32 * i, piece = threadIdx.x % 4;
      *reinterpret_cast<uint4 *>(tiles[0] + row * PITCH + piece * 16) = a[(blockIdx.y * 64 + row) * pieces + k + piece];
      *reinterpret_cast<uint4 *>(tiles[1] + row * PITCH + piece * 16) = b[(blockIdx.x * 64 + row) * pieces + k + piece];
    }
    __syncthreads();
    mine.multiply(tiles[0] + warp / 2 * 32 * PITCH, tiles[1] + warp % 2 * 32 * PITCH, lane);
    __syncthreads();
  }
  mine.store(c + (blockIdx.y * 64 + warp / 2 * 32) * n + blockIdx.x * 64 + warp % 2 * 32, n, lane);
}
