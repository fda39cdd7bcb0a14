// The gravitational pull on each of many bodies, with positions staged through shared memory.
#include <cmath>

#include "check.h"

constexpr int BLOCK = 128;
constexpr float SOFTENING = 0.01f;

// A body is its position and, in w, its mass.
__global__ void nbody(const float4 *bodies, float4 *accelerations, int n) {
    __shared__ float4 tile[BLOCK];
    int i = blockIdx.x * BLOCK + threadIdx.x;
    float4 own = bodies[i];
    float x = 0, y = 0, z = 0;
    for (int start = 0; start < n; start += BLOCK) {
        tile[threadIdx.x] = bodies[start + threadIdx.x];
        __syncthreads();
        for (int j = 0; j < BLOCK; j++) {
            float4 other = tile[j];
            float dx = other.x - own.x, dy = other.y - own.y, dz = other.z - own.z;
            float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + SOFTENING);
            float pull = other.w * inverse * inverse * inverse;
            x += dx * pull;
            y += dy * pull;
            z += dz * pull;
        }
        __syncthreads();
    }
    accelerations[i] = make_float4(x, y, z, 0);
}

int main() {
    const int n = 1024;
    auto bodies = generate(n, [] { return float4{random_float(), random_float(), random_float(), 1.5f + random_float()}; });
    DeviceBuffer<float4> device_bodies(bodies), device_accelerations(n);

    nbody<<<n / BLOCK, BLOCK>>>(device_bodies.get(), device_accelerations.get(), n);
    CUDA(cudaGetLastError());

    auto accelerations = device_accelerations.read();
    for (int i = 0; i < n; i++) {
        double x = 0, y = 0, z = 0, magnitude = 0;
        for (float4 other : bodies) {
            double dx = other.x - bodies[i].x, dy = other.y - bodies[i].y, dz = other.z - bodies[i].z;
            double squared = dx * dx + dy * dy + dz * dz + SOFTENING, pull = other.w * pow(squared, -1.5);
            x += dx * pull;
            y += dy * pull;
            z += dz * pull;
            magnitude += other.w / squared;
        }
        float4 got = accelerations[i];
        double error = fabs(got.x - x) + fabs(got.y - y) + fabs(got.z - z);
        EXPECT(error < 1e-5 * magnitude, "body %d is off by %g in %g", i, error, magnitude);
    }
    return passed("nbody");
}
