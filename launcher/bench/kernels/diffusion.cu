// A stencil that marches along z, and loads each plane with its halo into shared memory.
#include "common.h"

constexpr int TILE = 16, HALO = TILE + 4;

KERNEL diffusion(const float *in, float *out, int side, int depth) {
  __shared__ float plane[HALO][HALO];
  int thread = threadIdx.y * TILE + threadIdx.x, left = blockIdx.x * TILE, top = blockIdx.y * TILE;
  int x = threadIdx.x + 2, y = threadIdx.y + 2;
  float below = 0;
  for (int z = 0; z < depth; z++) {
    __syncthreads();
    for (int i = thread; i < HALO * HALO; i += blockDim.x * blockDim.y) {
      int column = min(max(left + i % HALO - 2, 0), side - 1), row = min(max(top + i / HALO - 2, 0), side - 1);
      plane[i / HALO][i % HALO] = in[(z * side + row) * side + column];
    }
    __syncthreads();
    float near = plane[y - 1][x] + plane[y + 1][x] + plane[y][x - 1] + plane[y][x + 1];
    float far = plane[y - 2][x] + plane[y + 2][x] + plane[y][x - 2] + plane[y][x + 2];
    out[(z * side + top + y - 2) * side + left + x - 2] = 0.5f * plane[y][x] + 0.1f * (near + below) + 0.01f * far;
    below = plane[y][x];
  }
}
