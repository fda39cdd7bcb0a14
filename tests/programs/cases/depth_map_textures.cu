// The textures that AliceVision's depth maps use, against a model on the host: a picture of half4 in
// pitched memory, a mipmap whose levels are written through surfaces, look-ups between its levels, and
// a map of floats that is read at its texels' corners. No size is a power of two.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <vector>

#include <cuda_fp16.h>

#include "common.h"

constexpr int WIDTH = 45, HEIGHT = 27, LEVELS = 4, POINTS = 256;
// Values reach 255, and each of up to three weights has eight bits.
constexpr float TOLERANCE = 2;

struct Picture {
    int width, height;
    std::vector<half> channels = std::vector<half>(4 * width * height);

    float texel(int x, int y, int c) const {
        return channels[4 * (std::clamp(y, 0, height - 1) * width + std::clamp(x, 0, width - 1)) + c];
    }
    float filtered(float u, float v, int c) const {
        float x = u * width - 0.5f, y = v * height - 0.5f, left = floorf(x), top = floorf(y);
        auto row = [&](int at) { return texel(left, at, c) * (1 - (x - left)) + texel(left + 1, at, c) * (x - left); };
        return row(top) * (1 - (y - top)) + row(top + 1) * (y - top);
    }
};

__managed__ float3 points[POINTS];
__managed__ float results[POINTS][4];

__global__ void halve(cudaSurfaceObject_t level, cudaTextureObject_t finer) {
    float4 t = tex2D<float4>(finer, (threadIdx.x + 0.5f) / blockDim.x, (threadIdx.y + 0.5f) / blockDim.y);
    auto bits = [](float value) { return __half_as_ushort(__float2half(value)); };
    surf2Dwrite(ushort4{bits(t.x), bits(t.y), bits(t.z), bits(t.w)}, level, 8 * threadIdx.x, threadIdx.y);
}

enum Kind { PICTURE, MIPMAP, CORNERS };

__global__ void look_up(cudaTextureObject_t texture, Kind kind) {
    auto [u, v, level] = points[threadIdx.x];
    float4 t = {};
    if (kind == PICTURE) t = tex2D<float4>(texture, u * WIDTH, v * HEIGHT);
    if (kind == MIPMAP) t = tex2DLod<float4>(texture, u, v, level);
    if (kind == CORNERS) t.x = tex2D<float>(texture, floorf(u * WIDTH), floorf(v * HEIGHT));
    memcpy(results[threadIdx.x], &t, sizeof t);
}

static cudaTextureObject_t texture_of(cudaResourceDesc resource, cudaTextureFilterMode filter, bool is_normalised) {
    cudaTextureDesc sampling = {{cudaAddressModeClamp, cudaAddressModeClamp, cudaAddressModeClamp}, filter};
    sampling.normalizedCoords = is_normalised;
    if (resource.resType == cudaResourceTypeMipmappedArray) sampling.mipmapFilterMode = filter, sampling.maxMipmapLevelClamp = LEVELS - 1;
    cudaTextureObject_t texture;
    if (cudaCreateTextureObject(&texture, &resource, &sampling, nullptr)) printf("no texture\n"), exit(1);
    return texture;
}

template <class Model> static void compare(const char *name, cudaTextureObject_t texture, Kind kind, Model model) {
    look_up<<<1, POINTS>>>(texture, kind);
    int status = cudaDeviceSynchronize(), wrong = 0;
    for (int i = 0; i < POINTS; i++)
        for (int c = 0; c < (kind == CORNERS ? 1 : 4); c++) wrong += !(fabsf(results[i][c] - model(points[i], c)) <= TOLERANCE);
    printf("%s: status %d, %d wrong\n", name, status, wrong);
}

int main() {
    unsigned state = 1;
    auto random = [&] { return (state = state * 1664525 + 1013904223) / 4294967296.f; };
    std::vector<Picture> levels = {{WIDTH, HEIGHT}};
    for (half &channel : levels[0].channels) channel = 255 * random();
    for (float3 &point : points) point = {1.2f * random() - 0.1f, 1.2f * random() - 0.1f, LEVELS * random()};

    cudaResourceDesc pitched = {cudaResourceTypePitch2D}, mipmap = {cudaResourceTypeMipmappedArray}, array = {cudaResourceTypeArray};
    auto &rows = pitched.res.pitch2D;
    rows = {nullptr, cudaCreateChannelDescHalf4(), WIDTH, HEIGHT};
    CK(cudaMallocPitch(&rows.devPtr, &rows.pitchInBytes, 8 * WIDTH, HEIGHT));
    CK(cudaMemcpy2D(rows.devPtr, rows.pitchInBytes, levels[0].channels.data(), 8 * WIDTH, 8 * WIDTH, HEIGHT, cudaMemcpyDefault));
    compare("pitched picture", texture_of(pitched, cudaFilterModeLinear, false), PICTURE,
            [&](float3 at, int c) { return levels[0].filtered(at.x, at.y, c); });

    CK(cudaMallocMipmappedArray(&mipmap.res.mipmap.mipmap, &rows.desc, {WIDTH, HEIGHT, 0}, LEVELS));
    CK(cudaGetMipmappedArrayLevel(&array.res.array.array, mipmap.res.mipmap.mipmap, 0));
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = {rows.devPtr, rows.pitchInBytes, WIDTH, HEIGHT}, copy.dstArray = array.res.array.array;
    copy.extent = {WIDTH, HEIGHT, 1}, copy.kind = cudaMemcpyDeviceToDevice;
    CK(cudaMemcpy3D(&copy));
    for (int index = 1; index < LEVELS; index++) {
        Picture level = {WIDTH >> index, HEIGHT >> index};
        for (int i = 0; i < (int)level.channels.size(); i++)
            level.channels[i] = levels.back().filtered((i / 4 % level.width + 0.5f) / level.width, (i / 4 / level.width + 0.5f) / level.height, i % 4);
        levels.push_back(level);
        cudaTextureObject_t finer = texture_of(array, cudaFilterModeLinear, true);
        cudaSurfaceObject_t surface;
        CK(cudaGetMipmappedArrayLevel(&array.res.array.array, mipmap.res.mipmap.mipmap, index));
        CK(cudaCreateSurfaceObject(&surface, &array));
        halve<<<1, dim3(level.width, level.height)>>>(surface, finer);
        CK(cudaDeviceSynchronize() || cudaDestroySurfaceObject(surface) || cudaDestroyTextureObject(finer));
    }
    compare("mipmap", texture_of(mipmap, cudaFilterModeLinear, true), MIPMAP, [&](float3 at, int c) {
        auto of = [&](int index) { return levels[std::min(index, LEVELS - 1)].filtered(at.x, at.y, c); };
        float weight = at.z - int(at.z);
        return of(at.z) * (1 - weight) + of(at.z + 1) * weight;
    });

    std::vector<float> depths(WIDTH * HEIGHT);
    for (int i = 0; i < WIDTH * HEIGHT; i++) depths[i] = levels[0].channels[4 * i];
    rows.desc = cudaCreateChannelDesc<float>();
    CK(cudaMemcpy2D(rows.devPtr, rows.pitchInBytes, depths.data(), 4 * WIDTH, 4 * WIDTH, HEIGHT, cudaMemcpyDefault));
    compare("depths", texture_of(pitched, cudaFilterModePoint, false), CORNERS,
            [&](float3 at, int) { return levels[0].texel(floorf(at.x * WIDTH), floorf(at.y * HEIGHT), 0); });
}
