// Sorts 256 keys a block, one bit a pass, by ballots.
#include "common.h"

KERNEL radix_sort(const unsigned *in, unsigned *out, int bits) {
  __shared__ unsigned keys[256], counts[8];
  unsigned key = in[GLOBAL_INDEX], lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  for (int bit = 0; bit < bits; bit++) {
    bool is_set = key >> bit & 1;
    unsigned set = BALLOT(is_set), before = __popc(set & ((1u << lane) - 1)), total = 0;
    if (lane == 0) counts[warp] = __popc(set);
    __syncthreads();
    for (unsigned other = 0; other < 8; other++) {
      total += counts[other];
      if (other < warp) before += counts[other];
    }
    keys[is_set ? 256 - total + before : threadIdx.x - before] = key;
    __syncthreads();
    key = keys[threadIdx.x];
  }
  out[GLOBAL_INDEX] = key;
}
