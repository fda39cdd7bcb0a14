// Calls something that has no meaning on an AMD GPU, twice.
#include <cstdio>

#include <cuda.h>

int main() {
    cuInit(0);
    for (int i = 0; i < 2; i++) printf("%d\n", cuCheckpointProcessRestore(1, nullptr));
}
