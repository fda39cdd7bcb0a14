// Makes the calls that differ between CUDA 12's runtime and 13's. An argument names a driver to load.
#include <cuda_runtime_api.h>

#include "check.h"

static void properties(void) {
    struct { struct cudaDeviceProp all; int after; } found;
    memset(&found, -1, sizeof found);
    OK(cudaGetDeviceProperties(&found.all, 0));
    HOLDS(strstr(found.all.name, "virtual") && found.after == -1);
    int value, chosen = -1;
#define SAME(field, attribute) OK(cudaDeviceGetAttribute(&value, cudaDevAttr##attribute, 0)); HOLDS(found.all.field == value)
    SAME(textureAlignment, TextureAlignment);
    SAME(multiProcessorCount, MultiProcessorCount);
    SAME(integrated, Integrated);
    SAME(canMapHostMemory, CanMapHostMemory);
    SAME(maxTexture1D, MaxTexture1DWidth);
    SAME(maxTexture1DMipmap, MaxTexture1DMipmappedWidth);
    SAME(maxTexture2D[0], MaxTexture2DWidth);
    SAME(unifiedAddressing, UnifiedAddressing);
    SAME(memoryBusWidth, GlobalMemoryBusWidth);
    SAME(localL1CacheSupported, LocalL1CacheSupported);
    SAME(sharedMemPerMultiprocessor, MaxSharedMemoryPerMultiprocessor);
    SAME(regsPerMultiprocessor, MaxRegistersPerMultiprocessor);
    SAME(concurrentManagedAccess, ConcurrentManagedAccess);
    SAME(cooperativeLaunch, CooperativeLaunch);
    SAME(sharedMemPerBlockOptin, MaxSharedMemoryPerBlockOptin);
    SAME(maxBlocksPerMultiProcessor, MaxBlocksPerMultiprocessor);
    SAME(memoryPoolsSupported, MemoryPoolsSupported);
    SAME(deviceNumaId, NumaId);
    SAME(gpuPciDeviceID, GpuPciDeviceId);
    SAME(hostNumaMultinodeIpcSupported, HostNumaMultinodeIpcSupported);
    OK(cudaChooseDevice(&chosen, &found.all));
    HOLDS(chosen == 0 && cudaGetDeviceProperties(&found.all, 9) == cudaErrorInvalidDevice);
    HOLDS(cudaGetLastError() == cudaErrorInvalidDevice);
}

static void copies(void) {
    int from[] = {3, 4}, to[] = {0, 0}, *device;
    cudaStream_t stream;
    OK(cudaStreamCreate(&stream));
    OK(cudaMalloc((void **)&device, sizeof from));
    struct cudaMemcpyAttributes order = {cudaMemcpySrcAccessOrderStream};
    OK(cudaMemcpyBatchAsync((void *[]){device, device + 1}, (const void *[]){from + 1, from}, (size_t[]){4, 4}, 2,
                            &order, (size_t[]){0}, 1, stream));
    struct cudaMemcpy3DBatchOp back = {
        .src = {cudaMemcpyOperandTypePointer, .op.ptr = {device}},
        .dst = {cudaMemcpyOperandTypePointer, .op.ptr = {to}},
        .extent = {sizeof to, 1, 1},
        .srcAccessOrder = cudaMemcpySrcAccessOrderStream,
    };
    OK(cudaMemcpy3DBatchAsync(1, &back, 0, stream));
    OK(cudaStreamSynchronize(stream));
    HOLDS(to[0] == 4 && to[1] == 3);
}

static void revisions(void) {
    cudaGraph_t graph;
    cudaGraphNode_t nodes[2], from, to;
    size_t count = 1;
    OK(cudaGraphCreate(&graph, 0));
    for (int node = 0; node < 2; node++) OK(cudaGraphAddEmptyNode(&nodes[node], graph, NULL, 0));
    OK(cudaGraphAddDependencies(graph, &nodes[0], &nodes[1], NULL, 1));
    OK(cudaGraphGetEdges(graph, &from, &to, NULL, &count));
    HOLDS(count == 1 && from == nodes[0] && to == nodes[1]);

    void *function;
    OK(cudaGetDriverEntryPoint("cuMemcpyBatchAsync", &function, cudaEnableLegacyStream, NULL));
    HOLDS(function == GetProcAddress(GetModuleHandleA("nvcuda.dll"), "cuMemcpyBatchAsync_v2"));
}

int main(int count, char **words) {
    int devices, version;
    cudaLogIterator position;
    HOLDS(count == 1 || LoadLibraryA(words[1]));
    OK(cudaGetDeviceCount(&devices));
    OK(cudaRuntimeGetVersion(&version));
    HOLDS(version == 13000 && cudaCreateChannelDesc(8, 16, 0, 0, cudaChannelFormatKindSigned).y == 16);
    properties();
    copies();
    revisions();
    HOLDS(cudaLogsCurrent(&position, 0) == cudaErrorNotSupported);
    puts("passed");
}
