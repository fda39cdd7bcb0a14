// Tensor-core GEMM with the wmma API.
#include "common.h"
#include "tensor.h"

#ifdef __HIP__
using Warp = NativeWarp<Halves, float>;
#else
#include <mma.h>
using namespace nvcuda::wmma;

struct Warp {
  fragment<accumulator, 16, 16, 16, float> sums[4];

  __device__ Warp() {
    for (auto &sum : sums) fill_fragment(sum, 0);
  }

  __device__ void multiply(const char *a, const char *b, int) {
#pragma unroll
    for (int k = 0; k < ROW_BYTES; k += 32) {
      fragment<matrix_a, 16, 16, 16, half, row_major> rows[2];
      fragment<matrix_b, 16, 16, 16, half, col_major> columns[2];
#pragma unroll
      for (int i = 0; i < 2; i++) {
        load_matrix_sync(rows[i], reinterpret_cast<const half *>(a + 16 * i * PITCH + k), PITCH / 2);
        load_matrix_sync(columns[i], reinterpret_cast<const half *>(b + 16 * i * PITCH + k), PITCH / 2);
      }
#pragma unroll
      for (int i = 0; i < 4; i++) mma_sync(sums[i], rows[i / 2], columns[i % 2], sums[i]);
    }
  }

  __device__ void store(float *c, int n, int) {
#pragma unroll
    for (int i = 0; i < 4; i++) store_matrix_sync(c + i / 2 * 16 * n + i % 2 * 16, sums[i], n, mem_row_major);
  }
};
#endif

KERNEL __launch_bounds__(128) gemm_wmma(const uint4 *a, const uint4 *b, float *c, int n, int k) {
  gemm<Warp>(a, b, c, n, 2 * k);
}
