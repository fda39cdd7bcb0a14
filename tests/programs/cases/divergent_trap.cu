// One thread traps while the others wait at a barrier. The process lives, and gets an error.
#include "common.h"

__global__ void k(int *out, int bad) {
    if (threadIdx.x == bad) __trap();
    __syncthreads();
    out[threadIdx.x] = 1;
}

int main() {
    int *out, value;
    CK(cudaMalloc(&out, 96 * sizeof(int)));
    k<<<1, 96>>>(out, -1);
    printf("no trap: %d\n", cudaDeviceSynchronize());
    k<<<1, 96>>>(out, 37);
    printf("trap: %d\n", cudaMemcpy(&value, out, sizeof value, cudaMemcpyDeviceToHost));
    printf("afterwards: %d\n", cudaDeviceSynchronize());
}
