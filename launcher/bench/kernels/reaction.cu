// Chemical kinetics: Arrhenius rates with a pressure correction, in double precision.
#include "common.h"

KERNEL reaction(const double *temperatures, const double4 *__restrict__ reactions, double *rates, int count) {
  double temperature = 500 + 2000 * temperatures[GLOBAL_INDEX], total = 0;
  double logarithm = log(temperature), inverse = 1 / temperature;
  for (int r = 0; r < count; r++) {
    double4 constants = reactions[r];
    double rate = constants.x * exp(constants.y * logarithm - 5000 * constants.z * inverse);
    double reduced = log10(rate + 1e-3);
    total += rate * pow(0.3 + constants.w / 2, 1 / (1 + reduced * reduced));
  }
  rates[GLOBAL_INDEX] = total;
}
