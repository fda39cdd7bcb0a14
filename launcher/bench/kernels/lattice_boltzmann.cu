// One step of a D2Q9 lattice Boltzmann fluid on a torus.
#include "common.h"

KERNEL lattice_boltzmann(const float *__restrict__ in, float *__restrict__ out, int side) {
  const int dx[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, dy[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
  int x = GLOBAL_INDEX, y = blockIdx.y * blockDim.y + threadIdx.y;
  float f[9], density = 0, u = 0, v = 0;
#pragma unroll
  for (int i = 0; i < 9; i++) {
    f[i] = in[(i * side + (y - dy[i] + side) % side) * side + (x - dx[i] + side) % side];
    density += f[i], u += dx[i] * f[i], v += dy[i] * f[i];
  }
  u /= density, v /= density;
#pragma unroll
  for (int i = 0; i < 9; i++) {
    float weight = i == 0 ? 4 / 9.f : i < 5 ? 1 / 9.f : 1 / 36.f, along = 3 * (dx[i] * u + dy[i] * v);
    float equilibrium = weight * density * (1 + along + along * along / 2 - 1.5f * (u * u + v * v));
    out[(i * side + y) * side + x] = f[i] + 1.2f * (equilibrium - f[i]);
  }
}
