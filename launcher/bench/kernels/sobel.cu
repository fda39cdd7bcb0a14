// Edges of an image of bytes, with clamping at its border.
#include "common.h"

KERNEL sobel(const unsigned char *in, unsigned char *out, int side) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= side || y >= side) return;
  short across = 0, down = 0;
  for (int dy = -1; dy <= 1; dy++)
    for (int dx = -1; dx <= 1; dx++) {
      unsigned char pixel = in[min(max(y + dy, 0), side - 1) * side + min(max(x + dx, 0), side - 1)];
      across += dx * (dy ? 1 : 2) * pixel, down += dy * (dx ? 1 : 2) * pixel;
    }
  out[y * side + x] = min((abs(across) + abs(down)) / 3, 255);
}
