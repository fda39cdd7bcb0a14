// GEMM through shared memory, one sum a thread.
#include "common.h"

KERNEL gemm_tiled(const float *a, const float *b, float *c, int n) {
  __shared__ float rows[16][16], columns[16][16];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
  float sum = 0;
  for (int start = 0; start < n; start += 16) {
    rows[y][x] = a[row * n + start + x];
    columns[y][x] = b[(start + y) * n + column];
    __syncthreads();
    for (int k = 0; k < 16; k++) sum += rows[y][k] * columns[k][x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}
