// Kernels launch graphs: the order of the three modes, a graph that repeats itself, and errors.
#include "common.h"

// The word's decimal digits tell the order that launches ran in.
__global__ void append(int *word, int digit) { *word = *word * 10 + digit; }

__global__ void launch(cudaGraphExec_t graph, cudaStream_t mode, int *status) {
    *status = cudaGraphLaunch(graph, mode);
}

__global__ void repeat(int *out) {
    out[1] = cudaGetCurrentGraphExec() != nullptr;
    if (out[1] && ++out[0] < 300) cudaGraphLaunch(cudaGetCurrentGraphExec(), cudaStreamGraphTailLaunch);
}

static int *out;
static cudaStream_t stream;

template <class Work> static cudaGraph_t capture(Work work) {
    cudaGraph_t graph;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    work();
    cudaStreamEndCapture(stream, &graph);
    return graph;
}

template <class Work> static cudaGraphExec_t for_device(Work work) {
    cudaGraphExec_t executable;
    cudaGraphInstantiate(&executable, capture(work), cudaGraphInstantiateFlagDeviceLaunch);
    cudaGraphUpload(executable, stream);
    return executable;
}

static void digit(int digit) { append<<<1, 1, 0, stream>>>(out, digit); }
static void start(cudaGraphExec_t graph, cudaStream_t mode) { launch<<<1, 1, 0, stream>>>(graph, mode, out + 1); }

static void report(const char *name) {
    int words[2], call = cudaGetLastError(), copy = cudaMemcpy(words, out, 8, cudaMemcpyDeviceToHost);
    printf("%s (%d, %d): %d %d\n", name, call, copy, words[0], words[1]);
    cudaMemset(out, 0, 8);
}

template <class Work> static void run_from_host(const char *name, Work work) {
    cudaGraphExec_t executable;
    cudaGraphInstantiate(&executable, capture(work), 0);
    cudaGraphLaunch(executable, stream);
    report(name);
}

static void CUDART_CB nothing(void *) {}

int main() {
    const auto tail = cudaStreamGraphTailLaunch, forget = cudaStreamGraphFireAndForget;
    CK(cudaMalloc(&out, 8));
    CK(cudaMemset(out, 0, 8));
    CK(cudaStreamCreate(&stream));
    auto three = for_device([] { digit(3); }), five = for_device([] { digit(5); }), six = for_device([] { digit(6); });
    auto two = for_device([&] { start(three, tail), digit(2); });
    auto four = for_device([&] { start(five, tail), digit(4); });
    run_from_host("order", [&] { start(four, tail), start(six, tail), digit(1), start(two, forget); });

    cudaGraphLaunch(for_device([&] { digit(1), start(two, cudaStreamGraphFireAndForgetAsSibling); }), stream);
    digit(4);
    report("sibling");

    // It lasts until its launch has ended.
    auto repeated = for_device([] { repeat<<<1, 1, 0, stream>>>(out); });
    cudaGraphLaunch(repeated, stream);
    cudaGraphExecDestroy(repeated);
    report("repeated");
    run_from_host("current graph of a host graph", [] { repeat<<<1, 1, 0, stream>>>(out); });

    cudaGraphExecUpdateResultInfo result;
    cudaGraphExecUpdate(six, capture([] { digit(7); }), &result);
    cudaGraphUpload(six, stream);
    run_from_host("updated", [&] { start(six, tail); });

    run_from_host("ordinary stream", [&] { start(six, nullptr); });
    run_from_host("no graph", [&] { start(nullptr, tail); });

    cudaGraphExec_t refused;
    auto with_host_node = capture([] { digit(1), cudaLaunchHostFunc(stream, nothing, nullptr); });
    printf("host node: %d\n", cudaGraphInstantiate(&refused, with_host_node, cudaGraphInstantiateFlagDeviceLaunch));
    printf("empty graph: %d\n", cudaGraphInstantiate(&refused, capture([] {}), cudaGraphInstantiateFlagDeviceLaunch));
    auto flags = cudaGraphInstantiateFlagDeviceLaunch | cudaGraphInstantiateFlagAutoFreeOnLaunch;
    printf("with auto-free: %d\n", cudaGraphInstantiate(&refused, capture([] { digit(1); }), flags));
    cudaGetLastError();
    start(six, tail);
    report("outside a graph");
}
