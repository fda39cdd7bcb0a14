// Three kernels that between them reach every kind of state that a capture holds.
// With an argument, the program crashes after the first.
#include <cstdio>
#include <cstdlib>

constexpr int SIDE = 16;

__constant__ int weights[3];
__device__ unsigned total;

struct Rows {
    int *row[SIDE];
};

extern "C" __global__ void blur(cudaTextureObject_t image, const Rows *out) {
    int x = threadIdx.x, y = threadIdx.y, value = 0;
    for (int i = 0; i < 3; i++) value += weights[i] * tex2D<int>(image, x + i - 0.5f, y + 0.5f);
    out->row[y][x] = value;
}

extern "C" __global__ void store(const int *in, cudaSurfaceObject_t image) {
    surf2Dwrite(in[threadIdx.x * SIDE + threadIdx.y], image, 4 * threadIdx.x, threadIdx.y);
}

extern "C" __global__ void sum(const int *in) { atomicAdd(&total, in[threadIdx.x]); }

int main(int argc, char **) {
    int pixels[SIDE * SIDE], *blurred, kernel[] = {1, 2, 1};
    for (int i = 0; i < SIDE * SIDE; i++) pixels[i] = i * i % 251;
    cudaArray_t array;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();
    cudaMallocArray(&array, &format, SIDE, SIDE, cudaArraySurfaceLoadStore);
    cudaMemcpy2DToArray(array, 0, 0, pixels, 4 * SIDE, 4 * SIDE, SIDE, cudaMemcpyHostToDevice);
    cudaMemcpyToSymbol(weights, kernel, sizeof kernel);

    cudaResourceDesc resource = {cudaResourceTypeArray};
    resource.res.array.array = array;
    cudaTextureDesc sampling = {{cudaAddressModeClamp, cudaAddressModeClamp}};
    cudaTextureObject_t texture;
    cudaSurfaceObject_t surface;
    cudaCreateTextureObject(&texture, &resource, &sampling, nullptr);
    cudaCreateSurfaceObject(&surface, &resource);

    Rows rows, *device_rows;
    cudaMalloc(&blurred, sizeof pixels);
    cudaMemset(blurred, 0, sizeof pixels);
    for (int y = 0; y < SIDE; y++) rows.row[y] = blurred + y * SIDE;
    cudaMalloc(&device_rows, sizeof rows);
    cudaMemcpy(device_rows, &rows, sizeof rows, cudaMemcpyHostToDevice);

    blur<<<1, dim3(SIDE, SIDE)>>>(texture, device_rows);
    cudaDeviceSynchronize();
    if (argc > 1) abort();
    store<<<1, dim3(SIDE, SIDE)>>>(blurred, surface);
    sum<<<1, SIDE * SIDE>>>(blurred);

    unsigned found = 0, expected = 0;
    for (int pixel : pixels) expected += 4 * pixel;
    cudaMemcpyFromSymbol(&found, total, sizeof found);
    printf("%s, %u of %u\n", cudaGetErrorName(cudaGetLastError()), found, expected);
    return found != expected;
}
