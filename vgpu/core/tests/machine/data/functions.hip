// Expressions whose results the host can check. See case.h.

template <class T> FUNCTION T least(T a, T b) { return a < b ? a : b; }
template <class T> FUNCTION T most(T a, T b) { return a < b ? b : a; }
template <class T> FUNCTION T divisor(T value) { return value == 0 || value == (T)-1 ? 7 : value; }
template <class T> FUNCTION u32 relations(T a, T b) {
    return (a < b) | (a <= b) << 1 | (a == b) << 2 | (a != b) << 3 | (a >= b) << 4 | (a > b) << 5 | !(a < b) << 6 |
           !(a >= b) << 7 | (a < b || a > b) << 8 | (a != a || b != b) << 9;
}
template <class T> FUNCTION T saturating_add(T a, T b) {
    T sum, top = (T)((u64)1 << (8 * sizeof(T) - 1));
    return EITHER(sizeof(T) >= 4, false) ? EITHER((T)__builtin_elementwise_add_sat(a, b), 0)
           : !__builtin_add_overflow(a, b, &sum) ? sum : (T)-1 > 0 ? (T)-1 : b < 0 ? top : (T)~top;
}
template <class T> FUNCTION T reversed(T value) {
    u64 result = 0;
    for (u32 bit = 0; bit < 8 * sizeof(T); bit++) result = result << 1 | ((u64)value >> bit & 1);
    return result;
}

#define BOTH(name, T, ...) CASE(name, T, (T)(__VA_ARGS__)) UNIFORM(name, T, (T)(__VA_ARGS__))
#define SHIFT(T, amount) ((u32)(amount) % (8 * sizeof(T)))
#define INTEGER(T) \
    BOTH(arithmetic, T, (a + b) * c - (b - a) * 24 + (a + b + c ^ (a << 3) + c)) \
    BOTH(division, T, a / divisor(b) + a % divisor((T)(c >> SHIFT(T, b))) * 3 + b / 10 + c % 7) \
    BOTH(logic, T, (a & b | c) + (a ^ b ^ c) * 3 + (a & ~b | b & c) * 5 + ~(a ^ c) * 7 + ~(a & c) * 9 + (a | ~b)) \
    BOTH(shifts, T, (T)(a << SHIFT(T, b)) ^ a >> SHIFT(T, c) ^ (b >> 3 & 63) ^ (T)(c << 5) >> 9) \
    BOTH(order, T, least(a, b) + most(b, c) * 3 + least(least(a, b), c) * 5 + most(least(a, (T)99), (T)9)) \
    BOTH(clamp, T, most(least(a, b), least(most(a, b), c)) + most(most(a, b), c) * 3 + least(most(c, b), a) * 5) \
    BOTH(compare, T, relations(a, b) + (a < 0 ? -a : a) * 1024) \
    BOTH(saturate, T, saturating_add(a, b))
INTEGER(u16) INTEGER(i16) INTEGER(u32) INTEGER(i32) INTEGER(u64) INTEGER(i64)

BOTH(count, u32, __builtin_popcount(a) + (b ? __builtin_clz(b) : -1) * 64 + (c ? __builtin_ctz(c) : -1) * 4096)
BOTH(count, u64, __builtin_popcountll(a) + (b ? __builtin_clzll(b) : -1) * 128 + (c ? __builtin_ctzll(c) : 64) * 16384)
BOTH(reverse, u32, EITHER(__builtin_bitreverse32(a), reversed(a)) + __builtin_bswap32(b))
BOTH(reverse, u64, EITHER(__builtin_bitreverse64(a), reversed(a)) + __builtin_bswap64(b))
BOTH(rotate, u32, (u32)(((u64)a << 32 | b) >> c % 32) + (a << 7 | a >> 25))
BOTH(high, u32, (u64)a * b >> 32)
BOTH(high, i32, (i64)a * b >> 32)
BOTH(high, u64, (unsigned __int128)a * b + c >> 64)
BOTH(high, i64, (__int128)a * b - c >> 63)
BOTH(widening, i64, (i64)(i32)a * (i32)b + c)
BOTH(narrow, u32, (a & 0xffffff) * (b & 0xffffff) + c + (u32)((u64)(a >> 8) * (c >> 8) >> 32))
BOTH(narrow, i32, (a >> 8) * (b >> 8) + c + (i8)a * (i16)c + (i32)((i64)(a >> 8) * (c >> 8) >> 32))
BOTH(bytes, u32, (a >> 8 & 0xff) | (b & 0xff) << 8 | (a & 0xff0000) << 8 | (b >> 24) << 16)
BOTH(small_division, u32, (a & 0xffff) / divisor(b & 0xfff) + (u8)c % divisor((u8)a))
BOTH(masks, u32, ((1u << a % 32) - 1) << b % 32 ^ (c | 1u << b % 32) ^ (c >> a % 32 & 1 ? a : b))

// Zeros of either sign may come out of a minimum, and a signalling NaN may or may not lose.
template <class T> FUNCTION T tame(T value) { return value + (T)0; }
template <class I, class T> FUNCTION I convert(T value, T low, T high) { return value > low && value < high ? (I)value : 1; }
template <class T> FUNCTION T exponent_of(T value) {
    int exponent = 0;
    return isfinite(value) ? frexp(value, &exponent) + 2 * exponent : 0;
}

#define FLOAT(T) \
    CASE(add, T, a + b) CASE(subtract, T, -fabs(a) - b) CASE(multiply, T, a * -b) \
    CASE(fused, T, fma(a, b, -c)) CASE(constants, T, fma(a, (T)3.25, b) * (T)0.5 + fma(a, c, (T)-4)) \
    CASE(divide, T, a / b) CASE(reciprocal, T, 1 / a) CASE(root, T, sqrt(a)) \
    CASE(least, T, fmin(fmin(tame(a), tame(b)), tame(c))) CASE(most, T, fmin(fmax(tame(a), tame(b)), tame(c))) \
    CASE(saturate, T, tame(fmin(fmax(a * b, (T)0), (T)1))) CASE(compare, T, relations(a, b)) \
    CASE(classify, T, isnan(a) + 2 * !!isinf(b) + 4 * isfinite(c) + 8 * __builtin_isnormal(a)) \
    CASE(floor, T, floor(a)) CASE(ceil, T, ceil(a)) CASE(trunc, T, trunc(a)) \
    CASE(rint, T, rint(a)) CASE(round, T, round(a)) CASE(copysign, T, copysign(a, b)) \
    CASE(ldexp, T, ldexp(a, bits_as<i32>(b) % 2200 / (sizeof(T) == 4 ? 8 : 1))) \
    CASE(frexp, T, exponent_of(a)) CASE(fmod, T, fmod(a, b)) CASE(remainder, T, tame(remainder(a, b))) \
    CASE(to_integers, T, convert<i32, T>(a, -2e9, 2e9) + convert<u32, T>(b, 0, 4e9) + convert<i64, T>(c, -9e18, 9e18)) \
    CASE(from_signed, T, (T)bits_as<i32>(a)) CASE(from_unsigned, T, (T)bits_as<u32>(a)) \
    CASE(from_long, T, (T)(bits_as<i64>(a) * bits_as<i64>(b))) CASE(from_byte, T, (T)(bits_as<u32>(a) >> 16 & 255)) \
    CASE(to_half, T, (f16)(f32)(a + a)) NEAR(exp, T, 2, exp(a)) NEAR(exp2, T, 2, exp2(a)) \
    NEAR(expm1, T, 3, expm1(a)) NEAR(log, T, 3, log(a)) NEAR(log2, T, 2, log2(a)) NEAR(log1p, T, 2, log1p(a)) \
    NEAR(pow, T, 2, pow(a, b)) NEAR(sin, T, 2, sin(a)) NEAR(cos, T, 2, cos(a)) NEAR(tan, T, 4, tan(a)) \
    NEAR(asin, T, 3, asin(a)) NEAR(atan2, T, 4, atan2(a, b)) NEAR(tanh, T, 3, tanh(a)) NEAR(erf, T, 3, erf(a)) \
    NEAR(cbrt, T, 2, cbrt(a)) NEAR(rsqrt, T, 2, EITHER(sizeof(T) == 4 ? rsqrtf(a) : (T)rsqrt(a), 1 / sqrt(a)))
FLOAT(f32) FLOAT(f64)
CASE(narrow, f64, (f32)a) CASE(widen, f32, (f64)a)

// The host computes halves in double, which holds their sums and products exactly.
#define HALF(name, operation) CASE(name, f16, EITHER(a operation b, (f16)((f64)a operation (f64)b)))
HALF(add, +) HALF(subtract, -) HALF(multiply, *)
NEAR(divide, f16, 1, a / b)
CASE(fused, f16, EITHER(__builtin_fmaf16(a, -b, c), (f16)fma((f64)a, -(f64)b, (f64)c)))
CASE(mixed, f16, fma((f32)a, -(f32)b, fabs((f32)c)))
CASE(compare, f16, relations(a, b))
CASE(widen, f16, (f32)a)
CASE(floor, f16, EITHER(__builtin_floorf16(a), (f16)floor((f32)a)))
CASE(rint, f16, EITHER(__builtin_rintf16(a), (f16)rint((f32)a)))
CASE(most, f16, EITHER(__builtin_fmaxf16(tame(a), tame(b)), (f16)fmax(tame((f32)a), tame((f32)b))))
NEAR(root, f16, 1, EITHER(__builtin_sqrtf16(a), sqrt(a)))
CASE(to_short, f16, convert<i16, f16>(a, -32000, 32000))
CASE(from_short, i16, (f16)a)

// Pairs of 16-bit values: vectors on the GPU, one by one on the host.
#ifdef __HIP__
#define PAIRS(name, T, ...) \
    FUNCTION u32 name##_pairs(u32 x, u32 y, u32 z) { \
        typedef T Pair __attribute__((ext_vector_type(2))); \
        Pair a = bits_as<Pair>(x), b = bits_as<Pair>(y).yx, c = bits_as<Pair>(z).xx; \
        Pair result = __VA_ARGS__; \
        return bits_as<u32>(result == result ? result : (Pair)0); \
    } \
    CASE(name, u32, name##_pairs(a, b, c))
#else
#define PAIRS(name, T, ...) \
    u32 name##_one(u16 x, u16 y, u16 z) { \
        T a = bits_as<T>(x), b = bits_as<T>(y), c = bits_as<T>(z), result = __VA_ARGS__; \
        return result == result ? bits_as<u16>(result) : 0; \
    } \
    CASE(name, u32, name##_one(a, b >> 16, c) | name##_one(a >> 16, b, c) << 16)
#endif
PAIRS(packed_arithmetic, u16, (a * b + c) * a - b + (u16)3)
PAIRS(packed_shifts, u16, (a << (b & (u16)15)) + (c >> (a & (u16)15)))
PAIRS(packed_signed, i16, (a >> (b & (i16)15)) + (a < b ? a : b) - (b < c ? c : b))
PAIRS(packed_saturate, i16, EITHER(__builtin_elementwise_add_sat(a, b), saturating_add(a, b)))
PAIRS(packed_add, f16, EITHER(a - b + (f16)2, (f16)((f64)(f16)((f64)a - (f64)b) + 2)))
PAIRS(packed_multiply, f16, EITHER(a * b, (f16)((f64)a * (f64)b)))
PAIRS(packed_fused, f16, EITHER(__builtin_elementwise_fma(a, -b, c), (f16)fma((f64)a, -(f64)b, (f64)c)))

// Divergent control flow, calls, and private memory.
FUNCTION u32 collatz(u64 value) {
    u32 steps = 0;
    for (; value > 1 && steps < 200; steps++) {
        if (value % 97 == 0) break;
        value = value % 2 ? 3 * value + 1 : value / 2;
    }
    return steps;
}
__attribute__((noinline)) FUNCTION u32 ackermann(u32 m, u32 n) {
    return m == 0 ? n + 1 : ackermann(m - 1, n == 0 ? 1 : ackermann(m, n - 1));
}
__attribute__((noinline)) FUNCTION u32 twice(u32 value) { return 2 * value; }
__attribute__((noinline)) FUNCTION u32 squared(u32 value) { return value * value; }
__attribute__((noinline)) FUNCTION void scramble(u8 *bytes, u32 count, u32 seed) {
    for (u32 index = 0; index < count; index++) bytes[index] = seed = seed * 69069 + (seed >> 13);
}
FUNCTION u64 unaligned(u32 seed, u32 at) {
    u8 bytes[96];
    scramble(bytes, sizeof(bytes), seed);
    u64 value;
    __builtin_memcpy(&value, bytes + at % 88, 8);
    return value + (i8)bytes[seed % 96];
}
template <u32 COUNT> FUNCTION u32 indexed(u32 seed, u32 from, u32 to) {
    u32 values[COUNT];
    for (u32 index = 0; index < COUNT; index++) values[index] = seed * index + (seed >> index % 32);
    values[to % COUNT] = from;
    return values[from % COUNT] + values[seed % COUNT];
}
FUNCTION u32 choose(u32 a, u32 b, u32 c) {
    switch (a % 7) {
    case 0: return b / divisor(c);
    case 1: b += c; // falls through
    case 3: return collatz(b);
    case 4: return twice(c);
    default: return b;
    }
}
BOTH(loop, u64, collatz(a))
BOTH(recursion, u32, ackermann(a % 3, b % 3))
BOTH(indirect_call, u32, (a & 4 ? twice : squared)(b))
BOTH(branches, u32, choose(a, b, c))
CASE(private_bytes, u32, unaligned(a, b))
BOTH(array_in_registers, u32, indexed<16>(a, b, c))
CASE(array_in_scratch, u32, indexed<80>(a, b, c))
