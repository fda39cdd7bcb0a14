// The memory of a generated kernel, and a `main` that compares the GPU's results with the model's.
#pragma once

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "primitives.h"

constexpr u32 WARPS = THREADS / LANES, LOCKS = 6;

// The block has one of these in global memory and one in shared memory.
struct Common {
    // Only its thread touches each cell.
    u32 cell[THREADS];
    u32 across_block[THREADS], across_warp[THREADS];
    // Each kind of lock has two words, and guards one sum.
    u32 lock[LOCKS][2], sum[LOCKS];
    u32 turn[2][WARPS], baton[2][WARPS];
};

struct Global {
    u32 input[THREADS];
    Common common;
    u64 result[THREADS];
};

struct Thread {
    u32 id;
    Global *global;
    Common *shared;
    u32 *spare;
    INLINE u32 lane() const { return id % LANES; }
    INLINE u32 warp() const { return id / LANES; }
};

struct Record {
    u8 tag;
    u64 wide;
    i16 halves[3];
    u32 word;
};

union Pun {
    u64 whole;
    u32 words[2];
    i16 halves[4];
    u8 bytes[8];
};

// Every generated function starts with these variables, and ends by hashing them.
#define VARIABLES \
    u8 v0 = seed; i8 v1 = seed >> 3; u16 v2 = seed >> 7; i16 v3 = t.id * 1021; \
    u32 v4 = t.global->input[t.id]; i32 v5 = seed >> 21; u64 v6 = seed; i64 v7 = given.wide; \
    u32 array[12], matrix[4] = {}; \
    for (u32 i = 0; i < 12; i++) array[i] = u32(seed >> i) + i; \
    Record record = given; \
    Pun pun = {seed * 77}
#define HASH \
    u64 hash = mix(mix(mix(mix(v0, v1), mix(v2, v3)), mix(mix(v4, v5), mix(v6, v7))), mix(pun.whole, *p)); \
    for (u32 word : array) hash = mix(hash, word); \
    for (u32 word : matrix) hash = mix(hash, word); \
    record.wide = mix(mix(record.wide, record.halves[2]), mix(hash, record.word + record.tag))

__device__ u32 spare_cells[THREADS];

template <class Kernel> INLINE void run_thread(Thread t) {
    for (u32 i = t.id; i < sizeof(Common) / 4; i += THREADS) ((u32 *)t.shared)[i] = 0;
    *t.spare = t.id;
    sync_block();
    Record first = {1, mix(t.id, 3), {2, 3, 4}, 5};
    u64 hash = Kernel::body(t, FULL, 0, mix(t.global->input[t.id], 1), first, t.spare).wide;
    sync_block();
    hash = mix(mix(hash, *t.spare), mix(t.shared->cell[t.id], t.shared->sum[t.id % LOCKS]));
    t.global->result[t.id] = hash;
    // No sync waits for a thread that has ended.
    if (Kernel::ENDS_EARLY && hash % 3 == 0) return;
    if (Kernel::ENDS_EARLY) t.global->result[t.id] += ballot(FULL, hash & 8);
}

template <class Kernel> __global__ void kernel(Global *global) {
    __shared__ Common shared;
    u32 id = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    run_thread<Kernel>({id, global, &shared, &spare_cells[id]});
}

template <class Kernel> bool agrees() {
    static Global expected, found, *on_device;
    static Common shared;
    static u32 spare[THREADS];
    expected = {};
    for (u32 i = 0; i < THREADS; i++) expected.input[i] = mix(Kernel::SEED, mix(i, 7)) >> 32;
    if (!on_device && cudaMalloc(&on_device, sizeof expected)) return false;
    if (cudaMemcpy(on_device, &expected, sizeof expected, cudaMemcpyDefault)) return false;
    kernel<Kernel><<<1, dim3(Kernel::WIDTH, Kernel::HEIGHT, THREADS / Kernel::WIDTH / Kernel::HEIGHT)>>>(on_device);
    if (cudaGetLastError()) return false;
    // The kernel is compiled by now, so this times only its run.
    alarm(30);
    if (cudaMemcpy(&found, on_device, sizeof found, cudaMemcpyDefault)) return false;
    alarm(0);
    model::run_block([](u32 id) { run_thread<Kernel>({id, &expected, &shared, &spare[id]}); });
    return !memcmp(&found, &expected, sizeof found);
}

// Prints a line for each kernel from the one that the argument numbers, and stops at a wrong one.
template <class... Kernels> int run_kernels(int argc, char **argv) {
    bool (*checks[])() = {agrees<Kernels>...};
    if (cudaDeviceSetLimit(cudaLimitStackSize, 8 << 10)) return 2;
    for (size_t index = argc > 1 ? atoi(argv[1]) : 0; index < sizeof...(Kernels); index++) {
        if (!checks[index]()) return 1;
        puts("right"), fflush(stdout);
    }
    return 0;
}
