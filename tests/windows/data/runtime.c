// Makes the calls of an nvcc-built program on NVIDIA's own runtime, whose DLL is the argument.
#include "check.h"

typedef struct { unsigned x, y, z; } dim3;
static HMODULE runtime;
#define CALL(name, type) ((type (*)())GetProcAddress(runtime, #name))

static void store(void) {}

int main(int count, char **words) {
    static _Alignas(8) char fatbin[1 << 16];
    HOLDS(fread(fatbin, 1, sizeof fatbin, fopen("store.fatbin", "rb")) && (runtime = LoadLibraryA(words[1])));
    static struct { int magic, version; void *fatbin, *more; } wrapper = {0x466243b1, 1, fatbin};
    void *module = CALL(__cudaRegisterFatBinary, void *)(&wrapper);
    CALL(__cudaRegisterFunction, void)(module, store, "store", "store", -1, NULL, NULL, NULL, NULL, NULL);
    CALL(__cudaRegisterFatBinaryEnd, void)(module);
    for (int value = 5; value < 7; value++) {
        int *out, found;
        dim3 one = {1, 1, 1};
        OK(CALL(cudaMalloc, int)(&out, sizeof found));
        OK(CALL(cudaLaunchKernel, int)(store, one, one, (void *[]){&out, &value}, (size_t)0, NULL));
        OK(CALL(cudaMemcpy, int)(&found, out, sizeof found, 2));
        HOLDS(found == value);
        OK(CALL(cudaDeviceReset, int)());
    }
    puts("passed");
}
