// GEMM with 4 by 4 sums in each thread.
#include "common.h"

KERNEL __launch_bounds__(256) gemm_registers(const float *__restrict__ a, const float *__restrict__ b, float *c, int n) {
  __shared__ __attribute__((aligned(16))) float rows[16][64], columns[16][64];
  int t = threadIdx.x, x = t % 16 * 4, y = t / 16 * 4;
  float sums[4][4] = {};
  for (int start = 0; start < n; start += 16) {
    float4 part = *reinterpret_cast<const float4 *>(a + (blockIdx.y * 64 + t / 4) * n + start + t % 4 * 4);
    rows[t % 4 * 4][t / 4] = part.x;
    rows[t % 4 * 4 + 1][t / 4] = part.y;
    rows[t % 4 * 4 + 2][t / 4] = part.z;
    rows[t % 4 * 4 + 3][t / 4] = part.w;
    *reinterpret_cast<float4 *>(&columns[t / 16][x]) =
        *reinterpret_cast<const float4 *>(b + (start + t / 16) * n + blockIdx.x * 64 + x);
    __syncthreads();
#pragma unroll
    for (int k = 0; k < 16; k++) {
#pragma unroll
      for (int i = 0; i < 16; i++) sums[i / 4][i % 4] += rows[k][y + i / 4] * columns[k][x + i % 4];
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < 16; i++) c[(blockIdx.y * 64 + y + i / 4) * n + blockIdx.x * 64 + x + i % 4] = sums[i / 4][i % 4];
}
