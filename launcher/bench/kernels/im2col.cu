// Unfolds an image's windows into columns, with sizes that are known only at run time.
#include "common.h"

KERNEL im2col(const float *image, float *columns, int count, int side, int window, int padding) {
  int out_side = side + 2 * padding - window + 1;
  for (long long index = GLOBAL_INDEX; index < count; index += gridDim.x * blockDim.x) {
    long long x = index % out_side, y = index / out_side % out_side, channel = index / out_side / out_side;
    float *out = columns + (channel * window * window * out_side + y) * out_side + x;
    for (int i = 0; i < window; i++)
      for (int j = 0; j < window; j++, out += out_side * out_side) {
        long long row = y - padding + i, column = x - padding + j;
        *out = row >= 0 && column >= 0 && row < side && column < side ? image[(channel * side + row) * side + column] : 0;
      }
  }
}
