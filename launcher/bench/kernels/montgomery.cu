// Products of 256-bit numbers modulo a prime, as in proofs and signatures.
#include "common.h"

using Limb = unsigned long long;

// Returns the low limb of a * b + c + carry, and leaves the high one in `carry`.
__device__ inline Limb multiply_add(Limb a, Limb b, Limb c, Limb &carry) {
  unsigned __int128 sum = (unsigned __int128)a * b + c + carry;
  return carry = sum >> 64, sum;
}

KERNEL montgomery(const Limb *in, const Limb *__restrict__ prime, Limb *out, int rounds) {
  Limb x[4];
  for (int i = 0; i < 4; i++) x[i] = in[4 * GLOBAL_INDEX + i];
  for (int round = 0; round < rounds; round++) {
    Limb sum[5] = {};
#pragma unroll
    for (int i = 0; i < 4; i++) {
      Limb carry = 0;
      for (int j = 0; j < 4; j++) sum[j] = multiply_add(x[i], x[j], sum[j], carry);
      Limb factor = sum[0] * prime[4];
      sum[4] = carry, carry = 0;
      multiply_add(factor, prime[0], sum[0], carry);
      for (int j = 1; j < 4; j++) sum[j - 1] = multiply_add(factor, prime[j], sum[j], carry);
      sum[3] = sum[4] + carry;
    }
    for (int i = 0; i < 4; i++) x[i] = sum[i];
  }
  for (int i = 0; i < 4; i++) out[4 * GLOBAL_INDEX + i] = x[i];
}
