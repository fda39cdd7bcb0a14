// The few things that CUDA and HIP spell differently. Everything else in a kernel is one source.
#pragma once

#ifdef __HIP__
#define SHUFFLE_XOR(value, mask) __shfl_xor(value, mask, 32)
#define SHUFFLE_UP(value, delta) __shfl_up(value, delta, 32)
#define SHUFFLE_DOWN(value, delta) __shfl_down(value, delta, 32)
#ifdef __GFX9__
#define BALLOT(predicate) static_cast<unsigned>(__ballot(predicate) >> (threadIdx.x & 32))
#else
#define BALLOT(predicate) static_cast<unsigned>(__ballot(predicate))
#endif
#if defined __GFX9__ || defined __GFX10__
#define DOT4(a, b, sum) __builtin_amdgcn_sdot4(a, b, sum, false)
#else
#define DOT4(a, b, sum) __builtin_amdgcn_sudot4(true, a, true, b, sum, false)
#endif
using Texture = hipTextureObject_t;
#else
#include <cuda_fp16.h>
#define SHUFFLE_XOR(value, mask) __shfl_xor_sync(~0u, value, mask)
#define SHUFFLE_UP(value, delta) __shfl_up_sync(~0u, value, delta)
#define SHUFFLE_DOWN(value, delta) __shfl_down_sync(~0u, value, delta)
#define BALLOT(predicate) __ballot_sync(~0u, predicate)
#define DOT4(a, b, sum) __dp4a(a, b, sum)
using Texture = cudaTextureObject_t;
#endif

#define KERNEL extern "C" __global__ void
#define GLOBAL_INDEX (blockIdx.x * blockDim.x + threadIdx.x)

__device__ inline float warp_sum(float value) {
#pragma unroll
  for (int mask = 16; mask > 0; mask /= 2) value += SHUFFLE_XOR(value, mask);
  return value;
}

__device__ inline float warp_max(float value) {
#pragma unroll
  for (int mask = 16; mask > 0; mask /= 2) value = fmaxf(value, SHUFFLE_XOR(value, mask));
  return value;
}
