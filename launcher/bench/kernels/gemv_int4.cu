// A product with weights of four bits, unpacked to pairs of halves by their exponent's bits.
#include "common.h"

KERNEL gemv_int4(const unsigned *weights, const __half *scales, const __half2 *vector, float *out, int words) {
  int row = GLOBAL_INDEX / 32;
  const __half2 offset = __float2half2_rn(1032);
  float sum = 0;
  for (int word = threadIdx.x % 32; word < words; word += 32) {
    unsigned packed = weights[row * words + word];
    __half2 partial = __float2half2_rn(0);
#pragma unroll
    for (int i = 0; i < 4; i++) {
      union { unsigned bits; __half2 pair; } number = {(packed >> 4 * i & 0x000f000f) | 0x64006400};
      partial = __hfma2(__hsub2(number.pair, offset), vector[4 * word + i], partial);
    }
    sum += (__low2float(partial) + __high2float(partial)) * __half2float(scales[(row * words + word) / 16]);
  }
  sum = warp_sum(sum);
  if (threadIdx.x % 32 == 0) out[row] = sum;
}
