// With an argument, adds to managed memory. Without, prints more than printf's buffer holds.
#include <cstdio>
#include <cstring>

__managed__ char filler[1000];
__managed__ int total;

__global__ void add() { atomicAdd(&total, 1); }

__global__ void print(char tag, int lines) {
    for (int line = 0; line < lines; line++) printf("%c %d %s\n", tag, line * blockDim.x + threadIdx.x, filler);
}

int main(int count, char **) {
    if (count > 1) {
        add<<<1, 32>>>();
        int status = cudaDeviceSynchronize();
        return printf("status %d, total %d\n", status, total) < 0;
    }
    cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 512 << 10);
    memset(filler, '.', sizeof filler - 1);
    // Each launch fits, and the host drains the buffer while it runs.
    for (char tag = 'a'; tag < 'd'; tag++) {
        print<<<1, 64>>>(tag, 4);
        while (cudaStreamQuery(0) == cudaErrorNotReady) {}
    }
    fputs("too much\n", stderr);
    print<<<1, 64>>>('x', 10);
    cudaDeviceSynchronize();
    print<<<1, 64>>>('z', 1);
    return cudaDeviceSynchronize();
}
