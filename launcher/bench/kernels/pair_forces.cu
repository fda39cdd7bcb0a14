// Molecular dynamics: each pair of a neighbour list pushes both of its atoms.
#include "common.h"

KERNEL pair_forces(const float4 *atoms, const unsigned *neighbours, float *forces, int count, int each) {
  int i = GLOBAL_INDEX;
  float4 own = atoms[i];
  float3 sum = {0, 0, 0};
  for (int n = 0; n < each; n++) {
    int j = neighbours[n * count + i] & (count - 1);
    float4 other = atoms[j];
    float dx = own.x - other.x, dy = own.y - other.y, dz = own.z - other.z;
    dx -= rintf(dx), dy -= rintf(dy), dz -= rintf(dz);
    float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.5f), square = inverse * inverse;
    float sixth = square * square * square;
    float push = (sixth * (12 * sixth - 6) + own.w * other.w * inverse) * square;
    sum.x += push * dx, sum.y += push * dy, sum.z += push * dz;
    atomicAdd(&forces[3 * j], -push * dx);
    atomicAdd(&forces[3 * j + 1], -push * dy);
    atomicAdd(&forces[3 * j + 2], -push * dz);
  }
  atomicAdd(&forces[3 * i], sum.x);
  atomicAdd(&forces[3 * i + 1], sum.y);
  atomicAdd(&forces[3 * i + 2], sum.z);
}
