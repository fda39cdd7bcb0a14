// CASE(name, T, expression) defines `name_T`: on the GPU a kernel that evaluates the expression for operands a, b and c
// of type T, and on the host a function that judges such a result. Any NaN equals any other. NEAR allows an error of
// some units in the last place, against the host's long double.

typedef unsigned char u8;
typedef signed char i8;
typedef unsigned short u16;
typedef short i16;
typedef unsigned u32;
typedef int i32;
typedef unsigned long long u64;
typedef long long i64;
typedef _Float16 f16;
typedef float f32;
typedef double f64;

#ifdef __HIP__
#define FUNCTION __device__
#define EITHER(gpu, host) (gpu)
#else
#include <cmath>
using std::acos, std::asin, std::atan, std::atan2, std::cbrt, std::ceil, std::copysign, std::cos, std::cosh, std::erf,
    std::exp, std::exp2, std::expm1, std::fabs, std::floor, std::fma, std::fmax, std::fmin, std::fmod, std::frexp,
    std::hypot, std::isfinite, std::isinf, std::isnan, std::ldexp, std::log, std::log10, std::log1p, std::log2,
    std::nextafter, std::pow, std::remainder, std::rint, std::round, std::sin, std::sinh, std::sqrt, std::tan,
    std::tanh, std::trunc;
#define FUNCTION
#define EITHER(gpu, host) (host)
#endif

template <class To, class From> FUNCTION To bits_as(From from) {
    To to{};
    __builtin_memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
    return to;
}

#ifdef __HIP__

#define EVALUATE(T, at, ...)                                                                      \
    T a = bits_as<T>(in[3 * at]), b = bits_as<T>(in[3 * at + 1]), c = bits_as<T>(in[3 * at + 2]); \
    out[at] = bits_as<u64>(__VA_ARGS__)
#define KERNEL(name) extern "C" __global__ void name(const u64 *__restrict__ in, u64 *__restrict__ out)
#define NEAR(name, T, ulps, ...) CASE(name, T, __VA_ARGS__)
#define CASE(name, T, ...)                                                                  \
    KERNEL(name##_##T) {                                                                    \
        u32 at = __builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x(); \
        EVALUATE(T, at, __VA_ARGS__);                                                       \
    }
// The same with equal operands in all lanes, which makes the compiler use the scalar unit.
#define UNIFORM(name, T, ...)                                       \
    KERNEL(uniform_##name##_##T) {                                  \
        _Pragma("nounroll") for (u32 step = 0; step < 64; step++) { \
            u32 at = __builtin_amdgcn_workgroup_id_x() * 64 + step; \
            EVALUATE(T, at, __VA_ARGS__);                           \
        }                                                           \
    }

#else

template <class R> bool same(u64 result, R expected) {
    R value = bits_as<R>(result);
    return result == bits_as<u64>(expected) || (value != value && expected != expected);
}

template <class T> bool close(u64 result, long double exact, int ulps) {
    T nearest = (T)exact;
    long double unit = fabs((long double)bits_as<T>(bits_as<u64>(nearest) ^ 1) - (long double)nearest);
    return same(result, nearest) || fabs((long double)bits_as<T>(result) - exact) <= ulps * unit;
}

#define JUDGE(name, T, Operand, Result, verdict, ...)                                    \
    extern "C" bool name(const u64 *in, u64 result, u64 *expected) {                     \
        Operand a = bits_as<T>(in[0]), b = bits_as<T>(in[1]), c = bits_as<T>(in[2]);     \
        auto value = __VA_ARGS__;                                                        \
        *expected = bits_as<u64>((Result)value);                                         \
        return verdict;                                                                  \
    }
#define CASE(name, T, ...) JUDGE(name##_##T, T, T, decltype(value), same(result, value), __VA_ARGS__)
#define UNIFORM(name, T, ...) CASE(uniform_##name, T, __VA_ARGS__)
#define NEAR(name, T, ulps, ...) JUDGE(name##_##T, T, long double, T, close<T>(result, value, ulps), __VA_ARGS__)

#endif
