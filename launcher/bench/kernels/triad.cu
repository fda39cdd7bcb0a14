// Streaming, in vectors, with a grid-stride loop.
#include "common.h"

KERNEL triad(const float4 *__restrict__ x, const float4 *__restrict__ y, float4 *__restrict__ out, int n) {
  for (int i = GLOBAL_INDEX; i < n; i += gridDim.x * blockDim.x) {
    float4 a = x[i], b = y[i];
    out[i] = make_float4(a.x + 3 * b.x, a.y + 3 * b.y, a.z + 3 * b.z, a.w + 3 * b.w);
  }
}
