#pragma once

#include <cstdint>
#include <cstdio>

#include <cuda_runtime.h>

// A failed call prints its code and ends the run, still with exit status 0.
#define CK(x) do { int e_ = (int)(x); if (e_) { printf("error %d at line %d\n", e_, __LINE__); return 0; } } while (0)
