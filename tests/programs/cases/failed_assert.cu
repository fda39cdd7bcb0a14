// A failed assertion prints where it was, and its error stays with the context.
#include <cassert>
#include <unistd.h>

#include "common.h"

#line 100 "kernel.cu"
__global__ void check(int bad) {
    assert(blockIdx.x * 64 + threadIdx.x != bad);
    __syncthreads();
}

int main() {
    setvbuf(stdout, nullptr, _IONBF, 0);
    check<<<2, 64>>>(-1);
    printf("holds: %d\n", cudaDeviceSynchronize());
    dup2(STDOUT_FILENO, STDERR_FILENO);
    check<<<2, 64>>>(101);
    printf("fails: %d\n", cudaDeviceSynchronize());
    void *memory;
    printf("afterwards: %d\n", cudaMalloc(&memory, 4));
}
