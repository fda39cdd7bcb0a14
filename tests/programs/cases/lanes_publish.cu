// One lane writes, and under a related condition others then wait for that. A compiler may make the
// two the sides of one branch.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include <cstdio>

__global__ void set_then_wait(int *words) {
    volatile int *flag = words + 64;
    if (threadIdx.x == 3) *flag = 7;
    if (threadIdx.x != 3) while (!*flag);
    __syncthreads();
    words[threadIdx.x] = *flag;
}

__global__ void knows_it_is_done(int *words) {
    volatile int *flag = words + 64;
    int seen = 0;
    if (threadIdx.x == 5) *flag = 2, seen = 1;
    while (!seen) seen = *flag;
    __syncthreads();
    words[threadIdx.x] = seen;
}

__device__ __noinline__ bool initialise(int *state) {
    if (atomicCAS(state + 1, 0, 1)) return false;
    state[2] = 42;
    __threadfence();
    atomicExch(state, 1);
    return true;
}
__global__ void first_comer(int *words) {
    if (!initialise(words + 64)) while (!*(volatile int *)(words + 64));
    __syncthreads();
    words[threadIdx.x] = words[66];
}

__device__ __noinline__ void store_and_exit(int *words) {
    if (threadIdx.x % 32 < 16) return;
    words[threadIdx.x] = threadIdx.x;
    asm volatile("exit;" ::: "memory");
}
__global__ void exit_before_barrier(int *words) {
    store_and_exit(words);
    __syncthreads();
    words[threadIdx.x] = words[threadIdx.x + 16];
}

__global__ void poll_through_atomic(int *words) {
    volatile int *flag = words + 64;
    if (threadIdx.x == 5) *flag = 3;
    else do atomicMax(words + threadIdx.x, *flag); while (!words[threadIdx.x]);
}

// A tile of several warps meets in the shared memory that the driver reserves.
__global__ void tile_of_64(int *words) {
    namespace cg = cooperative_groups;
    __shared__ int own[64];
    auto block = cg::this_thread_block();
    own[threadIdx.x] = 1000;
    block.sync();
    int sum = cg::reduce(cg::tiled_partition<64>(block), 1, cg::plus<int>());
    block.sync();
    words[threadIdx.x] = sum + own[threadIdx.x ^ 1];
}

// The distance between two objects goes through memory.
template <class Distance> __global__ void relative_pointer(int *words) {
    __shared__ int from[64], to[64];
    __shared__ Distance distance;
    if (threadIdx.x == 0) distance = (size_t)to - (size_t)from;
    from[threadIdx.x] = 1;
    __syncthreads();
    to[threadIdx.x] = 2;
    *(int *)((size_t)(from + threadIdx.x) + distance) = 7;
    words[threadIdx.x] = to[threadIdx.x];
}

void run(const char *name, void (*kernel)(int *)) {
    int *words, found[64], sum = 0;
    cudaMalloc(&words, 512);
    cudaMemset(words, 0, 512);
    kernel<<<1, 64>>>(words);
    int error = cudaMemcpy(found, words, sizeof found, cudaMemcpyDefault);
    for (int word : found) sum += word;
    printf("%s: error %d, sum %d\n", name, error, sum);
}
#define RUN(kernel) run(#kernel, kernel)

int main() {
    RUN(set_then_wait);
    RUN(knows_it_is_done);
    RUN(first_comer);
    RUN(exit_before_barrier);
    RUN(poll_through_atomic);
    RUN(tile_of_64);
    RUN(relative_pointer<long>);
    RUN(relative_pointer<int>);
}
