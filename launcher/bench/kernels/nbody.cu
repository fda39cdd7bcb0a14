// All-pairs gravity through shared memory.
#include "common.h"

KERNEL nbody(const float4 *bodies, float4 *forces, int n) {
  __shared__ float4 tile[128];
  float4 me = bodies[GLOBAL_INDEX], force = make_float4(0, 0, 0, 0);
  for (int start = 0; start < n; start += 128) {
    tile[threadIdx.x] = bodies[start + threadIdx.x];
    __syncthreads();
#pragma unroll 8
    for (int j = 0; j < 128; j++) {
      float x = tile[j].x - me.x, y = tile[j].y - me.y, z = tile[j].z - me.z;
      float inverse = rsqrtf(x * x + y * y + z * z + 0.01f), pull = tile[j].w * inverse * inverse * inverse;
      force.x += x * pull, force.y += y * pull, force.z += z * pull;
    }
    __syncthreads();
  }
  forces[GLOBAL_INDEX] = force;
}
