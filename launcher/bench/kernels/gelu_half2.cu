// A bias and the sigmoid form of GELU, on pairs of halves.
#include "common.h"

KERNEL gelu_half2(const __half2 *in, const __half2 *bias, __half2 *out, int width) {
  const __half2 one = __float2half2_rn(1), slope = __float2half2_rn(-1.702f);
  for (int column = threadIdx.x; column < width; column += blockDim.x) {
    int at = blockIdx.x * width + column;
    __half2 x = __hsub2(__hadd2(in[at], in[at]), bias[column]);
    out[at] = __hmul2(x, h2rcp(__hadd2(one, h2exp(__hmul2(slope, x)))));
  }
}
