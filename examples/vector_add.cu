// Adds two vectors whose length is no multiple of the block size.
#include "check.h"

__global__ void vector_add(const float *a, const float *b, float *sum, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) sum[i] = a[i] + b[i];
}

int main() {
    const int n = 100003, block = 256;
    auto a = generate(n, random_float), b = generate(n, random_float);
    DeviceBuffer<float> device_a(a), device_b(b), device_sum(n);

    vector_add<<<(n + block - 1) / block, block>>>(device_a.get(), device_b.get(), device_sum.get(), n);
    CUDA(cudaGetLastError());

    auto sum = device_sum.read();
    for (int i = 0; i < n; i++) EXPECT(sum[i] == a[i] + b[i], "sum[%d] is %g", i, sum[i]);
    return passed("vector_add");
}
