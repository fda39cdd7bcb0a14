// A microfacet material under an environment, with the exact forms of the usual functions.
#include "common.h"

__device__ inline float dot(float3 a, float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

__device__ inline float3 unit(float x, float y, float z) {
  float length = sqrtf(x * x + y * y + z * z);
  return make_float3(x / length, y / length, z / length);
}

KERNEL shading(const float4 *samples, float *out, int lights) {
  float4 sample = samples[GLOBAL_INDEX];
  float3 normal = unit(sample.x - 0.5f, sample.y - 0.5f, 1), view = unit(sample.z, 0.3f, 1);
  float rough = 0.3f + sample.w / 2, sum = 0;
  for (int light = 0; light < lights; light++) {
    float sine, cosine;
    sincosf(light * 2.4f + sample.w, &sine, &cosine);
    float3 to = unit(cosine, sine, 1 + light), half = unit(to.x + view.x, to.y + view.y, to.z + view.z);
    float peak = dot(normal, half) * dot(normal, half) * (rough * rough - 1) + 1;
    float fresnel = 0.04f + 0.96f * powf(fabsf(1 - dot(view, half)) + 0.1f, 4.5f + rough);
    float sky = 2 + fmodf(fabsf(atan2f(to.y, to.x)), 3.5f) + acosf(fminf(to.z, 0.99f));
    sum += rough * rough / (peak * peak) * fresnel * sky * fmaxf(dot(normal, to), 0);
  }
  out[GLOBAL_INDEX] = log2f(1 + sum);
}
