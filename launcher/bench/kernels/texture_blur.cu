// Rotates and blurs an image with filtered look-ups.
#include "common.h"

KERNEL texture_blur(Texture image, float *out, int n) {
  int column = GLOBAL_INDEX, row = blockIdx.y * blockDim.y + threadIdx.y;
  float x = 0.8f * column + 0.6f * row, y = 0.8f * row - 0.6f * column + 40, sum = 0;
  for (int tap = -4; tap <= 4; tap++) sum += tex2D<float>(image, x + 0.7f * tap, y + 0.4f * tap);
  out[row * n + column] = sum;
}
