// The functions that the compiler rewrites. Three must keep NVIDIA's very bits. The exponentials rest
// on an approximate instruction, so singles may be 2 units off, and halves a hair over half of one.
#include <cuda_fp16.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "common.h"

constexpr int POINTS = 1 << 16, EXACT = 3;

// Every sign and exponent. The low bits put some just beside a half or a power of two.
__host__ __device__ unsigned pattern(unsigned i) {
    const unsigned low[] = {0, 1, 0x3ffff, i * 2654435761u >> 14};
    return i >> 2 << 18 | low[i & 3];
}
__host__ __device__ float exponent(int i) { return (i - POINTS / 2) * 0.0033f; }

__global__ void evaluate(unsigned *hashes, float4 *powers) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    float x = __uint_as_float(pattern(i));
    __half half = __ushort_as_half(i);
    double wide = __longlong_as_double(__double_as_longlong(x) - i / 4 % 2);
    double results[EXACT] = {roundf(x), round(wide), log1pf(x)};
    for (int kind = 0; kind < EXACT; kind++)
        atomicAdd(hashes + kind, isnan(results[kind]) ? i : (__double_as_longlong(results[kind]) * (2 * i + 1ull)) % 4294967291u);
    powers[i] = {expf(exponent(i)), exp10f(exponent(i) / 2), hexp(half), h2exp({half, -half}).y};
}

bool is_close(float found, double exact) {
    if (std::isinf(float(exact))) return std::isinf(found);
    return fabs(found - exact) <= 2 * ldexp(1, std::max(ilogb(exact), -126) - 23);
}

bool is_close_half(float found, double exact) {
    if (std::isnan(exact)) return std::isnan(found);
    return found == float(__double2half(exact * (1 - 0x1p-22))) || found == float(__double2half(exact * (1 + 0x1p-22)));
}

int main() {
    unsigned *hashes;
    float4 *powers;
    CK(cudaMallocManaged(&hashes, 4 * EXACT) || cudaMallocManaged(&powers, 16 * POINTS));
    memset(hashes, 0, 4 * EXACT);
    evaluate<<<POINTS / 256, 256>>>(hashes, powers);
    CK(cudaDeviceSynchronize());
    printf("roundf %08x\nround %08x\nlog1pf %08x\n", hashes[0], hashes[1], hashes[2]);
    int wrong[4] = {};
    for (int i = 0; i < POINTS; i++) {
        double half = float(__half(__half_raw{(unsigned short)i}));
        wrong[0] += !is_close(powers[i].x, exp(double(exponent(i))));
        wrong[1] += !is_close(powers[i].y, pow(10.0, exponent(i) / 2));
        wrong[2] += !is_close_half(powers[i].z, exp(half));
        wrong[3] += !is_close_half(powers[i].w, exp(-half));
    }
    printf("wrong: expf %d, exp10f %d, hexp %d, h2exp %d\n", wrong[0], wrong[1], wrong[2], wrong[3]);
}
