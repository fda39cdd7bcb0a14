// The Adam optimiser, on weights and gradients of bf16 with moments of f32.
#include "bfloat.h"
#include "common.h"

KERNEL adam_bf16(const Bfloat *weights, const Bfloat *gradients, const float2 *moments, Bfloat *updated,
                 float2 *new_moments, int count) {
  for (int i = GLOBAL_INDEX; i < count; i += gridDim.x * blockDim.x) {
    float weight = float(weights[i]), gradient = float(gradients[i]) - 0.5f;
    float mean = 0.9f * moments[i].x + 0.1f * gradient;
    float variance = 0.999f * moments[i].y + 0.001f * gradient * gradient;
    new_moments[i] = make_float2(mean, variance);
    updated[i] = Bfloat(weight - 0.01f * (mean / (sqrtf(variance) + 1e-3f) + 0.1f * weight));
  }
}
