// Converts a video frame, two pixels to a thread, in fixed point.
#include "common.h"

__device__ inline unsigned char clamped(int value) { return min(max(value >> 8, 0), 255); }

KERNEL nv12_to_rgba(const unsigned char *frame, uchar4 *out, int width, int height) {
  int x = 2 * (blockIdx.x * blockDim.x + threadIdx.x), y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  uchar2 luma = *reinterpret_cast<const uchar2 *>(frame + y * width + x);
  uchar2 chroma = *reinterpret_cast<const uchar2 *>(frame + (height + y / 2) * width + x);
  int u = chroma.x - 128, v = chroma.y - 128;
  for (int i = 0; i < 2; i++) {
    int light = 298 * ((i ? luma.y : luma.x) - 16) + 128;
    out[y * width + x + i] = make_uchar4(clamped(light + 409 * v), clamped(light - 100 * u - 208 * v), clamped(light + 516 * u), 255);
  }
}
