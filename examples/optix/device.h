// How programs call OptiX: each function is a PTX call of a name that begins with `_optix_`.
#pragma once

#include <cstdint>

namespace optix {

struct Ray {
    float3 origin, direction;
    float tmin = 0, tmax = 1e16f, time = 0;
    unsigned mask = 255, flags = 0, sbt_offset = 0, sbt_stride = 1, miss = 0;
};

#ifdef __CUDA_ARCH__
#define OPTIX_CALL(type, letter, name, operands, ...)                                              \
    ([&] {                                                                                         \
        type result_;                                                                              \
        asm volatile("call (%0), _optix_" name ", (" operands ");" : "=" letter(result_) : __VA_ARGS__); \
        return result_;                                                                            \
    }())
#define OPTIX_WORD(name) OPTIX_CALL(unsigned, "r", name, "")
#define OPTIX_FLOAT(name) OPTIX_CALL(float, "f", name, "")
#define OPTIX_VECTOR(name) make_float3(OPTIX_FLOAT(name "_x"), OPTIX_FLOAT(name "_y"), OPTIX_FLOAT(name "_z"))
#define OPTIX_DO(name) asm volatile("call _optix_" name ", ();")
#define PAYLOAD(index) OPTIX_CALL(unsigned, "r", "get_payload", "%1", "r"(index))
#define SET_PAYLOAD(index, word) asm volatile("call _optix_set_payload, (%0, %1);" ::"r"(index), "r"(word))

// Four words of payload are used, and all 32 are passed.
#define OPTIX_REST "x,x,x,x,x,x,x,x,x,x,x,x,x,x,x,x,x,x,x,x,x,x,x,x,x,x,x,x"
#define OPTIX_WITH_PAYLOAD(name, operands, words, ...)                                                    \
    asm volatile("{ .reg .b32 x, y<28>, four; mov.b32 x, 0; mov.b32 four, 4;\n"                           \
                 "call (%0,%1,%2,%3,y0,y1,y2,y3,y4,y5,y6,y7,y8,y9,y10,y11,y12,y13,y14,y15,y16,y17,y18,"   \
                 "y19,y20,y21,y22,y23,y24,y25,y26,y27), _optix_" name ", (x," operands "four,%0,%1,%2,%3," \
                 OPTIX_REST "); }"                                                                        \
                 : "+r"(words.x), "+r"(words.y), "+r"(words.z), "+r"(words.w) : __VA_ARGS__ : "memory")
#define OPTIX_WITH_RAY(name, scene, ray, words)                                                                \
    OPTIX_WITH_PAYLOAD(name, "%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,", words, "l"(scene),      \
                       "f"(ray.origin.x), "f"(ray.origin.y), "f"(ray.origin.z), "f"(ray.direction.x),          \
                       "f"(ray.direction.y), "f"(ray.direction.z), "f"(ray.tmin), "f"(ray.tmax), "f"(ray.time), \
                       "r"(ray.mask), "r"(ray.flags), "r"(ray.sbt_offset), "r"(ray.sbt_stride), "r"(ray.miss))

__device__ __forceinline__ void trace(uint64_t scene, const Ray &ray, uint4 &payload) {
    OPTIX_WITH_RAY("trace_typed_32", scene, ray, payload);
}

// As `trace`, but the result goes in the hit object, and no closest-hit or miss program runs.
__device__ __forceinline__ void traverse(uint64_t scene, const Ray &ray, uint4 &payload) {
    OPTIX_WITH_RAY("hitobject_traverse", scene, ray, payload);
}

// Runs the hit object's closest-hit or miss program.
__device__ __forceinline__ void invoke(uint4 &payload) { OPTIX_WITH_PAYLOAD("hitobject_invoke", "", payload); }

// The number in the running program's record.
__device__ __forceinline__ unsigned number() { return *(unsigned *)OPTIX_CALL(uint64_t, "l", "get_sbt_data_ptr_64", ""); }
#endif

} // namespace optix
