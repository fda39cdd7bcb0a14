// The distances and bearings between places on a sphere, in double precision.
#include "common.h"

KERNEL haversine(const double2 *from, const double2 *to, double2 *out, int count) {
  double2 a = from[GLOBAL_INDEX], total = {0, 0};
  for (int i = 0; i < count; i++) {
    double2 b = to[i];
    double north = sin((b.x - a.x) / 2), east = sin((b.y - a.y) / 2);
    total.x += 2 * asin(sqrt(north * north + cos(a.x) * cos(b.x) * east * east));
    total.y += atan2(east, north + 2);
  }
  out[GLOBAL_INDEX] = total;
}
