// Device printf: return values, lengths, stars, odd pointers, and order across launches.
#include "common.h"

__global__ void k(const char *none, double zero) {
    int counts[] = {printf("none\n"), printf("%d %s\n", 1, "two"), printf("100%%\n"), printf(none)};
    printf("returned %d %d %d %d\n", counts[0], counts[1], counts[2], counts[3]);
    printf("lengths %hd %hu %ld %lu %llu %lx\n", 0x18000, 0x18000, -1l << 40, 1ul << 63, ~0ull, 0xabcl << 32);
    printf("pointers %p %p %s\n", (void *)0x1234, (void *)nullptr, none);
    printf("floats %e %E %G %a %f %f % f %#.0f\n", 1.5, 1e-300, 1e100, 0.75, 1 / zero, -zero, 2.0, 3.0);
    printf("stars [%*d]\n", -5, 1);
    printf("chars [%c] [%3c] [%-3c]\n", 'a', 'b', 'c');
    printf("no newline");
}

__global__ void count(int from) {
    for (int i = from; i < from + 3; i++) printf(" %d", i);
}

int main() {
    printf("before\n");
    k<<<1, 1>>>(nullptr, 0);
    count<<<1, 1>>>(0);
    count<<<1, 1>>>(3);
    CK(cudaDeviceSynchronize());
    printf("\nafter\n");
}
