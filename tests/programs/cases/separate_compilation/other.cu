__device__ int shared_total = 100;
__constant__ int factor = 2;

static __device__ int own = 20;
static __device__ __noinline__ int helper() { return own; }

__device__ int scale(int value) { return value * factor + helper(); }

__global__ void other_kernel() { atomicAdd(&shared_total, helper()); }
