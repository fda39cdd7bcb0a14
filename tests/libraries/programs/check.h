// What the library tests share. Each program holds a library's results against sums made here in
// double precision, and passes with NVIDIA's library too.
#pragma once

#include <cuda_runtime_api.h>
#include <library_types.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

using Number = std::complex<double>;
using Numbers = std::vector<Number>;

inline int checks, failures;
inline char subject[200];

inline void about(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(subject, sizeof subject, format, arguments);
  va_end(arguments);
}

inline bool record(bool holds, const char *text, long value, int line) {
  checks++;
  if (!holds && failures++ < 60) printf("FAILED %s: line %d: %s (%ld)\n", subject, line, text, value);
  return holds;
}

#define EXPECT(...) record((__VA_ARGS__), #__VA_ARGS__, 0, __LINE__)
#define RETURNS(status, ...) \
  [&](long got) { return record(got == (status), #__VA_ARGS__, got, __LINE__); }(__VA_ARGS__)
#define OK(...) RETURNS(0, __VA_ARGS__)

struct Type {
  const char *name;
  cudaDataType code;
  int part_bytes;
  bool is_complex;
  // Of one rounding. Integers have none.
  double error;

  int bytes() const { return part_bytes << is_complex; }
};

inline const Type F16{"f16", CUDA_R_16F, 2, false, 1e-3}, BF16{"bf16", CUDA_R_16BF, 2, false, 8e-3},
    F32{"f32", CUDA_R_32F, 4, false, 1.2e-7}, F64{"f64", CUDA_R_64F, 8, false, 2.3e-16},
    C16{"c16", CUDA_C_16F, 2, true, 1e-3}, C32{"c32", CUDA_C_32F, 4, true, 1.2e-7},
    C64{"c64", CUDA_C_64F, 8, true, 2.3e-16}, I8{"i8", CUDA_R_8I, 1, false, 0},
    I32{"i32", CUDA_R_32I, 4, false, 0}, I64{"i64", CUDA_R_64I, 8, false, 0};

// Each of these is the storage of one type's parts.
#define BY_PART(type, action)                                                \
  switch (type.code) {                                                       \
    case CUDA_R_16F: case CUDA_C_16F: { _Float16 part; action; break; }      \
    case CUDA_R_16BF: { Bfloat part; action; break; }                        \
    case CUDA_R_32F: case CUDA_C_32F: { float part; action; break; }         \
    case CUDA_R_8I: { int8_t part; action; break; }                          \
    case CUDA_R_32I: { int32_t part; action; break; }                        \
    case CUDA_R_64I: { int64_t part; action; break; }                        \
    default: { double part; action; }                                        \
  }

struct Bfloat {
  uint16_t bits;
  void operator=(float value) { memcpy(&bits, (char *)&value + 2, 2); }
  operator double() const {
    float value = 0;
    memcpy((char *)&value + 2, &bits, 2);
    return value;
  }
};

inline void encode(const Type &type, Number value, void *to) {
  for (int i = 0; i <= type.is_complex; i++)
    BY_PART(type, part = i ? value.imag() : value.real(); memcpy((char *)to + i * sizeof part, &part, sizeof part));
}

inline Number decode(const Type &type, const void *from) {
  double parts[2] = {};
  for (int i = 0; i <= type.is_complex; i++)
    BY_PART(type, memcpy(&part, (const char *)from + i * sizeof part, sizeof part); parts[i] = part);
  return {parts[0], parts[1]};
}

// A number in a type, on the host. It converts to any pointer.
struct Scalar {
  alignas(16) char bytes[16] = {};
  Scalar(const Type &type, Number value = 0) { encode(type, value, bytes); }
  template <class T> operator T *() { return (T *)bytes; }
};

// Multiples of 1/64 in [-1, 1), which every type holds exactly, or small integers.
inline Number random_number(const Type &type) {
  static uint32_t state = 1;
  auto part = [&] {
    state = state * 1664525 + 1013904223;
    return type.error ? ((int)(state >> 25) - 64) / 64.0 : (int)(state >> 28) - 8;
  };
  double real = part();
  return {real, type.is_complex ? part() : 0};
}

// Device memory, and what it should hold. It converts to any pointer.
struct Array {
  Type type;
  Numbers expected;
  char *device;

  Array(const Type &type, const Numbers &values) : type(type), expected(values) {
    OK(cudaMalloc((void **)&device, values.size() * type.bytes() + 16));
    upload();
  }
  Array(const Type &type, size_t count) : Array(type, random_numbers(type, count)) {}
  Array(const Array &) = delete;
  ~Array() { cudaFree(device); }

  static Numbers random_numbers(const Type &type, size_t count) {
    Numbers values(count);
    for (auto &value : values) value = random_number(type);
    return values;
  }

  void upload() {
    std::vector<char> bytes(expected.size() * type.bytes());
    for (size_t i = 0; i < expected.size(); i++) encode(type, expected[i], &bytes[i * type.bytes()]);
    OK(cudaMemcpy(device, bytes.data(), bytes.size(), cudaMemcpyHostToDevice));
    OK(cudaDeviceSynchronize());
  }

  void fill(Number value) {
    std::fill(expected.begin(), expected.end(), value);
    upload();
  }

  Numbers download() const {
    std::vector<char> bytes(expected.size() * type.bytes());
    OK(cudaDeviceSynchronize());
    OK(cudaMemcpy(bytes.data(), device, bytes.size(), cudaMemcpyDeviceToHost));
    Numbers values(expected.size());
    for (size_t i = 0; i < values.size(); i++) values[i] = decode(type, &bytes[i * type.bytes()]);
    return values;
  }

  // To within this many roundings of 1, or of the expected value if that is larger. Elements that
  // the call should not touch are compared too.
  bool matches(double roundings = 4) const {
    Numbers got = download();
    for (size_t i = 0; i < got.size(); i++) {
      bool both_nan = std::isnan(got[i].real()) && std::isnan(expected[i].real());
      if (both_nan || abs(got[i] - expected[i]) <= roundings * type.error * std::max(1.0, abs(expected[i]))) continue;
      if (failures < 60)
        printf("  element %zu is %.9g%+.9gi, not %.9g%+.9gi\n", i, got[i].real(), got[i].imag(), expected[i].real(),
               expected[i].imag());
      return false;
    }
    return true;
  }

  template <class Index> Number &operator[](Index index) { return expected.at(index); }
  template <class T> operator T *() const { return (T *)device; }
  void *at(size_t index) const { return device + index * type.bytes(); }

  // The addresses of evenly spaced elements, for a batched call.
  Numbers addresses(int count, size_t stride, size_t first = 0) const {
    Numbers list;
    for (int i = 0; i < count; i++) list.push_back((double)(intptr_t)at(first + i * stride));
    return list;
  }
};

// Captures what `work` queues, and checks that none of it ran.
template <class Work> cudaGraphExec_t capture(cudaStream_t stream, const Array &untouched, Work work) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  work();
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaGraphInstantiate(&executable, graph, 0));
  OK(cudaGraphDestroy(graph));
  EXPECT(untouched.matches(0));
  return executable;
}

inline cudaStream_t new_stream() {
  cudaStream_t stream;
  OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

struct Part {
  const char *name;
  void (*run)();
};

#define PART(function) Part{#function, function}

// Runs the parts that the arguments name, or all of them.
inline int run(int count, char **arguments, std::initializer_list<Part> parts) {
  setvbuf(stdout, nullptr, _IOLBF, 0);
  for (Part part : parts) {
    if (count > 1 && std::none_of(arguments + 1, arguments + count, [&](char *name) { return !strcmp(name, part.name); }))
      continue;
    int before = checks, failed = failures;
    about("%s", part.name);
    part.run();
    printf("%s: %s %d checks\n", part.name, failures == failed ? "passed" : "FAILED", checks - before);
  }
  return failures || !checks;
}
