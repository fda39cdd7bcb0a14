// Smith-Waterman scores: a warp sweeps one pair of sequences along its antidiagonals.
#include "common.h"

KERNEL alignment(const unsigned char *queries, const unsigned char *subjects, int *scores, int length) {
  int lane = threadIdx.x % 32, pair = GLOBAL_INDEX / 32;
  int letter = queries[GLOBAL_INDEX] & 3, score = 0, diagonal = 0, gap = 0, best = 0;
  for (int step = 0; step < length + 31; step++) {
    int above = SHUFFLE_UP(score, 1), column = step - lane;
    if (lane == 0) above = 0;
    if (column >= 0 && column < length) {
      gap = max(gap - 1, score - 3);
      int match = (subjects[pair * length + column] & 3) == letter ? 2 : -1;
      score = max(max(0, diagonal + match), max(gap, above - 3));
      best = max(best, score);
    }
    diagonal = above;
  }
  for (int mask = 16; mask > 0; mask /= 2) best = max(best, SHUFFLE_XOR(best, mask));
  if (lane == 0) scores[pair] = best;
}
