// Integrates orbits in double precision, with a square root and a division a step.
#include "common.h"

KERNEL orbits(const double2 *starts, double2 *out, int steps) {
  double x = starts[GLOBAL_INDEX].x + 1, y = starts[GLOBAL_INDEX].y, u = 0, v = 0.8;
  for (int step = 0; step < steps; step++) {
    double squared = x * x + y * y, pull = 0.01 / (squared * sqrt(squared));
    u -= x * pull, v -= y * pull;
    x += 0.01 * u, y += 0.01 * v;
  }
  out[GLOBAL_INDEX] = make_double2(x, y);
}
