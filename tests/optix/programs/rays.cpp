// Checks many rays against the CPU: rays PTX PART COUNT.
#include <algorithm>
#include <cmath>
#include <map>

#include "../../../examples/optix/host.h"
#include "probe.h"

using namespace optix;
using std::vector;

constexpr unsigned NO_ANY_HIT = 1, MISSED = ~0u;

static Pipeline *pipeline;

static vector<Closest> trace(Traversable scene, const vector<Ray> &rays) {
    DeviceBuffer<Closest> results(rays.size());
    DeviceBuffer<Ray> given(rays);
    pipeline->launch(Parameters{scene, given.get(), nullptr, nullptr, results.get()}, rays.size());
    return results.read();
}

static float3 random_point(float scale = 1) { return {scale * random_float(), scale * random_float(), scale * random_float()}; }
static float3 operator+(float3 a, float3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
static float3 operator-(float3 a, float3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
static float3 operator*(float3 a, float b) { return {a.x * b, a.y * b, a.z * b}; }

struct Exact {
    double x, y, z;
    Exact(double x, double y, double z) : x(x), y(y), z(z) {}
    Exact(float3 it) : Exact(it.x, it.y, it.z) {}
    Exact operator-(Exact b) const { return {x - b.x, y - b.y, z - b.z}; }
    Exact cross(Exact b) const { return {y * b.z - z * b.y, z * b.x - x * b.z, x * b.y - y * b.x}; }
    double dot(Exact b) const { return x * b.x + y * b.y + z * b.z; }
};

// Where a ray meets a triangle's plane, and how far inside the triangle that is.
struct Crossing {
    double t, inside;
    // The roundings of single precision grow with this, as the ray comes to graze the plane.
    double slack;
};

static Crossing cross(const Ray &ray, const float3 *corners) {
    Exact first = Exact(corners[1]) - corners[0], second = Exact(corners[2]) - corners[0], from = Exact(ray.origin) - corners[0];
    Exact across = Exact(ray.direction).cross(second), up = from.cross(first);
    double scale = 1 / first.dot(across), u = from.dot(across) * scale, v = up.dot(ray.direction) * scale;
    return {second.dot(up) * scale, std::min({u, v, 1 - u - v}), 1e-6 * std::abs(scale)};
}

// Triangles of many sizes. A ray must hit the closest that it is clearly inside, or a closer one that it nearly is.
static void brute_force(size_t count) {
    vector<float3> corners;
    for (int at = 0; at < 500; at++) {
        float3 centre = random_point();
        for (int corner = 0; corner < 3; corner++) corners.push_back(centre + random_point(at % 50 ? 0.15f : 0.8f));
    }
    vector<Ray> rays = generate(count, [] {
        Ray ray = {random_point(1.5f)};
        ray.direction = random_point(0.8f) - ray.origin;
        if (random_bits() % 8 == 0) (&ray.direction.x)[random_bits() % 3] = 0;
        if (random_bits() % 4 == 0) ray.tmin = 0.3f, ray.tmax = 1.1f;
        return ray;
    });
    vector<Closest> results = trace(build({triangles({corners}, NO_ANY_HIT)}).handle, rays);
    size_t hits = 0, borderline = 0;
    for (size_t at = 0; at < count; at++) {
        const Ray &ray = rays[at];
        Closest found = results[at];
        unsigned closest = MISSED;
        double best = ray.tmax;
        for (unsigned index = 0; index < corners.size() / 3; index++) {
            Crossing it = cross(ray, &corners[3 * index]);
            if (it.inside >= 0 && it.t >= ray.tmin && it.t <= best) best = it.t, closest = index;
            bool is_clear = it.inside > it.slack && it.t > ray.tmin + it.slack;
            EXPECT(!is_clear || it.t > found.t - it.slack, "ray %zu passes through triangle %u at %g", at, index, it.t);
            bool is_near = it.inside > -it.slack && std::abs(it.t - found.t) < it.slack + 1e-6;
            EXPECT(index != found.primitive || is_near, "ray %zu is said to hit triangle %u at %g", at, index, found.t);
        }
        EXPECT(found.primitive != MISSED || found.t == ray.tmax, "ray %zu misses, but has become shorter", at);
        hits += found.primitive != MISSED;
        borderline += found.primitive != closest;
    }
    printf("%zu rays, %zu hits, %zu borderline\n", count, hits, borderline);
    EXPECT(hits > count / 2 && borderline <= 1 + count / 50000, "too few hits, or too many borderline ones");
}

// The closed surface of a cube of `side` squares each way, with every vertex moved by `shape`.
template <typename F> static vector<float3> cube(int side, F shape) {
    vector<float3> corners;
    for (int face = 0; face < 6; face++)
        for (int square = 0; square < side * side; square++)
            for (int corner : {0, 1, 3, 0, 3, 2}) {
                float point[3];
                point[face % 3] = face < 3 ? -1 : 1;
                point[(face + 1) % 3] = 2.0f * (square % side + corner % 2) / side - 1;
                point[(face + 2) % 3] = 2.0f * (square / side + corner / 2) / side - 1;
                corners.push_back(shape(float3{point[0], point[1], point[2]}));
            }
    return corners;
}

static float3 on_sphere(float3 it) { return it * (1 / std::sqrt(it.x * it.x + it.y * it.y + it.z * it.z)); }

// From inside a closed surface, a ray through a vertex or an edge hits exactly one triangle.
static void watertight(size_t count) {
    struct { float size, distance; bool is_round; } cases[] = {{1, 0, false}, {1, 0, true}, {1e-3f, 1, true}, {50, 3e4f, true}};
    for (auto [size, distance, is_round] : cases) {
        float3 centre = {distance, -distance, distance / 2};
        vector<float3> corners = cube(8, [&](float3 it) { return centre + (is_round ? on_sphere(it) : it) * size; });
        vector<Ray> rays = generate(count, [&] {
            size_t triangle = random_bits() % (corners.size() / 3) * 3, corner = random_bits() % 3;
            float3 from = corners[triangle + corner], to = corners[triangle + (corner + 1) % 3];
            float3 origin = centre + random_point(random_bits() % 2 * size * 0.3f);
            return Ray{origin, from + (to - from) * (random_bits() % 4 / 4.0f) - origin};
        });
        for (Closest it : trace(build({triangles({corners}, 2)}).handle, rays))
            EXPECT(it.any_hits == 1, "a ray hits a surface of size %g at %g %u times", size, distance, it.any_hits);
    }
}

// Shapes that make a tree deep, or give its builder nothing to go by.
static void awkward(size_t count) {
    for (int kind = 0; kind < 3; kind++) {
        vector<float3> corners;
        for (size_t at = 0; at < count; at++) {
            float size = kind == 1 ? std::pow(1.5f, at % 90) : 1, z = kind == 2 ? std::pow(0.8f, at % 300) : 0;
            for (float3 corner : {float3{0, 0, z}, {size, 0, z}, {0, size, z}}) corners.push_back(corner);
        }
        unsigned hits = trace(build({triangles({corners}, 2)}).handle, {{{0.25, 0.25, 5}, {0, 0, -1}}})[0].any_hits;
        EXPECT(hits == count, "a ray hits %u of %zu triangles", hits, count);
    }
    Traversable one = build({triangles({cube(2, on_sphere)}, NO_ANY_HIT)}).handle;
    for (Closest it : trace(one, {{{NAN, 0, 0}, {0, 0, 1}}, {{0, 0, 0}, {0, NAN, 1}}, {{0, 0, 0}, {0, 0, 0}}, {{INFINITY, 0, 0}, {-1, 0, 0}}, {{0, 0, 0}, {0, 0, 1}, 0, -1}}))
        EXPECT(it.primitive == MISSED, "a ray that is not valid hits something");
}

// Boxes that are all alike or grow steadily, among which a sphere must still be found.
static void crowded(size_t count) {
    for (int kind = 0; kind < 4; kind++) {
        vector<float3> corners = cube(4, on_sphere);
        for (size_t at = 0; at < count; at++) {
            float size = kind == 1 ? float(at) / count : 0, x = kind == 2 ? NAN : 5;
            if (kind == 3) x *= std::exp(20.0 * at / count), size = x / count;
            for (float3 corner : {float3{x, 0, 0}, {x + size, 0, 0}, {x, size, 0}}) corners.push_back(corner);
        }
        vector<Ray> rays = generate(64, [] { return Ray{{0, 0, 0}, random_point()}; });
        for (Closest it : trace(build({triangles({corners}, NO_ANY_HIT)}).handle, rays)) EXPECT(it.primitive < 12 * 4 * 4, "a ray misses the sphere");
    }
}

// One launch of the same rays at a sphere of about this many triangles, for the virtual GPU to count.
static void sphere(size_t count) {
    vector<Ray> rays = generate(2048, [] {
        float3 origin = on_sphere(random_point()) * 3;
        return Ray{origin, random_point(0.5f) - origin};
    });
    vector<float3> corners = cube(std::ceil(std::sqrt(count / 12.0)), on_sphere);
    for (Closest it : trace(build({triangles({corners}, NO_ANY_HIT)}).handle, rays)) EXPECT(it.primitive != MISSED, "a ray misses the sphere");
    printf("%zu\n", corners.size() / 3);
}

int main(int, char **arguments) {
    PipelineOptions options;
    options.graph = ONE_STRUCTURE, options.payloads = 4, options.attributes = 8;
    pipeline = new Pipeline(read_file(arguments[1]), options);
    pipeline->add({RAY_GENERATION, 0, {pipeline->entry("__raygen__closest")}});
    pipeline->add({MISS, 0, {}});
    pipeline->add({HIT_GROUP, 0, {{}, pipeline->entry("__anyhit__count")}});
    pipeline->link(1);
    std::map<std::string, void (*)(size_t)> parts = {{"brute_force", brute_force}, {"watertight", watertight}, {"awkward", awkward}, {"crowded", crowded}, {"sphere", sphere}};
    parts.at(arguments[2])(atol(arguments[3]));
}
