// start.cu's ordinary program, straight on HIP. Its argument is the kernel's code object.
#include <stddef.h>
#include <unistd.h>

int hipMalloc(void **, size_t), hipModuleLoad(void **, const char *), hipDeviceSynchronize(void);
int hipModuleGetFunction(void **, void *, const char *);
int hipModuleLaunchKernel(void *, int, int, int, int, int, int, int, void *, void **, void **);

int main(int argc, char **argv) {
    void *out, *module, *kernel, *parameters[] = {&out};
    _exit(hipMalloc(&out, 4) || hipModuleLoad(&module, argv[1]) || hipModuleGetFunction(&kernel, module, "first") ||
          hipModuleLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, parameters, NULL) || hipDeviceSynchronize());
}
