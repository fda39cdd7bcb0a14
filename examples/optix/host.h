// The part of OptiX's interface that the example and the tests use, declared as Dr.Jit and Mitsuba
// declare it for themselves. So they need no SDK.
#pragma once

#ifdef _WIN32
#include <libloaderapi.h>
#undef near
#undef far
#else
#include <dlfcn.h>
#endif

#include <cstring>
#include <fstream>
#include <sstream>
#include <string>

#include "../check.h"

#define OPTIX(call)                                                                 \
    do {                                                                            \
        int code_ = (call);                                                         \
        EXPECT(code_ == 0, "%s gave %s", #call, optix::api().error_name(code_));    \
    } while (0)

namespace optix {

using Object = void *;
using Traversable = uint64_t;
using Logger = void (*)(unsigned level, const char *tag, const char *message, void *data);

enum Kind : unsigned { RAY_GENERATION = 0x2421, MISS, EXCEPTION, HIT_GROUP, CALLABLES };
enum Curve : unsigned { QUADRATIC = 0x2501, CUBIC, LINEAR, CATMULL_ROM, BEZIER = 0x2507 };
enum Transform : unsigned { STATIC = 0x21c1, MATRIX_MOTION, SRT_MOTION };
enum : unsigned { ALLOW_UPDATE = 1, ALLOW_COMPACTION = 2, BUILD = 0x2161, UPDATE, COMPACTED_SIZE = 0x2181, BOUNDS };
enum : unsigned { ANY_GRAPH, ONE_STRUCTURE, ONE_LEVEL };

struct ContextOptions { Logger logger; void *data; int level, validation; };
struct ModuleOptions { int registers, optimisation, debug; const void *bound; unsigned bound_count, type_count; const void *types; };
struct PipelineOptions {
    int uses_motion = 0;
    unsigned graph = ONE_LEVEL;
    int payloads = 0, attributes = 2;
    unsigned exceptions = 0;
    const char *parameters = "parameters";
    unsigned primitive_types = 0;
    int micromaps = 0, clusters = 0;
};
struct BuiltInOptions { unsigned type; int uses_motion; unsigned build_flags, caps; };
struct Entry { Object module; const char *name; };
struct Group { unsigned kind, flags; Entry entries[3]; };
struct Records { void *base; unsigned stride, count; };
struct Table { void *ray_generation, *exception; Records miss, hit, callables; };
struct Motion { uint16_t keys, flags; float begin, end; };
struct BuildOptions { unsigned flags = 0, operation = BUILD; Motion motion = {}; };
struct Sizes { size_t output, temporary, temporary_for_update; };
struct Emit { void *result; unsigned property; };
struct Materials { const unsigned *flags; unsigned count; const void *indices; unsigned index_bytes, index_stride, first_primitive, transform_format; };
struct Triangles {
    void *const *vertices; unsigned vertex_count, vertex_format, vertex_stride;
    const void *indices; unsigned count, index_format, index_stride;
    const void *transform; Materials materials;
};
struct Boxes { void *const *boxes; unsigned count, stride; Materials materials; };
struct Instances { const void *instances; unsigned count, stride; };
struct Curves {
    unsigned type, count; void *const *vertices; unsigned vertex_count, vertex_stride;
    void *const *radii; unsigned radius_stride; const void *normals; unsigned normal_stride;
    const void *indices; unsigned index_stride, flags, first_primitive, caps;
};
struct Input {
    unsigned type;
    alignas(8) char body[1024] = {};
    Input(const Triangles &it) : type(0x2141) { memcpy(body, &it, sizeof it); }
    Input(const Boxes &it) : type(0x2142) { memcpy(body, &it, sizeof it); }
    Input(const Instances &it) : type(0x2143) { memcpy(body, &it, sizeof it); }
    Input(const Curves &it) : type(0x2145) { memcpy(body, &it, sizeof it); }
};
struct Matrix { float rows[12] = {1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0}; };
struct Instance { Matrix transform; unsigned id, sbt_offset, mask, flags; Traversable child; uint64_t padding; };

// The table of ABI 105.
struct Functions {
    const char *(*error_name)(int), *(*error_string)(int);
    int (*context_create)(void *, const ContextOptions *, Object *), (*context_destroy)(Object);
    int (*context_property)(Object, unsigned, void *, size_t);
    void *log_and_cache[7];
    int (*module_create)(Object, const ModuleOptions *, const PipelineOptions *, const char *, size_t, char *, size_t *, Object *);
    void *module_tasks[2];
    int (*module_destroy)(Object);
    int (*built_in_module)(Object, const ModuleOptions *, const PipelineOptions *, const BuiltInOptions *, Object *);
    void *task_execute;
    int (*group_create)(Object, const Group *, unsigned, const void *, char *, size_t *, Object *), (*group_destroy)(Object);
    int (*group_stack_size)(Object, unsigned *, Object);
    int (*pipeline_create)(Object, const PipelineOptions *, const unsigned *depth, const Object *, unsigned, char *, size_t *, Object *);
    int (*pipeline_destroy)(Object), (*pipeline_stack_size)(Object, unsigned, unsigned, unsigned, unsigned graph_depth);
    int (*memory_usage)(Object, const BuildOptions *, const Input *, unsigned, Sizes *);
    int (*build)(Object, cudaStream_t, const BuildOptions *, const Input *, unsigned, void *, size_t, void *, size_t, Traversable *, const Emit *, unsigned);
    int (*relocation[3])(Object, Traversable, void *);
    int (*compact)(Object, cudaStream_t, Traversable, void *, size_t, Traversable *);
    int (*emit)(Object, cudaStream_t, Traversable, const Emit *);
    int (*transform_handle)(Object, const void *, unsigned, Traversable *);
    void *micromaps_and_clusters[8];
    int (*pack_header)(Object, void *);
    int (*launch)(Object, cudaStream_t, const void *, size_t, const Table *, unsigned, unsigned, unsigned);
    void *cooperative_vectors[2];
    int (*denoiser_create)(Object, unsigned, const void *, Object *);
    void *denoiser[7];
};

inline int query(int abi, void *table, size_t bytes) {
#ifdef _WIN32
    auto address = GetProcAddress(LoadLibraryA("nvoptix.dll"), "optixQueryFunctionTable");
#else
    auto address = dlsym(dlopen("libnvoptix.so.1", RTLD_NOW), "optixQueryFunctionTable");
#endif
    EXPECT(address, "there is no OptiX");
    auto function = (int (*)(int, unsigned, void *, void *, void *, size_t))address;
    return function(abi, 0, nullptr, nullptr, table, bytes);
}

inline const Functions &api() {
    static Functions table;
    if (!table.launch) EXPECT(query(105, &table, sizeof table) == 0, "OptiX has no ABI 105");
    return table;
}

inline Object context() {
    static Object made;
    if (!made) {
        CUDA(cudaFree(nullptr));
        ContextOptions options = {[](unsigned, const char *, const char *text, void *) { fprintf(stderr, "log: %s", text); }, nullptr, 2, 0};
        OPTIX(api().context_create(nullptr, &options, &made));
    }
    return made;
}

// These programs are short, so device memory lasts until they end.
inline void *allocate(size_t bytes) {
    void *memory;
    CUDA(cudaMalloc(&memory, bytes));
    return memory;
}

template <typename T> T *upload(const std::vector<T> &values) {
    void *memory = allocate(values.size() * sizeof(T));
    CUDA(cudaMemcpy(memory, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
    return (T *)memory;
}

template <typename T> std::vector<T> download(const T *memory, size_t count) {
    std::vector<T> values(count);
    CUDA(cudaMemcpy(values.data(), memory, count * sizeof(T), cudaMemcpyDeviceToHost));
    return values;
}

inline std::string read_file(const char *path) {
    std::ifstream file(path);
    EXPECT(file, "cannot read %s", path);
    return (std::stringstream() << file.rdbuf()).str();
}

struct Structure {
    Traversable handle;
    void *memory;
    size_t bytes;
};

// `old` is the structure that an update is of.
inline Structure build(const std::vector<Input> &inputs, BuildOptions options = {}, Structure old = {}) {
    Sizes sizes;
    OPTIX(api().memory_usage(context(), &options, inputs.data(), inputs.size(), &sizes));
    Structure made = old.memory ? old : Structure{0, allocate(sizes.output), sizes.output};
    size_t temporary = std::max(sizes.temporary, sizes.temporary_for_update);
    DeviceBuffer<char> buffer(temporary);
    OPTIX(api().build(context(), nullptr, &options, inputs.data(), inputs.size(), buffer.get(), temporary, made.memory, made.bytes, &made.handle, nullptr, 0));
    CUDA(cudaDeviceSynchronize());
    return made;
}

// Three vertices for each triangle, at each motion key.
inline Triangles triangles(const std::vector<std::vector<float3>> &keys, unsigned flags = 0) {
    auto buffers = new std::vector<void *>;
    for (auto &key : keys) buffers->push_back(upload(key));
    return {buffers->data(), unsigned(keys[0].size()), 0x2121, 0, nullptr, 0, 0, 0, nullptr, {new unsigned(flags), 1}};
}

// Two corners for each box, at each motion key.
inline Boxes boxes(const std::vector<std::vector<float3>> &keys, unsigned flags = 0) {
    Triangles alike = triangles(keys, flags);
    return {alike.vertices, alike.vertex_count / 2, 0, alike.materials};
}

inline Traversable instances(const std::vector<Instance> &all) {
    return build({Instances{upload(all), unsigned(all.size()), 0}}).handle;
}

// A pipeline of one module, and a shader binding table whose records each hold one number.
class Pipeline {
  public:
    Pipeline(const std::string &ptx, PipelineOptions options) : options(options) {
        OPTIX(api().module_create(context(), &module_options, &options, ptx.data(), ptx.size(), nullptr, nullptr, &module));
    }

    Entry entry(const char *name) const { return {name ? module : nullptr, name}; }

    Entry curves(BuiltInOptions wanted) const {
        Object made;
        OPTIX(api().built_in_module(context(), &module_options, &options, &wanted, &made));
        return {made, nullptr};
    }

    // Adds a group, and the next record of its kind.
    void add(Group description, unsigned number = 0) {
        const void *no_options = nullptr;
        OPTIX(api().group_create(context(), &description, 1, &no_options, nullptr, nullptr, &groups.emplace_back()));
        Record &record = records[description.kind - RAY_GENERATION].emplace_back();
        OPTIX(api().pack_header(groups.back(), record.header));
        record.number = number;
    }

    void link(unsigned trace_depth, unsigned graph_depth = 2) {
        OPTIX(api().pipeline_create(context(), &options, &trace_depth, groups.data(), groups.size(), nullptr, nullptr, &handle));
        if (graph_depth > 2) OPTIX(api().pipeline_stack_size(handle, 1024, 1024, 2048 * (trace_depth + 1), graph_depth));
        auto of = [&](Kind kind) {
            auto &all = records[kind - RAY_GENERATION];
            return all.empty() ? Records{} : Records{upload(all), sizeof(Record), unsigned(all.size())};
        };
        table = {of(RAY_GENERATION).base, nullptr, of(MISS), of(HIT_GROUP), of(CALLABLES)};
    }

    // `program` counts among the ray generation records.
    template <typename T> void launch(const T &parameters, dim3 size, int program = 0, cudaStream_t stream = nullptr) const {
        Table chosen = table;
        chosen.ray_generation = (Record *)table.ray_generation + program;
        OPTIX(api().launch(handle, stream, upload(std::vector<T>{parameters}), sizeof(T), &chosen, size.x, size.y, size.z));
    }

    struct alignas(16) Record {
        char header[32];
        unsigned number;
    };

    ModuleOptions module_options = {};
    PipelineOptions options;
    Object module, handle;
    std::vector<Object> groups;
    std::vector<Record> records[5];
    Table table;
};

} // namespace optix
