// A residual sum and RMS normalisation, on pairs of bf16.
#include "bfloat.h"
#include "common.h"

KERNEL rms_norm_bf16(const Bfloat2 *in, const Bfloat2 *residual, const Bfloat2 *weights, Bfloat2 *out, int width) {
  __shared__ float partial[4];
  int start = blockIdx.x * width;
  float squares = 0;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    float2 x = widen(__hadd2(in[start + i], residual[start + i]));
    squares += x.x * x.x + x.y * x.y;
  }
  squares = warp_sum(squares);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = squares;
  __syncthreads();
  float scale = rsqrtf((partial[0] + partial[1] + partial[2] + partial[3]) / (2 * width) + 1e-6f);
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    float2 x = widen(__hadd2(in[start + i], residual[start + i]));
    out[start + i] = __hmul2(narrow(make_float2(x.x * scale, x.y * scale)), weights[i]);
  }
}
