// Blocks that have all the shared memory that compute capability 8.6 promises, and use it in every way.
#include <cooperative_groups.h>
#include <cuda_pipeline.h>
#include <mma.h>

#include <cstdio>

constexpr int BYTES = 99 << 10, WORDS = BYTES / 4, THREADS = 64;
extern __shared__ __align__(128) unsigned tile[];

// A few words of each kilobyte keep the run short.
#define EACH(i, words) for (int i = threadIdx.x * 61; i < (words); i += THREADS * 61)

// More blocks than fit on a GPU at once must each see only their own memory.
__global__ void private_to_blocks(unsigned *out) {
    EACH(i, WORDS) tile[i] = i * 2654435761u + blockIdx.x;
    __syncthreads();
    unsigned sum = 0;
    for (int i = (THREADS - 1 - threadIdx.x) * 61; i < WORDS; i += THREADS * 61) sum += tile[i] ^ i;
    if (threadIdx.x % 3 == 0) return;
    atomicAdd(out, sum);
}

__device__ __noinline__ unsigned bump(unsigned *word) { return __isShared(word) + atomicAdd(word, 3) * 0; }

// Static variables lie beside the dynamic part, and generic addresses reach both.
__global__ void static_and_generic(unsigned *out) {
    __shared__ unsigned fixed[10240];
    constexpr int DYNAMIC = WORDS - 10240;
    EACH(i, 10240) fixed[i] = i;
    EACH(i, DYNAMIC) tile[i] = ~i;
    __syncthreads();
    unsigned sum = 0, total;
    EACH(i, DYNAMIC) sum += bump(i % 3 == 0 ? out + 1 : i % 3 == 1 && i < 10240 ? fixed + i : tile + i);
    sum += __syncthreads_count(threadIdx.x < 9);
    EACH(i, DYNAMIC) sum += tile[i] * 7 + (i < 10240 ? fixed[i] : 0);
    asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(total));
    atomicAdd(out, sum + total + unsigned(tile + DYNAMIC - tile));
}

__global__ void atomics_and_locks(unsigned *out) {
    auto *wide = (unsigned long long *)(tile + WORDS - 2);
    auto *real = (float *)(tile + WORDS - 3);
    unsigned *lock = tile + WORDS - 4, *guarded = tile + 5, *most = tile + 20000;
    if (threadIdx.x == 0) *wide = *real = *lock = *guarded = *most = 0;
    __syncthreads();
    atomicAdd(wide, 0xf0000001ull * threadIdx.x);
    atomicAdd(real, 0.25f * threadIdx.x);
    atomicMax(most, threadIdx.x * 37 % 50);
    while (atomicCAS(lock, 0, 1));
    __threadfence_block();
    *(volatile unsigned *)guarded += threadIdx.x;
    __threadfence_block();
    atomicExch(lock, 0);
    __syncthreads();
    if (threadIdx.x == 0) out[0] = *wide >> 20, out[1] = *real + *guarded * 1000 + *most;
}

// The matrix lies across the 64th kibibyte, where a Radeon's own memory ends.
__global__ void matrices(unsigned *out, const uint4 *halves) {
    using namespace nvcuda::wmma;
    constexpr int STRIDE = 1024;
    half *matrix = (half *)tile + 24 * 1024;
    if (threadIdx.x < 32) {
        __pipeline_memcpy_async(matrix + threadIdx.x / 2 * STRIDE + threadIdx.x % 2 * 8, halves + threadIdx.x, 16);
    }
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    unsigned r[4], row = __cvta_generic_to_shared(matrix + threadIdx.x % 16 * STRIDE + threadIdx.x / 16 % 2 * 8);
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : "r"(row) : "memory");
    atomicAdd(out, (r[0] + 3 * r[1] + 5 * r[2] + 7 * r[3]) * (threadIdx.x + 1));
    fragment<matrix_a, 16, 16, 16, half, row_major> a;
    fragment<matrix_b, 16, 16, 16, half, row_major> b;
    fragment<accumulator, 16, 16, 16, float> c;
    load_matrix_sync(a, matrix, STRIDE);
    load_matrix_sync(b, matrix, STRIDE);
    fill_fragment(c, 0);
    mma_sync(c, a, b, c);
    float *product = (float *)tile + 22 * 1024 + threadIdx.x / 32 * 256;
    store_matrix_sync(product, c, 16, mem_row_major);
    __syncwarp();
    for (int i = threadIdx.x % 32; i < 256; i += 32) atomicAdd(out + 1, int(product[i]) * (i + 1));
}

// All the blocks are resident together, so each needs memory of its own. A small GPU holds fewer than this.
constexpr int MOST_BLOCKS = 40;
__global__ void whole_grid(unsigned *out) {
    tile[WORDS - 1 - threadIdx.x] = blockIdx.x;
    cooperative_groups::this_grid().sync();
    atomicAdd(out, tile[WORDS - THREADS + threadIdx.x] == blockIdx.x);
    if (blockIdx.x == 0) atomicAdd(out, MOST_BLOCKS - gridDim.x);
}

unsigned *out;

template <class Kernel> void run(const char *name, Kernel kernel, int blocks, int bytes, void *input = nullptr) {
    cudaMemset(out, 0, 8);
    int allowed = cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes), resident = 0;
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, kernel, THREADS, bytes);
    void *arguments[] = {&out, &input};
    int launched = (void *)kernel == (void *)whole_grid
        ? cudaLaunchCooperativeKernel(kernel, blocks, THREADS, arguments, bytes)
        : cudaLaunchKernel(kernel, blocks, THREADS, arguments, bytes);
    unsigned results[2];
    int copied = cudaMemcpy(results, out, 8, cudaMemcpyDeviceToHost);
    printf("%s: %d %d %d, fits %d, %08x %08x\n", name, allowed, launched, copied, resident > 0, results[0], results[1]);
}

int main() {
    half values[256], *halves;
    for (int i = 0; i < 256; i++) values[i] = i * 7 % 11 - 5;
    cudaMalloc(&out, 8);
    cudaMalloc(&halves, sizeof values);
    cudaMemcpy(halves, values, sizeof values, cudaMemcpyDefault);
    run("private to blocks", private_to_blocks, 600, BYTES);
    run("static and generic", static_and_generic, 1, BYTES - 40960);
    run("atomics and locks", atomics_and_locks, 1, BYTES);
    run("matrices", matrices, 1, BYTES, halves);
    int multiprocessors = 0;
    cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
    run("whole grid", whole_grid, min(MOST_BLOCKS, multiprocessors), BYTES);
}
