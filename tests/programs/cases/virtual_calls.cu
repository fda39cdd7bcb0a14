// Objects built in one kernel are used through their vtables in another, beside recursion and a
// function pointer that travels through the host.
#include <new>

#include "common.h"

struct Shape {
    __device__ virtual int area() const = 0;
};
struct Square : Shape {
    int side;
    __device__ explicit Square(int side) : side(side) {}
    __device__ int area() const override { return side * side; }
};
struct Pair : Shape {
    const Shape *left, *right;
    __device__ Pair(const Shape *left, const Shape *right) : left(left), right(right) {}
    __device__ int area() const override { return left->area() + right->area(); }
};

struct alignas(16) Slot { char bytes[32]; };

__global__ void build(Slot *slots) {
    int i = threadIdx.x;
    if (i < 8) new (&slots[i]) Square(i + 1);
    else new (&slots[i]) Pair((Shape *)&slots[2 * (i - 8)], (Shape *)&slots[2 * (i - 8) + 1]);
}

__device__ int negate(int x) { return -x; }
__device__ int (*chosen)(int) = negate;

__global__ void measure(const Slot *slots, int (*adjust)(int), int *areas) {
    areas[threadIdx.x] = adjust(((const Shape *)&slots[threadIdx.x])->area());
}

int main() {
    Slot *slots;
    int *areas, (*adjust)(int);
    CK(cudaMalloc(&slots, 15 * sizeof(Slot)));
    CK(cudaMallocManaged(&areas, 15 * sizeof(int)));
    CK(cudaMemcpyFromSymbol(&adjust, chosen, sizeof adjust));
    build<<<1, 15>>>(slots);
    measure<<<1, 15>>>(slots, adjust, areas);
    CK(cudaDeviceSynchronize());
    for (int i = 0; i < 15; i++) printf("%d\n", areas[i]);
}
