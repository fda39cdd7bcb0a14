// cuFFT's callbacks, which NVRTC compiles to link-time IR.

#include <cufftXt.h>
#include <nvrtc.h>

#include <list>
#include <string>

#include "fft_reference.h"

// The load multiplies by a window and the store adds one, each indexed by the offset that it is given.
static const char *const SOURCE = R"(
typedef unsigned long long Offset;
typedef ELEMENT T;
#if IS_COMPLEX
#define times(a, b) T{a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}
#define plus(a, b) T{a.x + b.x, a.y + b.y}
#else
#define times(a, b) a * b
#define plus(a, b) a + b
#endif
#ifdef STORES
__device__ void NAME(void *data, Offset at, T value, void *window, void *) { ((T *)data)[at] = plus(value, ((T *)window)[at]); }
#else
__device__ T NAME(void *data, Offset at, void *window, void *shared) {
#ifdef THROUGH_SHARED
  volatile Offset *mine = (Offset *)shared + 2047 - (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z));
  *mine = at, at = *mine;
#endif
  return times(((T *)data)[at], ((T *)window)[at]);
}
#endif
)";

static std::string compile(const Type &type, const std::string &name, const char *flag) {
  const std::string element = std::string("-DELEMENT=") + (type.part_bytes == 8 ? "double" : "float") + (type.is_complex ? "2" : "");
  const std::string named = "-DNAME=" + name;
  const char *options[] = {"-dlto", "-rdc=true", "-arch=compute_80", element.c_str(), named.c_str(), flag, type.is_complex ? "-DIS_COMPLEX=1" : "-DIS_COMPLEX=0"};
  nvrtcProgram program;
  size_t bytes = 0;
  OK(nvrtcCreateProgram(&program, SOURCE, "callback.cu", 0, nullptr, nullptr));
  OK(nvrtcCompileProgram(program, 7, options)), OK(nvrtcGetLTOIRSize(program, &bytes));
  std::string code(bytes, 0);
  OK(nvrtcGetLTOIR(program, code.data())), OK(nvrtcDestroyProgram(&program));
  return code;
}

static cufftXtCallbackType kind_of(const Type &type, bool stores) {
  return cufftXtCallbackType(4 * stores + 2 * !type.is_complex + (type.part_bytes == 8));
}

// Without a name, a callback has the one that NVIDIA's header gives its type.
static cufftResult attach(cufftHandle plan, const Type &type, bool stores, const char *name, void *window, const char *flag = "-DLOADS") {
  const std::string usual = std::string("cufftJITCallback") + (stores ? "Store" : "Load") + (type.part_bytes == 8 ? "Double" : "") +
                            (type.is_complex ? "Complex" : "Real");
  // NVIDIA's library reads these only when it makes the plan.
  static std::list<std::pair<std::string, void *>> kept;
  auto &[code, given] = kept.emplace_back(compile(type, name ? name : usual, stores ? "-DSTORES" : flag), window);
  return cufftXtSetJITCallback(plan, name, code.data(), code.size(), kind_of(type, stores), &given);
}

enum Sides { LOAD = 1, STORE = 2, BOTH = 3 };

static void check(const Type &from, const Type &to, Sizes sizes, int batch, Form form, Sides sides, bool is_named) {
  about("%s to %s, %zu axes, form %d, sides %d", from.name, to.name, sizes.size(), form, sides);
  const int direction = to.is_complex ? CUFFT_FORWARD : CUFFT_INVERSE;
  Layout in = Layout::of(sizes, form, from, to, 2), out = Layout::of(sizes, form, to, from, 3);
  Numbers signal = Array::random_numbers(to.is_complex ? from : to, product(sizes) * batch);
  if (!to.is_complex) signal = reference(signal, sizes, CUFFT_FORWARD);
  const Numbers result = reference(signal, sizes, direction);
  Array input(from, in.distance * batch), output(to, out.distance * batch);
  Array factors(from, input.expected.size()), terms(to, output.expected.size());
  for (size_t i = 0; i < factors.expected.size(); i++) factors[i] = sides & LOAD ? ldexp(i % 2 ? 1 : -1, i % 5) : 1;
  for (size_t i = 0; i < signal.size(); i++) {
    if (long at = in.place(i, sizes, !to.is_complex); at >= 0) input[at] = signal[i] / factors[at];
  }
  input.upload(), factors.upload();

  cufftHandle plan;
  size_t bytes = 0;
  OK(cufftCreate(&plan)), OK(cufftSetAutoAllocation(plan, form == BASIC));
  if (sides & LOAD) OK(attach(plan, from, false, is_named ? "windowed" : nullptr, factors));
  if (sides & STORE) OK(attach(plan, to, true, is_named ? "shifted" : nullptr, terms));
  OK(cufftXtMakePlanMany(plan, sizes.size(), sizes.data(), form == ADVANCED ? in.stored.data() : nullptr, in.step, in.distance, from.code,
                         form == ADVANCED ? out.stored.data() : nullptr, out.step, out.distance, to.code, batch, &bytes,
                         (from.is_complex ? from : to).code));
  Array area(I8, bytes + 256);
  if (form != BASIC) OK(cufftSetWorkArea(plan, area));
  OK(cufftXtExec(plan, input, form == IN_PLACE ? input : output, direction));
  if (form == IN_PLACE) {
    OK(cudaMemcpy(output, input, output.expected.size() * to.bytes(), cudaMemcpyDeviceToDevice));
    output.expected = output.download();
  }
  double largest = 1;
  for (size_t i = 0; i < result.size(); i++) {
    if (long at = out.place(i, sizes, !from.is_complex); at >= 0) output[at] = result[i] + (sides & STORE ? terms[at] : 0);
    largest = std::max(largest, abs(result[i]));
  }
  EXPECT(output.matches((to.part_bytes == 8 ? 32 : 6) * largest));
  const Numbers used = area.download();
  EXPECT(std::equal(used.begin() + bytes, used.end(), area.expected.begin() + bytes));
  OK(cufftDestroy(plan));
}

static void kinds() {
  check(C32, C32, {60}, 3, ADVANCED, BOTH, true);
  check(F32, C32, {4, 10}, 2, IN_PLACE, LOAD, false);
  check(C32, F32, {64}, 3, IN_PLACE, STORE, false);
  check(F64, C64, {2, 3, 8}, 2, ADVANCED, BOTH, false);
  check(C64, F64, {6, 9}, 2, BASIC, BOTH, false);
}

static void uses() {
  cufftHandle plan;
  size_t bytes;
  Array data(C32, 32), window(C32, 32);
  about("shared memory, in a graph");
  OK(cufftCreate(&plan)), OK(attach(plan, C32, false, "windowed", window, "-DTHROUGH_SHARED"));
  OK(cufftMakePlan1d(plan, 32, CUFFT_C2C, 1, &bytes));
  OK(cufftXtSetCallbackSharedSize(plan, CUFFT_CB_LD_COMPLEX, 16384));
  cudaStream_t stream = new_stream();
  OK(cufftSetStream(plan, stream));
  cudaGraphExec_t graph = capture(stream, data, [&] { OK(cufftExecC2C(plan, data, data, CUFFT_INVERSE)); });
  OK(cudaGraphLaunch(graph, stream));
  for (int i = 0; i < 32; i++) data[i] *= window[i];
  data.expected = reference(data.expected, {32}, CUFFT_INVERSE);
  EXPECT(data.matches(64));
  OK(cudaGraphExecDestroy(graph));

  about("misuse");
  RETURNS(CUFFT_INVALID_SIZE, cufftXtSetCallbackSharedSize(plan, CUFFT_CB_LD_COMPLEX, 16385));
  RETURNS(CUFFT_INVALID_TYPE, cufftXtSetCallbackSharedSize(plan, CUFFT_CB_UNDEFINED, 16));
  RETURNS(CUFFT_INVALID_PLAN, attach(plan, C32, true, "late", window));
  OK(cufftDestroy(plan));
  const std::string code = compile(C32, "windowed", "-DLOADS");
  struct {
    const char *name, *code;
    size_t bytes;
    cufftResult of_setting, of_making;
  } wrong[] = {
      {"absent", code.data(), code.size(), CUFFT_SUCCESS, CUFFT_INTERNAL_ERROR},
      {"windowed", SOURCE, 100, CUFFT_SUCCESS, CUFFT_INTERNAL_ERROR},
      {"", code.data(), code.size(), CUFFT_INVALID_VALUE, CUFFT_SUCCESS},
      {"not a name", code.data(), code.size(), CUFFT_INVALID_VALUE, CUFFT_SUCCESS},
      {"windowed", nullptr, code.size(), CUFFT_INVALID_VALUE, CUFFT_SUCCESS},
      {"windowed", code.data(), 0, CUFFT_INVALID_VALUE, CUFFT_SUCCESS},
  };
  for (auto &it : wrong) {
    OK(cufftCreate(&plan));
    RETURNS(it.of_setting, cufftXtSetJITCallback(plan, it.name, it.code, it.bytes, CUFFT_CB_LD_COMPLEX, nullptr));
    RETURNS(it.of_making, cufftMakePlan1d(plan, 32, CUFFT_C2C, 1, &bytes));
    if (it.of_making == CUFFT_SUCCESS) RETURNS(CUFFT_INVALID_PLAN, cufftXtSetCallbackSharedSize(plan, CUFFT_CB_LD_COMPLEX, 16));
    OK(cufftDestroy(plan));
  }
}

int main(int count, char **arguments) { return run(count, arguments, {PART(kinds), PART(uses)}); }
