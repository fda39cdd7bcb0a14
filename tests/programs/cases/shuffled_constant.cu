// A shuffle of a constant, whose result is added to a number of 64 bits. LLVM merges the two into one
// instruction, and would then shuffle the other operand.
#include <cstdio>

__global__ void add_shuffled(unsigned long long *out) {
    unsigned long long own = out[threadIdx.x];
    out[threadIdx.x] = own + __shfl_xor_sync(~0u, 3u, 5);
}

int main() {
    unsigned long long *out;
    cudaMallocManaged(&out, 32 * sizeof *out);
    for (int lane = 0; lane < 32; lane++) out[lane] = 1000 * lane;
    add_shuffled<<<1, 32>>>(out);
    int wrong = cudaDeviceSynchronize();
    for (int lane = 0; lane < 32; lane++) wrong += out[lane] != 1000 * lane + 3;
    printf("%d wrong\n", wrong);
    return wrong != 0;
}
