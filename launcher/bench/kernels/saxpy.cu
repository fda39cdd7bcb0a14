// Streaming, one element a thread.
#include "common.h"

KERNEL saxpy(const float *x, const float *y, float *out, int n) {
  int i = GLOBAL_INDEX;
  if (i < n) out[i] = 2.5f * x[i] + y[i];
}
