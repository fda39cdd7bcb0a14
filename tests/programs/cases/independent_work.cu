// Independent work runs at once, and asynchronous calls return while their stream is held up.
#include <chrono>
#include <thread>
#include <vector>

#include <cooperative_groups.h>

#include "common.h"

// Whether the word reaches `count` within five seconds.
__device__ bool await(volatile int *word, int count) {
    auto now = [] { uint64_t time; asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time)); return time; };
    for (uint64_t end = now() + 5000000000; *word < count && now() < end;) {}
    return *word >= count;
}

__global__ void meet(int *words, int count) {
    atomicAdd(words, 1);
    atomicAdd(words + 1, await(words, count));
}

__global__ void hold(volatile int *gate) { gate[1] = await(gate, 1); }
__global__ void add(int *word) { atomicAdd(word, 1); }

__global__ void add_until(int *word, int end, cudaGraphConditionalHandle condition) {
    cudaGraphSetConditional(condition, ++*word < end);
}

__global__ void add_together(int *word) {
    atomicAdd(word + 1, 1);
    cooperative_groups::this_grid().sync();
    if (blockIdx.x == 0) atomicAdd(word, word[1] >= gridDim.x);
}

static int *words;
static volatile int *gate;
static cudaStream_t streams[100];

static int take(int index) {
    int values[2];
    cudaDeviceSynchronize();
    cudaMemcpy(values, words, 8, cudaMemcpyDeviceToHost);
    cudaMemset(words, 0, 8);
    cudaDeviceSynchronize();
    return values[index];
}

// Makes the calls while a kernel in the first stream waits for them to return.
template <class Calls> static void behind_gate(const char *name, Calls calls) {
    gate[0] = gate[1] = 0;
    hold<<<1, 1, 0, streams[0]>>>(gate);
    calls();
    gate[0] = 1;
    int value = take(0);
    printf("%s: %s, %d (%d)\n", name, gate[1] ? "returned" : "blocked", value, cudaGetLastError());
}

template <class Work> static cudaGraphExec_t captured(Work work) {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal);
    work();
    cudaStreamEndCapture(streams[0], &graph);
    cudaGraphInstantiate(&executable, graph, 0);
    cudaGraphUpload(executable, streams[0]);
    return executable;
}

static void launch_together(int blocks, cudaStream_t stream) {
    void *parameters[] = {&words};
    cudaLaunchCooperativeKernel((void *)add_together, blocks, 1, parameters, 0, stream);
}

static cudaGraphExec_t loop_to(int end, bool is_cooperative = false) {
    cudaGraph_t graph;
    cudaGraphNode_t node;
    cudaGraphExec_t executable;
    cudaGraphNodeParams loop = {cudaGraphNodeTypeConditional};
    cudaGraphCreate(&graph, 0);
    cudaGraphConditionalHandleCreate(&loop.conditional.handle, graph, 1, cudaGraphCondAssignDefault);
    loop.conditional.type = cudaGraphCondTypeWhile;
    loop.conditional.size = 1;
#if CUDART_VERSION >= 13000
    cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &loop);
#else
    cudaGraphAddNode(&node, graph, nullptr, 0, &loop);
#endif
    cudaStreamBeginCaptureToGraph(streams[0], loop.conditional.phGraph_out[0], nullptr, nullptr, 0, cudaStreamCaptureModeGlobal);
    if (is_cooperative) launch_together(3, streams[0]);
    add_until<<<1, 1, 0, streams[0]>>>(words, end, loop.conditional.handle);
    cudaStreamEndCapture(streams[0], nullptr);
    cudaGraphInstantiate(&executable, graph, 0);
    cudaGraphUpload(executable, streams[0]);
    return executable;
}

int main() {
    cudaEvent_t event;
    CK(cudaMalloc(&words, 1 << 16));
    CK(cudaHostAlloc((void **)&gate, 8, cudaHostAllocMapped));
    CK(cudaEventCreate(&event));
    for (auto &stream : streams) {
        CK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        add<<<1, 1, 0, stream>>>(words);
    }
    take(0);

    for (int i = 0; i < 8; i++) meet<<<1, 1, 0, streams[i]>>>(words, 8);
    printf("streams that met: %d\n", take(1));

    CK(cudaGraphLaunch(captured([&] {
        cudaEventRecord(event, streams[0]);
        for (int i = 1; i < 32; i++) cudaStreamWaitEvent(streams[i], event);
        for (int i = 0; i < 32; i++) meet<<<1, 1, 0, streams[i]>>>(words, 32);
        for (int i = 1; i < 32; i++) cudaEventRecord(event, streams[i]), cudaStreamWaitEvent(streams[0], event);
    }), streams[0]));
    printf("branches that met: %d\n", take(1));

    behind_gate("99 other streams", [] {
        for (int i = 1; i < 100; i++) add<<<1, 1, 0, streams[i]>>>(words);
        for (int i = 1; i < 100; i++) cudaStreamSynchronize(streams[i]);
    });

    // The source may change as soon as the call returns.
    std::vector<int> pageable(1 << 14, 7);
    behind_gate("pageable copy", [&] {
        cudaMemcpyAsync(words, pageable.data(), 1 << 16, cudaMemcpyHostToDevice, streams[0]);
        pageable[0] = 8;
    });
    behind_gate("pitched pageable copy", [&] {
        cudaMemcpy2DAsync(words, 512, pageable.data(), 64, 16, 8, cudaMemcpyHostToDevice, streams[0]);
        pageable[0] = 9;
    });

    int *pinned, *managed;
    CK(cudaMallocHost(&pinned, 1024));
    CK(cudaMallocManaged(&managed, 1024));
    behind_gate("pinned and managed memory", [&] {
        cudaMemcpyAsync(managed, pageable.data(), 4, cudaMemcpyDefault, streams[0]);
        cudaMemsetAsync(pinned, 0, 1024, streams[0]);
        cudaMemcpyAsync(managed + 1, managed, 4, cudaMemcpyDefault, streams[0]);
        cudaMemcpyAsync(words, managed + 1, 4, cudaMemcpyDefault, streams[0]);
        cudaMemcpy2DAsync(pinned, 64, words, 512, 16, 8, cudaMemcpyDefault, streams[0]);
        pageable[0] = 10;
    });
    printf("copied back: %d %d\n", pinned[0], pinned[4]);

    auto loop = loop_to(20);
    behind_gate("conditional node", [&] { cudaGraphLaunch(loop, streams[0]), cudaGraphLaunch(loop, streams[0]); });

    auto copy = captured([&] { cudaMemcpyAsync(words, pageable.data(), 4, cudaMemcpyDefault, streams[0]); });
    behind_gate("graph of a pageable copy", [&] { cudaGraphLaunch(copy, streams[0]); });

    launch_together(1, streams[1]);
    take(0);
    behind_gate("cooperative launches", [] {
        for (int i = 0; i < 2; i++) launch_together(4, streams[i]);
        cudaStreamSynchronize(streams[1]);
    });
    auto together = loop_to(6, true);
    behind_gate("cooperative body", [&] { cudaGraphLaunch(together, streams[0]), launch_together(2, streams[0]); });

    auto large = captured([] { for (int i = 0; i < 5000; i++) add<<<1, 1, 0, streams[0]>>>(words); });
    behind_gate("large graph", [&] { cudaGraphLaunch(large, streams[0]); });

    std::thread waiter;
    behind_gate("event that a thread waits for", [&] {
        cudaEventRecord(event, streams[0]);
        waiter = std::thread([&] { cudaEventSynchronize(event); });
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
        cudaStreamWaitEvent(streams[1], event);
        cudaEventRecord(event, streams[1]);
    });
    waiter.join();
}
