// What generated kernels are made of. Each operation has the GPU's instruction and the host's model.
#pragma once

#include <cmath>
#include <cstring>

#include "model.h"

#define INLINE __host__ __device__ __forceinline__
#define OUTLINE __host__ __device__ __noinline__

#ifdef __CUDA_ARCH__
#define EITHER(device, host) device
#else
#define EITHER(device, host) host
#endif

// Integer operations that are defined for all operands.
template <class T> INLINE bool can_divide(T a, T b) {
    return b != 0 && !(T(-1) < 0 && b == T(-1) && a == T(u64(1) << (8 * sizeof(T) - 1)));
}
template <class T> INLINE u64 quotient(T a, T b) { return can_divide(a, b) ? T(a / b) : a; }
template <class T> INLINE u64 modulo(T a, T b) { return can_divide(a, b) ? T(a % b) : a; }
template <class T> INLINE u64 shift_left(T a, T b) { return T(u64(a) << u32(b) % (8 * sizeof(T))); }
template <class T> INLINE u64 shift_right(T a, T b) { return T(a >> u32(b) % (8 * sizeof(T))); }
template <class T> INLINE u64 least(T a, T b) { return a < b ? a : b; }
template <class T> INLINE u64 is_less(T a, T b) { return a < b; }
INLINE u32 count_bits(u64 x) { return EITHER(__popcll(x), __builtin_popcountll(x)); }
INLINE u64 mix(u64 hash, u64 x) { return (hash ^ x ^ hash >> 29) * 0x9e3779b97f4a7c15; }

// Single-precision operations on bits, with and without flushing of denormals.
INLINE float number(u32 bits) { float x; memcpy(&x, &bits, 4); return x; }
INLINE u32 bits_of(float x) { u32 bits; memcpy(&bits, &x, 4); return x != x ? 0x7fffffff : bits; }
inline float flushed(float x) { return std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(0.f, x) : x; }
#define FLOAT_OPERATION(name, instruction, on_host) \
    INLINE u64 name(u32 left, u32 right) { \
        float a = number(left), b = number(right), c; \
        EITHER(asm(instruction " %0, %1, %2;" : "=f"(c) : "f"(a), "f"(b)), c = on_host); \
        return bits_of(c); \
    }
FLOAT_OPERATION(float_add, "add.rn.f32", a + b)
FLOAT_OPERATION(float_multiply, "mul.rn.f32", a * b)
FLOAT_OPERATION(float_divide, "div.rn.f32", a / b)
FLOAT_OPERATION(float_add_ftz, "add.rn.ftz.f32", flushed(flushed(a) + flushed(b)))
FLOAT_OPERATION(float_subtract_ftz, "sub.rn.ftz.f32", flushed(flushed(a) - flushed(b)))

// Syncs.
INLINE void sync_block() { EITHER(__syncthreads(), model::meet(model::BARRIER, ~u64(0), 0)); }
// Unlike `__syncthreads`, the lanes of a warp may reach this one at different places.
INLINE void sync_threads() { EITHER(__barrier_sync(0), model::meet(model::BARRIER, ~u64(0), 0)); }
INLINE void sync_warp(u32 mask) { EITHER(__syncwarp(mask), model::meet_in_warp(model::WARP, mask, 0)); }

inline u32 model_count(bool predicate) {
    const model::Thread &self = model::meet(model::BARRIER, ~u64(0), predicate);
    u32 count = 0;
    for (u32 id = 0; id < THREADS; id++) count += self.met >> id & self.got[id];
    return count;
}
INLINE u32 count_in_block(bool predicate) {
    return EITHER(__syncthreads_count(predicate), model_count(predicate));
}

inline u32 model_lanes_with(model::Kind kind, u32 mask, u64 given, u64 wanted) {
    model::Lanes lanes = model::meet_in_warp(kind, mask, given);
    u32 found = 0;
    for (u32 lane = 0; lane < LANES; lane++) found |= u32(lanes.got[lane] == wanted) << lane;
    return found & lanes.met;
}
INLINE u32 ballot(u32 mask, bool predicate) {
    return EITHER(__ballot_sync(mask, predicate), model_lanes_with(model::BALLOT, mask, predicate, 1));
}
INLINE u32 match(u32 mask, u32 x) {
    return EITHER(__match_any_sync(mask, x), model_lanes_with(model::MATCH, mask, x, x));
}
INLINE u32 shuffle(u32 mask, u32 x, u32 lane) {
    return EITHER(__shfl_sync(mask, x, lane), model::meet_in_warp(model::SHUFFLE, mask, x).got[lane]);
}
INLINE u32 butterfly(u32 x, u32 distance) {
    return EITHER(__shfl_xor_sync(FULL, x, distance),
                  model::meet_in_warp(model::BUTTERFLY, FULL, x).got[model::current % LANES ^ distance]);
}
inline u32 model_sum(u32 mask, u32 x) {
    u32 sum = 0;
    for (u64 given : model::meet_in_warp(model::SUM, mask, x).got) sum += given;
    return sum;
}
INLINE u32 warp_sum(u32 mask, u32 x) { return EITHER(__reduce_add_sync(mask, x), model_sum(mask, x)); }

// One of the lanes of `mask`, from `start` on.
INLINE u32 member(u32 mask, u32 start) {
    u64 twice = (u64(mask) << LANES | mask) >> start % LANES;
    return (start + EITHER(__ffsll(twice), __builtin_ffsll(twice)) - 1) % LANES;
}

// `mma.m16n8k16` of signed bytes, added to `c`.
INLINE void multiply_matrices(u32 (&c)[4], u32 a0, u32 a1, u32 b) {
#ifdef __CUDA_ARCH__
    asm volatile("mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
                 : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3]) : "r"(a0), "r"(a1), "r"(b));
#else
    model::Lanes rows = model::meet_in_warp(model::MATRIX, FULL, u64(a1) << 32 | a0);
    model::Lanes columns = model::meet_in_warp(model::MATRIX, FULL, b);
    u32 lane = model::current % LANES;
    for (u32 element = 0; element < 4; element++) {
        u32 row = lane / 4, column = lane % 4 * 2 + element % 2;
        for (u32 k = 0; k < 16; k++) {
            c[element] += i8(rows.got[4 * row + k / 4] >> (element / 2 * 32 + k % 4 * 8)) *
                          i8(columns.got[4 * column + k / 4] >> (k % 4 * 8));
        }
    }
#endif
}

// Atomics. On the host each lets the other threads run first.
template <class Change> inline u32 model_atomic(u32 *word, Change change) {
    model::yield();
    u32 old = *word;
    *word = change(old);
    return old;
}
#define ATOMIC(name, on_device, on_host) \
    INLINE u32 name(u32 *word, u32 x) { \
        return EITHER(on_device, model_atomic(word, [&](u32 old) { return on_host; })); \
    }
ATOMIC(atomic_add, atomicAdd(word, x), old + x)
ATOMIC(atomic_or, atomicOr(word, x), old | x)
ATOMIC(atomic_and, atomicAnd(word, x), old & x)
ATOMIC(atomic_max, atomicMax(word, x), old > x ? old : x)
ATOMIC(atomic_swap, atomicExch(word, x), x)
ATOMIC(atomic_claim, atomicCAS(word, 0, x), old ? old : x)
INLINE u32 peek(u32 *word) { return EITHER(*(volatile u32 *)word, atomic_or(word, 0)); }
INLINE void fence() { EITHER(__threadfence(), (void)0); }
INLINE void add_alone(u32 *word, u32 x) { fence(), *(volatile u32 *)word = peek(word) + x, fence(); }

// Runs `work` in a function of its own, which differs for each `N`.
template <int N, class Work> OUTLINE void in_function(Work work) {
    EITHER(asm volatile("// %0" ::"n"(N)), (void)0);
    work();
}
