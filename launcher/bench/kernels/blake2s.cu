// BLAKE2s's rounds over one block a thread, in a fixed message order.
#include "common.h"

__device__ unsigned rotate(unsigned x, int by) { return x >> by | x << (32 - by); }

__device__ void mix(unsigned &a, unsigned &b, unsigned &c, unsigned &d, unsigned x, unsigned y) {
  a += b + x, d = rotate(d ^ a, 16), c += d, b = rotate(b ^ c, 12);
  a += b + y, d = rotate(d ^ a, 8), c += d, b = rotate(b ^ c, 7);
}

KERNEL blake2s(const unsigned *in, unsigned *out, int rounds) {
  unsigned m[16], v[16];
  for (int i = 0; i < 16; i++) m[i] = in[GLOBAL_INDEX * 16 + i], v[i] = 0x6a09e667u * (i + 1);
  for (int round = 0; round < rounds; round++) {
#pragma unroll
    for (int i = 0; i < 8; i++) {
      int a = i % 4, skew = i / 4;
      mix(v[a], v[4 + (a + skew) % 4], v[8 + (a + 2 * skew) % 4], v[12 + (a + 3 * skew) % 4], m[2 * i], m[2 * i + 1]);
    }
  }
  for (int i = 0; i < 8; i++) out[GLOBAL_INDEX * 8 + i] = v[i] ^ v[i + 8];
}
