// The carry of an addition, one of whose operands is itself a sum that has wrapped. LLVM would merge
// the two additions, and count both carries. The host computes the same.
#include <cstdio>

using u64 = unsigned long long;
constexpr int RESULTS = 7;

__host__ __device__ void carries(const u64 *in, u64 *out) {
    u64 product = in[0] * in[1], other = in[2] * in[3];
    out[0] = product + unsigned(in[2]) < product ? 7 : product + unsigned(in[2]);
    out[1] = (long long)in[3] / (long long)other;
    unsigned a = in[0], b = in[1], sum = unsigned(in[2]) + unsigned(in[3]), low, middle, high;
#ifdef __CUDA_ARCH__
    asm("add.cc.u32 %0, %3, %4; addc.cc.u32 %1, %5, 0; addc.u32 %2, 0, 0;"
        : "=&r"(low), "=&r"(middle), "=r"(high) : "r"(a), "r"(b), "r"(sum));
#else
    low = a + b, middle = sum + (low < a), high = middle < sum;
#endif
    out[2] = u64(middle) << 32 | low;
    out[3] = high;

    // Here only the driver's compiler can tell that the other operand is zero.
    unsigned half = *(const unsigned short *)in, difference = unsigned(in[1]) - unsigned(in[3]), borrow;
    u64 wide = in[1] + in[3], total, last;
#ifdef __CUDA_ARCH__
    asm("{ .reg .b32 zero, x; shr.u32 zero, %4, 16; add.cc.u32 x, %2, %3; addc.cc.u32 x, %5, zero; addc.u32 %0, x, 0;"
        "sub.cc.u32 x, %2, %3; subc.cc.u32 x, %6, zero; subc.u32 %1, x, 0; }"
        : "=&r"(high), "=r"(borrow) : "r"(a), "r"(b), "r"(half), "r"(unsigned(in[0]) + unsigned(in[2])), "r"(difference));
    asm("add.cc.u64 %0, %2, %3; addc.u64 %1, 0, 0;" : "=&l"(total), "=l"(last) : "l"(wide), "l"(u64(a)));
#else
    sum = unsigned(in[0]) + unsigned(in[2]), middle = sum + (low < a), high = middle + (middle < sum);
    borrow = difference - (a < b) - (difference < (a < b));
    total = wide + a, last = total < wide;
#endif
    out[4] = high, out[5] = borrow, out[6] = total ^ last;
}

__global__ void run(const u64 *in, u64 *out) { carries(in + threadIdx.x, out + RESULTS * threadIdx.x); }

int main() {
    u64 *in, *out, expected[RESULTS];
    cudaMallocManaged(&in, 36 * sizeof *in);
    cudaMallocManaged(&out, 32 * RESULTS * sizeof *out);
    for (int i = 0; i < 36; i++) in[i] = 0x9e3779b97f4a7c15 * (i + 1) * (i + 3);
    run<<<1, 32>>>(in, out);
    printf("error %d, wrong", cudaDeviceSynchronize());
    for (int result = 0; result < RESULTS; result++) {
        int wrong = 0;
        for (int lane = 0; lane < 32; lane++) {
            carries(in + lane, expected);
            wrong += out[RESULTS * lane + result] != expected[result];
        }
        printf(" %d", wrong);
    }
    puts("");
}
