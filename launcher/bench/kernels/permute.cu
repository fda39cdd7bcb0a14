// Reorders four axes, dividing by sizes that are known only at run time.
#include "common.h"

KERNEL permute(const float *in, float *out, int width, int height, int depth, int count) {
  int i = GLOBAL_INDEX;
  if (i >= width * height * depth * count) return;
  int x = i % width, y = i / width % height, z = i / width / height % depth, w = i / width / height / depth;
  out[((w * width + x) * depth + z) * height + y] = in[i];
}
