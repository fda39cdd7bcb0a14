// Each thread keeps its eight nearest points in a sorted list.
#include "common.h"

constexpr int KEPT = 8;

KERNEL nearest(const float2 *points, const float2 *queries, float *out, int count) {
  float2 query = queries[GLOBAL_INDEX];
  float distances[KEPT];
  for (float &distance : distances) distance = 1e30f;
  for (int i = 0; i < count; i++) {
    float dx = points[i].x - query.x, dy = points[i].y - query.y, distance = dx * dx + dy * dy;
    if (distance >= distances[KEPT - 1]) continue;
    int place = KEPT - 1;
    for (; place > 0 && distances[place - 1] > distance; place--) distances[place] = distances[place - 1];
    distances[place] = distance;
  }
  for (int i = 0; i < KEPT; i++) out[GLOBAL_INDEX * KEPT + i] = distances[i];
}
