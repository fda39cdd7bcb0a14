// Counts bytes with atomics, first in shared memory and then in a device variable.
#include "check.h"

constexpr int BINS = 256;

__device__ unsigned counts[BINS];

__global__ void histogram(const unsigned char *bytes, int n) {
    __shared__ unsigned block_counts[BINS];
    for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x) block_counts[bin] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        atomicAdd(&block_counts[bytes[i]], 1);
    }
    __syncthreads();
    for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x) atomicAdd(&counts[bin], block_counts[bin]);
}

int main() {
    const int n = 500009;
    // Skewed, so that lanes of a warp collide.
    auto bytes = generate(n, [] { return (unsigned char)(random_bits() & random_bits()); });
    DeviceBuffer<unsigned char> device_bytes(bytes);

    histogram<<<64, 192>>>(device_bytes.get(), n);
    CUDA(cudaGetLastError());

    unsigned got[BINS], expected[BINS] = {};
    CUDA(cudaMemcpyFromSymbol(got, counts, sizeof got));
    for (auto byte : bytes) expected[byte]++;
    for (int bin = 0; bin < BINS; bin++) {
        EXPECT(got[bin] == expected[bin], "bin %d is %u, not %u", bin, got[bin], expected[bin]);
    }
    return passed("histogram");
}
