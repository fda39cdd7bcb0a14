// Pooling with sizes that are known only at run time, as in Caffe and its heirs.
#include "common.h"

KERNEL max_pool(const float *in, float *out, int *places, int count, int side, int window, int stride) {
  int pooled = (side - window) / stride + 2;
  for (int index = GLOBAL_INDEX; index < count; index += gridDim.x * blockDim.x) {
    int left = index % pooled * stride - 1, top = index / pooled % pooled * stride - 1, place = -1;
    const float *plane = in + index / pooled / pooled * side * side;
    float best = -1e30f;
    for (int y = max(top, 0); y < min(top + window, side); y++)
      for (int x = max(left, 0); x < min(left + window, side); x++)
        if (plane[y * side + x] > best) place = y * side + x, best = plane[place];
    out[index] = best, places[index] = place;
  }
}
