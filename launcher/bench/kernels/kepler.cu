// Solves Kepler's equation by Newton's method, in double precision.
#include "common.h"

KERNEL kepler(const double2 *orbits, double2 *places, int steps) {
  double2 orbit = orbits[GLOBAL_INDEX];
  double mean = 6.28 * orbit.x, eccentricity = 0.6 * orbit.y, anomaly = mean;
  for (int step = 0; step < steps; step++)
    anomaly -= (anomaly - eccentricity * sin(anomaly) - mean) / (1 - eccentricity * cos(anomaly));
  places[GLOBAL_INDEX] = make_double2(cos(anomaly) - eccentricity, sqrt(1 - eccentricity * eccentricity) * sin(anomaly));
}
