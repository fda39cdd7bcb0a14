// Begins as a program with NVIDIA's static cuFFT does, by asking for a table of the driver's.

#include <cuda.h>

#include <cstdio>

static const unsigned char ID[] = {0x6e, 0x16, 0x3f, 0xbe, 0xb9, 0x58, 0x44, 0x4d, 0x83, 0x5c, 0xe1, 0x82, 0xaf, 0xf1, 0x99, 0x1e};

__global__ void transform() {}

int main() {
  const void *table;
  cuInit(0);
  printf("%d\n", cuGetExportTable(&table, (const CUuuid *)ID));
}
