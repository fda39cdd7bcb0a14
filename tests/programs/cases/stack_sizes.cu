// Stack that is sized at run time, within the limit that the program sets.
#include <alloca.h>

#include "lanes.h"

__device__ __noinline__ unsigned with_cells(unsigned count, unsigned seed, unsigned depth) {
    volatile unsigned *cells = (unsigned *)alloca(count * 4);
    for (unsigned i = 0; i < count; i += 13) cells[i] = seed + i;
    unsigned sum = depth ? with_cells(count / 2 + 1, seed * 3, depth - 1) : 0;
    for (unsigned i = 0; i < count; i += 13) sum = sum * 5 + cells[i];
    return sum;
}

BODY(different_in_each_lane) {
    unsigned count = zero + t % 5 + 1;
    volatile unsigned *cells = (unsigned *)alloca(count * 4);
    for (unsigned i = 0; i < count; i++) cells[i] = i + t;
    return cells[count - 1];
}

// Each call's memory must be given back.
BODY(called_from_a_loop) {
    unsigned sum = 0;
    for (unsigned round = 0; round < zero + 40; round++) sum += with_cells(100 + t, round, 0);
    return sum;
}

BODY(large_and_recursive) { return with_cells(5000 + 20 * t, t, 6); }

__device__ __noinline__ unsigned deep(unsigned depth, unsigned x) {
    volatile unsigned frame[100];
    frame[x % 100] = x;
    return (depth ? deep(depth - 1, x * 3 + 1) : 0) * 7 + frame[x % 100];
}

BODY(deep_recursion) { return deep(100 + t % 4, t); }

int main() {
    SHOW(different_in_each_lane), SHOW(called_from_a_loop);
    CK(cudaDeviceSetLimit(cudaLimitStackSize, 64 << 10));
    SHOW(large_and_recursive), SHOW(deep_recursion);
}
