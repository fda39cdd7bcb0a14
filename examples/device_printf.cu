// Prints from a kernel, and compares what reached stdout with the host's own formatting.
#include <algorithm>
#include <string>

#include <unistd.h>

#include "check.h"

#define FORMAT "block %d, thread %2d: %-5s %8.3f %#llx\n"
#define ARGUMENTS(block, thread) block, thread, (thread) % 2 ? "odd" : "even", (thread) / 8.0, 3ull << (30 + (block))

constexpr int BLOCKS = 2, THREADS = 40;

__global__ void greet() { printf(FORMAT, ARGUMENTS(blockIdx.x, threadIdx.x)); }

int main() {
    FILE *capture = tmpfile();
    int terminal = dup(STDOUT_FILENO);
    EXPECT(capture && terminal >= 0 && dup2(fileno(capture), STDOUT_FILENO) >= 0, "cannot capture stdout");
    greet<<<BLOCKS, THREADS>>>();
    CUDA(cudaGetLastError());
    CUDA(cudaDeviceSynchronize());
    fflush(stdout);
    dup2(terminal, STDOUT_FILENO);

    // Threads print in any order.
    char line[128];
    std::vector<std::string> got, expected;
    rewind(capture);
    while (fgets(line, sizeof line, capture)) got.push_back(line);
    std::sort(got.begin(), got.end());
    for (int block = 0; block < BLOCKS; block++) {
        for (int thread = 0; thread < THREADS; thread++) {
            snprintf(line, sizeof line, FORMAT, ARGUMENTS(block, thread));
            expected.push_back(line);
        }
    }
    EXPECT(got.size() == expected.size(), "%zu lines, not %zu", got.size(), expected.size());
    for (size_t i = 0; i < got.size(); i++) EXPECT(got[i] == expected[i], "%s", got[i].c_str());
    printf("%s...\n%s", got.front().c_str(), got.back().c_str());
    return passed("device_printf");
}
