// Scales each 128 numbers to bytes.
#include "common.h"

KERNEL quantise(const float4 *in, unsigned *out) {
  float4 v = in[GLOBAL_INDEX];
  float scale = 127 / warp_max(fmaxf(fmaxf(fabsf(v.x), fabsf(v.y)), fmaxf(fabsf(v.z), fabsf(v.w))));
  auto byte = [&](float x) { return static_cast<int>(rintf(x * scale)) & 255; };
  out[GLOBAL_INDEX] = byte(v.x) | byte(v.y) << 8 | byte(v.z) << 16 | byte(v.w) << 24;
}
