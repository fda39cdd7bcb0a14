// A FIR filter over blocks of samples, the next of which is copied meanwhile.
#include "common.h"
#include "pipeline.h"

constexpr int SAMPLES = 512, TAPS = 16;

KERNEL fir_pipeline(const float4 *in, const float *__restrict__ taps, float *out, int blocks) {
  __shared__ float4 buffers[2][SAMPLES / 4];
  in += blockIdx.x * blocks * SAMPLES / 4 + threadIdx.x, out += blockIdx.x * blocks * SAMPLES;
  AsyncCopy copy;
  copy.start(&buffers[0][threadIdx.x], in);
  COMMIT_COPIES();
  copy.finish();
  for (int block = 0; block < blocks; block++) {
    bool has_more = block + 1 < blocks;
    if (has_more) copy.start(&buffers[~block & 1][threadIdx.x], in + (block + 1) * SAMPLES / 4);
    COMMIT_COPIES();
    AWAIT_COPIES(1);
    __syncthreads();
    const float *samples = &buffers[block & 1][0].x;
    for (int i = threadIdx.x; i < SAMPLES; i += SAMPLES / 4) {
      float sum = 0;
      for (int tap = 0; tap < TAPS; tap++) sum += taps[tap] * samples[(i + tap) % SAMPLES];
      out[block * SAMPLES + i] = sum;
    }
    __syncthreads();
    if (has_more) copy.finish();
  }
}
