// Counts bytes with shared, then global, atomics.
#include "common.h"

KERNEL histogram(const unsigned *in, unsigned *out, int n) {
  __shared__ unsigned bins[256];
  bins[threadIdx.x] = 0;
  __syncthreads();
  for (int i = GLOBAL_INDEX; i < n; i += gridDim.x * blockDim.x) {
    unsigned word = in[i];
    for (int shift = 0; shift < 32; shift += 8) atomicAdd(&bins[word >> shift & 255], 1);
  }
  __syncthreads();
  atomicAdd(&out[threadIdx.x], bins[threadIdx.x]);
}
