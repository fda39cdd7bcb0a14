// Stockham's FFT of 512 points in shared memory, with twiddles from sincosf.
#include "common.h"

constexpr int POINTS = 512;

KERNEL fft(const float2 *in, float2 *out) {
  __shared__ float2 buffers[2][POINTS];
  int t = threadIdx.x, side = 0;
  for (int i = t; i < POINTS; i += POINTS / 2) buffers[0][i] = in[blockIdx.x * POINTS + i];
  __syncthreads();
  for (int span = 1; span < POINTS; span *= 2, side ^= 1) {
    int k = t & (span - 1);
    float sine, cosine;
    sincosf(-3.14159265f * k / span, &sine, &cosine);
    float2 a = buffers[side][t], b = buffers[side][t + POINTS / 2];
    b = make_float2(b.x * cosine - b.y * sine, b.x * sine + b.y * cosine);
    buffers[side ^ 1][2 * t - k] = make_float2(a.x + b.x, a.y + b.y);
    buffers[side ^ 1][2 * t - k + span] = make_float2(a.x - b.x, a.y - b.y);
    __syncthreads();
  }
  for (int i = t; i < POINTS; i += POINTS / 2) out[blockIdx.x * POINTS + i] = buffers[side][i];
}
