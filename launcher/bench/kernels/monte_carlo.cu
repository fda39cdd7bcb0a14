// Prices an Asian option along random paths.
#include "common.h"

__device__ float uniform(unsigned &state) {
  state ^= state << 13, state ^= state >> 17, state ^= state << 5;
  return (state >> 8) * (1.0f / (1 << 24));
}

KERNEL monte_carlo(const unsigned *seeds, float *out, int steps) {
  unsigned state = seeds[GLOBAL_INDEX] | 1;
  float price = 100, sum = 0;
  for (int step = 0; step < steps; step++) {
    float first = uniform(state), second = uniform(state);
    price *= expf(0.0001f + 0.03f * (first + second - 1));
    sum += price;
  }
  out[GLOBAL_INDEX] = fmaxf(sum / steps - 90, 0);
}
