// Sorts 512 numbers a block, in shared memory.
#include "common.h"

KERNEL bitonic_sort(const float *in, float *out) {
  __shared__ float keys[512];
  for (int i = threadIdx.x; i < 512; i += blockDim.x) keys[i] = in[blockIdx.x * 512 + i];
  for (unsigned size = 2; size <= 2 * blockDim.x; size *= 2) {
    for (unsigned stride = size / 2; stride > 0; stride /= 2) {
      __syncthreads();
      unsigned low = 2 * threadIdx.x - (threadIdx.x & (stride - 1));
      float a = keys[low], b = keys[low + stride];
      if ((a > b) == ((low & size) == 0)) keys[low] = b, keys[low + stride] = a;
    }
  }
  __syncthreads();
  for (int i = threadIdx.x; i < 512; i += blockDim.x) out[blockIdx.x * 512 + i] = keys[i];
}
