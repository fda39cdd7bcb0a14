// A tensor with its descriptors, and what it should hold.
#pragma once

#include <cudnn.h>

#include <functional>

#include "check.h"

static cudnnHandle_t handle;
using Sizes = std::vector<int>;

static int product(const Sizes &sizes) {
  int all = 1;
  for (int size : sizes) all *= size;
  return all;
}

// Visits every place in an array of these sizes.
static void each(const Sizes &sizes, const std::function<void(Sizes &)> &visit) {
  for (int index = 0; index < product(sizes); index++) {
    Sizes place = sizes;
    for (int axis = sizes.size() - 1, rest = index; axis >= 0; rest /= sizes[axis--]) place[axis] = rest % sizes[axis];
    visit(place);
  }
}

struct Tensor : Array {
  Sizes sizes, strides;
  cudnnDataType_t code;
  cudnnTensorDescriptor_t as_tensor;
  cudnnFilterDescriptor_t as_filter;

  Tensor(const Type &type, Sizes sizes, bool channels_last = false) : Array(type, product(sizes)), sizes(sizes), strides(sizes) {
    code = type.code == CUDA_R_16BF ? CUDNN_DATA_BFLOAT16 : type.part_bytes == 2 ? CUDNN_DATA_HALF : type.part_bytes == 4 ? CUDNN_DATA_FLOAT : CUDNN_DATA_DOUBLE;
    auto format = channels_last ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW;
    int stride = channels_last ? sizes[1] : 1;
    for (int axis = sizes.size() - 1; axis >= 0; axis--)
      if (channels_last && axis == 1) strides[1] = 1;
      else strides[axis] = stride, stride *= sizes[axis];
    OK(cudnnCreateTensorDescriptor(&as_tensor) | cudnnCreateFilterDescriptor(&as_filter));
    OK(cudnnSetTensorNdDescriptor(as_tensor, code, sizes.size(), sizes.data(), strides.data()));
    OK(cudnnSetFilterNdDescriptor(as_filter, code, format, sizes.size(), sizes.data()));
  }

  ~Tensor() { OK(cudnnDestroyTensorDescriptor(as_tensor) | cudnnDestroyFilterDescriptor(as_filter)); }

  double &operator()(const Sizes &place) {
    int at = 0;
    for (size_t axis = 0; axis < sizes.size(); axis++) at += (sizes[axis] > 1) * place[axis] * strides[axis];
    return *(double *)&expected.at(at);
  }

  bool has(const Sizes &place) {
    for (size_t axis = 0; axis < sizes.size(); axis++)
      if (place[axis] < 0 || place[axis] >= sizes[axis]) return false;
    return true;
  }

  void scale(double by) {
    for (auto &value : expected) value = by == 0 ? 0 : value * by;
  }

  Scalar factor(double value) { return Scalar(type.part_bytes == 8 ? F64 : F32, value); }
};

#define TENSOR(t) (t).as_tensor, (t).device
#define FILTER(t) (t).as_filter, (t).device

static void *workspace() {
  static Array space(I8, Numbers(1 << 20));
  return space;
}

// Makes each element of `gradient` the derivative of `loss` by that element of `variable`.
inline void differentiate(Numbers &variable, Numbers &gradient, const std::function<double()> &loss) {
  const double step = 1e-6;
  for (size_t i = 0; i < variable.size(); i++) {
    const Number old = variable[i];
    variable[i] = old + step;
    const double above = loss();
    variable[i] = old - step;
    gradient[i] = (above - loss()) / (2 * step);
    variable[i] = old;
  }
}

inline double dot(const Numbers &a, const Numbers &b) {
  double sum = 0;
  for (size_t i = 0; i < a.size(); i++) sum += a[i].real() * b[i].real();
  return sum;
}

// In roundings, for a result that is held against those differences. They limit it in double precision.
inline double slack(const Type &type, double roundings) { return std::max(roundings, 1e-7 / type.error); }

inline size_t generator_bytes() {
  size_t bytes = 0;
  return OK(cudnnDropoutGetStatesSize(handle, &bytes)), bytes;
}

// Memory for the state of dropout's generator.
inline void *generator() {
  static Array state(I8, Numbers(generator_bytes()));
  return state;
}
