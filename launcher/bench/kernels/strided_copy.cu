// A tensor's copy between layouts, with an index that is taken apart by multiplying, as in PyTorch.
#include "common.h"

struct Axis { unsigned size, magic, shift, strides[2]; };

__device__ inline Axis axis(unsigned size, unsigned from, unsigned to) {
  unsigned shift = 32 - __clz(size - 1);
  return {size, unsigned((((1ull << shift) - size) << 32) / size + 1), shift, {from, to}};
}

KERNEL strided_copy(const float *in, __half *out, int a, int b, int c) {
  __shared__ Axis axes[3];
  if (threadIdx.x == 0) axes[0] = axis(a, 1, b * c), axes[1] = axis(b, a, 1), axes[2] = axis(c, a * b, b);
  __syncthreads();
  for (int index = GLOBAL_INDEX; index < a * b * c; index += gridDim.x * blockDim.x) {
    unsigned rest = index, from = 0, to = 0;
    for (const Axis &it : axes) {
      unsigned next = (__umulhi(rest, it.magic) + rest) >> it.shift, at = rest - next * it.size;
      from += at * it.strides[0], to += at * it.strides[1], rest = next;
    }
    out[to] = __float2half(in[from]);
  }
}
