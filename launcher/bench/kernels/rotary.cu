// Rotary position embedding, with sinf and cosf.
#include "common.h"

KERNEL rotary(const float2 *in, float2 *out, int pairs) {
  int i = GLOBAL_INDEX;
  float angle = blockIdx.x * exp2f(-13.0f * threadIdx.x / pairs), sine = sinf(angle), cosine = cosf(angle);
  out[i] = make_float2(in[i].x * cosine - in[i].y * sine, in[i].x * sine + in[i].y * cosine);
}
