// cuFFT.

#include <cufftXt.h>

#include "check.h"

using Sizes = std::vector<long long>;

static long product(const Sizes &sizes) {
  long all = 1;
  for (long size : sizes) all *= size;
  return all;
}

// By the definition, along each axis of a dense array in turn.
static Numbers reference(Numbers values, const Sizes &sizes, int direction) {
  long inner = product(sizes);
  for (long n : sizes) {
    inner /= n;
    Numbers next(values.size()), roots(n);
    for (long k = 0; k < n; k++) roots[k] = std::polar(1.0, direction * 2 * M_PI * k / n);
    for (long i = 0; i < (long)values.size(); i++)
      for (long j = 0, k = i / inner % n; j < n; j++) next[i] += values[i + (j - k) * inner] * roots[j * k % n];
    values = next;
  }
  return values;
}

struct Layout {
  Sizes stored;
  long long step, distance;

  // Where an element of a dense batch is, or -1 if it is in the half that is not stored.
  long place(long index, const Sizes &sizes, bool halved) const {
    if (halved && index % sizes.back() > sizes.back() / 2) return -1;
    long at = 0, stride = step;
    for (int axis = sizes.size() - 1; axis >= 0; axis--) at += index % sizes[axis] * stride, index /= sizes[axis], stride *= stored[axis];
    return at + index * distance;
  }
};

enum Form { BASIC, IN_PLACE, ADVANCED };

static void check(const Type &from, const Type &to, Sizes sizes, int batch, Form form, int direction = CUFFT_FORWARD) {
  about("%s to %s, %zu axes of %ld in all, form %d", from.name, to.name, sizes.size(), product(sizes), form);
  if (!to.is_complex) direction = CUFFT_INVERSE;
  auto layout = [&](const Type &side, const Type &other, int spare) {
    Layout made{sizes, 1, 0};
    if (!other.is_complex) made.stored.back() = sizes.back() / 2 + 1;
    if (!side.is_complex && form == IN_PLACE) made.stored.back() = 2 * (sizes.back() / 2 + 1);
    if (form == ADVANCED) made.stored.back() += spare, made.step = spare;
    made.distance = product(made.stored) * made.step + (form == ADVANCED ? 2 * spare : 0);
    return made;
  };
  Layout in = layout(from, to, 2), out = layout(to, from, 3);

  // The input of an inverse real transform must be that of some real signal.
  Numbers signal = Array::random_numbers(to.is_complex ? from : to, product(sizes) * batch);
  if (!to.is_complex) signal = reference(signal, sizes, CUFFT_FORWARD);
  Numbers result = reference(signal, sizes, direction);
  Array input(from, in.distance * batch), output(to, out.distance * batch);
  for (size_t i = 0; i < signal.size(); i++) {
    if (long at = in.place(i, sizes, !to.is_complex); at >= 0) input[at] = signal[i];
  }
  input.upload();

  // As PyTorch does it, with a work area of our own.
  cufftHandle plan;
  size_t bytes = 0;
  OK(cufftCreate(&plan));
  OK(cufftSetAutoAllocation(plan, 0));
  OK(cufftXtMakePlanMany(plan, sizes.size(), sizes.data(), form == ADVANCED ? in.stored.data() : nullptr, in.step, in.distance, from.code,
                         form == ADVANCED ? out.stored.data() : nullptr, out.step, out.distance, to.code, batch, &bytes,
                         (from.is_complex ? from : to).code));
  Array area(I8, Numbers(bytes));
  OK(cufftSetWorkArea(plan, area));
  OK(cufftXtExec(plan, input, form == IN_PLACE ? input : output, direction));
  if (form == IN_PLACE) {
    OK(cudaMemcpy(output, input, output.expected.size() * to.bytes(), cudaMemcpyDeviceToDevice));
    output.expected = output.download();
  }
  double largest = 0;
  for (size_t i = 0; i < result.size(); i++) {
    if (long at = out.place(i, sizes, !from.is_complex); at >= 0) output[at] = result[i];
    largest = std::max(largest, abs(result[i]));
  }
  EXPECT(output.matches((to.part_bytes == 8 ? 32 : 6) * largest));
  if (form != IN_PLACE && to.is_complex) EXPECT(input.matches(0));
  OK(cufftDestroy(plan));
}

static void complex() {
  check(C32, C32, {1024}, 2, BASIC);
  check(C32, C32, {210}, 3, IN_PLACE, CUFFT_INVERSE);
  check(C32, C32, {2 * 101}, 2, ADVANCED);
  check(C64, C64, {6, 20}, 2, ADVANCED, CUFFT_INVERSE);
  check(C64, C64, {4, 11, 8}, 1, BASIC);
  check(C16, C16, {64}, 2, BASIC);
}

static void real() {
  check(F32, C32, {400}, 5, BASIC);
  check(F32, C32, {15}, 2, IN_PLACE);
  check(C32, F32, {64}, 3, IN_PLACE);
  check(F32, C32, {8, 10}, 2, ADVANCED);
  check(C64, F64, {6, 9}, 2, BASIC);
  check(C32, F32, {4, 6, 8}, 1, BASIC);
}

static void plans() {
  int version, major;
  OK(cufftGetVersion(&version));
  OK(cufftGetProperty(MAJOR_VERSION, &major));
  EXPECT(major == CUFFT_VER_MAJOR && version / 1000 == major);

  cufftHandle plan, bad;
  RETURNS(CUFFT_INVALID_SIZE, cufftPlan1d(&bad, 0, CUFFT_C2C, 1));
  OK(cufftPlan2d(&plan, 4, 8, CUFFT_C2C));
  cudaStream_t stream = new_stream();
  OK(cufftSetStream(plan, stream));
  Array data(C32, 32);
  cudaGraphExec_t graph = capture(stream, data, [&] { OK(cufftExecC2C(plan, data, data, CUFFT_FORWARD)); });
  for (int twice = 0; twice < 2; twice++) {
    OK(cudaGraphLaunch(graph, stream));
    data.expected = reference(data.expected, {4, 8}, CUFFT_FORWARD);
  }
  EXPECT(data.matches(256));
  OK(cudaGraphExecDestroy(graph));
  OK(cufftDestroy(plan));
  RETURNS(CUFFT_INVALID_PLAN, cufftExecC2C(plan, data, data, CUFFT_FORWARD));

  // Frames that overlap, as in a short-time transform.
  int n = 8, stored = 8, halved = 5;
  Array signal(F32, 16), frames(C32, 15);
  OK(cufftPlanMany(&plan, 1, &n, &stored, 1, 4, &halved, 1, 5, CUFFT_R2C, 3));
  OK(cufftExecR2C(plan, signal, frames));
  for (int i = 0; i < 15; i++) frames[i] = reference({&signal[i / 5 * 4], &signal[i / 5 * 4] + 8}, {8}, CUFFT_FORWARD)[i % 5];
  EXPECT(frames.matches(16));
  OK(cufftDestroy(plan));
}

// Runs a plan of one transform forwards, in place, and destroys it.
static void expect_plan(cufftHandle plan, const Sizes &sizes) {
  Array data(C32, product(sizes));
  OK(cufftExecC2C(plan, data, data, CUFFT_FORWARD));
  data.expected = reference(data.expected, sizes, CUFFT_FORWARD);
  EXPECT(data.matches(64));
  OK(cufftDestroy(plan));
}

// A shape's estimate, its size before it is made and the size of the plan that is made must agree.
#define SHAPE(suffix, sizes, ...)                                                         \
  {                                                                                       \
    about("cufftPlan" #suffix);                                                           \
    size_t estimated = 1, asked = 2, made = 3, got = 4;                                   \
    OK(cufftPlan##suffix(&plan, __VA_ARGS__)), expect_plan(plan, sizes);                  \
    OK(cufftEstimate##suffix(__VA_ARGS__, &estimated)), OK(cufftCreate(&plan));           \
    OK(cufftGetSize##suffix(plan, __VA_ARGS__, &asked));                                  \
    OK(cufftMakePlan##suffix(plan, __VA_ARGS__, &made)), OK(cufftGetSize(plan, &got));    \
    EXPECT(estimated >= made && asked == made && got == made), expect_plan(plan, sizes); \
  }

static void shapes() {
  cufftHandle plan;
  Sizes line = {8}, plane = {2, 4}, box = {2, 4, 2};
  int narrow[] = {2, 4};
  SHAPE(1d, line, 8, CUFFT_C2C, 1);
  SHAPE(2d, plane, 2, 4, CUFFT_C2C);
  SHAPE(3d, box, 2, 4, 2, CUFFT_C2C);
  SHAPE(Many, plane, 2, narrow, nullptr, 1, 0, nullptr, 1, 0, CUFFT_C2C, 1);

  about("sizes of 64 bits");
  size_t asked = 1, typed = 2, made = 3;
  OK(cufftCreate(&plan));
  OK(cufftGetSizeMany64(plan, 2, plane.data(), nullptr, 1, 0, nullptr, 1, 0, CUFFT_C2C, 1, &asked));
  OK(cufftXtGetSizeMany(plan, 2, plane.data(), nullptr, 1, 0, CUDA_C_32F, nullptr, 1, 0, CUDA_C_32F, 1, &typed, CUDA_C_32F));
  OK(cufftMakePlanMany64(plan, 2, plane.data(), nullptr, 1, 0, nullptr, 1, 0, CUFFT_C2C, 1, &made));
  EXPECT(asked == made && typed == made);
  OK(cufftXtSetWorkAreaPolicy(plan, CUFFT_WORKAREA_MINIMAL, &made));
  expect_plan(plan, plane);

  about("the typed calls");
  auto with_plan = [&](cufftType kind, auto execute) { OK(cufftPlan1d(&plan, 8, kind, 1)), OK(execute()), OK(cufftDestroy(plan)); };
  Array signal(F64, 8), whole(C64, signal.expected), half(C64, 5), back(F64, 8), single_back(F32, 8);
  with_plan(CUFFT_Z2Z, [&] { return cufftExecZ2Z(plan, whole, whole, CUFFT_FORWARD); });
  with_plan(CUFFT_D2Z, [&] { return cufftExecD2Z(plan, signal, half); });
  whole.expected = reference(signal.expected, line, CUFFT_FORWARD), half.expected.assign(&whole[0], &whole[5]);
  EXPECT(whole.matches(32) && half.matches(32));
  Array single_half(C32, half.expected);
  with_plan(CUFFT_Z2D, [&] { return cufftExecZ2D(plan, half, back); });
  with_plan(CUFFT_C2R, [&] { return cufftExecC2R(plan, single_half, single_back); });
  for (int i = 0; i < 8; i++) back[i] = single_back[i] = 8.0 * signal[i];
  EXPECT(back.matches(64) && single_back.matches(64));
}

int main(int count, char **arguments) { return run(count, arguments, {PART(complex), PART(real), PART(plans), PART(shapes)}); }
