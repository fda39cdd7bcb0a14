// bf16. hiprtc has only AMD's scalar type, so pairs are done as HIP's own header does them: through floats.
#pragma once

#ifdef __HIP__
using Bfloat = hip_bfloat16;
struct alignas(4) Bfloat2 { Bfloat x, y; };
__device__ inline float2 widen(Bfloat2 a) { return make_float2(a.x, a.y); }
__device__ inline Bfloat2 narrow(float2 a) { return {Bfloat(a.x), Bfloat(a.y)}; }
__device__ inline Bfloat2 __hadd2(Bfloat2 a, Bfloat2 b) { return narrow(widen(a) + widen(b)); }
__device__ inline Bfloat2 __hmul2(Bfloat2 a, Bfloat2 b) { return narrow(widen(a) * widen(b)); }
#else
#include <cuda_bf16.h>
using Bfloat = __nv_bfloat16;
using Bfloat2 = __nv_bfloat162;
__device__ inline float2 widen(Bfloat2 a) { return __bfloat1622float2(a); }
__device__ inline Bfloat2 narrow(float2 a) { return __float22bfloat162_rn(a); }
#endif
