// Prints what OptiX tells programs in many small scenes: behaviour PTX PART.
// expected/PART.txt is what NVIDIA's OptiX printed.
#include <cmath>
#include <functional>
#include <map>

#include "../../../examples/optix/host.h"
#include "probe.h"

using namespace optix;
using std::vector;

static std::string ptx;

// A ray down the z axis, from above.
static Ray down(float x, float y, std::function<void(Ray &)> change = [](Ray &) {}) {
    Ray ray = {{x, y, 10}, {0, 0, -1}, 0, 50};
    change(ray);
    return ray;
}

static Ray flagged(float x, float y, unsigned flags) { return down(x, y, [&](Ray &it) { it.flags = flags; }); }
static Ray at_time(float x, float y, float time) { return down(x, y, [&](Ray &it) { it.time = time; }); }
static Matrix moved(float x, float y = 0, float z = 0) { return {{1, 0, 0, x, 0, 1, 0, y, 0, 0, 1, z}}; }

// Seen from above, it faces the ray.
static vector<float3> corner(float x, float z) { return {{x, 0, z}, {x + 1, 0, z}, {x, 1, z}}; }

static vector<float3> operator+(vector<float3> all, const vector<float3> &more) {
    all.insert(all.end(), more.begin(), more.end());
    return all;
}

struct Probe : Pipeline {
    // There is a hit record for each number, with the intersection program beside it.
    Probe(PipelineOptions given, const vector<unsigned> &numbers, std::function<Entry(Probe &, unsigned)> intersection = {}, unsigned graph_depth = 2)
        : Pipeline(ptx, (given.payloads = 4, given.attributes = 8, given)) {
        for (auto name : {"__raygen__trace", "__raygen__hit_object"}) add({RAY_GENERATION, 0, {entry(name)}});
        for (unsigned number : {900, 910}) add({MISS, 0, {entry("__miss__note")}}, number);
        for (unsigned number : numbers)
            add({HIT_GROUP, 0, {entry("__closesthit__note"), entry("__anyhit__decide"), intersection ? intersection(*this, number) : Entry{}}}, number);
        link(1, graph_depth);
    }

    vector<Report> trace(Traversable scene, const vector<Ray> &rays) {
        DeviceBuffer<Report> reports(rays.size());
        launch(Parameters{scene, upload(rays), reports.get()}, rays.size());
        return reports.read();
    }

    void print(const char *title, Traversable scene, const vector<Ray> &rays) {
        printf("%s\n", title);
        for (const Report &it : trace(scene, rays)) {
            printf("  hit %u miss %u t %.4f any %u %u", it.hit, it.miss, it.t, it.any_hits, it.after_any_hit);
            if (it.any_hits == 1) printf(" local %.4f %.4f %.4f", it.local.x, it.local.y, it.local.z);
            if (it.reported) printf(" reported %u %u", it.reported, it.after_report);
            if (it.hit) printf(" type %x kind %u %u primitive %u %u at %.4f %.4f ray %u %u %.4f world %.4f", it.type, it.kind, it.is_back, it.primitive, it.sbt_index, it.u, it.v, it.flags, it.mask, it.time, it.world.z);
            if (it.hit) printf(" instance %d %u list %u %u %.4f %.4f %.4f", it.instance_id, it.instance_index, it.transform_types, it.instance_ids, it.forward, it.inverse, it.key);
            if (it.hit) printf(" structure %u %u %.4f", it.parents, it.motion_keys, it.duration);
            if (it.type == 0x2500) printf(" attributes %u %u %u", it.attributes[0], it.attributes[3], it.attributes[7]);
            printf("\n");
        }
    }
};

static void print_words(const char *title, const unsigned *memory, size_t rows, size_t columns) {
    printf("%s", title);
    vector<unsigned> words = download(memory, rows * columns);
    for (size_t at = 0; at < words.size(); at++) printf("%s %u", at % columns ? "" : "\n ", words[at]);
    printf("\n");
}

static void inputs() {
    PipelineOptions options;
    options.graph = ONE_STRUCTURE;
    Probe probe(options, {100, 110, 120, 130, 140, 150, 160, 170, 180, 190});
    Triangles plain = triangles({corner(0, 1) + corner(0, 2)}), indexed = triangles({corner(2, 0) + corner(4, 0)});
    indexed.indices = upload<uint16_t>({3, 4, 5, 0, 2, 1, 0, 0}), indexed.index_format = 0x2102, indexed.count = 2;
    indexed.materials = {new unsigned[3]{0, 1, 0}, 3, upload<uint8_t>({2, 1}), 1, 0, 40, 0x21e1};
    indexed.transform = upload<Matrix>({moved(0, 0, 3)});
    // Halves in two dimensions, and signed fractions with a stride.
    Triangles halves = triangles({corner(0, 0)}), fractions = triangles({corner(0, 0)});
    halves.vertices = new void *(upload<uint16_t>({0x4600, 0, 0x4700, 0, 0x4600, 0x3c00})), halves.vertex_format = 0x2124;
    fractions.vertices = new void *(upload<int16_t>({-32767, 0, 16384, 9, 0, 0, 16384, 9, -32767, 32767, 16384, 9}));
    fractions.vertex_format = 0x2125, fractions.vertex_stride = 8;
    Traversable scene = build({plain, indexed, halves, fractions}).handle;
    auto quiet = [](float x) { return flagged(x, 0.5, 1); };
    probe.print("formats", scene, {quiet(0.25), down(2.25, 0.5), down(4.25, 0.5), down(6.25, 0.5), down(-0.75, 0.5), down(9, 9)});
    probe.print("records", scene, {down(4.25, 0.5, [](Ray &it) { it.sbt_stride = 2, it.sbt_offset = 1; }), down(4.25, 0.5, [](Ray &it) { it.sbt_stride = 0, it.sbt_offset = 4; }),
                                   down(9, 9, [](Ray &it) { it.miss = 1; })});
    auto between = [](float tmin, float tmax) { return down(0.25, 0.5, [&](Ray &it) { it.tmin = tmin, it.tmax = tmax, it.flags = 1; }); };
    probe.print("intervals", scene, {between(8.5, 50), between(0, 7.5), between(9.5, 50), between(0, INFINITY), between(8, 50), between(0, 8),
                                     down(0.25, 0.5, [](Ray &it) { it.direction.z = -4, it.flags = 1; })});
    probe.print("no scene", 0, {down(0.25, 0.5)});
    probe.print("inactive", build({triangles({corner(NAN, 5) + corner(0, 1) + vector<float3>(3, {0.25, 0.5, 4})})}).handle, {down(0.25, 0.5)});
}

static void flags() {
    Probe probe({}, {100, 111, 122});
    vector<float3> back = {{0, 0, 1}, {0, 1, 1}, {1, 0, 1}};
    for (unsigned geometry : {0, 1, 4}) {
        Traversable front = build({triangles({corner(0, 1)}, geometry)}).handle, behind = build({triangles({back}, geometry)}).handle;
        vector<Instance> all;
        for (unsigned flags : {0, 1, 2, 4, 8})
            for (Traversable child : {front, behind}) all.push_back({moved(2 * all.size()), 0, 0, 255, flags, child});
        Traversable scene = instances(all);
        for (unsigned flags : {0, 1, 2, 8, 16, 32, 64, 128}) {
            vector<Ray> rays;
            for (size_t at = 0; at < all.size(); at++) rays.push_back(flagged(2 * at + 0.25, 0.5, flags));
            printf("geometry %u ray %3u:", geometry, flags);
            for (const Report &it : probe.trace(scene, rays)) printf("  %u %u %u", (it.hit + it.miss) / 100, it.any_hits, it.kind);
            printf("\n");
        }
    }
    Traversable layers = build({triangles({corner(0, 1) + corner(0, 2) + corner(0, 3)}, 2)}).handle, one = build({triangles({corner(0, 1)})}).handle;
    Traversable scene = instances({{moved(0), 7, 1, 255, 0, layers}, {moved(2), 8, 2, 255, 0, one}, {moved(4), 9, 0, 6, 0, one}, {{{-1, 0, 0, 7, 0, 2, 0, 0, 0, 0, 4, 0}}, 10, 0, 255, 0, one}});
    auto masked = [](unsigned mask) { return down(4.25, 0.5, [&](Ray &it) { it.mask = mask; }); };
    probe.print("any hit", scene, {down(0.25, 0.5), down(2.25, 0.5), flagged(4.25, 0.5, 4), masked(1), masked(12), masked(0), down(6.75, 0.5)});
    Traversable ending = instances({{moved(0), 0, 2, 255, 0, layers}, {moved(2), 0, 0, 255, 0, layers}});
    for (const Report &it : probe.trace(ending, {down(0.25, 0.5), flagged(2.25, 0.5, 4)})) printf("ended after %u\n", it.any_hits);
}

static void custom() {
    Probe probe({}, {100, 111, 122}, [](Probe &it, unsigned) { return it.entry("__intersection__slab"); });
    Boxes input = boxes({{{1, 1, 1}, {0, 0, 0}, {0, 0, -1}, {1, 1, 1}}}, 2);
    input.materials.first_primitive = 30;
    Traversable slab = build({input}).handle;
    Traversable scene = instances({{moved(0), 1, 0, 255, 0, slab}, {moved(2), 2, 1, 255, 0, slab}, {moved(4), 3, 2, 255, 0, slab}, {{{1, 0, 0, 6, 0, 1, 0, 0, 0, 0, 2, 1}}, 4, 0, 255, 0, slab}});
    probe.print("slabs", scene, {down(0.5, 0.5), down(2.5, 0.5), down(4.5, 0.5), down(6.5, 0.5), flagged(0.5, 0.5, 1), flagged(0.5, 0.5, 4), flagged(0.5, 0.5, 16), flagged(0.5, 0.5, 128),
                                 down(0.5, 0.5, [](Ray &it) { it.tmax = 10; }), down(0.5, 0.5, [](Ray &it) { it.tmin = 10; }), down(0.5, 0.5, [](Ray &it) { it.tmin = 9.5, it.tmax = 10.5; }), down(9, 9)});
}

static void hit_objects() {
    Probe probe({}, {100, 110, 120});
    Traversable pair = build({triangles({corner(0, 1)}), triangles({corner(2, 0) + corner(4, 2)})}).handle;
    vector<Ray> rays = {down(4.25, 0.5, [](Ray &it) { it.tmin = 0.5; }), down(9, 9, [](Ray &it) { it.miss = 1; }), flagged(0.25, 0.25, 8)};
    unsigned *words = upload(vector<unsigned>(28 * rays.size()));
    probe.launch(Parameters{instances({{moved(50), 3, 0, 255, 0, pair}, {moved(0), 17, 1, 255, 0, pair}}), upload(rays), nullptr, words}, rays.size(), 1);
    print_words("hit objects", words, rays.size(), 28);
}

static Traversable transform(Transform type, Traversable child, Motion motion, const vector<float> &numbers) {
    vector<float> all(type == STATIC ? 4 : 8);
    memcpy(&all[0], &child, sizeof child);
    if (type != STATIC) memcpy(&all[2], &motion, sizeof motion);
    all.insert(all.end(), numbers.begin(), numbers.end());
    Traversable handle;
    OPTIX(api().transform_handle(context(), upload(all), type, &handle));
    return handle;
}

static void graphs() {
    PipelineOptions options;
    options.graph = ANY_GRAPH, options.uses_motion = 1;
    Probe probe(options, {100, 110, 120, 130}, {}, 5);
    Traversable one = build({triangles({corner(0, 1)})}).handle;
    Traversable inner = instances({{moved(0), 1, 0, 255, 0, one}, {moved(2), 2, 1, 255, 2, one}, {moved(2, 0, -1), 3, 1, 1, 0, one}});
    Traversable fixed = transform(STATIC, inner, {}, {2, 0, 0, 10, 0, 2, 0, 0, 0, 0, 2, 0, 0.5, 0, 0, -5, 0, 0.5, 0, 0, 0, 0, 0.5, 0});
    Traversable nested = instances({{moved(0, 0, 1), 11, 0, 255, 0, inner}, {moved(0, 2), 12, 2, 255, 4, inner}, {moved(1), 13, 0, 255, 0, fixed}, {moved(-2), 14, 0, 255, 0, one}});
    probe.print("levels", nested, {down(0.25, 0.5), flagged(2.25, 0.5, 1), down(0.25, 2.5), flagged(2.25, 2.5, 1), down(11.5, 1), down(-1.75, 0.5)});
    probe.print("no instance", one, {down(0.25, 0.5)});

    Traversable sliding = transform(MATRIX_MOTION, one, {3, 0, 1, 3}, {1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 2, 0, 0, -0.25, 0, 2, 0, 0, 0, 0, 1, 2, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 6});
    Traversable turning = transform(SRT_MOTION, build({triangles({{{-1, -1, 1}, {2, -1, 1}, {-1, 2, 0}}})}).handle, {2, 3, 0, 1}, {1, 0, 0, 0, 1, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 2, 0.5, 0.25, 0.1, 3, 0.2, 0.3, 2, 0.4, 0, 0.28, 0.576, 0.768, 0.5, 0, 1});
    BuildOptions moving;
    moving.motion = {3, 1, 0, 1};
    Traversable bending = build({triangles({corner(0, 0), corner(0.1, 1), corner(0, 4)})}, moving).handle;
    moving.motion = {2, 0, -1, 5};
    vector<Instance> all = {{moved(0), 1, 0, 255, 0, sliding}, {moved(10), 2, 0, 255, 0, turning}, {moved(20), 3, 0, 255, 0, bending}};
    Traversable scene = build({Instances{upload(all), 3, 0}}, moving).handle;
    probe.print("matrices", scene, {at_time(0.25, 0.5, 0), at_time(0.25, 0.5, 1.5), at_time(0.25, 0.5, 2.5), at_time(0.25, 0.5, 4)});
    probe.print("rotations", scene, {at_time(10.25, 0.5, -0.5), at_time(10.2, 0.3, 0), at_time(10.2, 0.3, 0.3), at_time(10.6, 0.3, 0.6), at_time(11, 0.3, 1), at_time(11, 0.3, 1.5)});
    probe.print("vertices", scene, {at_time(20.25, 0.5, -0.5), at_time(20.25, 0.5, 0.25), at_time(20.25, 0.5, 0.75), at_time(20.25, 0.5, 2)});
}

static Curves strand(Curve type, const vector<vector<float4>> &keys, const vector<unsigned> &starts, unsigned caps = 0) {
    auto vertices = new vector<void *>, radii = new vector<void *>;
    for (auto &key : keys) vertices->push_back(upload(key)), radii->push_back((float *)vertices->back() + 3);
    return {type, unsigned(starts.size()), vertices->data(), unsigned(keys[0].size()), 16, radii->data(), 16, nullptr, 0, upload(starts), 0, 0, 5, caps};
}

static void curves() {
    vector<float4> points = {{0, 0, 0, 0.3}, {1, 0.5, 0.5, 0.2}, {2, -0.2, 1, 0.35}, {3, 0.3, 0.2, 0.25}, {4, 0, 1, 0.2}, {5, 0.2, 0, 0.3}, {6, 0, 0, 0.3}}, later = points;
    for (float4 &point : later) point.z += 2, point.w *= 1.5;
    struct { Curve type; vector<unsigned> starts; unsigned caps, moves; } cases[] = {
        {LINEAR, {0, 1, 2, 3}}, {QUADRATIC, {0, 1, 2, 3}}, {CUBIC, {0, 1, 2}}, {CATMULL_ROM, {0, 1, 2}}, {BEZIER, {0, 3}}, {CUBIC, {0, 1, 2}, 1}, {CATMULL_ROM, {0, 1, 2}, 0, 1}};
    PipelineOptions options;
    options.uses_motion = 1, options.primitive_types = 0x9e;
    Probe probe(options, {0, 10, 20, 30, 40, 50, 60}, [&](Probe &it, unsigned number) {
        return it.curves({cases[number / 10].type, int(cases[number / 10].moves), 0, cases[number / 10].caps});
    });
    for (unsigned at = 0; at < std::size(cases); at++) {
        BuildOptions moving;
        vector<vector<float4>> keys = {points};
        if (cases[at].moves) keys.push_back(later), moving.motion = {2, 0, 0, 1};
        Traversable curve = build({strand(cases[at].type, keys, cases[at].starts, cases[at].caps)}, moving).handle;
        vector<Ray> rays;
        for (float x = -0.13; x < 4.4; x += 0.55)
            for (float y : {-0.07f, 0.21f}) rays.push_back(at_time(x, y, 0.5));
        // Along the curve, through its open end, from inside it, and with a long direction.
        for (float y : {0.1f, 0.3f}) rays.push_back({{-3, y, 0.55}, {1, 0, 0}, 0, 50});
        rays.push_back({{2, 0, 0.75}, {0, 1, 0}, 0, 50});
        rays.push_back({{0.2, 5, 6}, {4, -9.6, -11}, 0, 50});
        for (Ray &ray : rays) ray.flags = 1;
        printf("curve %x caps %u moves %u\n", cases[at].type, cases[at].caps, cases[at].moves);
        for (const Report &it : probe.trace(instances({{{}, 0, at, 255, 0, curve}}), rays))
            it.miss ? printf("  miss\n") : printf("  type %x t %.4f at %.4f\n", it.type, it.t, it.primitive + it.u);
    }
}

// Two linear segments share the sphere at their joint. The rays come down on the outside of each bend, and on both ends.
static void joints() {
    vector<float4> points = {{0, 0, 0, 0.3}, {1, 2, 0, 0.3}, {2, 0, 0, 0.3}, {3, 2, 0, 0.3}, {4, 0, 0, 0.3}};
    PipelineOptions options;
    options.primitive_types = 0x9e;
    Probe probe(options, {0, 1}, [&](Probe &it, unsigned) { return it.curves({LINEAR}); });
    vector<Ray> rays;
    for (float4 point : points) rays.push_back(down(point.x + 0.02, point.y ? 2.2 : -0.2));
    for (vector<unsigned> starts : vector<vector<unsigned>>{{0, 1, 2, 3}, {3, 2, 1, 0}, {0, 2, 1, 3}, {0, 2, 3}}) {
        Traversable curve = build({strand(LINEAR, {points}, starts, 0)}).handle;
        auto with = [&](Action action) { return probe.trace(instances({{{}, 0, action, 255, 0, curve}}), rays); };
        vector<Report> nearest = with(ACCEPT), all = with(IGNORE);
        printf("second segment at %u of %zu\n", starts[1], starts.size());
        for (size_t at = 0; at < rays.size(); at++) {
            printf("  t %.4f any %u", nearest[at].t, all[at].any_hits);
            // Of two hits at one distance, either may be the nearest.
            if (all[at].any_hits == 1) printf(" primitive %u at %.4f", nearest[at].primitive, nearest[at].u);
            printf("\n");
        }
    }
}

// A straight tube, whose doubled control points leave it no tangent at its ends.
static void doubled_ends() {
    PipelineOptions options;
    options.primitive_types = 0x9e;
    Probe probe(options, {0}, [&](Probe &it, unsigned) { return it.curves({BEZIER}); });
    vector<Ray> rays;
    for (int at = 0; at < 128; at++) rays.push_back(down((at + 0.5f) / 128, 0));
    for (float2 inner : {float2{0, 0.6}, {0.4, 1}, {0, 1}, {0, 0}}) {
        Traversable tube = build({strand(BEZIER, {{{0, 0, 0, 0.02}, {inner.x, 0, 0, 0.02}, {inner.y, 0, 0, 0.02}, {1, 0, 0, 0.02}}}, {0}, 0)}).handle;
        for (Report it : probe.trace(instances({{{}, 0, ACCEPT, 255, 0, tube}}), rays))
            EXPECT(fabs(it.t - (rays[0].origin.z - 0.02)) < 1e-4, "a ray meets the tube at %g", it.t);
    }
}

static void changes() {
    Probe probe({}, {100});
    auto row = [](float z, float step) {
        vector<float3> all;
        for (int at = 0; at < 200; at++) all = all + corner(step * at, z + at / 64.0f);
        return triangles({all}, 1);
    };
    BuildOptions options;
    options.flags = ALLOW_UPDATE | ALLOW_COMPACTION;
    Structure first = build({row(0, 2)}, options);
    size_t *size = upload<size_t>({0});
    float *box = upload(vector<float>(6));
    for (Emit emit : {Emit{size, COMPACTED_SIZE}, Emit{box, BOUNDS}}) OPTIX(api().emit(context(), nullptr, first.handle, &emit));
    printf("box");
    for (float number : download(box, 6)) printf(" %.4f", number);
    Structure small = {0, nullptr, download(size, 1)[0]};
    printf("\nsmaller %d\n", small.bytes < first.bytes);
    OPTIX(api().compact(context(), nullptr, first.handle, small.memory = allocate(small.bytes), small.bytes, &small.handle));
    CUDA(cudaMemset(first.memory, 0xff, first.bytes));
    vector<Ray> rays = {down(0.25, 0.5), down(198.25, 0.5), down(-297.25, 0.125), down(398.25, 0.5)};
    vector<Instance> all = {{{}, 1, 0, 255, 0, small.handle}};
    BuildOptions upper;
    upper.flags = ALLOW_UPDATE;
    Structure scene = build({Instances{upload(all), 1, 0}}, upper);
    probe.print("compacted", scene.handle, rays);
    options.operation = upper.operation = UPDATE;
    all[0].child = build({row(3, -2)}, options, small).handle;
    probe.print("updated", build({Instances{upload(all), 1, 0}}, upper, scene).handle, rays);
    Input pointers = Instances{upload<Instance *>({upload<Instance>({{moved(50), 5, 0, 255, 0, 0}}), upload(all)}), 2, 0};
    pointers.type = 0x2144;
    probe.print("pointers", build({pointers}).handle, {rays[0]});
    probe.print("empty", build({Instances{}}).handle, {rays[0]});
}

static void calls() {
    PipelineOptions options;
    options.payloads = 4, options.attributes = 8;
    Pipeline it(ptx, options);
    for (auto name : {"__raygen__call", "__raygen__position"}) it.add({RAY_GENERATION, 0, {it.entry(name)}}, 77);
    it.add({MISS, 0, {it.entry("__miss__note")}}, 900);
    it.add({HIT_GROUP, 0, {it.entry("__closesthit__note")}}, 100);
    for (unsigned number : {10, 20}) it.add({CALLABLES, 0, {it.entry("__direct_callable__add")}}, number);
    it.add({CALLABLES, 0, {it.entry("__direct_callable__nest")}}, 3);
    it.add({CALLABLES, 0, {it.entry("__direct_callable__wide"), it.entry("__continuation_callable__trace")}}, 4);
    it.link(1);
    Traversable scene = instances({{{}, 0, 0, 255, 0, build({triangles({corner(0, 1)})}).handle}});
    unsigned *words = upload(vector<unsigned>(24));
    it.launch(Parameters{scene, upload<Ray>({down(0.25, 0.5), down(9, 9)}), nullptr, words}, 6);
    print_words("callables", words, 6, 4);

    for (dim3 size : {dim3(1), dim3(131), dim3(70, 3), dim3(9, 17, 3), dim3(1, 1, 70)}) {
        size_t count = size.x * size.y * size.z, right = 0;
        words = upload(vector<unsigned>(count + 1));
        it.launch(Parameters{0, nullptr, nullptr, words}, size, 1);
        for (unsigned word : download(words, count + 1)) right += word == size.z;
        printf("%zu of %zu positions\n", right, count);
    }

    // Behind a host function, one stream changes the parameters and the record between launches. Another launches meanwhile.
    cudaStream_t streams[2];
    for (cudaStream_t &stream : streams) CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    words = upload(vector<unsigned>(2));
    Parameters *given = upload<Parameters>({{0}, {10, nullptr, nullptr, words}, {200, nullptr, nullptr, words}, {3000, nullptr, nullptr, words + 1}});
    Table table = it.table;
    table.ray_generation = allocate(sizeof(Pipeline::Record));
    static volatile bool is_released;
    CUDA(cudaLaunchHostFunc(streams[0], [](void *) { while (!is_released); }, nullptr));
    CUDA(cudaMemcpyAsync(table.ray_generation, (Pipeline::Record *)it.table.ray_generation + 1, sizeof(Pipeline::Record), cudaMemcpyDefault, streams[0]));
    for (int turn : {1, 2}) {
        CUDA(cudaMemcpyAsync(given, given + turn, sizeof *given, cudaMemcpyDefault, streams[0]));
        OPTIX(api().launch(it.handle, streams[0], given, sizeof *given, &table, 1, 1, 1));
    }
    table.ray_generation = (Pipeline::Record *)it.table.ray_generation + 1;
    OPTIX(api().launch(it.handle, streams[1], given + 3, sizeof *given, &table, 1, 1, 1));
    is_released = true;
    CUDA(cudaDeviceSynchronize());
    print_words("in stream order", words, 1, 2);
}

// Gives a word for each depth below the given one.
static unsigned *bounce(const char *program, unsigned depth, unsigned spare = 0) {
    PipelineOptions options;
    options.payloads = 4, options.attributes = 8, options.exceptions = 3;
    Pipeline it(ptx, options);
    it.add({RAY_GENERATION, 0, {it.entry("__raygen__recurse")}});
    it.add({MISS, 0, {it.entry("__miss__nothing")}});
    it.add({HIT_GROUP, 0, {it.entry(program)}});
    it.link(depth + spare);
    Traversable scene = instances({{{}, 0, 0, 255, 0, build({triangles({corner(0, 1) + corner(0, 12)})}).handle}});
    unsigned *words = upload(vector<unsigned>(depth));
    it.launch(Parameters{scene, upload<Ray>({down(0.25, 0.5)}), nullptr, words}, depth);
    return words;
}

// On ROCm 6.3, the driver must turn the deeper recursion into jumps.
static void recursion() {
    for (unsigned depth : {7, 12}) print_words("between two mirrors", bounce("__closesthit__recurse", depth), 1, depth);
}

static void large_frames() {
    for (unsigned depth : {3, 12}) {
        vector<unsigned> misses = download(bounce("__closesthit__shadowed", depth, 1), depth);
        for (unsigned at = 0; at < depth; at++) EXPECT(misses[at] == 8 * (at + 1), "%u rays miss in %u bounces", misses[at], at);
    }
}

// NVIDIA leaves these undefined.
static void must_fail(PipelineOptions options, unsigned sbt_offset) {
    Probe probe(options, {100});
    Traversable scene = instances({{{}, 0, sbt_offset, 255, 0, build({triangles({corner(0, 1)})}).handle}});
    probe.launch(Parameters{scene, upload<Ray>({down(0.25, 0.5)}), (Report *)allocate(sizeof(Report))}, 1);
    EXPECT(cudaDeviceSynchronize() == cudaErrorAssert, "the launch has not failed");
}

static void past_the_table() { must_fail({}, 1); }
static void unexpected_instance() { must_fail({0, ONE_STRUCTURE}, 0); }

// NVIDIA allows only one level until the program says more.
static void no_depth_given() {
    Traversable deep = build({triangles({corner(0, 1)})}).handle;
    for (unsigned level = 1; level <= 3; level++) deep = instances({{{}, level, 0, ~0u, 0, deep}});
    EXPECT(Probe({0, ANY_GRAPH}, {100}).trace(deep, {down(0.25, 0.5)})[0].instance_ids == 10203, "the ray misses its instances");
}

// A graph's launch keeps its own records, whatever was launched since.
static void captured() {
    Probe probe({}, {100, 110});
    Traversable scene = instances({{{}, 0, 0, 255, 0, build({triangles({corner(0, 1)})}).handle}});
    DeviceBuffer<Report> report(1);
    Parameters *given = upload<Parameters>({{scene, upload<Ray>({down(0.25, 0.5)}), report.get()}});
    Table other = probe.table;
    other.hit = {(Pipeline::Record *)other.hit.base + 1, other.hit.stride, 1};
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CUDA(cudaStreamCreate(&stream));
    CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OPTIX(api().launch(probe.handle, stream, given, sizeof *given, &other, 1, 1, 1));
    CUDA(cudaStreamEndCapture(stream, &graph));
    CUDA(cudaGraphInstantiate(&executable, graph));
    for (int turn = 0; turn < 4; turn++) {
        if (turn % 2) CUDA(cudaGraphLaunch(executable, stream));
        else OPTIX(api().launch(probe.handle, stream, given, sizeof *given, &probe.table, 1, 1, 1));
        EXPECT(report.read()[0].hit == 100 + 10 * (turn % 2), "turn %d has the wrong record", turn);
    }
}

int main(int, char **arguments) {
    ptx = read_file(arguments[1]);
    std::map<std::string, void (*)()> parts = {{"inputs", inputs}, {"flags", flags}, {"custom", custom}, {"hit_objects", hit_objects}, {"graphs", graphs},
                                               {"curves", curves}, {"joints", joints}, {"changes", changes}, {"calls", calls}, {"recursion", recursion},
                                               {"past_the_table", past_the_table}, {"unexpected_instance", unexpected_instance}, {"no_depth_given", no_depth_given}, {"captured", captured}, {"doubled_ends", doubled_ends},
                                               {"large_frames", large_frames}};
    parts.at(arguments[2])();
    OPTIX(api().context_destroy(context()));
}
