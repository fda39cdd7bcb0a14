// run_module FILE KERNEL...: launches each kernel on one integer, and prints the status and the value.
#include <cstdio>

#include <cuda.h>

static bool failed(const char *what, CUresult status) {
    const char *name = nullptr;
    if (status != CUDA_SUCCESS && cuGetErrorName(status, &name) == CUDA_SUCCESS) printf("%s: %s\n", what, name);
    return status != CUDA_SUCCESS;
}

int main(int argc, char **argv) {
    CUcontext context;
    CUmodule module;
    CUdeviceptr result;
    if (failed("init", cuInit(0)) || failed("context", cuCtxCreate(&context, 0, 0)) ||
        failed("allocate", cuMemAlloc(&result, sizeof(int))) || failed("load", cuModuleLoad(&module, argv[1]))) {
        return 1;
    }
    for (int i = 2; i < argc; i++) {
        CUfunction kernel;
        void *parameters[] = {&result};
        int value;
        if (!failed(argv[i], cuModuleGetFunction(&kernel, module, argv[i])) &&
            !failed(argv[i], cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, parameters, nullptr)) &&
            !failed(argv[i], cuMemcpyDtoH(&value, result, sizeof value))) {
            printf("%s: %d\n", argv[i], value);
        }
    }
}
