// Multiplies square matrices, a tile at a time through shared memory.
#include <cmath>

#include "check.h"

constexpr int TILE = 16;

__global__ void matrix_multiply(const float *a, const float *b, float *product, int n) {
    __shared__ float tile_a[TILE][TILE], tile_b[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y;
    int row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
    float sum = 0;
    for (int start = 0; start < n; start += TILE) {
        tile_a[y][x] = row < n && start + x < n ? a[row * n + start + x] : 0;
        tile_b[y][x] = start + y < n && column < n ? b[(start + y) * n + column] : 0;
        __syncthreads();
        for (int k = 0; k < TILE; k++) sum += tile_a[y][k] * tile_b[k][x];
        __syncthreads();
    }
    if (row < n && column < n) product[row * n + column] = sum;
}

int main() {
    const int n = 200, tiles = (n + TILE - 1) / TILE;
    auto a = generate(n * n, random_float), b = generate(n * n, random_float);
    DeviceBuffer<float> device_a(a), device_b(b), device_product(n * n);

    matrix_multiply<<<dim3(tiles, tiles), dim3(TILE, TILE)>>>(device_a.get(), device_b.get(), device_product.get(), n);
    CUDA(cudaGetLastError());

    auto product = device_product.read();
    for (int row = 0; row < n; row++) {
        for (int column = 0; column < n; column++) {
            double expected = 0;
            for (int k = 0; k < n; k++) expected += double(a[row * n + k]) * b[k * n + column];
            float got = product[row * n + column];
            EXPECT(fabs(got - expected) < 1e-4, "(%d, %d) is %g, not %g", row, column, got, expected);
        }
    }
    return passed("matrix_multiply");
}
