// Built into each kind of input that the linker takes.
extern "C" __device__ int answer() { return 42; }
