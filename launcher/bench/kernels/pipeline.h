// A copy of 16 bytes from global to shared memory that overlaps with arithmetic. AMD has no such
// instruction, so a port holds the bytes in registers until they are awaited.
#pragma once

#ifndef __HIP__
#include <cuda_pipeline_primitives.h>
#endif

struct AsyncCopy {
#ifdef __HIP__
  float4 held, *to;
  __device__ void start(float4 *shared, const float4 *global) { to = shared, held = *global; }
  __device__ void finish() { *to = held; }
#else
  __device__ void start(float4 *shared, const float4 *global) { __pipeline_memcpy_async(shared, global, 16); }
  __device__ void finish() {}
#endif
};

#ifdef __HIP__
#define COMMIT_COPIES()
#define AWAIT_COPIES(pending)
#else
#define COMMIT_COPIES() __pipeline_commit()
#define AWAIT_COPIES(pending) __pipeline_wait_prior(pending)
#endif
