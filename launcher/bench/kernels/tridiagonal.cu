// Each thread solves a system of doubles by Thomas's algorithm, as in implicit solvers.
#include "common.h"

KERNEL tridiagonal(const double *bands, const double *right, double *upper, double *x, int order) {
  int systems = gridDim.x * blockDim.x, at = GLOBAL_INDEX;
  double above = 0, solved = 0;
  for (int row = 0; row < order; row++, at += systems) {
    double lower = -bands[3 * at], pivot = 3 + bands[3 * at + 1] - lower * above;
    upper[at] = above = -bands[3 * at + 2] / pivot;
    x[at] = solved = (right[at] - lower * solved) / pivot;
  }
  for (at -= 2 * systems; at >= 0; at -= systems) x[at] = solved = x[at] - upper[at] * solved;
}
