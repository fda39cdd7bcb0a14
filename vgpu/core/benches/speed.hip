// Each algorithm twice: as a kernel for workgroups of 256, and as plain C for the host. Both read `a` and `b`, which
// hold 2^20 floats in [0, 1), and write to `out`, which is as long and starts as zeros.

#ifdef __HIP__
#define SHARED __device__ static inline
#define GPU(name, groups, ...)                                                                                   \
    __device__ unsigned name##_groups = groups;                                                                  \
    extern "C" __global__ __launch_bounds__(256) void name(const float *__restrict__ a, const float *__restrict__ b, \
                                                           float *__restrict__ out) {                            \
        unsigned t = __builtin_amdgcn_workitem_id_x(), g = __builtin_amdgcn_workgroup_id_x(), i = g * 256 + t;   \
        __VA_ARGS__                                                                                              \
    }
#define CPU(name, ...)
#else
#include <math.h>
#define SHARED static inline
#define GPU(name, groups, ...)
#define CPU(name, ...) extern "C" void name(const float *a, const float *b, float *out) { __VA_ARGS__ }
#define rsqrtf(x) (1 / sqrtf(x))
#endif
#define FOR(index, count) for (unsigned index = 0; index < (count); index++)
// For algorithms whose work-items do not cooperate.
#define BOTH(name, items, ...) GPU(name, (items) / 256, __VA_ARGS__) CPU(name, FOR(i, items) { __VA_ARGS__ })

const unsigned N = 1 << 20;

BOTH(saxpy, N, out[i] = 2.5f * a[i] + b[i];)

BOTH(stencil, N,
    if (i >= 1024 && i < N - 1024) out[i] = 0.5f * a[i] + 0.125f * (a[i - 1] + a[i + 1] + a[i - 1024] + a[i + 1024]);)

BOTH(n_body, 1024,
    float x = a[4 * i], y = a[4 * i + 1], z = a[4 * i + 2], fx = 0, fy = 0, fz = 0;
    FOR(j, 1024) {
        float dx = a[4 * j] - x, dy = a[4 * j + 1] - y, dz = a[4 * j + 2] - z;
        float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f), pull = a[4 * j + 3] * inverse * inverse * inverse;
        fx += dx * pull, fy += dy * pull, fz += dz * pull;
    }
    out[3 * i] = fx, out[3 * i + 1] = fy, out[3 * i + 2] = fz;)

SHARED unsigned mix(unsigned x) {
    x = (x ^ x >> 16) * 0x85ebca6b;
    x = (x ^ x >> 13) * 0xc2b2ae35;
    return x ^ x >> 16;
}

BOTH(hashing, 1 << 15,
    unsigned state = i, sum = 0;
    FOR(round, 32) state = mix(state + round), sum += state << 7 | state >> 25;
    out[i] = sum >> 8;)

BOTH(monte_carlo, 1 << 14,
    float sum = 0;
    FOR(path, 32) sum += fmaxf(100 * expf(mix(i * 32 + path) * 0x1p-32f - 0.5f) - 100, 0);
    out[i] = sum;)

BOTH(doubles, 1 << 14,
    double x = a[i], sum = 0;
    FOR(term, 64) sum = sum * 0.5 + x / (term + 1.5), x = x * 0.99 + 0.01;
    out[i] = sum;)

BOTH(mandelbrot, 1 << 15,
    float cx = i % 256 / 100.f - 2, cy = i / 256 / 100.f, x = 0, y = 0;
    unsigned steps = 0;
    for (; steps < 100 && x * x + y * y < 4; steps++) {
        float next = x * x - y * y + cx;
        y = 2 * x * y + cy, x = next;
    }
    out[i] = steps;)

GPU(tiled_gemm, 144,
    __shared__ float left[16][16], right[16][16];
    unsigned x = t % 16, y = t / 16, column = g % 12 * 16 + x, row = g / 12 * 16 + y;
    float sum = 0;
    FOR(tile, 12) {
        left[y][x] = a[row * 192 + tile * 16 + x], right[y][x] = b[(tile * 16 + y) * 192 + column];
        __syncthreads();
        FOR(k, 16) sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    out[row * 192 + column] = sum;)
CPU(tiled_gemm, FOR(row, 192) FOR(k, 192) FOR(column, 192) out[row * 192 + column] += a[row * 192 + k] * b[k * 192 + column];)

GPU(matrix_core_gemm, 18,
    typedef _Float16 Halves __attribute__((ext_vector_type(16)));
    typedef float Floats __attribute__((ext_vector_type(8)));
    unsigned row = i / 32 / 12 * 16, column = i / 32 % 12 * 16;
    Floats sums = {};
    FOR(tile, 12) {
        Halves left, right;
        FOR(k, 16) left[k] = a[(row + t % 16) * 192 + tile * 16 + k], right[k] = b[(column + t % 16) * 192 + tile * 16 + k];
        sums = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(left, right, sums);
    }
    FOR(r, 8) out[(row + 2 * r + t % 32 / 16) * 192 + column + t % 16] = sums[r];)
CPU(matrix_core_gemm, FOR(row, 192) FOR(column, 192) {
    float sum = 0;
    FOR(k, 192) sum += a[row * 192 + k] * b[column * 192 + k];
    out[row * 192 + column] = sum;
})

#ifdef __HIP__
SHARED float wave_sum(float value) {
    for (int distance = 16; distance; distance /= 2) value += __shfl_xor(value, distance);
    return value;
}
#endif

GPU(reduction, 256,
    __shared__ float sums[8];
    float sum = 0;
    FOR(step, 16) sum += a[g * 4096 + step * 256 + t];
    sum = wave_sum(sum);
    if (t % 32 == 0) sums[t / 32] = sum;
    __syncthreads();
    if (t == 0) FOR(wave, 8) out[g] += sums[wave];)
CPU(reduction, FOR(g, 256) {
    float sum = 0;
    FOR(index, 4096) sum += a[g * 4096 + index];
    out[g] = sum;
})

GPU(scan, 1024,
    __shared__ float totals[8];
    float values[4], sum = 0;
    FOR(k, 4) values[k] = sum += a[4 * i + k];
    for (int distance = 1; distance < 32; distance *= 2) {
        float other = __shfl_up(sum, distance);
        if (t % 32 >= distance) sum += other;
    }
    if (t % 32 == 31) totals[t / 32] = sum;
    __syncthreads();
    sum -= values[3];
    FOR(wave, t / 32) sum += totals[wave];
    FOR(k, 4) out[4 * i + k] = sum + values[k];)
CPU(scan, FOR(g, 1024) {
    float sum = 0;
    FOR(index, 1024) out[g * 1024 + index] = sum += a[g * 1024 + index];
})

GPU(softmax, 256,
    float values[8], sum = 0;
    FOR(k, 8) sum += values[k] = expf(a[i / 32 * 256 + k * 32 + t % 32]);
    sum = wave_sum(sum);
    FOR(k, 8) out[i / 32 * 256 + k * 32 + t % 32] = values[k] / sum;)
CPU(softmax, FOR(row, 2048) {
    float sum = 0;
    FOR(k, 256) sum += out[row * 256 + k] = expf(a[row * 256 + k]);
    FOR(k, 256) out[row * 256 + k] /= sum;
})

GPU(quantised_dot, 128,
    int sum = 0;
    FOR(k, 32) {
        unsigned at = i / 32 * 1024 + k * 32 + t % 32;
        sum = __builtin_amdgcn_sudot4(true, ((const int *)a)[at], true, ((const int *)b)[at], sum, false);
    }
    out[i / 32] = wave_sum(sum);)
CPU(quantised_dot, FOR(row, 1024) {
    int sum = 0;
    FOR(k, 4096) sum += ((const signed char *)a)[row * 4096 + k] * ((const signed char *)b)[row * 4096 + k];
    out[row] = sum;
})

GPU(histogram, 64,
    __shared__ unsigned bins[256];
    bins[t] = 0;
    __syncthreads();
    FOR(step, 64) atomicAdd(&bins[(unsigned)(a[step * 16384 + i] * 256)], 1);
    __syncthreads();
    atomicAdd(&out[t], (float)bins[t]);)
CPU(histogram,
    unsigned bins[256] = {};
    FOR(index, N) bins[(unsigned)(a[index] * 256)]++;
    FOR(bin, 256) out[bin] = bins[bin];)

GPU(transpose, 1024,
    __shared__ float tile[32][33];
    unsigned x = t % 32, row = g / 32 * 32, column = g % 32 * 32;
    FOR(k, 4) tile[k * 8 + t / 32][x] = a[(row + k * 8 + t / 32) * 1024 + column + x];
    __syncthreads();
    FOR(k, 4) out[(column + k * 8 + t / 32) * 1024 + row + x] = tile[x][k * 8 + t / 32];)
CPU(transpose, FOR(g, 1024) FOR(y, 32) FOR(x, 32) {
    unsigned row = g / 32 * 32 + y, column = g % 32 * 32 + x;
    out[column * 1024 + row] = a[row * 1024 + column];
})
