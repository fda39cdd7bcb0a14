__device__ int factors[] = {6, 7};

extern "C" __global__ void answer(int *result) { *result = factors[0] * factors[1]; }
