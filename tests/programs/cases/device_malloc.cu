// Device malloc: blocks do not overlap, outlive their kernel, can be reused, and run out cleanly.
#include "common.h"

constexpr int THREADS = 256;
__device__ unsigned char *blocks[THREADS];
__device__ int wrong;

__device__ int size_for(int thread, int round) { return 1 + (thread * 37 + round * 101) % 700; }

__global__ void take(int round) {
    int thread = blockIdx.x * blockDim.x + threadIdx.x, size = size_for(thread, round);
    unsigned char *block = blocks[thread] = (unsigned char *)malloc(size);
    if (!block || (uintptr_t)block % 16) atomicAdd(&wrong, 1);
    else memset(block, thread, size);
}

__global__ void give_back(int round) {
    int thread = THREADS - 1 - (blockIdx.x * blockDim.x + threadIdx.x);
    for (int i = 0; i < size_for(thread, round); i++) {
        if (blocks[thread][i] != thread) atomicAdd(&wrong, 1);
    }
    free(blocks[thread]);
}

__global__ void extremes() {
    free(nullptr);
    for (int round = 0; round < 3; round++) {
        void *large = blocks[0] = (unsigned char *)malloc(5 << 20), *second = blocks[1] = (unsigned char *)malloc(5 << 20);
        printf("large %d, second %d\n", large != nullptr, second != nullptr);
        free(large);
    }
    blocks[2] = (unsigned char *)malloc(size_t(1) << 40);
    printf("huge %d, wrong %d\n", blocks[2] != nullptr, wrong);
}

int main() {
    CK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 8 << 20));
    for (int round = 0; round < 4; round++) {
        take<<<4, THREADS / 4>>>(round);
        give_back<<<2, THREADS / 2>>>(round);
    }
    extremes<<<1, 1>>>();
    CK(cudaDeviceSynchronize());
}
