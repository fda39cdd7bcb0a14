// Tensor-core GEMM of signed bytes.
#include "common.h"
#include "tensor.h"

#ifdef __HIP__
using Warp = NativeWarp<Bytes, int>;
#else
struct Multiply {
  __device__ void operator()(int (&c)[4], unsigned (&a)[4], unsigned b0, unsigned b1) {
    MMA("m16n8k32.row.col.s32.s8.s8.s32", "+r", c, a, b0, b1);
  }
};
using Warp = MmaWarp<int, Multiply>;
#endif

KERNEL __launch_bounds__(128) gemm_mma_s8(const uint4 *a, const uint4 *b, int *c, int n, int k) {
  gemm<Warp>(a, b, c, n, k);
}
