// A matrix product whose sums are first used after an `if` that every lane skips. On CDNA, that short
// path leaves too few wait states after the MFMA unless we add them.
#include "common.h"

__device__ unsigned add_in_some_lanes(unsigned x) {
    unsigned members = __ballot_sync(~0u, x & 4);
    if (x & 4) x += __reduce_add_sync(members, x);
    return x;
}

__global__ void multiply(int *cells) {
    int sums[4] = {int(threadIdx.x), 1, 2, 3};
    unsigned x = add_in_some_lanes(cells[threadIdx.x]);
    asm volatile("mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
                 : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3]) : "r"(x), "r"(x ^ 5), "r"(x * 3));
    cells[threadIdx.x] = add_in_some_lanes(x) + sums[0] + sums[1] + sums[2] + sums[3];
}

int main() {
    int *cells;
    CK(cudaMallocManaged(&cells, 64 * sizeof *cells));
    for (int i = 0; i < 64; i++) cells[i] = i * 8 + i % 4;
    multiply<<<1, 64>>>(cells);
    CK(cudaDeviceSynchronize());
    printf("%d %d %d %d\n", cells[0], cells[21], cells[32], cells[63]);
}
