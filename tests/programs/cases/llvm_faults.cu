// Valid code that some version of LLVM compiles wrongly.
#include <cstdio>

// Bytes of sign, from shifts and from narrow types, that are merged with other bytes.
__global__ void sign_bytes(const int *in, unsigned *out) {
    int x = in[threadIdx.x], y = in[threadIdx.x + 1];
    long long wide = ((const long long *)in)[threadIdx.x];
    unsigned s = (short)(wide >> 32);
    out += 6 * threadIdx.x;
    out[0] = x >> 24 | y << 8;
    out[1] = x >> 16 | y << 16;
    out[2] = y >> 8 | x << 24;
    out[3] = (signed char)(y >> 24) | x << 8;
    out[4] = (s >> 16 & 0xff) | s >> 8 << 24 | (y & 0xffff00);
    out[5] = (wide >> 48 | wide << 16) >> 8;
}

// Products of 24-bit factors, whose masks must not be lost.
__global__ void masked_factors(const unsigned *in, unsigned *out) {
    unsigned a = in[threadIdx.x], b = in[threadIdx.x + 1], c = in[threadIdx.x + 2];
    out += 6 * threadIdx.x;
    out[0] = ((unsigned long long)(a & 0xffffff) * (b & 0xffffff) + c) >> 24;
    out[1] = ((unsigned long long)((c & 0xffff) << 8) * 1000 + a) >> 20;
    out[2] = ((long long)(int(b << 8) >> 8) * (int(c << 8) >> 8) + a) >> 24;
}

// The PTX adds 4 to an address that lies just below the shared window.
__device__ __noinline__ int pair(const int *cells, int index) { return cells[index + 1] + cells[index + 2]; }
__device__ __noinline__ int total(const int *cell, const int *end) {
    int sum = 0;
    while (cell < end) sum += *cell++;
    return sum;
}
__global__ void below_the_window(const int *in, unsigned *out, int index, int count) {
    __shared__ int cells[4];
    cells[threadIdx.x] = threadIdx.x + 1;
    __syncthreads();
    out[6 * threadIdx.x + 3] = pair(cells, index) + total(cells, cells + count) + pair(in, index) + total(in, in + count);
}

// The kernel mostly flushes denormals, and LLVM could make a minimum of its selection.
__global__ void denormals(unsigned *out, float tiny, float other) {
    asm("{.reg .pred p; setp.lt.f32 p, %1, 1.0; selp.f32 %0, %1, 1.0, p;}" : "=f"(((float *)out)[4]) : "f"(tiny));
    asm("{.reg .f32 t; mov.f32 t, 1.0; neg.f32 t, t; mul.ftz.f32 %0, %1, t;}" : "=f"(((float *)out)[5]) : "f"(tiny));
    for (int i = 0; i < 6; i++) asm("fma.rn.ftz.f32 %0, %0, %0, %0;" : "+f"(other));
    ((float *)out)[10] = other;
}

// The only stores that the barrier must wait for come round the loop's back edge.
__global__ void barrier_at_loop_top(volatile unsigned *out, int rounds) {
    __shared__ unsigned cells[2][64];
    unsigned sum = out[threadIdx.x];
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
        __syncthreads();
        if (round) sum += cells[round & 1][63 - threadIdx.x];
        cells[~round & 1][threadIdx.x] = sum + threadIdx.x;
    }
    out[threadIdx.x] = sum;
}

void print(const unsigned *out) {
    printf("error %d\n", cudaDeviceSynchronize());
    for (int i = 0; i < 24; i++) printf("%08x%c", out[i], i % 6 == 5 ? '\n' : ' ');
}

int main() {
    int *in;
    unsigned *out;
    cudaMallocManaged(&in, 32);
    cudaMallocManaged(&out, 256);
    for (int i = 0; i < 8; i++) in[i] = 0x8193a5c7u * (i + 1);
    sign_bytes<<<1, 4>>>(in, out);
    print(out);
    masked_factors<<<1, 4>>>((unsigned *)in, out);
    below_the_window<<<1, 4>>>(in, out, -1, 3);
    denormals<<<1, 1>>>(out, 7e-45f, 0);
    print(out);
    for (int i = 0; i < 64; i++) out[i] = i * i;
    barrier_at_loop_top<<<1, 64>>>(out, 9);
    int error = cudaDeviceSynchronize();
    printf("%d %u %u\n", error, out[0], out[63]);
}
