// Neighbouring warps that go different ways, and wait for each other. On a GPU with waves of 64 they
// may share a wave, and in a block of more than 512 threads they must.
#include "common.h"

constexpr unsigned ALL = 0xffffffff, MOST = 1024;

using Body = unsigned (*)(unsigned t, unsigned threads, volatile unsigned *cells);
#define BODY(name) __device__ unsigned name(unsigned t, unsigned threads, volatile unsigned *cells)

// Each warp's results must come from its own half of the wave.
BODY(own_lanes) {
    unsigned x = t * t + 1, sum = __ballot_sync(ALL, x % 3) + __match_any_sync(ALL, x % 5);
    for (int distance : {1, 2, 4, 7, 8, 15, 16, 21}) sum = sum * 3 + __shfl_xor_sync(ALL, x, distance);
    sum += __shfl_sync(ALL, x, 9) + __shfl_sync(ALL, x, t + 40) + __shfl_sync(ALL, x, 2, 8);
    sum += __shfl_up_sync(ALL, x, 3) * 5 + __shfl_down_sync(ALL, x, 17) + __reduce_add_sync(ALL, x);
    if (t / 32 % 2) sum += __reduce_max_sync(ALL, sum) + __all_sync(ALL, t > 40);
    return sum + __syncthreads_count(x % 7 == 3);
}

BODY(barrier_on_both_sides) {
    if (t / 32 % 2) {
        cells[t] = t * 3;
        asm volatile("barrier.sync 0;" ::: "memory");
        return cells[t - 32] + threadIdx.x + 100 * threadIdx.y + 10000 * threadIdx.z;
    }
    cells[t] = __shfl_xor_sync(ALL, t, 1) + blockDim.x + blockDim.y * blockDim.z;
    asm volatile("barrier.sync 0;" ::: "memory");
    return cells[(t + 32) % threads] + 1;
}

// A warp that has ended is not waited for, and what it wrote is seen.
BODY(warps_leave_one_by_one) {
    unsigned sum = 0;
    for (unsigned round = 0; round <= t / 32 % 3; round++) {
        cells[round % 2 * MOST + t] = t + round;
        __syncthreads();
        sum += cells[round % 2 * MOST + (t + 33) % threads];
    }
    return sum;
}

// Every warp waits for the next one, so the last goes first.
BODY(flag_from_the_next_warp) {
    unsigned got = 7;
    if (t + 32 < threads) {
        while (!(got = cells[t + 32])) {}
    }
    got = __shfl_xor_sync(ALL, got, 3) * 3 + t;
    cells[t] = got | 1;
    return got;
}

BODY(lock_for_each_warp) {
    if (t % 32 == 0) {
        while (atomicCAS((unsigned *)cells, 0, 1)) {}
        cells[1] = cells[1] + t;
        __threadfence_block();
        atomicExch((unsigned *)cells, 0);
    }
    __syncthreads();
    return cells[1];
}

BODY(producer_and_consumer) {
    unsigned sum = 0;
    for (unsigned round = 0; round < 3 && t < 64; round++) {
        if (t < 32) {
            cells[t] = t * round + 1;
            asm volatile("barrier.arrive 1, 64; barrier.sync 2, 64;" ::: "memory");
        } else {
            asm volatile("barrier.sync 1, 64;" ::: "memory");
            sum = sum * 5 + cells[63 - t];
            asm volatile("barrier.arrive 2, 64;" ::: "memory");
        }
    }
    return sum;
}

// The other warp's sums are in the same registers, and must stay as they are.
BODY(one_warp_multiplies) {
    int sums[4] = {int(t), 1, 2, 3};
    float floats[4] = {float(t), 1, 2, 3};
    for (unsigned round = 0; round < t / 32 % 3; round++) {
        unsigned a = t * 0x01030507 + round, b = t * 0x11223344, small = 0x3c004000 + (t % 4 << 9);
        asm volatile("mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
                     : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3]) : "r"(a), "r"(~a), "r"(b));
        asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%5}, {%0,%1,%2,%3};"
                     : "+f"(floats[0]), "+f"(floats[1]), "+f"(floats[2]), "+f"(floats[3])
                     : "r"(small), "r"(small + (t % 3 << 26)));
    }
    unsigned hash = 0;
    for (int i = 0; i < 4; i++) hash = (hash * 31 + sums[i]) * 31 + __float_as_uint(floats[i]);
    return hash;
}

template <Body body> __global__ void __launch_bounds__(MOST) run(unsigned *results) {
    __shared__ unsigned cells[2 * MOST];
    unsigned t = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    unsigned threads = blockDim.x * blockDim.y * blockDim.z;
    cells[t] = cells[MOST + t] = 0;
    __syncthreads();
    results[blockIdx.x * MOST + t] = body(t, threads, cells);
}

template <Body body> int show(const char *name, unsigned *memory) {
    printf("%s:", name);
    for (dim3 block : {dim3(64), dim3(96), dim3(8, 6, 4), dim3(512), dim3(17, 32), dim3(MOST)}) {
        unsigned results[2 * MOST], hash = 0;
        CK(cudaMemset(memory, 0, sizeof results));
        run<body><<<2, block>>>(memory);
        CK(cudaGetLastError());
        CK(cudaMemcpy(results, memory, sizeof results, cudaMemcpyDeviceToHost));
        for (unsigned result : results) hash = hash * 1000003 + result;
        printf(" %08x", hash);
    }
    return puts("") < 0 || fflush(stdout);
}

#define SHOW(name) show<name>(#name, memory)

int main() {
    unsigned *memory;
    CK(cudaMalloc(&memory, 2 * MOST * sizeof *memory));
    return SHOW(own_lanes) || SHOW(barrier_on_both_sides) || SHOW(warps_leave_one_by_one) ||
           SHOW(flag_from_the_next_warp) || SHOW(lock_for_each_warp) || SHOW(producer_and_consumer) ||
           SHOW(one_warp_multiplies);
}
