// CUDA's math library is PTX built on exact and approximate instructions; its results must be
// close to the host's.
#include <cmath>

#include "common.h"

#define FUNCTIONS(F) F(sin) F(cos) F(tan) F(asin) F(atan) F(exp) F(expm1) F(log) F(log1p) F(cbrt) F(erf) F(tanh) F(lgamma) F(sqrt)
#define COUNT(name) +1
constexpr int KINDS = 0 FUNCTIONS(COUNT), POINTS = 256;

__host__ __device__ float point(int i) { return ldexpf(1 + i % 16 / 16.0f, i / 16 - 10); }

template <typename T> __global__ void k(T *out) {
    T x = point(threadIdx.x);
    out += threadIdx.x * KINDS;
#define STORE(name) *out++ = name(x);
    FUNCTIONS(STORE)
}

template <typename T> int check(double tolerance) {
    T *out;
    CK(cudaMallocManaged(&out, KINDS * POINTS * sizeof(T)));
    k<<<1, POINTS>>>(out);
    CK(cudaDeviceSynchronize());
    int kind = 0;
#define COMPARE(name) {                                                                              \
        int wrong = 0;                                                                               \
        for (int i = 0; i < POINTS; i++) {                                                           \
            double got = out[i * KINDS + kind], want = name(double(point(i)));                       \
            wrong += !(got == want || fabs(got - want) <= tolerance * fabs(want) || (got != got && want != want)); \
        }                                                                                            \
        printf("%s %zu: %d wrong\n", #name, sizeof(T), wrong);                                       \
        kind++;                                                                                      \
    }
    FUNCTIONS(COMPARE)
    return 0;
}

int main() {
    check<float>(2e-6);
    check<double>(4e-15);
}
