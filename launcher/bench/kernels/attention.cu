// Attention with a running softmax, a warp to a query of 64 halves. Built with fast math.
#include "common.h"

KERNEL attention(const __half2 *__restrict__ queries, const __half2 *__restrict__ keys, const __half2 *__restrict__ values,
                 float2 *out, int n) {
  int lane = threadIdx.x % 32;
  float2 query = __half22float2(queries[GLOBAL_INDEX]), result = make_float2(0, 0);
  float most = -1e30f, sum = 0;
  for (int j = 0; j < n; j++) {
    float2 key = __half22float2(keys[j * 32 + lane]), value = __half22float2(values[j * 32 + lane]);
    float score = warp_sum(query.x * key.x + query.y * key.y) * 0.125f, next = fmaxf(most, score);
    float kept = __expf(most - next), weight = __expf(score - next);
    sum = sum * kept + weight, most = next;
    result = make_float2(result.x * kept + weight * value.x, result.y * kept + weight * value.y);
  }
  out[GLOBAL_INDEX] = make_float2(result.x / sum, result.y / sum);
}
