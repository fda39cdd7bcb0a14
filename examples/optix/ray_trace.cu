// Traces three mirrored spheres on a floor into ray_trace.png.
//
// It is built twice: as PTX, which has OptiX's programs, and as the host program that loads that PTX.
//
//     nvcc -ptx -DPROGRAMS ray_trace.cu && nvcc ray_trace.cu -o ray_trace && ./ray_trace ray_trace.ptx
#include "../png.h"
#include "device.h"

constexpr int WIDTH = 320, HEIGHT = 200, BOUNCES = 3;

struct Parameters {
    uint64_t scene;
    Pixel *image;
};

#ifdef PROGRAMS
#ifdef __CUDA_ARCH__
using namespace optix;
extern "C" {
__constant__ Parameters parameters;
}

static __device__ float3 operator+(float3 a, float3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
static __device__ float3 operator*(float3 a, float b) { return {a.x * b, a.y * b, a.z * b}; }
static __device__ float dot(float3 a, float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
static __device__ float3 unit(float3 a) { return a * rsqrtf(dot(a, a)); }

// The payload is a colour, and how many bounces are left.
static __device__ __forceinline__ float3 look(const Ray &ray, unsigned bounces) {
    uint4 payload = {0, 0, 0, bounces};
    trace(parameters.scene, ray, payload);
    return {__uint_as_float(payload.x), __uint_as_float(payload.y), __uint_as_float(payload.z)};
}

static __device__ __forceinline__ void give(float3 colour) {
    SET_PAYLOAD(0, __float_as_uint(colour.x));
    SET_PAYLOAD(1, __float_as_uint(colour.y));
    SET_PAYLOAD(2, __float_as_uint(colour.z));
}

static __device__ __forceinline__ float3 hit_point() {
    return OPTIX_VECTOR("get_world_ray_origin") + OPTIX_VECTOR("get_world_ray_direction") * OPTIX_FLOAT("get_ray_tmax");
}

// Any hit will do for a shadow, so the ray ends at the first, and no program runs.
static __device__ __forceinline__ float light(float3 point, float3 normal) {
    Ray ray = {point, unit({-1, 2, 1}), 1e-3f};
    ray.flags = 4;
    uint4 unused = {};
    traverse(parameters.scene, ray, unused);
    return 0.25f + (OPTIX_WORD("hitobject_is_hit") ? 0 : 0.75f * fmaxf(0, dot(normal, ray.direction)));
}

extern "C" __global__ void __raygen__camera() {
    int x = OPTIX_WORD("get_launch_index_x"), y = OPTIX_WORD("get_launch_index_y");
    float3 colour = look({{0, 2, 7}, unit({x + 0.5f - WIDTH / 2, HEIGHT * 0.3f - y, -WIDTH})}, BOUNCES);
    parameters.image[y * WIDTH + x] = {uint8_t(255 * colour.x), uint8_t(255 * colour.y), uint8_t(255 * colour.z)};
}

extern "C" __global__ void __miss__sky() { give({0.4f, 0.6f, 1}); }

extern "C" __global__ void __closesthit__floor() {
    float3 point = hit_point();
    float grey = int(floorf(point.x) + floorf(point.z)) & 1 ? 0.9f : 0.4f;
    give(float3{grey, grey, grey} * light(point, {0, 1, 0}));
}

// The spheres are only moved, so a normal is the same in the world.
extern "C" __global__ void __intersection__sphere() {
    float3 from = OPTIX_VECTOR("get_object_ray_origin"), along = OPTIX_VECTOR("get_object_ray_direction");
    float middle = -dot(from, along), square = middle * middle - dot(from, from) + 1;
    if (square < 0) return;
    float t = middle - sqrtf(square);
    float3 normal = from + along * t;
    OPTIX_CALL(unsigned, "r", "report_intersection_3", "%1, %2, %3, %4, %5", "f"(t), "r"(0), "r"(__float_as_uint(normal.x)),
               "r"(__float_as_uint(normal.y)), "r"(__float_as_uint(normal.z)));
}

extern "C" __global__ void __closesthit__sphere() {
    float3 normal = {__uint_as_float(OPTIX_WORD("get_attribute_0")), __uint_as_float(OPTIX_WORD("get_attribute_1")),
                     __uint_as_float(OPTIX_WORD("get_attribute_2"))};
    float3 point = hit_point(), along = OPTIX_VECTOR("get_world_ray_direction");
    unsigned id = OPTIX_WORD("read_instance_id"), bounces = PAYLOAD(3);
    float3 colour = float3{id == 0 ? 0.7f : 0.1f, id == 1 ? 0.7f : 0.1f, id == 2 ? 0.7f : 0.1f} * light(point, normal);
    if (bounces > 0) colour = colour + look({point, unit(along + normal * (-2 * dot(along, normal))), 1e-3f}, bounces - 1) * 0.3f;
    give(colour);
}
#endif
#else
#include "host.h"

int main(int count, char **arguments) {
    using namespace optix;
    EXPECT(count == 2, "give the PTX file of the programs");
    PipelineOptions options;
    options.payloads = 4;
    options.attributes = 3;
    Pipeline pipeline(read_file(arguments[1]), options);
    pipeline.add({RAY_GENERATION, 0, {pipeline.entry("__raygen__camera")}});
    pipeline.add({MISS, 0, {pipeline.entry("__miss__sky")}});
    pipeline.add({HIT_GROUP, 0, {pipeline.entry("__closesthit__floor")}});
    pipeline.add({HIT_GROUP, 0, {pipeline.entry("__closesthit__sphere"), {}, pipeline.entry("__intersection__sphere")}});
    pipeline.link(BOUNCES + 2);

    Traversable floor = build({triangles({{{-9, 0, -9}, {-9, 0, 9}, {9, 0, 9}, {-9, 0, -9}, {9, 0, 9}, {9, 0, -9}}})}).handle;
    Traversable sphere = build({boxes({{{-1, -1, -1}, {1, 1, 1}}})}).handle;
    std::vector<Instance> all = {{{}, 0, 0, 255, 0, floor}};
    for (unsigned id = 0; id < 3; id++)
        all.push_back({{{1, 0, 0, 2.2f * id - 2.2f, 0, 1, 0, 1, 0, 0, 1, 0}}, id, 1, 255, 0, sphere});

    DeviceBuffer<Pixel> image(WIDTH * HEIGHT);
    pipeline.launch(Parameters{instances(all), image.get()}, {WIDTH, HEIGHT});
    std::vector<Pixel> pixels = image.read();
    auto at = [&](int x, int y) { return pixels[y * WIDTH + x]; };
    Pixel sky = at(0, 0), left = at(WIDTH / 2 - 100, 95), middle = at(WIDTH / 2, 95), right = at(WIDTH / 2 + 100, 95);
    EXPECT(sky.blue == 255 && sky.red == 102, "the corner is not the sky");
    EXPECT(left.red > left.green && middle.green > middle.red && right.blue > right.green, "the spheres have the wrong colours");
    EXPECT(write_png("ray_trace.png", pixels, WIDTH), "cannot write ray_trace.png");
    return passed("ray_trace");
}
#endif
