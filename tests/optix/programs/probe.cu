// Programs that write down all that OptiX tells them.
#include "probe.h"

#ifdef __CUDA_ARCH__
using namespace optix;
extern "C" {
__constant__ Parameters parameters;
}

#define OF_HANDLE(type, letter, name, handle) OPTIX_CALL(type, letter, name "_from_handle", "%1", "l"(handle))
#define INLINE static __device__ __forceinline__

INLINE unsigned index() { return OPTIX_WORD("get_launch_index_x"); }

// The payload points to a variable of the ray generation program's.
INLINE Report &report() { return *(Report *)(uint64_t(PAYLOAD(1)) << 32 | PAYLOAD(0)); }
INLINE uint4 payload_for(Report &report) { return {unsigned(uint64_t(&report)), unsigned(uint64_t(&report) >> 32), 0, 0}; }

INLINE float3 along(float3 from, float3 way, float t) { return {from.x + t * way.x, from.y + t * way.y, from.z + t * way.z}; }

extern "C" __global__ void __raygen__trace() {
    Report report = {};
    uint4 payload = payload_for(report);
    trace(parameters.scene, parameters.rays[index()], payload);
    report.any_hits = payload.z;
    parameters.reports[index()] = report;
}

extern "C" __global__ void __miss__note() {
    report().miss = number();
    report().t = OPTIX_FLOAT("get_ray_tmax");
}

// A function that is not inlined still has the payload, and still does not return.
static __device__ __noinline__ void decide() {
    SET_PAYLOAD(2, PAYLOAD(2) + 1);
    if (number() % 10 == IGNORE) OPTIX_DO("ignore_intersection");
    if (number() % 10 == TERMINATE) OPTIX_DO("terminate_ray");
}

extern "C" __global__ void __anyhit__decide() {
    report().local = along(OPTIX_VECTOR("get_object_ray_origin"), OPTIX_VECTOR("get_object_ray_direction"), OPTIX_FLOAT("get_ray_tmax"));
    decide();
    report().after_any_hit++;
}

// A slab between z = -0.5 and 0.5, which reports its far side and then its near one.
extern "C" __global__ void __intersection__slab() {
    float from = OPTIX_FLOAT("get_object_ray_origin_z"), way = OPTIX_FLOAT("get_object_ray_direction_z");
    for (int side = 0; side < 2; side++) {
        float t = (side - 0.5f - from) / way;
        unsigned accepted = OPTIX_CALL(unsigned, "r", "report_intersection_8", "%1, %2, %3, %4, %5, %6, %7, %8, %9, %10", "f"(t), "r"(5 + side),
                                       "r"(10 + side), "r"(11), "r"(12), "r"(13), "r"(14), "r"(15), "r"(16), "r"(17 + side));
        report().reported = 10 * report().reported + 1 + (accepted != 0);
        report().after_report += OPTIX_FLOAT("get_ray_tmax") == t;
    }
}

extern "C" __global__ void __closesthit__note() {
    Report &it = report();
    it.hit = number();
    it.t = OPTIX_FLOAT("get_ray_tmax");
    it.time = OPTIX_FLOAT("get_ray_time");
    it.flags = OPTIX_WORD("get_ray_flags");
    it.mask = OPTIX_WORD("get_ray_visibility_mask");
    it.primitive = OPTIX_WORD("read_primitive_idx");
    it.sbt_index = OPTIX_WORD("read_sbt_gas_idx");
    it.instance_id = OPTIX_WORD("read_instance_id");
    it.instance_index = OPTIX_WORD("read_instance_idx");
    it.world = along(OPTIX_VECTOR("get_world_ray_origin"), OPTIX_VECTOR("get_world_ray_direction"), it.t);
    uint64_t structure = OPTIX_CALL(uint64_t, "l", "get_gas_traversable_handle", "");
    it.motion_keys = OPTIX_CALL(unsigned, "r", "get_gas_motion_step_count", "%1", "l"(structure));
    if (it.motion_keys > 1)
        it.duration = OPTIX_CALL(float, "f", "get_gas_motion_time_end", "%1", "l"(structure)) - OPTIX_CALL(float, "f", "get_gas_motion_time_begin", "%1", "l"(structure));
    unsigned kind = OPTIX_WORD("get_hit_kind");
    it.type = OPTIX_CALL(unsigned, "r", "get_primitive_type_from_hit_kind", "%1", "r"(kind));
    if (it.type == 0x2531) {
        it.kind = kind;
        it.is_back = OPTIX_CALL(unsigned, "r", "get_backface_from_hit_kind", "%1", "r"(kind));
        asm volatile("call (%0, %1), _optix_get_triangle_barycentrics, ();" : "=f"(it.u), "=f"(it.v));
    } else if (it.type == 0x2500) {
        it.kind = kind;
        it.attributes[0] = OPTIX_WORD("get_attribute_0");
        it.attributes[3] = OPTIX_WORD("get_attribute_3");
        it.attributes[7] = OPTIX_WORD("get_attribute_7");
    } else {
        it.u = OPTIX_FLOAT("get_curve_parameter");
    }
    for (unsigned at = OPTIX_WORD("get_transform_list_size"); at-- > 0;) {
        uint64_t handle = OPTIX_CALL(uint64_t, "l", "get_transform_list_handle", "%1", "r"(at));
        unsigned type = OF_HANDLE(unsigned, "r", "get_transform_type", handle);
        it.transform_types = 10 * it.transform_types + type;
#define FLOATS(name) ((const float *)OF_HANDLE(uint64_t, "l", name, handle))
        if (type == 1) it.key = FLOATS("get_static_transform")[7];
        if (type == 2) it.key = FLOATS("get_matrix_motion_transform")[23];
        if (type == 3) it.key = FLOATS("get_srt_motion_transform")[37];
        if (type == 4) {
            it.instance_ids = 100 * it.instance_ids + OF_HANDLE(unsigned, "r", "get_instance_id", handle);
            it.parents += OF_HANDLE(uint64_t, "l", "get_instance_child", handle) == structure;
            it.forward = FLOATS("get_instance_transform")[3];
            it.inverse = FLOATS("get_instance_inverse_transform")[3];
        }
    }
}

INLINE unsigned state_of_hit_object() {
    return 100 * OPTIX_WORD("hitobject_is_hit") + 10 * OPTIX_WORD("hitobject_is_miss") + OPTIX_WORD("hitobject_is_nop");
}

extern "C" __global__ void __raygen__hit_object() {
    Report report = {};
    uint4 payload = payload_for(report);
    unsigned *out = parameters.words + 28 * index();
    *out++ = state_of_hit_object();
    traverse(parameters.scene, parameters.rays[index()], payload);
    asm volatile("call (), _optix_hitobject_reorder, (%0, %0);" ::"r"(0));
    *out++ = state_of_hit_object();
    *out++ = report.hit + report.miss;
    *out++ = OPTIX_WORD("hitobject_get_sbt_record_index");
    *out++ = *(unsigned *)OPTIX_CALL(uint64_t, "l", "hitobject_get_sbt_data_pointer", "");
    *out++ = 100 * fminf(OPTIX_FLOAT("hitobject_get_ray_tmax"), 99) + 0.5f;
    *out++ = 100 * OPTIX_FLOAT("hitobject_get_ray_tmin") + 0.5f;
    *out++ = 100 * OPTIX_FLOAT("hitobject_get_world_ray_origin_z") + 0.5f;
    *out++ = -100 * OPTIX_FLOAT("hitobject_get_world_ray_direction_z") + 0.5f;
    if (OPTIX_WORD("hitobject_is_hit")) {
        *out++ = OPTIX_WORD("hitobject_get_primitive_idx");
        *out++ = OPTIX_WORD("hitobject_get_instance_id");
        *out++ = OPTIX_WORD("hitobject_get_instance_idx");
        *out++ = OPTIX_WORD("hitobject_get_hitkind");
        *out++ = OPTIX_WORD("hitobject_get_sbt_gas_idx");
        *out++ = OPTIX_WORD("hitobject_get_transform_list_size");
        *out++ = 100 * __uint_as_float(OPTIX_CALL(unsigned, "r", "hitobject_get_attribute", "%1", "r"(1))) + 0.5f;
        float u, v;
        asm volatile("call (%0, %1), _optix_hitobject_get_triangle_barycentrics, ();" : "=f"(u), "=f"(v));
        *out++ = 100 * u + 0 * v + 0.5f;
        *out++ = OPTIX_WORD("hitobject_get_ray_flags");
        uint64_t handle = OPTIX_CALL(uint64_t, "l", "hitobject_get_transform_list_handle", "%1", "r"(0));
        *out++ = OF_HANDLE(uint64_t, "l", "get_instance_child", handle) == OPTIX_CALL(uint64_t, "l", "hitobject_get_gas_traversable_handle", "");
        asm volatile("call (), _optix_hitobject_set_sbt_record_index, (%0);" ::"r"(0));
    }
    invoke(payload);
    *out++ = state_of_hit_object();
    Report other = {};
    uint4 unused = payload_for(other);
    traverse(parameters.scene, parameters.rays[index()], unused);
    trace(parameters.scene, parameters.rays[index()], unused);
    *out++ = state_of_hit_object();
    asm volatile("call (), _optix_hitobject_make_miss_v2, (%0, %1, %1, %1, %1, %1, %2, %1, %2, %1, %3);" ::"r"(1), "f"(0.0f), "f"(7.0f), "r"(0));
    *out++ = state_of_hit_object();
    invoke(unused);
    *out++ = other.miss + other.t;
    traverse(parameters.scene, parameters.rays[index()], unused);
    OPTIX_DO("hitobject_make_nop");
    *out++ = state_of_hit_object();
    unsigned before = report.hit + report.miss;
    report.hit = report.miss = 0;
    invoke(payload);
    *out++ = 1000 * before + report.hit + report.miss;
}

// Each level must still have its own ray, hit and payload after the deeper ones.
extern "C" __global__ void __closesthit__recurse() {
    volatile unsigned kept[4] = {PAYLOAD(0), 1, 2, 3};
    uint4 payload = {PAYLOAD(0) - 1, 0, 0, 0};
    float3 from = OPTIX_VECTOR("get_world_ray_origin"), way = OPTIX_VECTOR("get_world_ray_direction");
    Ray ray = {along(from, way, OPTIX_FLOAT("get_ray_tmax")), {way.x, way.y, -way.z}, 1e-3f};
    if (PAYLOAD(0) > 0) trace(parameters.scene, ray, payload);
    SET_PAYLOAD(1, 7 * payload.y + OPTIX_WORD("read_primitive_idx") + 10 * kept[PAYLOAD(2)] + unsigned(100 * OPTIX_FLOAT("get_ray_tmax") + 0.5f));
}

// Each call that traces adds to the frame. The second word counts the rays that miss.
extern "C" __global__ void __closesthit__shadowed() {
    float3 from = OPTIX_VECTOR("get_world_ray_origin"), way = OPTIX_VECTOR("get_world_ray_direction");
    Ray ray = {along(from, way, OPTIX_FLOAT("get_ray_tmax")), {way.x, way.y, -way.z}, 1e-3f};
    unsigned misses = 0;
#pragma unroll
    for (int light = 0; light < 8; light++) {
        uint4 payload = {0, 1, 0, 0};
        trace(parameters.scene, Ray{{100.f + light, 0, 0}, {1, 0, 0}}, payload);
        misses += payload.y;
    }
    uint4 payload = {PAYLOAD(0) - 1, 0, 0, 0};
    if (PAYLOAD(0) > 0) trace(parameters.scene, ray, payload);
    SET_PAYLOAD(1, payload.y + misses);
}

extern "C" __global__ void __miss__nothing() {}

extern "C" __global__ void __raygen__recurse() {
    uint4 payload = {index(), 0, 0, 0};
    trace(parameters.scene, parameters.rays[0], payload);
    parameters.words[index()] = payload.y;
}

#define CALLABLE(type, kind, at) ((type)OPTIX_CALL(uint64_t, "l", "call_" kind "_callable", "%1", "r"(at)))
using Simple = unsigned (*)(unsigned);
using Wide = float3 (*)(float3, float *);

extern "C" __device__ __noinline__ unsigned __direct_callable__add(unsigned word) { return word + number(); }

extern "C" __device__ __noinline__ unsigned __direct_callable__nest(unsigned word) {
    return CALLABLE(Simple, "direct", 0)(word) * number() + index();
}

extern "C" __device__ __noinline__ float3 __direct_callable__wide(float3 vector, float *out) {
    *out = number();
    return {vector.z, vector.x, vector.y};
}

extern "C" __device__ __noinline__ unsigned __continuation_callable__trace(unsigned word) {
    Report report = {};
    uint4 payload = payload_for(report);
    trace(parameters.scene, parameters.rays[word], payload);
    return 1000 * number() + report.hit + report.miss;
}

extern "C" __global__ void __raygen__call() {
    unsigned *out = parameters.words + 4 * index();
    float written;
    out[0] = CALLABLE(Simple, "direct", index() % 3)(index());
    float3 turned = CALLABLE(Wide, "direct", 3)({1, 2, 3}, &written);
    out[1] = turned.x + 10 * written;
    out[2] = CALLABLE(Simple, "continuation", 3)(index() % 2);
    out[3] = number();
}

extern "C" __global__ void __raygen__position() {
    unsigned x = index(), y = OPTIX_WORD("get_launch_index_y"), z = OPTIX_WORD("get_launch_index_z");
    unsigned width = OPTIX_WORD("get_launch_dimension_x"), height = OPTIX_WORD("get_launch_dimension_y");
    atomicAdd(&parameters.words[(z * height + y) * width + x], OPTIX_WORD("get_launch_dimension_z") + unsigned(parameters.scene));
}

// The least that a renderer asks of a ray.
extern "C" __global__ void __anyhit__count() {
    SET_PAYLOAD(2, PAYLOAD(2) + 1);
    OPTIX_DO("ignore_intersection");
}

extern "C" __global__ void __raygen__closest() {
    uint4 payload = {};
    traverse(parameters.scene, parameters.rays[index()], payload);
    unsigned primitive = OPTIX_WORD("hitobject_is_hit") ? OPTIX_WORD("hitobject_get_primitive_idx") : ~0u;
    parameters.closest[index()] = {OPTIX_FLOAT("hitobject_get_ray_tmax"), primitive, payload.z};
}
#endif
