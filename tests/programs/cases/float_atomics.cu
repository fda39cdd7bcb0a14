// Sums of floats by atomics, in each kind of memory, and at the edge of the denormals.
#include <cuda_fp16.h>

#include <cstring>

#include "common.h"

struct Sums {
    double wide;
    float single;
    __half2 pair;
};

// Every partial sum is exact, so the order does not matter.
__device__ void add(Sums *sums) {
    atomicAdd(&sums->wide, threadIdx.x + 0.25);
    atomicAdd(&sums->single, threadIdx.x % 3 * 0.5f);
    atomicAdd(&sums->pair, __floats2half2_rn(1, threadIdx.x % 4));
}
__global__ void given(Sums *sums) { add(sums); }
__global__ void loaded(Sums **sums) { add(*sums); }

constexpr unsigned EDGES[] = {0,          0x80000000, 1,          0x807fffff, 0x00800000, 0x80800001, 0x01000000,
                              0x0d7fffff, 0x0d800000, 0x8d800001, 0x3f800000, 0xff800000};
constexpr int COUNT = sizeof EDGES / 4, PAIRS = COUNT * COUNT;

// Each thread adds one edge to another. It leaves the sum, and after all the sums what it found.
template <bool IS_SHARED> __global__ void edges(float *cells, const float *edge) {
    __shared__ float near[PAIRS];
    float *cell = (IS_SHARED ? near : cells) + threadIdx.x;
    *cell = edge[threadIdx.x / COUNT];
    __syncthreads();
    cells[PAIRS + threadIdx.x] = atomicAdd(cell, edge[threadIdx.x % COUNT]);
    __syncthreads();
    cells[threadIdx.x] = *cell;
}

// Lanes that add tiny numbers share a cell with those that add nothing.
__global__ void tiny(float *cell) { atomicAdd(cell, threadIdx.x % 2 * 0x1p-120f); }

int main() {
    void *memories[3];
    const char *names[] = {"device", "pinned", "managed"};
    Sums **pointer;
    float *edge;
    CK(cudaMalloc(&memories[0], 8 * PAIRS) || cudaMallocHost(&memories[1], 8 * PAIRS));
    CK(cudaMallocManaged(&memories[2], 8 * PAIRS) || cudaMalloc(&pointer, 8) || cudaMalloc(&edge, sizeof EDGES));
    CK(cudaMemcpy(edge, EDGES, sizeof EDGES, cudaMemcpyDefault));
    for (int kind = 0; kind < 3; kind++) {
        void *memory = memories[kind];
        Sums sums;
        CK(cudaMemset(memory, 0, sizeof sums) || cudaMemcpy(pointer, &memory, 8, cudaMemcpyDefault));
        given<<<2, 70>>>((Sums *)memory);
        loaded<<<1, 40>>>(pointer);
        CK(cudaMemcpy(&sums, memory, sizeof sums, cudaMemcpyDefault));
        printf("%s: %g %g %g %g\n", names[kind], sums.wide, sums.single, float(sums.pair.x), float(sums.pair.y));

        unsigned bits[2 * PAIRS];
        for (auto kernel : {edges<false>, edges<true>}) {
            kernel<<<1, PAIRS>>>((float *)memory, edge);
            CK(cudaMemcpy(bits, memory, sizeof bits, cudaMemcpyDefault));
            unsigned hash = 0;
            for (unsigned word : bits) hash = (hash << 5 | hash >> 27) * 31 + word;
            printf("  edges: %08x\n", hash);
        }
        CK(cudaMemset(memory, 0, 4));
        tiny<<<2, 64>>>((float *)memory);
        CK(cudaMemcpy(bits, memory, 4, cudaMemcpyDefault));
        printf("  tiny: %08x\n", bits[0]);
    }
}
