// What the graphics tests share.
#include <cuda.h>

#include "check.h"

enum { WIDTH = 12, HEIGHT = 4, ROW = 4 * WIDTH, BYTES = ROW * HEIGHT };

static void fill(unsigned char *bytes, int size, int seed) {
    for (int i = 0; i < size; i++) bytes[i] = (i * 7 + seed * 31) % 251;
}

static int is_filled(const unsigned char *bytes, int size, int seed) {
    unsigned char *expected = malloc(size);
    fill(expected, size, seed);
    return !memcmp(bytes, expected, size);
}

static void copy_array(CUarray array, int depth, void *bytes, int reads) {
    CUDA_ARRAY3D_DESCRIPTOR shape;
    OK(cuArray3DGetDescriptor(&shape, array));
    CUDA_MEMCPY3D box = {.srcHost = bytes, .dstHost = bytes, .srcArray = array, .dstArray = array, .Depth = depth};
    box.WidthInBytes = box.srcPitch = box.dstPitch = 4 * shape.Width;
    box.Height = box.srcHeight = box.dstHeight = shape.Height ? shape.Height : 1;
    box.srcMemoryType = reads ? CU_MEMORYTYPE_ARRAY : CU_MEMORYTYPE_HOST;
    box.dstMemoryType = reads ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_ARRAY;
    OK(cuMemcpy3D(&box));
}
