// The kernels that call a program's callbacks. NVRTC compiles this, with LOAD and STORE defined as the
// names of those that there are, and INPUT and OUTPUT as their types.

#ifdef LOAD
__device__ INPUT LOAD(void *, unsigned long long, void *, void *);
#endif
#ifdef STORE_IN_PARTS
// Numba gives its functions the symbol of the usual form, but takes a complex number in two parts and
// returns a word. STORE_IN_PARTS is that symbol.
extern "C" __device__ void *STORE_IN_PARTS(void *, unsigned long long, decltype(OUTPUT::x), decltype(OUTPUT::y), void *, void *);
#define CALL_STORE(data, offset, value, info, shared) ::STORE_IN_PARTS(data, offset, value.x, value.y, info, shared)
#elif defined(STORE)
__device__ void STORE(void *, unsigned long long, OUTPUT, void *, void *);
#define CALL_STORE ::STORE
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
  pass.each([&](Index index, Index offset) { CALL_STORE(pass.data, offset, ((OUTPUT *)pass.dense)[index], pass.info, shared); });
}
#endif

}
