// A product of floats whose next tiles are copied while the present ones are multiplied.
#include "common.h"
#include "pipeline.h"

constexpr int SIDE = 64, DEPTH = 16;

KERNEL gemm_pipeline(const float4 *a, const float4 *b, float4 *c, int n, int depth) {
  // Both factors have k as their slow index.
  __shared__ float4 tiles[2][2][DEPTH][SIDE / 4];
  int x = threadIdx.x % 16, y = threadIdx.x / 16;
  a += y * n / 4 + blockIdx.y * 16 + x, b += y * n / 4 + blockIdx.x * 16 + x;
  AsyncCopy copies[2];
  auto start = [&](int stage, int k) {
    copies[0].start(&tiles[stage][0][y][x], a + k * n / 4);
    copies[1].start(&tiles[stage][1][y][x], b + k * n / 4);
    COMMIT_COPIES();
  };
  float4 sums[4] = {};
  start(0, 0);
  for (int k = 0, stage = 0; k < depth; k += DEPTH, stage ^= 1) {
    AWAIT_COPIES(0);
    copies[0].finish(), copies[1].finish();
    __syncthreads();
    if (k + DEPTH < depth) start(stage ^ 1, k + DEPTH);
#pragma unroll
    for (int i = 0; i < DEPTH; i++) {
      float4 left = tiles[stage][0][i][y], right = tiles[stage][1][i][x];
      float factors[4] = {left.x, left.y, left.z, left.w};
#pragma unroll
      for (int r = 0; r < 4; r++) {
        sums[r].x += factors[r] * right.x, sums[r].y += factors[r] * right.y;
        sums[r].z += factors[r] * right.z, sums[r].w += factors[r] * right.w;
      }
    }
  }
  for (int r = 0; r < 4; r++) c[(blockIdx.y * SIDE + 4 * y + r) * n / 4 + blockIdx.x * 16 + x] = sums[r];
}
