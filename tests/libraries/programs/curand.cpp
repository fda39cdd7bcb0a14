// NVIDIA's own cuRAND, which ships PTX. Its generators on the CPU are the reference.

#include <curand.h>

#include "check.h"

static void compare(curandRngType_t kind, bool normal) {
  about("generator %d", kind);
  const int count = 4096;
  Array numbers(F32, count);
  std::vector<float> host(count);
  for (bool on_device : {true, false}) {
    curandGenerator_t generator;
    float *to = on_device ? numbers : host.data();
    OK(on_device ? curandCreateGenerator(&generator, kind) : curandCreateGeneratorHost(&generator, kind));
    if (kind < CURAND_RNG_QUASI_DEFAULT) OK(curandSetPseudoRandomGeneratorSeed(generator, 1234));
    OK(normal ? curandGenerateNormal(generator, to, count, 0, 1) : curandGenerateUniform(generator, to, count));
    OK(cudaDeviceSynchronize());
    OK(curandDestroyGenerator(generator));
  }
  numbers.expected.assign(host.begin(), host.end());
  EXPECT(host[0] != host[1] && numbers.matches(normal ? 1000 : 1));
}

static void philox() {
  compare(CURAND_RNG_PSEUDO_PHILOX4_32_10, false);
  compare(CURAND_RNG_PSEUDO_PHILOX4_32_10, true);
}

static void sobol() { compare(CURAND_RNG_QUASI_SOBOL32, false); }

static void others() {
  for (auto kind : {CURAND_RNG_PSEUDO_XORWOW, CURAND_RNG_PSEUDO_MRG32K3A, CURAND_RNG_PSEUDO_MTGP32}) compare(kind, false);
}

int main(int count, char **arguments) { return run(count, arguments, {{"philox", philox}, {"sobol", sobol}, {"others", others}}); }
