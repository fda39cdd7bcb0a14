// Lists the devices by PCI bus. Then runs out of memory, and prints the error that ROCm's libraries would find.
#include <cstdio>

#include <cuda.h>
#include <dlfcn.h>

int main(int, char **argv) {
    int count = 0, bus;
    if (CUresult status = cuInit(0)) return printf("init: %d\n", status), 0;
    cuDeviceGetCount(&count);
    printf("buses:");
    for (int device = 0; device < count; device++) {
        cuDeviceGetAttribute(&bus, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, device);
        printf(" %d", bus);
    }
    printf("\n");
    if (!argv[1]) return 0;

    CUcontext context;
    CUdeviceptr memory;
    size_t total;
    if (cuCtxCreate(&context, 0, 0) || cuDeviceTotalMem(&total, 0) || cuMemAlloc(&memory, total / 2)) return 1;
    printf("allocate: %d\n", cuMemAlloc(&memory, total / 4 * 3));
    auto peek = (int (*)())dlsym(dlopen(argv[1], RTLD_NOLOAD | RTLD_LAZY), "hipPeekAtLastError");
    printf("HIP's last error: %d\n", peek());
}
