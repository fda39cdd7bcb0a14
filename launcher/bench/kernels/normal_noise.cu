// Normal deviates from the Philox generator and the Box-Muller transform.
#include "common.h"

__device__ uint4 philox(uint4 counter, uint2 key) {
  for (int round = 0; round < 10; round++) {
    unsigned high0 = __umulhi(0xd2511f53, counter.x), high1 = __umulhi(0xcd9e8d57, counter.z);
    counter = make_uint4(high1 ^ counter.y ^ key.x, 0xcd9e8d57 * counter.z, high0 ^ counter.w ^ key.y, 0xd2511f53 * counter.x);
    key.x += 0x9e3779b9, key.y += 0xbb67ae85;
  }
  return counter;
}

__device__ float2 normal(unsigned a, unsigned b) {
  float radius = sqrtf(-2 * logf(a * 0x1p-32f + 0x1p-33f)), angle = b * (6.2831853f * 0x1p-32f);
  return make_float2(radius * sinf(angle), radius * cosf(angle));
}

KERNEL normal_noise(float4 *out, int seed, int count) {
  for (int i = GLOBAL_INDEX; i < count; i += gridDim.x * blockDim.x) {
    uint4 bits = philox(make_uint4(i, 0, 0, 0), make_uint2(seed, 0));
    float2 a = normal(bits.x, bits.y), b = normal(bits.z, bits.w);
    out[i] = make_float4(a.x, a.y, b.x, b.y);
  }
}
