// With no arguments, an ordinary program that ends as soon as its first kernel has.
// With FILE and KERNEL, it then prints the seconds from loading that module to that kernel's end.
#include <chrono>
#include <cstdio>
#include <unistd.h>

#include <cuda.h>

extern "C" __global__ void first(int *out) { *out = 1; }

int main(int argc, char **argv) {
    int *out, zero = 0;
    if (cudaMalloc(&out, 4)) return 1;
    if (argc == 1) {
        first<<<1, 1>>>(out);
        _exit(cudaDeviceSynchronize());
    }
    // HIP's own start is not what is measured.
    cudaMemset(out, 0, 4);
    cudaDeviceSynchronize();
    auto start = std::chrono::steady_clock::now();
    CUmodule module;
    CUfunction kernel;
    void *parameters[] = {&out, &out, &zero};
    if (cuModuleLoad(&module, argv[1]) || cuModuleGetFunction(&kernel, module, argv[2]) ||
        cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, nullptr, parameters, nullptr) || cuCtxSynchronize()) {
        return 1;
    }
    printf("%f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
}
