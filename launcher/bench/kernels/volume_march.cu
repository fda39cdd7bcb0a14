// Rays march through a grid of densities with trilinear look-ups, until they leave it or are opaque.
#include "common.h"

__device__ float mix(float a, float b, float share) { return a + share * (b - a); }

__device__ float density(const float *grid, int side, float x, float y, float z) {
  int i = x, j = y, k = z;
  const float *at = grid + (k * side + j) * side + i, *behind = at + side * side;
  x -= i, y -= j, z -= k;
  return mix(mix(mix(at[0], at[1], x), mix(at[side], at[side + 1], x), y),
             mix(mix(behind[0], behind[1], x), mix(behind[side], behind[side + 1], x), y), z);
}

KERNEL volume_march(const float *grid, float2 *image, int side) {
  int column = GLOBAL_INDEX, row = blockIdx.y * blockDim.y + threadIdx.y;
  float dx = (column - 31.5f) / 97, dy = (row - 31.5f) / 97, step = 0.7f * rsqrtf(dx * dx + dy * dy + 1);
  float x = side / 2, y = side / 2, z = 0, light = 0, clear = 1;
  while (fminf(x, y) > 0 && fmaxf(fmaxf(x, y), z) < side - 1 && clear > 1e-4f) {
    float found = density(grid, side, x, y, z), absorbed = 1 - expf(-found * found);
    light += clear * absorbed * found, clear *= 1 - absorbed;
    x += step * dx, y += step * dy, z += step;
  }
  image[row * 64 + column] = make_float2(light, clear);
}
