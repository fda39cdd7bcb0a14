// A sum per block, by shuffles.
#include "common.h"

__device__ float sum_down(float value) {
#pragma unroll
  for (int delta = 16; delta > 0; delta /= 2) value += SHUFFLE_DOWN(value, delta);
  return value;
}

KERNEL reduction(const float *in, float *out, int n) {
  __shared__ float partial[32];
  float sum = 0;
  for (int i = GLOBAL_INDEX; i < n; i += gridDim.x * blockDim.x) sum += in[i];
  sum = sum_down(sum);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x < 32) {
    sum = sum_down(threadIdx.x < blockDim.x / 32 ? partial[threadIdx.x] : 0);
    if (threadIdx.x == 0) out[blockIdx.x] = sum;
  }
}
