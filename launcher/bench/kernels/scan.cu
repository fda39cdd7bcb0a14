// Prefix sums of 1,024 words a block.
#include "common.h"

__device__ unsigned warp_scan(unsigned value, int lane) {
#pragma unroll
  for (int delta = 1; delta < 32; delta *= 2) {
    unsigned before = SHUFFLE_UP(value, delta);
    if (lane >= delta) value += before;
  }
  return value;
}

KERNEL scan(const uint4 *in, uint4 *out) {
  __shared__ unsigned totals[8];
  int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  uint4 v = in[GLOBAL_INDEX];
  v.y += v.x, v.z += v.y, v.w += v.z;
  unsigned sum = warp_scan(v.w, lane);
  if (lane == 31) totals[warp] = sum;
  __syncthreads();
  if (warp == 0) {
    unsigned total = warp_scan(lane < 8 ? totals[lane] : 0, lane);
    if (lane < 8) totals[lane] = total;
  }
  __syncthreads();
  unsigned before = sum - v.w + (warp > 0 ? totals[warp - 1] : 0);
  out[GLOBAL_INDEX] = make_uint4(v.x + before, v.y + before, v.z + before, v.w + before);
}
