// Blocks that fill the whole device say which multiprocessor they are on.
#include <cooperative_groups.h>

#include <algorithm>
#include <vector>

#include "common.h"

__global__ void report(uint2 *places) {
    uint2 place;
    asm volatile("mov.u32 %0, %%smid; mov.u32 %1, %%nsmid;" : "=r"(place.x), "=r"(place.y));
    if (threadIdx.x == 0) places[blockIdx.x] = place;
    cooperative_groups::this_grid().sync();
}

int main() {
    const int shared_bytes = 40 << 10;
    int count, each;
    uint2 *places;
    CK(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, 0));
    CK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, report, 32, shared_bytes));
    CK(cudaMallocManaged(&places, count * each * sizeof *places));
    void *arguments[] = {&places};
    CK(cudaLaunchCooperativeKernel((void *)report, count * each, 32, arguments, shared_bytes));
    CK(cudaDeviceSynchronize());
    std::vector<int> blocks(count);
    for (int i = 0; i < count * each; i++) blocks.at(places[i].x)++;
    printf("%%nsmid is the number of multiprocessors: %d\n", int(places[0].y) == count);
    printf("each has as many blocks as it holds: %d\n", std::count(blocks.begin(), blocks.end(), each) == count);
}
