// A sparse matrix times a vector, with rows of different lengths.
#include "common.h"

KERNEL sparse_product(const unsigned *lengths, const unsigned *columns, const float *values, const float *x, float *out, int n) {
  int row = GLOBAL_INDEX, end = row * 32 + lengths[row] % 32;
  float sum = 0;
  for (int i = row * 32; i < end; i++) sum += values[i] * x[columns[i] & (n - 1)];
  out[row] = sum;
}
