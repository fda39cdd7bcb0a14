// Sums integers: within warps by shuffles, within blocks through shared memory, then in a second pass.
#include <numeric>

#include "check.h"

__device__ long long warp_sum(long long value) {
    for (int offset = warpSize / 2; offset > 0; offset /= 2) value += __shfl_down_sync(~0u, value, offset);
    return value;
}

template <typename T> __global__ void block_sums(const T *values, long long *sums, int n) {
    __shared__ long long warp_sums[32];
    int lane = threadIdx.x % warpSize, warp = threadIdx.x / warpSize;
    long long sum = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) sum += values[i];
    sum = warp_sum(sum);
    if (lane == 0) warp_sums[warp] = sum;
    __syncthreads();
    if (warp == 0) {
        sum = warp_sum(lane < blockDim.x / warpSize ? warp_sums[lane] : 0);
        if (lane == 0) sums[blockIdx.x] = sum;
    }
}

int main() {
    const int n = 300007, blocks = 100;
    auto values = generate(n, [] { return int(random_bits()); });
    DeviceBuffer<int> device_values(values);
    DeviceBuffer<long long> partial(blocks), total(1);

    block_sums<<<blocks, 256>>>(device_values.get(), partial.get(), n);
    block_sums<<<1, 1024>>>(partial.get(), total.get(), blocks);
    CUDA(cudaGetLastError());

    long long got = total.read()[0], expected = std::accumulate(values.begin(), values.end(), 0ll);
    EXPECT(got == expected, "the sum is %lld, not %lld", got, expected);
    return passed("shuffle_reduction");
}
