// Each thread sums into a small array of its own, at indices that come from the data.
#include "common.h"

KERNEL private_bins(const float *in, float *out, int length) {
  float bins[8] = {};
  for (int i = 0; i < length; i++) {
    float value = in[i * gridDim.x * blockDim.x + GLOBAL_INDEX];
    bins[static_cast<int>(value * 8) & 7] += value;
  }
  for (int i = 0; i < 8; i++) out[GLOBAL_INDEX * 8 + i] = bins[i];
}
