// Draws the Mandelbrot set into mandelbrot.png, or the file named as the argument.
#include <cmath>

#include "check.h"
#include "png.h"

constexpr int WIDTH = 640, HEIGHT = 480, LIMIT = 200;

// Every rounding is spelt out as an fma, so the host must count exactly the same steps.
__host__ __device__ int escape_time(int column, int row) {
    const float step = 3.2f / WIDTH;
    float cx = fmaf(column, step, -2.2f), cy = fmaf(row, step, -1.2f), x = 0, y = 0;
    int steps = 0;
    for (; steps < LIMIT && fmaf(x, x, fmaf(y, y, -4.0f)) < 0; steps++) {
        float next_x = fmaf(x, x, fmaf(-y, y, cx));
        y = fmaf(2 * x, y, cy);
        x = next_x;
    }
    return steps;
}

__host__ __device__ Pixel colour(int steps) {
    if (steps == LIMIT) return {0, 0, 0};
    return {uint8_t(min(255, steps * steps / 3)), uint8_t(min(255, steps * 7)), uint8_t(min(255, 50 + steps * 12))};
}

__global__ void mandelbrot(Pixel *image) {
    int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    image[row * WIDTH + column] = colour(escape_time(column, row));
}

int main(int argc, char **argv) {
    DeviceBuffer<Pixel> device_image(WIDTH * HEIGHT);
    mandelbrot<<<dim3(WIDTH / 16, HEIGHT / 16), dim3(16, 16)>>>(device_image.get());
    CUDA(cudaGetLastError());

    auto image = device_image.read();
    for (int i = 0; i < WIDTH * HEIGHT; i++) {
        Pixel got = image[i], expected = colour(escape_time(i % WIDTH, i / WIDTH));
        bool same = got.red == expected.red && got.green == expected.green && got.blue == expected.blue;
        EXPECT(same, "pixel (%d, %d)", i % WIDTH, i / WIDTH);
    }

    const char *path = argc > 1 ? argv[1] : "mandelbrot.png";
    EXPECT(write_png(path, image, WIDTH), "cannot write %s", path);
    printf("wrote %s\n", path);
    return passed("mandelbrot");
}
