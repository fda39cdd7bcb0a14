// Each block keeps the odd elements of its range, in order, by ballots and a scan of the warps' counts.
#include "common.h"

KERNEL compaction(const unsigned *in, unsigned *out, int rounds) {
  __shared__ int counts[8];
  int lane = threadIdx.x % 32, warp = threadIdx.x / 32, start = blockIdx.x * rounds * 256, kept = 0;
  for (int round = 0; round < rounds; round++) {
    unsigned value = in[start + round * 256 + threadIdx.x], votes = BALLOT(value & 1);
    if (lane == 0) counts[warp] = __popc(votes);
    __syncthreads();
    int before = 0, total = 0;
    for (int other = 0; other < 8; other++) before += other < warp ? counts[other] : 0, total += counts[other];
    if (value & 1) out[start + kept + before + __popc(votes & ((1u << lane) - 1))] = value;
    kept += total;
    __syncthreads();
  }
}
