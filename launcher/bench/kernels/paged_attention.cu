// One query for each warp, over a cache of halves whose pages lie anywhere.
#include "common.h"

constexpr int PAGE = 16, PAGES = 64;

KERNEL paged_attention(const __half2 *queries, const __half2 *cache, const unsigned *table, __half2 *out, int tokens) {
  int lane = threadIdx.x % 32, query = GLOBAL_INDEX / 32;
  float2 q = __half22float2(queries[GLOBAL_INDEX]), sum = {0, 0};
  float most = -1e30f, total = 0;
  for (int token = 0; token < tokens; token++) {
    long long page = table[query * (tokens / PAGE) + token / PAGE] % PAGES;
    const __half2 *row = cache + (page * PAGE + token % PAGE) * 64 + lane;
    float2 key = __half22float2(row[0]), value = __half22float2(row[32]);
    float score = warp_sum(q.x * key.x + q.y * key.y) / 8, next = fmaxf(most, score);
    float kept = __expf(most - next), weight = __expf(score - next);
    sum = {sum.x * kept + weight * value.x, sum.y * kept + weight * value.y};
    total = total * kept + weight, most = next;
  }
  out[GLOBAL_INDEX] = __floats2half2_rn(sum.x / total, sum.y / total);
}
