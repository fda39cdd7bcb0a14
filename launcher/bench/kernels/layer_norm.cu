// Normalises rows of halves, a warp to a row.
#include "common.h"

KERNEL layer_norm(const __half *in, const __half *gains, __half *out, int n) {
  int start = GLOBAL_INDEX / 32 * n, lane = threadIdx.x % 32;
  float sum = 0, squares = 0;
  for (int i = lane; i < n; i += 32) {
    float x = __half2float(in[start + i]);
    sum += x, squares += x * x;
  }
  float mean = warp_sum(sum) / n, scale = rsqrtf(warp_sum(squares) / n - mean * mean + 1e-5f);
  for (int i = lane; i < n; i += 32) {
    out[start + i] = __hmul(__float2half((__half2float(in[start + i]) - mean) * scale), gains[i]);
  }
}
