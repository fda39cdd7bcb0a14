// Atomics that PCIe does not carry, on memory that a Radeon reaches over it.
#include <cstdio>
#include <cstdlib>

struct Cells {
    int least, most;
    unsigned up, down, any, all, odd;
    unsigned long long wide;
};
__managed__ Cells managed_variable;

__device__ void update(Cells *cells) {
    int thread = blockIdx.x * blockDim.x + threadIdx.x;
    atomicMin(&cells->least, 20 - thread);
    atomicMax(&cells->most, thread * 5 % 61 - 9);
    atomicInc(&cells->up, 12);
    atomicDec(&cells->down, 8);
    atomicOr(&cells->any, 1 << thread % 13);
    atomicAnd(&cells->all, ~(2 << thread % 3));
    atomicXor(&cells->odd, thread * 40503u);
    atomicMax(&cells->wide, (unsigned long long)thread << 40);
}
__global__ void given(Cells *cells) { update(cells); }
__global__ void loaded(Cells **cells) { update(*cells); }
__global__ void named() { update(&managed_variable); }

template <class Launch> void run(const char *name, Cells *place, Launch launch) {
    Cells cells = {.all = 0xff};
    cudaMemcpy(place, &cells, sizeof cells, cudaMemcpyDefault);
    launch(place);
    int error = cudaDeviceSynchronize();
    cudaMemcpy(&cells, place, sizeof cells, cudaMemcpyDefault);
    printf("%s: error %d, %d %d %u %u %x %x %x %llx\n", name, error, cells.least, cells.most, cells.up, cells.down,
           cells.any, cells.all, cells.odd, cells.wide);
}

int main() {
    Cells *device, *pinned, *managed, *registered = (Cells *)aligned_alloc(4096, 4096);
    static Cells **pointer;
    cudaMalloc(&device, sizeof(Cells));
    cudaMalloc(&pointer, sizeof pointer);
    cudaMallocHost(&pinned, sizeof(Cells));
    cudaMallocManaged(&managed, sizeof(Cells));
    cudaHostRegister(registered, 4096, cudaHostRegisterMapped);
    auto by_parameter = [](Cells *cells) { given<<<2, 35>>>(cells); };
    run("device", device, by_parameter);
    run("pinned", pinned, by_parameter);
    run("registered", registered, by_parameter);
    run("managed", managed, by_parameter);
    run("managed variable", &managed_variable, by_parameter);
    run("by name", &managed_variable, [](Cells *) { named<<<2, 35>>>(); });
    run("through memory", managed, [](Cells *cells) {
        cudaMemcpy(pointer, &cells, sizeof cells, cudaMemcpyDefault);
        loaded<<<2, 35>>>(pointer);
    });
}
