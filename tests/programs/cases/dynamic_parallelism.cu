// Kernels launch kernels: the order of each kind of device stream, nesting, errors and queries.
#include "common.h"

__global__ void append(int *word, int digit);
__global__ void count(int *total);

__global__ void family(int *word, int digit) {
    append<<<1, 1>>>(word, digit);
    append<<<1, 1, 0, cudaStreamTailLaunch>>>(word, digit + 1);
}

// A launch waits for the whole family of the one before it, and a tail launch for all the rest.
__global__ void ordered(int *out) {
    family<<<1, 1, 0, cudaStreamTailLaunch>>>(out, 5);
    append<<<1, 1, 0, cudaStreamTailLaunch>>>(out, 7);
    append<<<1, 1>>>(out, 1);
    family<<<1, 1>>>(out, 2);
    append<<<1, 1>>>(out, 4);
}

__global__ void with_events(int *out) {
    cudaStream_t first, second;
    cudaEvent_t event;
    cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking);
    cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
    cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
    family<<<1, 1, 0, first>>>(out, 1);
    cudaEventRecord(event, first);
    cudaStreamWaitEvent(second, event, 0);
    family<<<1, 1, 0, second>>>(out, 3);
    cudaEventRecord(event, second);
    cudaStreamWaitEvent(0, event, 0);
    append<<<1, 1>>>(out, 5);
    cudaEventDestroy(event);
    cudaStreamDestroy(first);
    cudaStreamDestroy(second);
    out[1] = cudaGetLastError();
}

// The threads of a block share its stream 0.
__global__ void by_block(int *out) {
    for (int turn = 0; turn < 3; turn++) {
        if (threadIdx.x == turn * 32) family<<<1, 1>>>(out + blockIdx.x, 2 * turn + 1);
        __syncthreads();
    }
}

__global__ void tree(int *total, int depth) {
    atomicAdd(total, 1);
    if (depth > 0) tree<<<1, 2, 0, cudaStreamFireAndForget>>>(total, depth - 1);
}

__global__ void chain(int *total, int left) {
    ++*total;
    if (left > 0) chain<<<1, 1, 0, cudaStreamTailLaunch>>>(total, left - 1);
}

struct Large { char tag; double values[100]; };

__global__ void summed(char first, Large large, short last, int *out) {
    extern __shared__ int cells[];
    cells[threadIdx.y] = first + large.tag + large.values[99] + last + gridDim.z;
    __syncthreads();
    if (threadIdx.y == 0) atomicAdd(out, cells[blockDim.y - 1]);
}

__global__ void transfers(int *out) {
    Large large = {2};
    large.values[99] = 30;
    out[1] = out[3] = 9;
    cudaMemsetAsync(out + 1, 0, 4);
    summed<<<dim3(1, 1, 3), dim3(1, 4), 16>>>(1, large, 400, out);
    cudaMemcpyAsync(out + 2, out, 8, cudaMemcpyDeviceToDevice);
}

__global__ void __launch_bounds__(64) bounded() {}

// Each thread has its own last error.
__global__ void errors(int *out) {
    int *own = out + 2 * threadIdx.x;
    switch (threadIdx.x) {
    case 0: count<<<1, 2048>>>(own); break;
    case 1: count<<<0, 1>>>(own); break;
    case 2: count<<<dim3(1, 70000), 1>>>(own); break;
    case 3: count<<<1, dim3(1, 1, 65)>>>(own); break;
    case 4: bounded<<<1, 64>>>(); break;
    case 5: bounded<<<1, 128>>>(); break;
    case 6: count<<<1, 1, 60000>>>(own); break;
    }
    __syncthreads();
    int peeked = cudaPeekAtLastError();
    own[0] = cudaGetLastError();
    own[1] = cudaGetLastError() + (peeked != own[0]);
}

__global__ void misuse(int *out) {
    cudaStream_t stream;
    cudaEvent_t event;
    *out++ = cudaStreamCreateWithFlags(&stream, cudaStreamDefault);
    *out++ = cudaStreamCreateWithFlags(&stream, 8);
    *out++ = cudaEventCreateWithFlags(&event, cudaEventDefault);
    *out++ = cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
    *out++ = cudaEventRecord(event, cudaStreamTailLaunch);
    *out++ = cudaEventRecord(event, cudaStreamFireAndForget);
    *out++ = cudaStreamWaitEvent(cudaStreamTailLaunch, event, 0);
    *out++ = cudaStreamWaitEvent(cudaStreamFireAndForget, event, 0);
    *out++ = cudaStreamWaitEvent(0, event, 8);
    *out++ = cudaStreamWaitEvent(0, event, 0);
    *out++ = cudaGetLastError();
}

__global__ void queries(int *out) {
    size_t pending = 0;
    cudaFuncAttributes attributes;
    int blocks = 0, value;
    cudaGetDevice(out++);
    cudaDeviceGetAttribute(out++, cudaDevAttrWarpSize, 0);
    cudaDeviceGetLimit(&pending, cudaLimitDevRuntimePendingLaunchCount);
    *out++ = pending;
    cudaFuncGetAttributes(&attributes, bounded);
    *out++ = attributes.maxThreadsPerBlock;
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, bounded, 64, 0);
    *out++ = blocks > 0;
    *out++ = cudaGetLastError();
    *out++ = cudaDeviceGetAttribute(&value, cudaDevAttrWarpSize, 99);
    *out++ = cudaDeviceGetAttribute(&value, (cudaDeviceAttr)9999, 0);
}

static int *out;

static void report(const char *name, int count) {
    int words[16], launch = cudaGetLastError();
    printf("%s (%d, %d):", name, launch, cudaMemcpy(words, out, sizeof words, cudaMemcpyDeviceToHost));
    for (int i = 0; i < count; i++) printf(" %d", words[i]);
    printf("\n");
    cudaMemset(out, 0, sizeof words);
}

int main() {
    CK(cudaMalloc(&out, 64));
    CK(cudaMemset(out, 0, 64));
    ordered<<<1, 1>>>(out);
    append<<<1, 1>>>(out, 8);
    report("order", 1);
    with_events<<<1, 1>>>(out);
    report("events", 2);
    by_block<<<3, 96>>>(out);
    report("blocks", 3);
    tree<<<1, 1>>>(out, 6);
    report("tree", 1);
    chain<<<1, 1>>>(out, 99);
    report("chain", 1);
    transfers<<<1, 1>>>(out);
    report("transfers", 4);
    errors<<<1, 8>>>(out);
    report("errors", 16);
    misuse<<<1, 1>>>(out);
    report("misuse", 11);
    queries<<<1, 1>>>(out);
    report("queries", 8);

    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CK(cudaStreamCreate(&stream));
    CK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    family<<<1, 1, 0, stream>>>(out, 1);
    append<<<1, 1, 0, stream>>>(out, 3);
    CK(cudaStreamEndCapture(stream, &graph));
    CK(cudaGraphInstantiate(&executable, graph, 0));
    for (int i = 0; i < 2; i++) CK(cudaGraphLaunch(executable, stream));
    report("in a graph", 1);
}
