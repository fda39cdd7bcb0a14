// Option prices, with logf, expf, sqrtf and division.
#include "common.h"

__device__ float cumulative(float d) {
  float k = 1 / (1 + 0.2316419f * fabsf(d));
  float tail = 0.39894228f * expf(-0.5f * d * d) * k * (0.31938153f + k * (-0.35656378f + k * (1.7814779f + k * (-1.821256f + k * 1.3302744f))));
  return d > 0 ? 1 - tail : tail;
}

KERNEL black_scholes(const float *prices, const float *strikes, const float *years, float *out) {
  int i = GLOBAL_INDEX;
  float price = prices[i] + 1, strike = strikes[i] + 1, time = years[i] + 0.25f, spread = 0.3f * sqrtf(time);
  float d = (logf(price / strike) + 0.065f * time) / spread;
  out[i] = price * cumulative(d) - strike * expf(-0.02f * time) * cumulative(d - spread);
}
