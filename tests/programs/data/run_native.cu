// run_native HSA HIP CODE_OBJECT KERNEL GRID_X GRID_Y BLOCK_X BLOCK_Y POINTERS N
// Launches an AMD kernel straight through HIP, on that many zeroed buffers and an integer.
#include <cstdio>
#include <cstdlib>
#include <vector>

#include <dlfcn.h>

static void *hip;

template <typename... Arguments> static void call(const char *name, Arguments... arguments) {
    if (int status = reinterpret_cast<int (*)(Arguments...)>(dlsym(hip, name))(arguments...)) {
        fprintf(stderr, "%s returned %d\n", name, status);
        exit(1);
    }
}

int main(int, char **argv) {
    if (!dlopen(argv[1], RTLD_NOW) || !(hip = dlopen(argv[2], RTLD_NOW))) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    auto number = [&](int index) { return atoi(argv[index]); };
    const size_t bytes = 1 << 20;
    int n = number(10);
    void *module, *kernel;
    std::vector<void *> buffers(number(9)), parameters;
    for (void *&buffer : buffers) {
        call("hipMalloc", &buffer, bytes);
        call("hipMemset", buffer, 0, bytes);
        parameters.push_back(&buffer);
    }
    parameters.push_back(&n);
    call("hipModuleLoad", &module, argv[3]);
    call("hipModuleGetFunction", &kernel, module, argv[4]);
    call("hipModuleLaunchKernel", kernel, number(5), number(6), 1, number(7), number(8), 1, 0, nullptr, parameters.data(), nullptr);
    call("hipDeviceSynchronize");
}
