// The device heap keeps small blocks together, fills its holes and is whole again once all is freed.
#include "common.h"

constexpr int KEPT = 200, MANY = 4096;
__device__ void *volatile blocks[MANY];
__device__ int failures;

__device__ void *take(size_t size) {
    volatile char *block = (char *)malloc(size);
    if (block) block[0] = block[size - 1] = 1;
    else atomicAdd(&failures, 1);
    return (void *)block;
}

// Each small block is made while a large one, of a size that may grow, is live.
__global__ void between_temporaries(int growth, int kept_size) {
    for (int i = 0; i < KEPT; i++) {
        void *temporary = take(50000 + i * growth);
        blocks[i] = take(kept_size);
        free(temporary);
    }
    free(take(3 << 20));
    for (int i = 0; i < KEPT; i++) free(blocks[i]);
    printf("growth %d, kept %d: %d failures\n", growth, kept_size, failures);
}

__global__ void fill(int step, int size) { blocks[(blockIdx.x * blockDim.x + threadIdx.x) * step] = take(size); }
__global__ void empty(int step) { free(blocks[(blockIdx.x * blockDim.x + threadIdx.x) * step]); }

__global__ void take_most() {
    free(take(5 << 20));
    printf("whole again: %d failures\n", failures);
}

int main() {
    between_temporaries<<<1, 1>>>(0, 16);
    between_temporaries<<<1, 1>>>(500, 16);
    between_temporaries<<<1, 1>>>(500, 3000);
    // Every other block is freed and taken again.
    fill<<<MANY / 256, 256>>>(1, 500);
    for (int round = 0; round < 6; round++) {
        empty<<<MANY / 512, 256>>>(2);
        fill<<<MANY / 512, 256>>>(2, 500);
    }
    empty<<<MANY / 256, 256>>>(1);
    take_most<<<1, 1>>>();
    CK(cudaDeviceSynchronize());
}
