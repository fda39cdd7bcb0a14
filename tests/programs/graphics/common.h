// What the tests of OpenGL and Vulkan share.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include <cuda.h>

#define OK(call) \
    do { \
        if (int status_ = (call)) printf("line %d: error %d\n", __LINE__, status_), exit(1); \
    } while (0)
#define SHOW(text, call) printf("%s: %d\n", text, int(call))

using Bytes = std::vector<unsigned char>;

// No four or two of these bytes make a NaN, an infinity or a subnormal, which a driver may change.
inline Bytes pattern(size_t size, unsigned seed) {
    Bytes bytes(size);
    for (auto &byte : bytes) byte = 8 + ((seed = seed * 1664525 + 1013904223) >> 24) % 104;
    return bytes;
}

inline Bytes plus(Bytes bytes, int amount) {
    for (auto &byte : bytes) byte += amount;
    return bytes;
}

inline const char *verdict(bool is_right) { return is_right ? "right" : "WRONG"; }

inline CUDA_ARRAY3D_DESCRIPTOR describe(CUarray array) {
    CUDA_ARRAY3D_DESCRIPTOR shape;
    OK(cuArray3DGetDescriptor(&shape, array));
    return shape;
}

inline CUDA_MEMCPY3D box_of(CUarray array) {
    auto shape = describe(array);
    int format = shape.Format, kind = format & 7;
    int channel = format == CU_AD_FORMAT_HALF ? 2 : format == CU_AD_FORMAT_FLOAT ? 4 : 1 << (format & 8 ? kind : kind - 1);
    CUDA_MEMCPY3D box = {};
    box.WidthInBytes = box.srcPitch = box.dstPitch = shape.Width * shape.NumChannels * channel;
    box.Height = box.srcHeight = box.dstHeight = shape.Height ? shape.Height : 1;
    box.Depth = shape.Depth ? shape.Depth : 1;
    return box;
}

inline Bytes download(CUarray array) {
    auto box = box_of(array);
    Bytes bytes(box.WidthInBytes * box.Height * box.Depth);
    box.srcMemoryType = CU_MEMORYTYPE_ARRAY, box.srcArray = array;
    box.dstMemoryType = CU_MEMORYTYPE_HOST, box.dstHost = bytes.data();
    OK(cuMemcpy3D(&box));
    return bytes;
}

inline void upload(CUarray array, const Bytes &bytes) {
    auto box = box_of(array);
    box.dstMemoryType = CU_MEMORYTYPE_ARRAY, box.dstArray = array;
    box.srcMemoryType = CU_MEMORYTYPE_HOST, box.srcHost = bytes.data();
    OK(cuMemcpy3D(&box));
}

inline CUarray level_of(CUmipmappedArray mipmap, int level) {
    CUarray array;
    OK(cuMipmappedArrayGetLevel(&array, mipmap, level));
    return array;
}

inline CUDA_RESOURCE_DESC resource_of(CUarray array) {
    CUDA_RESOURCE_DESC resource = {CU_RESOURCE_TYPE_ARRAY};
    resource.res.array.hArray = array;
    return resource;
}

inline CUsurfObject surface_of(CUarray array) {
    CUsurfObject surface;
    auto resource = resource_of(array);
    OK(cuSurfObjectCreate(&surface, &resource));
    return surface;
}

inline CUtexObject texture_of(CUDA_RESOURCE_DESC resource) {
    CUtexObject texture;
    CUDA_TEXTURE_DESC sampling = {};
    sampling.flags = CU_TRSF_READ_AS_INTEGER;
    OK(cuTexObjectCreate(&texture, &resource, &sampling, nullptr));
    return texture;
}

static __global__ void add_to_bytes(unsigned char *bytes, int amount) { bytes[blockIdx.x * blockDim.x + threadIdx.x] += amount; }

// A block for each row, and a thread for each texel.
static __global__ void add_to_texels(cudaTextureObject_t from, cudaSurfaceObject_t to, int amount) {
    uchar4 texel = tex2D<uchar4>(from, threadIdx.x + 0.5f, blockIdx.x + 0.5f);
    surf2Dwrite(make_uchar4(texel.x + amount, texel.y + amount, texel.z + amount, texel.w + amount), to, 4 * threadIdx.x, blockIdx.x);
}
