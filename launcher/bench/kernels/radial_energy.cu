// Sums particles' energies into shells, with atomics on doubles.
#include "common.h"

KERNEL radial_energy(const double4 *particles, double *shells, int count) {
  for (int i = GLOBAL_INDEX; i < count; i += gridDim.x * blockDim.x) {
    double4 p = particles[i];
    double radius = sqrt(p.x * p.x + p.y * p.y + p.z * p.z);
    atomicAdd(&shells[int(radius * 512)], p.w * erfc(radius) / (radius + 0.01));
  }
}
