// A kernel's bad or misaligned address, or its stack's overflow, is a sticky error, and the process
// lives on. Each fault has a process of its own, since NVIDIA's driver may not recover from one.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>

__global__ void store(int *to) { to[threadIdx.x] = 1; }
__global__ void copy_wide(float4 *to, const float4 *from) { to[threadIdx.x] = from[threadIdx.x]; }
__global__ void count(int *to) { atomicAdd(to, 1); }
__global__ void store_by_bytes(char *to) { *(int *)(to + threadIdx.x) = 1; }
__global__ void store_rows(char *to, size_t pitch) { *(double *)(to + threadIdx.x * pitch) = 1; }

__global__ void through_shared(int *to, int offset) {
    __shared__ int words[64];
    words[threadIdx.x] = threadIdx.x;
    __syncthreads();
    *to = *(volatile int *)((char *)words + offset);
}

// It is valid for any address.
__global__ void widest_store(char *to) {
    if ((size_t)to % 16 == 0) *(volatile double *)to = 1;
    else *to = 1;
}

__device__ __noinline__ int descend(volatile int *above, int depth) {
    volatile int frame[64];
    frame[depth % 64] = *above;
    return depth ? descend(frame + depth % 64, depth - 1) + frame[depth % 64] : 0;
}
__global__ void recurse(int *to, int depth) { *to = descend(to, depth); }

__global__ void wait_for(volatile int *flag) { while (!*flag); }

// The other blocks wait for what the first would have written.
__global__ void trap_before_writing(volatile int *flag) {
    if (blockIdx.x == 0) __trap();
    while (!*flag);
}

char *memory;

void trial(const char *name, void (*launch)()) {
    fflush(stdout);
    if (fork() == 0) {
        alarm(200);
        cudaMalloc(&memory, 4096);
        cudaMemset(memory, 0, 4096);
        cudaDeviceSynchronize();
        launch();
        int waited = cudaDeviceSynchronize(), word;
        int copied = cudaMemcpy(&word, memory, 4, cudaMemcpyDeviceToHost);
        printf("%s: synchronise %d, copy %d, allocate %d\n", name, waited, copied, cudaMalloc(&memory, 4));
        exit(0);
    }
    int status;
    wait(&status);
    if (status) printf("%s: the process ended with %#x\n", name, status);
}

int main() {
    trial("null", [] { store<<<1, 4>>>(nullptr); });
    trial("wild load", [] { copy_wide<<<1, 4>>>((float4 *)memory, (float4 *)0x123456780000); });
    trial("misaligned word", [] { store<<<1, 4>>>((int *)(memory + 2)); });
    trial("misaligned vector", [] { copy_wide<<<1, 4>>>((float4 *)memory, (float4 *)(memory + 260)); });
    trial("misaligned atomic", [] { count<<<1, 4>>>((int *)(memory + 1)); });
    trial("misaligned in some threads", [] { store_by_bytes<<<1, 4>>>(memory); });
    trial("aligned in the only thread", [] { store_by_bytes<<<1, 1>>>(memory); });
    trial("misaligned pitch", [] { store_rows<<<1, 4>>>(memory, 20); });
    trial("misaligned pitch of one row", [] { store_rows<<<1, 1>>>(memory, 20); });
    trial("misaligned in shared memory", [] { through_shared<<<1, 32>>>((int *)memory, 6); });
    trial("far outside shared memory", [] { through_shared<<<1, 32>>>((int *)memory, 1 << 20); });
    trial("tested by the kernel", [] { widest_store<<<1, 1>>>(memory + 3); });
    trial("stack overflow", [] { recurse<<<1, 1>>>((int *)memory, 1 << 20); });
    trial("work behind the fault", [] {
        int *ran;
        cudaMallocHost(&ran, 4);
        *ran = 0;
        cudaFuncAttributes loaded;
        cudaFuncGetAttributes(&loaded, wait_for);
        store<<<1, 1>>>(nullptr);
        store<<<1, 1>>>(ran);
        wait_for<<<1, 1>>>((int *)memory);
        cudaDeviceSynchronize();
        printf("the next kernel wrote %d\n", *ran);
    });
    trial("work beside a trap", [] { trap_before_writing<<<2, 1>>>((int *)memory); });
    trial("work beside the fault", [] {
        cudaStream_t streams[2];
        for (auto &stream : streams) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
        cudaFuncAttributes loaded;
        cudaFuncGetAttributes(&loaded, store);
        wait_for<<<1, 1, 0, streams[0]>>>((int *)memory);
        store<<<1, 1, 0, streams[1]>>>(nullptr);
    });
}
