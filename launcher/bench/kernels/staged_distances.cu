// Sums over streamed tiles, with three stages of copies in flight as CUTLASS has them.
#include "common.h"
#include "pipeline.h"

constexpr int STAGES = 3, TILE = 128, SAMPLES = 16;

KERNEL staged_distances(const float4 *points, float *out, int tiles) {
  __shared__ float4 staged[STAGES][TILE];
  points += blockIdx.x * tiles * TILE + threadIdx.x;
  float4 own = *points;
  AsyncCopy copy;
  for (int stage = 0; stage < STAGES - 1; stage++) {
    copy.start(&staged[stage][threadIdx.x], points + stage * TILE);
    COMMIT_COPIES();
    copy.finish();
  }
  float sum = 0;
  for (int tile = 0, stage = 0; tile < tiles; tile++, stage = (stage + 1) % STAGES) {
    AWAIT_COPIES(STAGES - 2);
    __syncthreads();
    bool has_more = tile + STAGES - 1 < tiles;
    if (has_more) copy.start(&staged[(stage + STAGES - 1) % STAGES][threadIdx.x], points + (tile + STAGES - 1) * TILE);
    COMMIT_COPIES();
#pragma unroll
    for (int i = 0; i < SAMPLES; i++) {
      float4 other = staged[stage][(threadIdx.x + 8 * i) % TILE];
      sum += fabsf(own.x - other.x) + fabsf(own.y - other.y) + fabsf(own.z - other.z) * other.w;
    }
    if (has_more) copy.finish();
  }
  out[GLOBAL_INDEX] = sum;
}
