// A step of breadth-first search from the bottom up, with the frontier as a bit map.
#include "common.h"

KERNEL frontier(const unsigned *edges, const unsigned *visited, unsigned *next, int *count, int vertices, int degree) {
  for (int vertex = GLOBAL_INDEX; vertex < vertices; vertex += gridDim.x * blockDim.x) {
    bool is_reached = false;
    if (!(visited[vertex / 32] >> vertex % 32 & 1))
      for (int edge = 0; edge < degree && !is_reached; edge++) {
        int other = edges[vertex * degree + edge] % vertices;
        is_reached = visited[other / 32] >> other % 32 & visited[other / 64] >> edge & 1;
      }
    unsigned reached = BALLOT(is_reached);
    if (threadIdx.x % 32 == 0 && reached) next[vertex / 32] = reached, atomicAdd(count, __popc(reached));
  }
}
