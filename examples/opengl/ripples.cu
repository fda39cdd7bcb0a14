// A kernel paints ripples into a texture, and OpenGL draws that in a window.
// With a number as its argument, it stops after that many frames.
//
//     nvcc ripples.cu -lglut -lGL -o ripples && zluda -- ./ripples
#include <GL/freeglut.h>
#include <cmath>
#include <cuda_gl_interop.h>

#include "../check.h"

constexpr int SIDE = 256;

__host__ __device__ uchar4 colour(int column, int row, int frame) {
    float x = column - SIDE / 2, y = row - SIDE / 3;
    float wave = 0.5f + 0.5f * cosf(0.2f * sqrtf(x * x + y * y) - 0.3f * frame);
    return make_uchar4(column * wave, row * wave, 80 + 175 * wave, 255);
}

__global__ void paint(cudaSurfaceObject_t canvas, int frame) {
    int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    surf2Dwrite(colour(column, row, frame), canvas, column * sizeof(uchar4), row);
}

// The texture is CUDA's while it is mapped, and OpenGL's otherwise.
void paint_texture(cudaGraphicsResource_t texture, int frame) {
    cudaResourceDesc array = {cudaResourceTypeArray};
    cudaSurfaceObject_t canvas;
    CUDA(cudaGraphicsMapResources(1, &texture));
    CUDA(cudaGraphicsSubResourceGetMappedArray(&array.res.array.array, texture, 0, 0));
    CUDA(cudaCreateSurfaceObject(&canvas, &array));
    paint<<<dim3(SIDE / 16, SIDE / 16), dim3(16, 16)>>>(canvas, frame);
    CUDA(cudaGetLastError());
    CUDA(cudaGraphicsUnmapResources(1, &texture));
    CUDA(cudaDeviceSynchronize());
    CUDA(cudaDestroySurfaceObject(canvas));
}

void draw_texture() {
    const float corners[][2] = {{0, 0}, {1, 0}, {1, 1}, {0, 1}};
    glEnable(GL_TEXTURE_2D);
    glBegin(GL_QUADS);
    for (auto corner : corners) glTexCoord2fv(corner), glVertex2f(2 * corner[0] - 1, 2 * corner[1] - 1);
    glEnd();
}

void check_window(int frame) {
    std::vector<uchar4> pixels(SIDE * SIDE);
    glReadPixels(0, 0, SIDE, SIDE, GL_RGBA, GL_UNSIGNED_BYTE, pixels.data());
    for (int i = 0; i < SIDE * SIDE; i++) {
        uchar4 got = pixels[i], expected = colour(i % SIDE, i / SIDE, frame);
        // The host's cosine may round the other way.
        int error = max(abs(got.x - expected.x), max(abs(got.y - expected.y), abs(got.z - expected.z)));
        EXPECT(error <= 1, "pixel (%d, %d) of frame %d", i % SIDE, i / SIDE, frame);
    }
}

int main(int argc, char **argv) {
    glutInit(&argc, argv);
    glutInitDisplayMode(GLUT_RGB | GLUT_DOUBLE);
    glutInitWindowSize(SIDE, SIDE);
    glutSetOption(GLUT_ACTION_ON_WINDOW_CLOSE, GLUT_ACTION_CONTINUE_EXECUTION);
    glutCreateWindow("ripples");
    glutDisplayFunc([] {});

    GLuint name;
    glGenTextures(1, &name);
    glBindTexture(GL_TEXTURE_2D, name);
    glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_NEAREST);
    glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA8, SIDE, SIDE, 0, GL_RGBA, GL_UNSIGNED_BYTE, nullptr);
    cudaGraphicsResource_t texture;
    CUDA(cudaGraphicsGLRegisterImage(&texture, name, GL_TEXTURE_2D, cudaGraphicsRegisterFlagsSurfaceLoadStore));

    for (int frame = 0; glutGetWindow() && (argc < 2 || frame < atoi(argv[1])); frame++) {
        paint_texture(texture, frame);
        draw_texture();
        if (frame < 3) check_window(frame);
        glutSwapBuffers();
        glutMainLoopEvent();
    }
    CUDA(cudaGraphicsUnregisterResource(texture));
    return passed("ripples");
}
