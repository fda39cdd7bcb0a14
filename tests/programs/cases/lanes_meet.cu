// Lanes that reach a sync by different paths. From sm_70 on it gathers all that it names.
#include "lanes.h"

__device__ unsigned swap_on_both_sides(bool side, unsigned t, unsigned *words) {
    if (side) {
        words[t] = 1;
        return __shfl_xor_sync(ALL, 100 + t, 1) * 3;
    }
    unsigned other = __shfl_xor_sync(ALL, 200 + t, 1);
    words[THREADS + t] = other;
    return other;
}

BODY(by_a_high_bit) { return swap_on_both_sides((t % 2 * 0x340 + zero) & 64, t, words); }
BODY(by_a_shuffled_value) { return swap_on_both_sides(__shfl_sync(ALL, t & 1, t ^ 2), t, words); }
BODY(by_a_local_array) {
    unsigned sides[40];
    for (unsigned i = 0; i < 40; i++) sides[i] = (t + i) & 1;
    return swap_on_both_sides(sides[zero], t, words);
}

// In a block that is 16 wide, a warp has two rows.
BODY(by_the_row) {
    if (threadIdx.y % 2) return __shfl_xor_sync(ALL, t + 1, 16);
    atomicAdd(words + t, __shfl_xor_sync(ALL, t + 50, 16));
    return words[t];
}

__device__ __noinline__ unsigned low(unsigned x) { return __shfl_xor_sync(ALL, x, 16) + 1000; }
__device__ __noinline__ unsigned high(unsigned x) { return __shfl_xor_sync(ALL, x * 2, 16) + 2000; }
BODY(in_two_functions) { return t & 16 ? high(t) : low(t); }

BODY(in_different_rounds) {
    unsigned votes = 0;
#pragma unroll 1
    for (unsigned round = 0; round < zero + 3; round++)
        if (round == t % 3) votes = __ballot_sync(ALL, t % 5);
    return votes;
}

__device__ __noinline__ unsigned at_depth(unsigned depth, unsigned x) {
    return depth ? at_depth(depth - 1, x + 1) * 3 + x : __reduce_add_sync(ALL, x);
}
BODY(at_different_depths) { return at_depth(t % 4, t); }

BODY(with_overlapping_masks) {
    unsigned lane = t % 32, a = 100 + t, b = 200 + t;
    if (lane < 16) {
        if (lane < 8) {
            while (atomicCAS(words, 0, 1));
            atomicExch(words, 0);
        }
        a = __shfl_sync(0xffff, a, 0);
    }
    if (lane >= 8) b = __shfl_sync(0xffffff00, b, 8);
    return a * 1000 + b;
}

BODY(at_two_barriers) {
    if (t % 2) {
        words[t] = t * 3;
        __barrier_sync(0);
        return words[(t + 33) % THREADS];
    }
    words[t] = t + 7;
    __barrier_sync(0);
    return words[(t + 35) % THREADS] * 2;
}

BODY(at_two_counted_barriers) {
    if (t % 3) {
        words[t] = t * 3;
        __barrier_sync_count(1, THREADS);
        return words[(t + 33) % THREADS];
    }
    words[t] = t + 7;
    __barrier_sync_count(1, THREADS);
    return words[(t + 35) % THREADS] * 2;
}

__device__ void multiply(int (&c)[4], unsigned a, unsigned b) {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
                 : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3]) : "r"(a), "r"(~a), "r"(b));
}

// WMMA runs even where no lane is active, so each warp must skip the other's side.
BODY(products_on_each_warps_side) {
    int c[4] = {}, d[4] = {1, 2, 3, 4};
    multiply(c, t * 0x1234567, t + 9), multiply(d, t * 0x1234567, t + 1);
    if ((t + zero) / 32) multiply(c, t * 0x1234567, t + 9), words[t] = 1;
    else multiply(d, t * 0x1234567, t + 1);
    multiply(c, t * 0x1234567, t + 9), multiply(d, t * 0x1234567, t + 1);
    return c[0] + c[3] * 3 + d[1] * 5 + d[2] * 7;
}

// Only one lane at a time can be where the product's result is used.
BODY(product_used_under_a_lock) {
    int c[4] = {};
#pragma unroll 1
    for (unsigned i = 0; i < zero + 2; i++) multiply(c, t * 0x1234567, t + i);
    while (atomicCAS(words, 0, 1));
    atomicAdd(words + 1, c[0] * t + c[3]);
    atomicExch(words, 0);
    __syncthreads();
    return words[1];
}

int main() {
    SHOW(by_a_high_bit), SHOW(by_a_shuffled_value), SHOW(by_a_local_array);
    SHOW(by_the_row, dim3(32, 2)), SHOW(by_the_row, dim3(16, 4));
    SHOW(in_two_functions), SHOW(in_different_rounds), SHOW(at_different_depths);
    SHOW(with_overlapping_masks), SHOW(at_two_barriers), SHOW(at_two_counted_barriers);
    SHOW(products_on_each_warps_side), SHOW(product_used_under_a_lock);
}
