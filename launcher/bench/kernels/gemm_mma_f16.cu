// Tensor-core GEMM with ldmatrix and mma.
#include "common.h"
#include "tensor.h"

#ifdef __HIP__
using Warp = NativeWarp<Halves, float>;
#else
struct Multiply {
  __device__ void operator()(float (&c)[4], unsigned (&a)[4], unsigned b0, unsigned b1) {
    MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f", c, a, b0, b1);
  }
};
using Warp = MmaWarp<float, Multiply>;
#endif

KERNEL __launch_bounds__(128) gemm_mma_f16(const uint4 *a, const uint4 *b, float *c, int n, int k) {
  gemm<Warp>(a, b, c, n, 2 * k);
}
