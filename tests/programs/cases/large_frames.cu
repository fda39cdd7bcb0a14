// A frame larger than the stack that an older HIP gives a kernel whose depth of calls is not known.
#include <cstdio>

template <int WORDS> __device__ unsigned through_cells(unsigned seed, unsigned (*inner)(unsigned)) {
    volatile unsigned cells[WORDS];
    for (unsigned i = seed % 97; i < WORDS; i += 97) cells[i] = seed + i;
    unsigned sum = inner(seed);
    for (unsigned i = seed % 97; i < WORDS; i += 97) sum = sum * 5 + cells[i];
    return sum;
}

// A rounding mode becomes inline assembly, which LLVM takes for a call that might recurse. The loop
// makes the function too large to inline.
__device__ __noinline__ unsigned rounded(unsigned n) {
    float sum = n;
#pragma unroll
    for (int i = 0; i < 1200; i++) sum = __fadd_rd(sum, 0.1f * i);
    return __float_as_uint(sum);
}

__global__ void calling(unsigned *out) {
    out[threadIdx.x] = through_cells<6000>(rounded(threadIdx.x), rounded) + rounded(threadIdx.x + 9);
}

int main() {
    unsigned *out;
    cudaMallocManaged(&out, 16);
    calling<<<1, 4>>>(out);
    printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
    for (int i = 0; i < 4; i++) printf("%u\n", out[i]);
}
