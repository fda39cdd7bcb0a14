// The loss of each row of logits and its gradient, with block-wide reductions.
#include "common.h"

template <typename Reduce> __device__ float over_block(float value, float neutral, Reduce reduce) {
  __shared__ float partial[32];
  value = reduce(value);
  __syncthreads();
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = value;
  __syncthreads();
  return reduce(threadIdx.x % 32 < blockDim.x / 32 ? partial[threadIdx.x % 32] : neutral);
}

KERNEL cross_entropy(const float *logits, const unsigned *labels, float *losses, float *gradients, int classes) {
  const float *row = logits + size_t(blockIdx.x) * classes;
  float most = -1e30f, sum = 0;
  for (int i = threadIdx.x; i < classes; i += blockDim.x) most = fmaxf(most, row[i]);
  most = over_block(most, -1e30f, [](float value) { return warp_max(value); });
  for (int i = threadIdx.x; i < classes; i += blockDim.x) sum += expf(row[i] - most);
  float shift = most + logf(over_block(sum, 0, [](float value) { return warp_sum(value); }));
  int label = labels[blockIdx.x] % classes;
  if (threadIdx.x == 0) losses[blockIdx.x] = shift - row[label];
  for (int i = threadIdx.x; i < classes; i += blockDim.x)
    gradients[size_t(blockIdx.x) * classes + i] = expf(row[i] - shift) - (i == label);
}
