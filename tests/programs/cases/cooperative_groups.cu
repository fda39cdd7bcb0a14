// Tiles, coalesced groups, asynchronous copies, and a barrier across the whole grid.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

#include "common.h"

namespace cg = cooperative_groups;

constexpr int BLOCKS = 4, THREADS = 128, COUNT = BLOCKS * THREADS;

__global__ void k(unsigned *values) {
    __shared__ unsigned staged[THREADS];
    auto grid = cg::this_grid();
    auto block = cg::this_thread_block();
    unsigned value = grid.thread_rank() * 2654435761u;
    for (int round = 0; round < 3; round++) {
        value += cg::reduce(cg::tiled_partition<8>(block), value, cg::plus<unsigned>());
        value ^= cg::inclusive_scan(cg::tiled_partition<32>(block), value);
        value += cg::reduce(cg::tiled_partition<64>(block), value, cg::greater<unsigned>());
        auto part = cg::labeled_partition(cg::tiled_partition<32>(block), value % 3);
        value += part.size() * 100 + part.thread_rank() + part.shfl(value, 0);
        values[grid.thread_rank()] = value;
        grid.sync();
        cg::memcpy_async(block, staged, values + (blockIdx.x + 1) % BLOCKS * THREADS, sizeof staged);
        cg::wait(block);
        value += 3 * staged[THREADS - 1 - threadIdx.x];
        grid.sync();
    }
    values[grid.thread_rank()] = value;
}

int main() {
    unsigned *values, host[COUNT];
    CK(cudaMalloc(&values, sizeof host));
    void *parameters[] = {&values};
    CK(cudaLaunchCooperativeKernel((void *)k, BLOCKS, THREADS, parameters));
    CK(cudaMemcpy(host, values, sizeof host, cudaMemcpyDeviceToHost));
    for (int block = 0; block < BLOCKS; block++) {
        unsigned hash = 0;
        for (int i = 0; i < THREADS; i++) hash = hash * 31 + host[block * THREADS + i];
        printf("block %d: %08x\n", block, hash);
    }
}
