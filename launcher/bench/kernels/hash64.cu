// xxHash-style mixing of 64-bit words.
#include "common.h"

using Word = unsigned long long;

KERNEL hash64(const Word *in, Word *out, int length) {
  Word hash = 0x27d4eb2f165667c5;
  for (int i = 0; i < length; i++) {
    Word word = in[i * gridDim.x * blockDim.x + GLOBAL_INDEX] * 0xc2b2ae3d27d4eb4f;
    hash ^= (word << 31 | word >> 33) * 0x9e3779b185ebca87;
    hash = (hash << 27 | hash >> 37) * 0x9e3779b185ebca87 + 0x85ebca77c2b2ae63;
  }
  out[GLOBAL_INDEX] = hash ^ hash >> 29;
}
