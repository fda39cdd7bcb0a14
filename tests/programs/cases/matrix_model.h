// Matrix instructions, and models of them that use only shuffles. With small whole numbers the two
// agree exactly.
#pragma once

#include <cuda_fp16.h>

__device__ inline unsigned lane_id() {
    unsigned lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    return lane;
}

__device__ inline __half2 as_halves(unsigned bits) { return reinterpret_cast<__half2 &>(bits); }
__device__ inline unsigned as_word(__half2 halves) { return reinterpret_cast<unsigned &>(halves); }

struct Hardware {
    static __device__ void mma(int (&c)[4], unsigned a0, unsigned a1, unsigned b) {
        asm volatile("mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
                     : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3]) : "r"(a0), "r"(a1), "r"(b));
    }
    static __device__ void mma(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
        asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
                     : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3]) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
    }
    static __device__ void mma(unsigned (&c)[2], const unsigned (&a)[4], unsigned b0, unsigned b1) {
        asm volatile("mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%0,%1}, {%2,%3,%4,%5}, {%6,%7}, {%0,%1};"
                     : "+r"(c[0]), "+r"(c[1]) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
    }
    template <bool transposed> static __device__ void load(unsigned (&tiles)[4], const void *row) {
        const unsigned address = __cvta_generic_to_shared(row);
        if (transposed)
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                         : "=r"(tiles[0]), "=r"(tiles[1]), "=r"(tiles[2]), "=r"(tiles[3]) : "r"(address) : "memory");
        else
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                         : "=r"(tiles[0]), "=r"(tiles[1]), "=r"(tiles[2]), "=r"(tiles[3]) : "r"(address) : "memory");
    }
};

struct Model {
    // This lane's element, in column `side` of its two, of the product of two tiles.
    template <bool bytes> static __noinline__ __device__ int dot(unsigned a, unsigned b, int side) {
        int sum = 0;
#pragma unroll 1
        for (int word = 0; word < 4; word++) {
            const unsigned left = __shfl_sync(~0u, a, word, 4), right = __shfl_sync(~0u, b, lane_id() % 4 * 8 + side * 4 + word);
            const float2 x = __half22float2(as_halves(left)), y = __half22float2(as_halves(right));
            sum += bytes ? __dp4a(int(left), int(right), 0) : int(x.x * y.x + x.y * y.y);
        }
        return sum;
    }
    static __device__ void mma(int (&c)[4], unsigned a0, unsigned a1, unsigned b) {
        for (int i = 0; i < 4; i++) c[i] += dot<true>(i < 2 ? a0 : a1, b, i % 2);
    }
    static __device__ void mma(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
        for (int i = 0; i < 4; i++) c[i] += dot<false>(a[i / 2], b0, i % 2) + dot<false>(a[i / 2 + 2], b1, i % 2);
    }
    static __device__ void mma(unsigned (&c)[2], const unsigned (&a)[4], unsigned b0, unsigned b1) {
        float sums[4] = {};
        mma(sums, a, b0, b1);
        for (int i = 0; i < 2; i++) c[i] = as_word(as_halves(c[i]) + __floats2half2_rn(sums[2 * i], sums[2 * i + 1]));
    }
    template <bool transposed> static __device__ void load(unsigned (&tiles)[4], const void *row) {
        const unsigned group = lane_id() / 4, pair = lane_id() % 4 * 2;
        for (int tile = 0; tile < 4; tile++) {
            const auto at = [&](unsigned line, unsigned column) {
                return ((const unsigned short *)__shfl_sync(~0u, (size_t)row, tile * 8 + line))[column];
            };
            tiles[tile] = transposed ? at(pair, group) | at(pair + 1, group) << 16 : at(group, pair) | at(group, pair + 1) << 16;
        }
    }
};
