// cuFFT.

#include <cufftXt.h>

#include "fft_reference.h"

static void check(const Type &from, const Type &to, Sizes sizes, int batch, Form form, int direction = CUFFT_FORWARD) {
  about("%s to %s, %zu axes of %ld in all, form %d", from.name, to.name, sizes.size(), product(sizes), form);
  if (!to.is_complex) direction = CUFFT_INVERSE;
  Layout in = Layout::of(sizes, form, from, to, 2), out = Layout::of(sizes, form, to, from, 3);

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

static void primes() {
  check(C32, C32, {3, 2 * 37, 5}, 2, ADVANCED, CUFFT_INVERSE);
  check(F64, C64, {1009}, 2, IN_PLACE);
  // By the definition this would take 10^9 steps. The signal has one frequency.
  const long n = 32771, frequency = 12345;
  about("a prime of %ld", n);
  Numbers tone(n);
  for (long i = 0; i < n; i++) tone[i] = std::polar(1.0 / n, 2 * M_PI * (i * frequency % n) / n);
  Array data(C32, tone);
  cufftHandle plan;
  OK(cufftPlan1d(&plan, n, CUFFT_C2C, 1)), OK(cufftExecC2C(plan, data, data, CUFFT_FORWARD)), OK(cufftDestroy(plan));
  data.expected.assign(n, 0), data[frequency] = 1;
  EXPECT(data.matches(16));
}

// A transform over all the GPUs. A real one goes forwards with one plan, and back with another.
static void spread_of(const Type &type, const Type &complex, std::vector<int> sizes, int batch, cufftType forward, cufftType back) {
  about("%d transforms of %zu axes in %s, over several GPUs", batch, sizes.size(), type.name);
  int count = 0, gpus[] = {0, 1, 2};
  OK(cudaGetDeviceCount(&count));
  // NVIDIA's library, too, takes one GPU twice.
  if (count == 1) gpus[1] = 0, count = 2;
  count = std::min(count, 3);
  cufftHandle plans[2];
  for (int way : {0, 1}) {
    size_t bytes[3] = {SIZE_MAX, SIZE_MAX, SIZE_MAX};
    OK(cufftCreate(&plans[way])), OK(cufftXtSetGPUs(plans[way], count, gpus));
    OK(cufftMakePlanMany(plans[way], sizes.size(), sizes.data(), nullptr, 1, 0, nullptr, 1, 0, way ? back : forward, batch, bytes));
    void *areas[3] = {};
    for (int i = count - 1; i >= 0; i--) OK(cudaSetDevice(gpus[i])), OK(cudaMalloc(&areas[i], bytes[i] + 1));
    OK(cufftXtSetWorkArea(plans[way], areas));
  }
  const Sizes axes(sizes.begin(), sizes.end());
  const long last = sizes.back(), kept = type.is_complex ? last : last / 2 + 1, rows = product(axes) * batch / last;
  const Numbers signal = Array::random_numbers(type, rows * last), spectrum = reference(signal, axes, CUFFT_FORWARD);
  const bool is_in_place = batch == 1;
  const long pitch = type.is_complex || !is_in_place ? last : 2 * kept;
  std::vector<char> host(rows * kept * complex.bytes());
  for (long i = 0; i < rows * last; i++) encode(type, signal[i], &host[(i / last * pitch + i % last) * type.bytes()]);

  cudaLibXtDesc *input = nullptr, *output = nullptr;
  if (!OK(cufftXtMalloc(plans[0], &input, is_in_place ? CUFFT_XT_FORMAT_INPLACE : CUFFT_XT_FORMAT_INPUT))) return;
  if (is_in_place) output = input;
  else OK(cufftXtMalloc(plans[0], &output, CUFFT_XT_FORMAT_OUTPUT));
  auto execute = [&](int way, int direction) {
    cufftHandle plan = plans[way];
    switch (way ? back : forward) {
      case CUFFT_C2C: return way ? cufftXtExecDescriptor(plan, input, output, direction) : cufftXtExecDescriptorC2C(plan, input, output, direction);
      case CUFFT_Z2Z: return cufftXtExecDescriptorZ2Z(plan, input, output, direction);
      case CUFFT_R2C: return cufftXtExecDescriptorR2C(plan, input, output);
      case CUFFT_C2R: return cufftXtExecDescriptorC2R(plan, input, output);
      case CUFFT_D2Z: return cufftXtExecDescriptorD2Z(plan, input, output);
      default: return cufftXtExecDescriptorZ2D(plan, input, output);
    }
  };
  const double limit = 32 * type.error * sqrt(product(axes));
  auto has = [&](const char *data, const Type &type, long first, long count, long pitch, long width, const Numbers &values, double scale) {
    double error = 0;
    for (long i = 0; i < count * width; i++)
      error = std::max(error, abs(decode(type, data + (i / width * pitch + i % width) * type.bytes()) / scale - values[(first + i / width) * last + i % width]));
    return error < limit;
  };
  OK(cufftXtMemcpy(plans[0], input, host.data(), CUFFT_COPY_HOST_TO_DEVICE)), OK(execute(0, CUFFT_FORWARD));
  OK(cufftXtMemcpy(plans[0], host.data(), output, CUFFT_COPY_DEVICE_TO_HOST));
  EXPECT(has(host.data(), complex, 0, rows, kept, kept, spectrum, 1));
  EXPECT(output->subFormat == (is_in_place ? CUFFT_XT_FORMAT_INPLACE_SHUFFLED : CUFFT_XT_FORMAT_OUTPUT) && output->descriptor->nGPUs == count);

  if (is_in_place && sizes.size() == 3) {
    // In shuffled order, the first GPU has the first rows of every plane.
    const long share = (sizes[1] + count - 1) / count;
    OK(cudaMemcpy(host.data(), output->descriptor->data[0], sizes[0] * share * kept * complex.bytes(), cudaMemcpyDefault));
    EXPECT(has(&host[share * kept * complex.bytes()], complex, sizes[1], share, kept, kept, spectrum, 1));
  }
  if (is_in_place && type.is_complex && sizes.size() < 3) {
    OK(cufftXtMalloc(plans[0], &input, CUFFT_XT_FORMAT_INPLACE)), OK(cufftXtMemcpy(plans[0], input, output, CUFFT_COPY_DEVICE_TO_DEVICE));
    OK(cufftXtFree(output)), output = input;
  }
  if (is_in_place) {
    OK(execute(1, CUFFT_INVERSE)), OK(cufftXtMemcpy(plans[1], host.data(), output, CUFFT_COPY_DEVICE_TO_HOST));
    EXPECT(has(host.data(), type, 0, rows, pitch, last, signal, product(axes)));
  } else {
    OK(cufftXtFree(output));
  }
  OK(cufftXtFree(input) | cufftDestroy(plans[0]) | cufftDestroy(plans[1]));
}

// CuPy fills in descriptors itself, with memory from its own pool.
static void spread_in_own_memory(int batch) {
  about("%d transforms in the program's own descriptors", batch);
  int count = 0, length = 64;
  OK(cudaGetDeviceCount(&count));
  int gpus[] = {0, count > 1};
  cufftHandle plan;
  size_t bytes[2];
  OK(cufftCreate(&plan)), OK(cufftXtSetGPUs(plan, 2, gpus)), OK(cufftMakePlan1d(plan, length, CUFFT_C2C, batch, bytes));
  const Numbers signal = Array::random_numbers(C32, batch * length), spectrum = reference(signal, {length}, CUFFT_FORWARD);
  const int half = batch * length / 2;
  Array first(C32, Numbers(signal.begin(), signal.begin() + half)), first_ordered(C32, half);
  OK(cudaSetDevice(gpus[1]));
  Array second(C32, Numbers(signal.begin() + half, signal.end())), second_ordered(C32, half);
  OK(cudaSetDevice(0));
  Array *parts[2][2] = {{&first, &second}, {&first_ordered, &second_ordered}};
  cudaXtDesc inner[2] = {};
  cudaLibXtDesc outer[2] = {};
  for (int i : {0, 1}) {
    inner[i].nGPUs = 2, outer[i].descriptor = &inner[i], outer[i].subFormat = CUFFT_XT_FORMAT_INPLACE;
    for (int j : {0, 1}) inner[i].GPUs[j] = gpus[j], inner[i].data[j] = *parts[i][j], inner[i].size[j] = half * C32.bytes();
  }
  OK(cufftXtExecDescriptorC2C(plan, outer, outer, CUFFT_FORWARD));
  if (batch == 1) OK(cufftXtMemcpy(plan, &outer[1], outer, CUFFT_COPY_DEVICE_TO_DEVICE));
  for (int j : {0, 1}) {
    Array &part = *parts[batch == 1][j];
    part.expected.assign(spectrum.begin() + j * half, spectrum.begin() + (j + 1) * half), EXPECT(part.matches(256));
  }
  OK(cufftDestroy(plan));
}

// NVIDIA's library wants the axes that are split to be at least 32 long.
static void spread() {
  spread_of(C32, C32, {256}, 1, CUFFT_C2C, CUFFT_C2C);
  spread_of(C64, C64, {32, 40}, 1, CUFFT_Z2Z, CUFFT_Z2Z);
  spread_of(C32, C32, {32, 32, 4}, 1, CUFFT_C2C, CUFFT_C2C);
  spread_of(F32, C32, {32, 64}, 1, CUFFT_R2C, CUFFT_C2R);
  spread_of(F64, C64, {32, 32, 4}, 1, CUFFT_D2Z, CUFFT_Z2D);
  spread_of(F32, C32, {64}, 5, CUFFT_R2C, CUFFT_C2R);
  spread_in_own_memory(1), spread_in_own_memory(4);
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

int main(int count, char **arguments) { return run(count, arguments, {PART(complex), PART(real), PART(primes), PART(spread), PART(plans), PART(shapes)}); }
