// Runs kernels on one block of two warps, and prints a hash of what its threads give.
#pragma once

#include "common.h"

constexpr unsigned ALL = 0xffffffff, THREADS = 64;

// `words` is zeroed memory that the whole block may use, and `zero` is 0, which no compiler knows.
using Body = unsigned (*)(unsigned t, unsigned *words, unsigned zero);

template <Body body> __global__ void run(unsigned *results, unsigned *words, unsigned zero) {
    unsigned t = threadIdx.y * blockDim.x + threadIdx.x;
    results[t] = body(t, words, zero);
}

template <Body body> int show(const char *name, dim3 block = THREADS) {
    static unsigned *memory;
    unsigned results[THREADS], hash = 0;
    if (!memory) CK(cudaMalloc(&memory, 4096));
    CK(cudaMemset(memory, 0, 4096));
    run<body><<<1, block>>>(memory, memory + THREADS, 0);
    CK(cudaGetLastError());
    CK(cudaMemcpy(results, memory, sizeof results, cudaMemcpyDeviceToHost));
    for (unsigned result : results) hash = hash * 1000003 + result;
    printf("%s: %u %u %u, hash %08x\n", name, results[0], results[17], results[63], hash);
    return fflush(stdout);
}

#define BODY(name) __device__ unsigned name(unsigned t, unsigned *words, unsigned zero)
#define SHOW(name, ...) show<name>(#name, ##__VA_ARGS__)
