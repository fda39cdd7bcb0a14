// Rows of 4-bit weights times a vector of bytes, in blocks of 32 with a scale each.
#include "common.h"

KERNEL quantised_dot(const int *__restrict__ weights, const __half *__restrict__ scales, const int *__restrict__ vector,
                     float *out, int blocks) {
  int row = GLOBAL_INDEX / 32, lane = threadIdx.x % 32;
  float sum = 0;
  for (int block = lane / 2; block < blocks; block += 16) {
    int dot = 0, total = 0;
#pragma unroll
    for (int i = 0; i < 2; i++) {
      int word = lane % 2 * 2 + i, packed = weights[(row * blocks + block) * 4 + word];
      int low = vector[block * 8 + word], high = vector[block * 8 + word + 4];
      dot = DOT4(packed >> 4 & 0x0f0f0f0f, high, DOT4(packed & 0x0f0f0f0f, low, dot));
      total = DOT4(0x01010101, high, DOT4(0x01010101, low, total));
    }
    sum += __half2float(scales[row * blocks + block]) * (dot - 8 * total);
  }
  sum = warp_sum(sum);
  if (lane == 0) out[row] = sum;
}
