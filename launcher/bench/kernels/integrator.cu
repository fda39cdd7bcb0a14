// Runge-Kutta steps of a field that each block picks from a table of function pointers.
#include "common.h"

__device__ float2 spring(float2 at) { return make_float2(at.y, -at.x); }
__device__ float2 van_der_pol(float2 at) { return make_float2(at.y, (1 - at.x * at.x) * at.y - at.x); }
__device__ float2 predators(float2 at) { return make_float2(at.x * (1 - at.y), at.y * (at.x - 1)); }
__device__ float2 pendulum(float2 at) { return make_float2(at.y, -__sinf(at.x) - 0.1f * at.y); }
__device__ float2 (*FIELDS[])(float2) = {spring, van_der_pol, predators, pendulum};

KERNEL integrator(const unsigned *kinds, const float2 *starts, float2 *ends, int steps) {
  auto field = FIELDS[kinds[blockIdx.x] % 4];
  auto along = [](float2 at, float2 slope, float step) { return make_float2(at.x + step * slope.x, at.y + step * slope.y); };
  float2 at = starts[GLOBAL_INDEX];
  for (int step = 0; step < steps; step++) {
    float2 a = field(at), b = field(along(at, a, 0.025f)), c = field(along(at, b, 0.025f)), d = field(along(at, c, 0.05f));
    at = along(at, make_float2(a.x + 2 * (b.x + c.x) + d.x, a.y + 2 * (b.y + c.y) + d.y), 0.05f / 6);
  }
  ends[GLOBAL_INDEX] = at;
}
