// One step of k-means: points are summed by cluster in shared memory, and then across blocks.
#include "common.h"

constexpr int CLUSTERS = 16, DIMENSIONS = 4;

KERNEL kmeans(const float *points, const float *centres, float *sums, int count) {
  __shared__ float centre[CLUSTERS][DIMENSIONS], partial[CLUSTERS][DIMENSIONS + 1];
  if (threadIdx.x < CLUSTERS * DIMENSIONS) (&centre[0][0])[threadIdx.x] = centres[threadIdx.x];
  if (threadIdx.x < CLUSTERS * (DIMENSIONS + 1)) (&partial[0][0])[threadIdx.x] = 0;
  __syncthreads();
  for (int i = GLOBAL_INDEX; i < count; i += gridDim.x * blockDim.x) {
    float point[DIMENSIONS], least = 1e30f;
    for (int d = 0; d < DIMENSIONS; d++) point[d] = points[d * count + i];
    int nearest = 0;
    for (int c = 0; c < CLUSTERS; c++) {
      float distance = 0;
      for (int d = 0; d < DIMENSIONS; d++) distance += (point[d] - centre[c][d]) * (point[d] - centre[c][d]);
      if (distance < least) least = distance, nearest = c;
    }
    for (int d = 0; d < DIMENSIONS; d++) atomicAdd(&partial[nearest][d], point[d]);
    atomicAdd(&partial[nearest][DIMENSIONS], 1.0f);
  }
  __syncthreads();
  if (threadIdx.x < CLUSTERS * (DIMENSIONS + 1)) atomicAdd(&sums[threadIdx.x], (&partial[0][0])[threadIdx.x]);
}
