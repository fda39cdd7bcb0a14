// Particle-in-cell: each particle adds its charge to the four nearest nodes of a grid.
#include "common.h"

KERNEL deposit(const float4 *particles, float *density, int side) {
  float4 particle = particles[GLOBAL_INDEX];
  float x = particle.x * (side - 1), y = particle.y * (side - 1);
  int column = min(int(x), side - 2), row = min(int(y), side - 2);
  float right = x - column, up = y - row, *node = density + row * side + column;
  atomicAdd(node, particle.w * (1 - right) * (1 - up));
  atomicAdd(node + 1, particle.w * right * (1 - up));
  atomicAdd(node + side, particle.w * (1 - right) * up);
  atomicAdd(node + side + 1, particle.w * right * up);
}
