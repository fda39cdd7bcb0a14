// Pipelines of cp.async. A copy may be late, but must be there once a wait has covered its group.
#include <cuda_pipeline.h>

#include <cuda/barrier>

#include "common.h"

constexpr int THREADS = 64, TILES = 7, WORDS = 4 * THREADS * TILES;
using Tile = uint4[THREADS];

__device__ void fetch(Tile &tile, const uint4 *in, int index, int zeros = 0) {
    __pipeline_memcpy_async(&tile[threadIdx.x], in + index * THREADS + threadIdx.x, 16, zeros);
}

__device__ unsigned mix(unsigned hash, const Tile &tile, int across = 37) {
    uint4 v = tile[threadIdx.x ^ across];
    return hash * 31 + v.x + 3 * v.y + 5 * v.z + 7 * v.w;
}

// The usual ring of stages, whose last groups are empty.
template <int STAGES> __global__ void ring(const uint4 *in, unsigned *out, int tiles) {
    __shared__ Tile stages[STAGES];
    unsigned hash = 0;
    for (int i = 0; i < STAGES - 1; i++) fetch(stages[i], in, i), __pipeline_commit();
    for (int i = 0; i < tiles; i++) {
        __pipeline_wait_prior(STAGES - 2);
        __syncthreads();
        if (i + STAGES - 1 < tiles) fetch(stages[(i + STAGES - 1) % STAGES], in, i + STAGES - 1);
        __pipeline_commit();
        hash = mix(hash, stages[i % STAGES]);
    }
    out[threadIdx.x] = hash;
}

// Lanes differ in what they copy, and in how many groups they commit.
__global__ void uneven(const uint4 *in, unsigned *out, int tiles) {
    __shared__ Tile first, second;
    unsigned hash = 0;
    first[threadIdx.x] = second[threadIdx.x] = {1, 2, 3, 4};
    for (int i = 0; i < tiles; i++) {
        if ((threadIdx.x + i) % 3) fetch(first, in, i);
        __pipeline_commit();
        if (threadIdx.x & 1 << i) fetch(second, in, tiles - 1 - i), __pipeline_commit(), __pipeline_wait_prior(1);
        else __pipeline_wait_prior(0);
        hash = mix(hash, first, 0);
        __pipeline_wait_prior(0);
        hash = mix(hash, second, 0);
        if (hash % 11 == 0) break;
    }
    out[threadIdx.x] = hash;
}

// A loop makes the copies, and each source is cut short at a different byte.
__global__ void ragged(const uint4 *in, unsigned *out, int tiles) {
    __shared__ Tile all[TILES];
    for (int i = 0; i < tiles; i++)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(unsigned(__cvta_generic_to_shared(&all[i][threadIdx.x]))),
                     "l"(in + i * THREADS + threadIdx.x), "r"((threadIdx.x + i) % 17));
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncthreads();
    unsigned hash = 0;
    for (int i = 0; i < tiles; i++) hash = mix(hash, all[i]);
    out[threadIdx.x] = hash;
}

__device__ __noinline__ void start(Tile &tile, const uint4 *in) { fetch(tile, in, 2), __pipeline_commit(); }
__device__ __noinline__ unsigned finish(const Tile &tile) { return __pipeline_wait_prior(0), mix(0, tile, 0); }

__global__ void across_calls(const uint4 *in, unsigned *out, int) {
    __shared__ Tile first, second;
    fetch(first, in, 1, 4), __pipeline_commit();
    unsigned hash = finish(first);
    start(second, in);
    __pipeline_wait_prior(0);
    out[threadIdx.x] = mix(hash, second, 0);
}

__global__ void by_barrier(const uint4 *in, unsigned *out, int tiles) {
    __shared__ Tile tile;
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::barrier<cuda::thread_scope_block> arrived;
    if (threadIdx.x == 0) init(&arrived, THREADS);
    unsigned hash = 0;
    for (int i = 0; i < tiles; i++) {
        __syncthreads();
        cuda::memcpy_async(&tile[threadIdx.x], in + i * THREADS + threadIdx.x, cuda::aligned_size_t<16>(16), arrived);
        arrived.arrive_and_wait();
        hash = mix(hash, tile);
    }
    out[threadIdx.x] = hash;
}

int main() {
    unsigned *in, *out;
    CK(cudaMallocManaged(&in, 4 * WORDS) || cudaMallocManaged(&out, 4 * THREADS));
    for (int i = 0; i < WORDS; i++) in[i] = i * 2654435761u + 12345;
    for (auto kernel : {ring<2>, ring<3>, ring<4>, uneven, ragged, across_calls, by_barrier}) {
        kernel<<<1, THREADS>>>((uint4 *)in, out, TILES);
        CK(cudaDeviceSynchronize());
        unsigned hash = 0;
        for (int i = 0; i < THREADS; i++) hash = hash * 33 + out[i];
        printf("%08x\n", hash);
    }
}
