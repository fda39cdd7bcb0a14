// Loads a C++ runtime as Python does for an extension module, and then starts the driver.
#include <dlfcn.h>
#include <stdio.h>

int main(void) {
    void *runtime = dlopen("libstdc++.so.6", RTLD_NOW | RTLD_LOCAL);
    void (*start_locales)(void) = dlsym(runtime, "_ZNSt6locale7classicEv");
    start_locales();
    int (*init)(unsigned) = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuInit");
    printf("%d\n", init(0));
}
