// Adds each token's gradient to its row of an embedding table.
#include "common.h"

KERNEL embedding_gradient(const unsigned *tokens, const __half *gradients, float *table, int count, int width) {
  for (int token = blockIdx.x; token < count; token += gridDim.x) {
    size_t row = tokens[token] % 256;
    for (int column = threadIdx.x; column < width; column += blockDim.x)
      atomicAdd(&table[row * width + column], __half2float(gradients[size_t(token) * width + column]));
  }
}
