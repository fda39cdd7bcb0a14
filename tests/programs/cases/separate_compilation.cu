// Two translation units built with -rdc=true share functions and variables, and keep their statics apart.
#include "common.h"

extern __device__ int shared_total;
extern __constant__ int factor;
__device__ int scale(int value);
__global__ void other_kernel();

static __device__ int own = 1;
static __device__ __noinline__ int helper() { return own; }

__global__ void k() { printf("scale %d, helper %d, total %d\n", scale(7), helper(), shared_total); }

int main() {
    int three = 3;
    CK(cudaMemcpyToSymbol(factor, &three, sizeof three));
    other_kernel<<<1, 4>>>();
    k<<<1, 1>>>();
    CK(cudaDeviceSynchronize());
}
