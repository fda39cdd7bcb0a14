// A warp to a row.
#include "common.h"

KERNEL softmax(const float *in, float *out, int n) {
  size_t start = static_cast<size_t>(GLOBAL_INDEX / 32) * n;
  int lane = threadIdx.x % 32;
  float most = -1e30f, sum = 0;
  for (int i = lane; i < n; i += 32) most = fmaxf(most, in[start + i]);
  most = warp_max(most);
  for (int i = lane; i < n; i += 32) sum += expf(in[start + i] - most);
  sum = warp_sum(sum);
  for (int i = lane; i < n; i += 32) out[start + i] = expf(in[start + i] - most) / sum;
}
