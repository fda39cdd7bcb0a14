// The mean and variance of each channel, by Welford's method and a reduction of structures.
#include "common.h"

struct Moments { float count, mean, squares; };

__device__ Moments merge(Moments a, Moments b) {
  float count = a.count + b.count, step = b.mean - a.mean, share = b.count / fmaxf(count, 1);
  return {count, a.mean + step * share, a.squares + b.squares + step * step * a.count * share};
}

__device__ Moments over_warp(Moments own) {
  for (int delta = 16; delta > 0; delta /= 2)
    own = merge(own, {SHUFFLE_DOWN(own.count, delta), SHUFFLE_DOWN(own.mean, delta), SHUFFLE_DOWN(own.squares, delta)});
  return own;
}

KERNEL welford(const float *in, float2 *out, int length) {
  __shared__ Moments partial[32];
  Moments own = {};
  for (int i = threadIdx.x; i < length; i += blockDim.x) {
    float value = in[blockIdx.x * length + i], step = value - own.mean;
    own.mean += step / ++own.count;
    own.squares += step * (value - own.mean);
  }
  own = over_warp(own);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = own;
  __syncthreads();
  if (threadIdx.x >= 32) return;
  own = over_warp(threadIdx.x < blockDim.x / 32 ? partial[threadIdx.x] : Moments{});
  if (threadIdx.x == 0) out[blockIdx.x] = make_float2(own.mean, own.squares / own.count);
}
