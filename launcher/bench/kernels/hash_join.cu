// Each block puts 64-bit keys in its own open-addressed table, and then looks keys up.
#include "common.h"

using Key = unsigned long long;

__device__ inline unsigned slot_of(Key key, unsigned slots) { return ((key ^ key >> 31) * 0x9e3779b97f4a7c15ull >> 32) % slots; }

KERNEL hash_join(const Key *keys, Key *tables, int *matches, int count, int slots) {
  Key *table = tables + blockIdx.x * slots;
  keys += blockIdx.x * count;
  for (int i = threadIdx.x; i < slots; i += blockDim.x) table[i] = 0;
  __syncthreads();
  for (int i = threadIdx.x; i < count; i += 2 * blockDim.x)
    for (unsigned slot = slot_of(keys[i], slots); atomicCAS(table + slot, 0, keys[i]) != 0;) slot = slot + 1 == slots ? 0 : slot + 1;
  __syncthreads();
  int found = 0;
  for (int i = threadIdx.x; i < count; i += blockDim.x)
    for (unsigned slot = slot_of(keys[i], slots); table[slot]; slot = slot + 1 == slots ? 0 : slot + 1) found += table[slot] == keys[i];
  matches[GLOBAL_INDEX] = found;
}
