// The kernels that call a program's callbacks. NVRTC compiles this, with LOAD and STORE defined as the
// names of those that there are, and INPUT and OUTPUT as their types.

#ifdef LOAD
__device__ INPUT LOAD(void *, unsigned long long, void *, void *);
#endif
#ifdef STORE
__device__ void STORE(void *, unsigned long long, OUTPUT, void *, void *);
#endif

// A callback may have any name, so ours keep apart.
namespace zluda_fft {

using Index = unsigned long long;

extern __shared__ __align__(16) char shared[];

// mod.rs has the same structure.
struct Pass {
  void *data, *dense, *info;
  Index count, sizes[4], strides[4];

  // Gives `body` each element's index in the dense array, and its offset in the program's.
  template <class Body> __device__ void each(Body body) const {
    for (Index index = blockIdx.x * blockDim.x + threadIdx.x; index < count; index += gridDim.x * blockDim.x) {
      Index rest = index, offset = 0;
      for (int axis = 3; axis > 0; axis--)
        if (sizes[axis] > 1) offset += rest % sizes[axis] * strides[axis], rest /= sizes[axis];
      body(index, offset + rest * strides[0]);
    }
  }
};

#ifdef LOAD
extern "C" __global__ void zluda_fft_load(Pass pass) {
  pass.each([&](Index index, Index offset) { ((INPUT *)pass.dense)[index] = ::LOAD(pass.data, offset, pass.info, shared); });
}
#endif

#ifdef STORE
extern "C" __global__ void zluda_fft_store(Pass pass) {
  pass.each([&](Index index, Index offset) { ::STORE(pass.data, offset, ((OUTPUT *)pass.dense)[index], pass.info, shared); });
}
#endif

}
