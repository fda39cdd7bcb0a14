// A seven-point stencil, marching along z.
#include "common.h"

KERNEL stencil(const float *__restrict__ in, float *__restrict__ out, int n) {
  int x = GLOBAL_INDEX, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 1 || y < 1 || x >= n - 1 || y >= n - 1) return;
  for (int z = 1; z < n - 1; z++) {
    int at = (z * n + y) * n + x;
    out[at] = 0.4f * in[at] + 0.1f * (in[at - 1] + in[at + 1] + in[at - n] + in[at + n] + in[at - n * n] + in[at + n * n]);
  }
}
