// A block's merge sort: each thread sorts a few keys, and then merges along its diagonal of each pair of runs.
#include "common.h"

constexpr int THREADS = 128, EACH = 7, KEYS = THREADS * EACH;

KERNEL merge_sort(const unsigned *in, unsigned *out) {
  __shared__ unsigned shared[KEYS + 1];
  unsigned keys[EACH];
  for (int i = 0; i < EACH; i++) keys[i] = in[blockIdx.x * KEYS + i * THREADS + threadIdx.x];
#pragma unroll
  for (int pass = 0; pass < EACH; pass++)
#pragma unroll
    for (int i = pass & 1; i + 1 < EACH; i += 2) {
      unsigned low = min(keys[i], keys[i + 1]);
      keys[i + 1] = max(keys[i], keys[i + 1]), keys[i] = low;
    }
  for (int team = 2; team <= THREADS; team *= 2) {
    __syncthreads();
    for (int i = 0; i < EACH; i++) shared[threadIdx.x * EACH + i] = keys[i];
    __syncthreads();
    int start = (threadIdx.x & -team) * EACH, run = team / 2 * EACH, diagonal = (threadIdx.x & (team - 1)) * EACH;
    int low = max(0, diagonal - run), high = min(diagonal, run);
    while (low < high) {
      int middle = (low + high) / 2;
      if (shared[start + middle] <= shared[start + run + diagonal - 1 - middle]) low = middle + 1;
      else high = middle;
    }
    int a = start + low, b = start + run + diagonal - low;
#pragma unroll
    for (int i = 0; i < EACH; i++) {
      bool takes_a = b == start + 2 * run || (a < start + run && shared[a] <= shared[b]);
      keys[i] = shared[takes_a ? a++ : b++];
    }
  }
  for (int i = 0; i < EACH; i++) out[blockIdx.x * KEYS + threadIdx.x * EACH + i] = keys[i];
}
