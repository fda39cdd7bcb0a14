// The textures that AMD's runtime does not offer: small pitches, any border colour, views, compressed
// blocks and seamless cubemaps. Each line is a hash of many look-ups. They lie a quarter of a texel
// from a centre, and are rounded to a sixteenth of a stored step, so any filter gives the same hash.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include <cuda_fp16.h>

#include "common.h"

enum Kind { LINE, LINES, PLANE, OFFSET, GATHER, LAYERS, VOLUME, LEVEL, CUBES, CUBE_GATHER, ELEMENT };

constexpr int POINTS = 64;
__managed__ float4 points[POINTS], texels[POINTS];
// Neighbouring lanes may read different textures.
__managed__ cudaTextureObject_t textures[2];

__global__ void look_up(Kind kind) {
    cudaTextureObject_t t = textures[threadIdx.x % 2];
    auto [x, y, z, w] = points[threadIdx.x];
    float4 &r = texels[threadIdx.x];
    switch (kind) {
    case LINE: r = tex1D<float4>(t, x); break;
    case LINES: r = tex1DLayered<float4>(t, x, w); break;
    case PLANE: r = tex2D<float4>(t, x, y); break;
    case GATHER: r = tex2Dgather<float4>(t, x, y, 0); break;
    case LAYERS: r = tex2DLayered<float4>(t, x, y, w); break;
    case VOLUME: r = tex3D<float4>(t, x, y, z); break;
    case LEVEL: r = tex2DLod<float4>(t, x, y, w); break;
    case CUBES: r = texCubemapLayered<float4>(t, x, y, z, w); break;
    case ELEMENT: r = tex1Dfetch<float4>(t, x); break;
    case OFFSET:
        asm("tex.2d.v4.f32.f32 {%0, %1, %2, %3}, [%4, {%5, %6}], {-8, 7};"
            : "=f"(r.x), "=f"(r.y), "=f"(r.z), "=f"(r.w) : "l"(t), "f"(x), "f"(y));
        break;
    case CUBE_GATHER:
        asm("tld4.r.acube.v4.f32.f32 {%0, %1, %2, %3}, [%4, {%8, %5, %6, %7}];"
            : "=f"(r.x), "=f"(r.y), "=f"(r.z), "=f"(r.w) : "l"(t), "f"(x), "f"(y), "f"(z), "r"(int(w)));
    }
}

uint32_t seed = 1, hash;

uint32_t random_below(uint32_t end) {
    seed = seed * 1664525 + 1013904223;
    return (seed >> 8) % end;
}

void show(const char *name, int number = 0) {
    printf("%s %d: %08x, error %d\n", name, number, hash, cudaGetLastError());
    hash = 0;
}

// A scale of 0 takes the bits as they are.
void record(Kind kind, cudaTextureObject_t even, cudaTextureObject_t odd, float scale, float alpha_scale) {
    textures[0] = even, textures[1] = odd;
    look_up<<<1, POINTS>>>(kind);
    cudaDeviceSynchronize();
    for (int i = 0; i < 4 * POINTS; i++) {
        float value = (&texels[0].x)[i];
        uint32_t bits;
        memcpy(&bits, &value, 4);
        hash = hash * 31 + (scale ? lroundf(value * (i % 4 == 3 ? alpha_scale : scale)) : bits);
    }
}

void record(Kind kind, cudaTextureObject_t texture, float scale) { record(kind, texture, texture, scale, scale); }

// Points up to `beyond` texels outside a texture, in layers or levels from 0 to 3.
void scatter(cudaExtent size, bool normalized, int beyond) {
    auto along = [&](size_t size) {
        return (random_below(2 * (size + 2 * beyond) + !size) * 0.5f + 0.25f - beyond) / (normalized && size ? size : 1);
    };
    for (auto &point : points) point = {along(size.width), along(size.height), along(size.depth), float(random_below(4))};
}

struct Format {
    cudaChannelFormatDesc channels;
    cudaTextureReadMode read;
    // What makes a filtered result whole, or 0 for integers.
    float scale;

    size_t bytes() const { return (channels.x + channels.y + channels.z + channels.w) / 8; }

    std::vector<char> random(size_t count) const {
        std::vector<char> data(count * bytes());
        for (size_t at = 0; at < data.size(); at += channels.x / 8) {
            int number = random_below(60) - (channels.f == cudaChannelFormatKindUnsigned ? 0 : 30);
            float single = number;
            half narrow = single;
            bool is_float = channels.f == cudaChannelFormatKindFloat;
            memcpy(&data[at], !is_float ? (void *)&number : channels.x == 16 ? (void *)&narrow : &single, channels.x / 8);
        }
        return data;
    }
};

const Format FLOATS = {cudaCreateChannelDesc<float2>(), cudaReadModeElementType, 64};
const Format FORMATS[] = {
    FLOATS,
    {cudaCreateChannelDescHalf4(), cudaReadModeElementType, 16},
    {cudaCreateChannelDesc<unsigned char>(), cudaReadModeNormalizedFloat, 255 * 16},
    {cudaCreateChannelDesc<char4>(), cudaReadModeNormalizedFloat, 127 * 16},
    {cudaCreateChannelDesc<short2>(), cudaReadModeElementType, 0},
    {cudaCreateChannelDesc<uint4>(), cudaReadModeElementType, 0},
};

// `count` is the size of the data, which for a compressed array is in blocks.
void fill(cudaArray_t array, const void *data, size_t bytes, cudaExtent count) {
    size_t rows = std::max<size_t>(count.height, 1);
    if (!count.depth) return (void)cudaMemcpy2DToArray(array, 0, 0, data, count.width * bytes, count.width * bytes, rows, cudaMemcpyDefault);
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = {(void *)data, count.width * bytes, count.width, rows};
    copy.dstArray = array, copy.extent = {count.width, rows, count.depth}, copy.kind = cudaMemcpyDefault;
    cudaMemcpy3D(&copy);
}

cudaResourceDesc array_of(cudaChannelFormatDesc format, cudaExtent size, unsigned flags = 0) {
    cudaResourceDesc resource = {cudaResourceTypeArray};
    cudaMalloc3DArray(&resource.res.array.array, &format, size, flags);
    return resource;
}

cudaResourceDesc random_array(const Format &format, cudaExtent size, unsigned flags = 0) {
    auto resource = array_of(format.channels, size, flags);
    auto data = format.random(size.width * (size.height + 1) * (size.depth + 1));
    fill(resource.res.array.array, data.data(), format.bytes(), size);
    return resource;
}

cudaResourceDesc random_rows(const Format &format, cudaExtent size, size_t pitch) {
    cudaResourceDesc resource = {cudaResourceTypePitch2D};
    auto data = format.random((size.height - 1) * pitch / format.bytes() + size.width);
    resource.res.pitch2D = {nullptr, format.channels, size.width, size.height, pitch};
    cudaMalloc(&resource.res.pitch2D.devPtr, data.size());
    cudaMemcpy(resource.res.pitch2D.devPtr, data.data(), data.size(), cudaMemcpyDefault);
    return resource;
}

cudaTextureDesc sampling(const Format &format, int x_mode, int other_mode, bool filters, bool normalized) {
    cudaTextureDesc sampling = {{cudaTextureAddressMode(x_mode), cudaTextureAddressMode(other_mode), cudaTextureAddressMode(other_mode)}};
    sampling.filterMode = cudaTextureFilterMode(filters && format.scale);
    sampling.readMode = format.read, sampling.normalizedCoords = normalized, sampling.maxMipmapLevelClamp = 9;
    const float color[] = {-7.0f, 1.0f, 3.0f, 0.0f};
    const int integers[] = {-7, 70000, 3, 9};
    memcpy(sampling.borderColor, format.scale ? (void *)color : integers, sizeof color);
    return sampling;
}

cudaTextureObject_t texture_of(cudaResourceDesc resource, cudaTextureDesc sampling, const cudaResourceViewDesc *view = nullptr) {
    cudaTextureObject_t texture = 0;
    cudaCreateTextureObject(&texture, &resource, &sampling, view);
    return texture;
}

void pitches() {
    cudaExtent size = {5, 3};
    for (auto &format : FORMATS) {
        auto narrow = random_rows(format, size, 96), wide = random_rows(format, size, 256);
        for (int setting = 0; setting < 16; setting++) {
            auto how = sampling(format, setting % 4, (setting + setting / 4) % 4, setting & 4, setting & 8);
            scatter(size, how.normalizedCoords, setting % 4 == cudaAddressModeBorder ? 2 : 12);
            for (Kind kind : {PLANE, OFFSET, GATHER}) record(kind, texture_of(narrow, how), texture_of(wide, how), format.scale, format.scale);
        }
        show("pitch, format", &format - FORMATS);
    }
    size = {20000, 2};
    scatter(size, false, 0);
    record(PLANE, texture_of(random_rows(FLOATS, size, 160000), sampling(FLOATS, 1, 1, true, false)), FLOATS.scale);
    show("pitch, wider than an image");
}

void borders() {
    struct { Kind kind; cudaExtent size; unsigned flags; } shapes[] = {
        {LINE, {5}}, {LINES, {5, 0, 3}, cudaArrayLayered}, {PLANE, {5, 3}}, {GATHER, {5, 3}, cudaArrayTextureGather},
        {LAYERS, {5, 3, 3}, cudaArrayLayered}, {VOLUME, {5, 3, 2}}};
    for (auto &shape : shapes) {
        for (auto &format : FORMATS) {
            // Three axes of weights need more bits than the narrow formats' results have.
            bool filters = shape.kind != VOLUME || &format == FORMATS;
            auto resource = random_array(format, shape.size, shape.flags);
            for (int other_mode = 0; other_mode < 4; other_mode++) {
                auto how = sampling(format, cudaAddressModeBorder, other_mode, filters && other_mode != 1, other_mode != 3);
                scatter(shape.size, how.normalizedCoords, 1);
                record(shape.kind, texture_of(resource, how), format.scale);
            }
        }
        show("border, kind", shape.kind);
    }
}

void views() {
    cudaExtent size = {4, 4, 6};
    auto layers = random_array(FLOATS, size, cudaArrayLayered);
    cudaResourceDesc mipmap = {cudaResourceTypeMipmappedArray};
    cudaMallocMipmappedArray(&mipmap.res.mipmap.mipmap, &FLOATS.channels, {16, 16}, 5);
    for (size_t level = 0; level < 5; level++) {
        cudaArray_t array;
        cudaGetMipmappedArrayLevel(&array, mipmap.res.mipmap.mipmap, level);
        fill(array, FLOATS.random(256).data(), FLOATS.bytes(), {16u >> level, 16u >> level});
    }
    for (int mode : {cudaAddressModeMirror, cudaAddressModeBorder}) {
        auto how = sampling(FLOATS, mode, mode, true, true);
        scatter(size, true, 1);
        for (unsigned first : {0, 2, 3}) {
            cudaResourceViewDesc view = {cudaResViewFormatFloat2, 4, 4, 6, 0, 0, first, first * 5 / 3};
            record(LAYERS, texture_of(layers, how, &view), FLOATS.scale);
        }
        show("some layers, mode", mode);
        cudaResourceViewDesc view = {cudaResViewFormatFloat2, 16, 16, 0, 1, 3};
        how.mipmapFilterMode = cudaFilterModeLinear, how.mipmapLevelBias = -0.5f, how.disableTrilinearOptimization = true;
        record(LEVEL, texture_of(mipmap, how, &view), 4 * FLOATS.scale);
        show("some levels, mode", mode);
    }
}

void cubes() {
    auto resource = random_array(FLOATS, {4, 4, 18}, cudaArrayCubemap | cudaArrayLayered);
    cudaResourceViewDesc view = {cudaResViewFormatFloat2, 4, 4, 18, 0, 0, 6, 7};
    for (int round = 0; round < 4; round++) {
        auto how = sampling(FLOATS, round, round, round, true);
        how.seamlessCubemap = true;
        for (auto &point : points) {
            const float minors[] = {-0.875f, -0.375f, 0.8125f, 0.875f};
            point = {minors[random_below(4)], minors[random_below(4)], minors[random_below(4)], float(random_below(3))};
            (&point.x)[random_below(3)] = random_below(2) ? 1 : -1;
        }
        for (Kind kind : {CUBES, CUBE_GATHER}) {
            record(kind, texture_of(resource, how), texture_of(resource, how, &view), 256, 256);
            show("seamless, kind", kind);
        }
    }
}

// GPUs interpolate BC1 to BC5 with their own precision. So colours run between 0 and 1 only, and
// the eight-step channels keep to their ends.
void simplify(unsigned char *half_block, bool is_color) {
    auto *ends = (uint16_t *)half_block;
    uint64_t indices = 0;
    for (int texel = 0; texel < 16; texel++) indices = indices << 3 | random_below(2);
    if (!is_color) return (void)memcpy(half_block + 2, &indices, 6);
    for (int end = 0; end < 2; end++) ends[end] = random_below(2) * 0xf800 | random_below(2) * 0x7e0 | random_below(2) * 0x1f;
}

void blocks() {
    // The halves of a block are colours, eight-step channels, or to be left alone.
    struct { cudaChannelFormatKind kind; int bits, channels; const char *halves; float scale; } formats[] = {
        {cudaChannelFormatKindUnsignedBlockCompressed1, 8, 4, "c", 6},
        {cudaChannelFormatKindUnsignedBlockCompressed2, 8, 4, "-c", 6},
        {cudaChannelFormatKindUnsignedBlockCompressed3, 8, 4, "8c", 6},
        {cudaChannelFormatKindUnsignedBlockCompressed4, 8, 1, "8", 255},
        {cudaChannelFormatKindSignedBlockCompressed4, 8, 1, "8", 127},
        {cudaChannelFormatKindUnsignedBlockCompressed5, 8, 2, "88", 255},
        {cudaChannelFormatKindSignedBlockCompressed5, 8, 2, "88", 127},
        {cudaChannelFormatKindUnsignedBlockCompressed6H, 16, 3, "--", 4096},
        {cudaChannelFormatKindSignedBlockCompressed6H, 16, 3, "--", 4096},
        {cudaChannelFormatKindUnsignedBlockCompressed7, 8, 4, "--", 255}};
    for (int index = 0; index < 10; index++) {
        auto [kind, bits, channels, halves, scale] = formats[index];
        int words = 2 * strlen(halves);
        std::vector<unsigned char> data(4 * words * 11 * 3 * 2);
        for (auto &byte : data) byte = random_below(256);
        for (size_t half = 0; half < data.size() / 8; half++) {
            char type = halves[half % strlen(halves)];
            if (type != '-') simplify(&data[8 * half], type == 'c');
        }
        cudaChannelFormatDesc format = {bits, channels > 1 ? bits : 0, channels > 2 ? bits : 0, channels > 3 ? bits : 0, kind};
        cudaChannelFormatDesc integers = {32, 32, words > 2 ? 32 : 0, words > 2 ? 32 : 0, cudaChannelFormatKindUnsigned};
        auto array = array_of(format, {42, 10}), stored = array_of(integers, {11, 3, 2}, cudaArrayLayered);
        scatter({42, 10}, false, 2);
        // A GPU without texture units refuses these.
        if (cudaPeekAtLastError() == cudaErrorNotSupported) {
            cudaGetLastError();
            continue;
        }
        fill(array.res.array.array, data.data(), 4 * words, {11, 3});
        fill(stored.res.array.array, data.data(), 4 * words, {11, 3, 2});
        cudaResourceViewDesc view = {cudaResourceViewFormat(cudaResViewFormatUnsignedBlockCompressed1 + index), 44, 12, 2, 0, 0, 0, 1};
        for (int mode : {cudaAddressModeClamp, cudaAddressModeBorder}) {
            auto how = sampling(FLOATS, mode, mode, false, false);
            how.readMode = bits == 8 ? cudaReadModeNormalizedFloat : cudaReadModeElementType;
            auto texture = texture_of(array, how);
            record(PLANE, texture, texture, scale, 255);
            record(GATHER, texture, scale);
            how.readMode = cudaReadModeElementType;
            texture = texture_of(stored, how, &view);
            record(LAYERS, texture, texture, scale, 255);
        }
        show("blocks, format", index);
    }
}

void srgb() {
    for (auto channels : {cudaCreateChannelDesc<unsigned char>(), cudaCreateChannelDesc<uchar2>(), cudaCreateChannelDesc<uchar4>()}) {
        Format format = {channels, cudaReadModeNormalizedFloat, 20};
        auto how = sampling(format, cudaAddressModeClamp, cudaAddressModeClamp, false, false);
        how.sRGB = true;
        auto rows = random_rows(format, {8, 3}, 32);
        cudaResourceDesc linear = {cudaResourceTypeLinear};
        linear.res.linear = {rows.res.pitch2D.devPtr, channels, 32};
        scatter({8, 3}, false, 0);
        record(PLANE, texture_of(rows, how), texture_of(random_array(format, {8, 3}), how), format.scale, format.scale);
        show("sRGB, bytes", format.bytes());
        record(ELEMENT, texture_of(linear, how), format.scale);
        show("sRGB in linear memory, bytes", format.bytes());
    }
}

// The graph is older than the first texture that the hardware cannot sample.
void old_graph() {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    look_up<<<1, 1, 0, stream>>>(PLANE);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&executable, graph);
    points[0] = {2.5f, 1.5f};
    for (size_t pitch : {256, 32}) {
        textures[0] = texture_of(random_rows(FLOATS, {4, 2}, pitch), sampling(FLOATS, 1, 1, false, false));
        cudaGraphLaunch(executable, stream);
        cudaStreamSynchronize(stream);
        printf("graph, pitch %zu: %g %g\n", pitch, texels[0].x, texels[0].y);
    }
}

int main() {
    old_graph(), pitches(), borders(), views(), cubes(), blocks(), srgb();
}
