// A 5 by 5 filter with weights in constant memory.
#include "common.h"

__constant__ float weights[25] = {1, 4, 6, 4, 1, 4, 16, 24, 16, 4, 6, 24, 36, 24, 6, 4, 16, 24, 16, 4, 1, 4, 6, 4, 1};

KERNEL convolution(const float *in, float *out, int n) {
  int x = GLOBAL_INDEX, y = blockIdx.y * blockDim.y + threadIdx.y;
  float sum = 0;
  for (int j = 0; j < 5; j++) {
    for (int i = 0; i < 5; i++) sum += weights[j * 5 + i] * in[min(max(y + j - 2, 0), n - 1) * n + min(max(x + i - 2, 0), n - 1)];
  }
  out[y * n + x] = sum / 256;
}
