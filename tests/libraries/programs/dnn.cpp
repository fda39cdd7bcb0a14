// cuDNN.

#ifdef _WIN32
#include <windows.h>
#define dlsym(scope, name) GetProcAddress(GetModuleHandleA(major == 8 ? "cudnn64_8" : "cudnn64_9"), name)
#else
#include <dlfcn.h>
#endif

#include <array>
#include <string>

#include "dnn_descriptors.h"
#include "dnn_graph.h"
#include "dnn_tensor.h"

// The program is also linked with release 8, which lacks this.
#pragma weak cudnnGetLastErrorString

struct Problem {
  Type type;
  Sizes input, filter, padding, stride, dilation;
  bool channels_last = false, flipped = false;

  Sizes output() {
    Sizes sizes = {input[0], filter[0]};
    for (size_t i = 0; i < padding.size(); i++) sizes.push_back((input[i + 2] + 2 * padding[i] - (filter[i + 2] - 1) * dilation[i] - 1) / stride[i] + 1);
    return sizes;
  }

  // Adds to one of the three tensors the sums of products of the other two.
  void accumulate(int result, double alpha, Tensor &x, Tensor &w, Tensor &y) {
    // For each pixel and tap, the first channel of each tensor.
    std::vector<std::array<double *, 3>> corners;
    Sizes taps = filter, pixels = y.sizes;
    taps[0] = taps[1] = pixels[1] = 1;
    each(pixels, [&](Sizes &out) {
      each(taps, [&](Sizes &tap) {
        Sizes in = {out[0], 0};
        for (size_t i = 0; i < padding.size(); i++)
          in.push_back(out[i + 2] * stride[i] - padding[i] + (flipped ? filter[i + 2] - 1 - tap[i + 2] : tap[i + 2]) * dilation[i]);
        if (x.has(in)) corners.push_back({&x(in), &w(tap), &y(out)});
      });
    });
    // A number is two doubles.
    const int inputs = filter[1], outputs = filter[0], in_group = outputs / (input[1] / inputs);
    const int x_step = 2 * x.strides[1], w_steps[] = {2 * w.strides[0], 2 * w.strides[1]}, y_step = 2 * y.strides[1];
    for (auto [in, tap, out] : corners)
      for (int k = 0; k < outputs; k++)
        for (int c = 0; c < inputs; c++) {
          double *three[] = {in + (k / in_group * inputs + c) * x_step, tap + k * w_steps[0] + c * w_steps[1], out + k * y_step};
          *three[result] += alpha * *three[(result + 1) % 3] * *three[(result + 2) % 3];
        }
  }
};

static void convolve(Problem p, double alpha, double beta, double roundings = 32) {
  about("a convolution in %s of %d by %d", p.type.name, product(p.input), product(p.filter));
  Tensor x(p.type, p.input, p.channels_last), w(p.type, p.filter, p.channels_last), y(p.type, p.output(), p.channels_last);
  Tensor dx(p.type, p.input, p.channels_last), dw(p.type, p.filter, p.channels_last), dy(p.type, y.sizes, p.channels_last);
  cudnnConvolutionDescriptor_t c;
  OK(cudnnCreateConvolutionDescriptor(&c));
  OK(cudnnSetConvolutionNdDescriptor(c, p.padding.size(), p.padding.data(), p.stride.data(), p.dilation.data(),
                                     p.flipped ? CUDNN_CONVOLUTION : CUDNN_CROSS_CORRELATION, p.type.part_bytes == 8 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT));
  OK(cudnnSetConvolutionGroupCount(c, p.input[1] / p.filter[1]) | cudnnSetConvolutionMathType(c, CUDNN_FMA_MATH));
  Sizes sizes(y.sizes.size());
  OK(cudnnGetConvolutionNdForwardOutputDim(c, x.as_tensor, w.as_filter, sizes.size(), sizes.data()));
  cudnnConvolutionFwdAlgoPerf_t best;
  int count = 0;
  OK(cudnnGetConvolutionForwardAlgorithm_v7(handle, x.as_tensor, w.as_filter, c, y.as_tensor, 1, &count, &best));
  EXPECT(sizes == y.sizes && count == 1 && best.status == CUDNN_STATUS_SUCCESS);
  Scalar a = y.factor(alpha), b = y.factor(beta);
  if (beta == 0) y.fill(NAN), dx.fill(NAN), dw.fill(NAN);
  OK(cudnnConvolutionForward(handle, a, TENSOR(x), FILTER(w), c, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, workspace(), 1 << 20, b, TENSOR(y)));
  OK(cudnnConvolutionBackwardData(handle, a, FILTER(w), TENSOR(dy), c, CUDNN_CONVOLUTION_BWD_DATA_ALGO_0, workspace(), 1 << 20, b, TENSOR(dx)));
  OK(cudnnConvolutionBackwardFilter(handle, a, TENSOR(x), TENSOR(dy), c, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0, workspace(), 1 << 20, b, FILTER(dw)));
  for (Tensor *result : {&y, &dx, &dw}) result->scale(beta);
  p.accumulate(2, alpha, x, w, y), p.accumulate(0, alpha, dx, w, dy), p.accumulate(1, alpha, x, dw, dy);
  EXPECT(y.matches(roundings));
  EXPECT(dx.matches(roundings));
  EXPECT(dw.matches(roundings));
  OK(cudnnDestroyConvolutionDescriptor(c));
}

static void convolutions() {
  convolve({F32, {2, 6, 9, 8}, {8, 3, 3, 2}, {1, 0}, {2, 1}, {1, 2}}, 1, 0);
  convolve({F16, {2, 4, 6, 5}, {3, 4, 3, 3}, {1, 1}, {1, 1}, {1, 1}, true}, 1, 0);
  convolve({F64, {1, 2, 4, 5, 6}, {3, 2, 2, 3, 2}, {0, 1, 1}, {1, 2, 3}, {1, 1, 1}, false, true}, 0.5, -2);
}

// The sums of these inputs are exact in f32, so only the result is rounded.
static void exactly(Problem p, double alpha = 1, double beta = 0) { convolve(p, alpha, beta, 1); }

// Runs of channels, and every way in which a tap can miss the input.
static void convolution_windows() {
  exactly({F16, {2, 16, 7, 6}, {24, 16, 3, 3}, {1, 1}, {1, 1}, {1, 1}});
  exactly({BF16, {2, 16, 7, 8}, {16, 8, 3, 2}, {2, 1}, {2, 3}, {1, 2}, true}, 0.5, -2);
  exactly({F16, {1, 3, 13, 12}, {8, 3, 5, 3}, {2, 4}, {2, 4}, {2, 6}, false, true});
  exactly({F32, {2, 8, 3, 4, 5}, {4, 8, 2, 3, 2}, {1, 0, 1}, {2, 1, 1}, {1, 1, 3}, false, true}, 2, 1);
}

// Filters of one tap need no padding, and are read as plain matrices. Many pixels split the filter's gradient.
static void convolution_shapes() {
  exactly({F16, {3, 16, 4, 6}, {40, 16, 1, 1}, {0, 0}, {1, 1}, {1, 1}}, 1, 1);
  exactly({F16, {2, 8, 5, 6}, {8, 8, 1, 1}, {0, 0}, {2, 2}, {1, 1}, true});
  exactly({F16, {3, 8, 1, 1500}, {8, 8, 1, 3}, {0, 1}, {1, 1}, {1, 1}});
  exactly({F32, {1, 6, 3, 3}, {12, 1, 3, 3}, {0, 0}, {1, 1}, {1, 1}, true});
}

static void depthwise() {
  exactly({F16, {3, 5, 33, 35}, {5, 1, 3, 3}, {1, 1}, {1, 1}, {1, 1}});
  exactly({BF16, {3, 40, 9, 10}, {40, 1, 3, 2}, {1, 2}, {2, 3}, {1, 2}, true, true}, 0.5, -2);
  exactly({F32, {1, 3, 3, 4, 5}, {3, 1, 2, 1, 3}, {1, 0, 0}, {1, 2, 1}, {2, 1, 1}});
}

// MIOpen has other kernels for each of these.
static void halves() {
  convolve({F16, {2, 4, 6, 5}, {3, 4, 3, 3}, {1, 1}, {1, 1}, {1, 1}, true}, 1, 0);
  convolve({F16, {2, 8, 6, 6}, {8, 8, 3, 3}, {1, 1}, {1, 1}, {1, 1}}, 1, 0);
  convolve({F16, {2, 8, 4, 4}, {16, 8, 1, 1}, {0, 0}, {1, 1}, {1, 1}}, 1, 0);
}

// Each direction's three searches offer an algorithm that can be run.
#define SEARCH(direction, Performance, A, B, C)                                                                                   \
  {                                                                                                                               \
    about(#direction " algorithms");                                                                                              \
    int most = 0, counts[3] = {};                                                                                                 \
    cudnnConvolution##Performance##AlgoPerf_t best[3];                                                                            \
    OK(cudnnGetConvolution##direction##AlgorithmMaxCount(handle, &most));                                                         \
    OK(cudnnGetConvolution##direction##Algorithm_v7(handle, A, B, c, C, 1, &counts[0], &best[0]));                                \
    OK(cudnnFindConvolution##direction##Algorithm(handle, A, B, c, C, 1, &counts[1], &best[1]));                                  \
    OK(cudnnFindConvolution##direction##AlgorithmEx(handle, A, spare[0], B, spare[1], c, C, spare[2], 1, &counts[2], &best[2], workspace(), 1 << 20)); \
    for (int i = 0; i < 3; i++) {                                                                                                 \
      size_t bytes = -1;                                                                                                          \
      OK(cudnnGetConvolution##direction##WorkspaceSize(handle, A, B, c, C, best[i].algo, &bytes));                                \
      EXPECT(most > 0 && counts[i] == 1 && best[i].status == CUDNN_STATUS_SUCCESS && bytes == best[i].memory);                    \
    }                                                                                                                             \
  }

static void algorithms() {
  Problem p{F32, {2, 4, 5, 6}, {8, 4, 3, 3}, {1, 0}, {1, 1}, {1, 1}};
  Tensor x(F32, p.input), w(F32, p.filter), y(F32, p.output()), z(F32, y.sizes), bias(F32, {1, 8, 1, 1});
  Array spare[] = {{F32, 1024}, {F32, 1024}, {F32, 1024}};
  cudnnConvolutionDescriptor_t c;
  Sizes sizes(4);
  OK(cudnnCreateConvolutionDescriptor(&c));
  OK(cudnnSetConvolution2dDescriptor(c, 1, 0, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT) | cudnnSetConvolutionMathType(c, CUDNN_FMA_MATH));
  OK(cudnnGetConvolution2dForwardOutputDim(c, x.as_tensor, w.as_filter, &sizes[0], &sizes[1], &sizes[2], &sizes[3]));
  EXPECT(sizes == y.sizes);
  SEARCH(Forward, Fwd, x.as_tensor, w.as_filter, y.as_tensor);
  SEARCH(BackwardData, BwdData, w.as_filter, y.as_tensor, x.as_tensor);
  SEARCH(BackwardFilter, BwdFilter, x.as_tensor, y.as_tensor, w.as_filter);

  about("a fused convolution");
  cudnnActivationDescriptor_t relu;
  OK(cudnnCreateActivationDescriptor(&relu)), OK(cudnnSetActivationDescriptor(relu, CUDNN_ACTIVATION_RELU, CUDNN_PROPAGATE_NAN, 0));
  OK(cudnnConvolutionBiasActivationForward(handle, y.factor(2), TENSOR(x), FILTER(w), c, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM,
                                           workspace(), 1 << 20, y.factor(0.5), TENSOR(z), TENSOR(bias), relu, TENSOR(y)));
  y.scale(0), p.accumulate(2, 2, x, w, y);
  each(y.sizes, [&](Sizes &at) { y(at) = std::max(0.0, y(at) + 0.5 * z(at) + bias(at)); });
  EXPECT(y.matches(32));
}

static void graphs() {
  Problem p{F32, {2, 8, 6, 5}, {8, 8, 3, 3}, {1, 1}, {2, 1}, {1, 1}, true};
  Tensor x(F32, p.input, true), w(F32, p.filter, true), y(F32, p.output(), true), bias(F32, {1, 8, 1, 1}, true);
  auto settings = Backend(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR).set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
      .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION).set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, Sizes{2})
      .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, p.padding).set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, p.padding)
      .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, p.dilation).set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, p.stride).done();
#define CONVOLUTION(kind, name, X, W, Y, is_virtual)                                                                       \
  Backend(CUDNN_BACKEND_OPERATION_CONVOLUTION_##kind##_DESCRIPTOR).set(CUDNN_ATTR_OPERATION_CONVOLUTION_##name##_##X, node(x, 1)) \
      .set(CUDNN_ATTR_OPERATION_CONVOLUTION_##name##_##W, node(w, 2)).set(CUDNN_ATTR_OPERATION_CONVOLUTION_##name##_##Y, node(y, 3, is_virtual)) \
      .set(CUDNN_ATTR_OPERATION_CONVOLUTION_##name##_CONV_DESC, settings).set(CUDNN_ATTR_OPERATION_CONVOLUTION_##name##_ALPHA, CUDNN_TYPE_FLOAT, 1.f) \
      .set(CUDNN_ATTR_OPERATION_CONVOLUTION_##name##_BETA, CUDNN_TYPE_FLOAT, 0.f).done()
  cudnnBackendDescriptor_t directions[] = {CONVOLUTION(BACKWARD_DATA, BWD_DATA, DX, W, DY, false), CONVOLUTION(BACKWARD_FILTER, BWD_FILTER, X, DW, DY, false),
                                           CONVOLUTION(FORWARD, FORWARD, X, W, Y, false)};
  for (int result = 0; result < 3; result++) {
    about("a graph whose result is tensor %d", result);
    Tensor &made = result == 0 ? x : result == 1 ? w : y;
    Numbers before = made.expected;
    execute({directions[result]}, {1, 2, 3}, {x, w, y});
    made.scale(0), p.accumulate(result, 1, x, w, y);
    EXPECT(made.matches(64));
    made.expected = before, made.upload();
  }

  about("a convolution, a bias and a ReLU");
  auto pointwise = [&](cudnnPointwiseMode_t mode, int from, bool is_virtual) {
    auto function = Backend(CUDNN_BACKEND_POINTWISE_DESCRIPTOR).set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
                        .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT).done();
    return Backend(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR).set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function)
        .set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, node(y, from, true)).set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, node(y, from + 1, is_virtual));
  };
  execute({CONVOLUTION(FORWARD, FORWARD, X, W, Y, true), pointwise(CUDNN_POINTWISE_ADD, 3, true).set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, node(bias, 9)).done(),
           pointwise(CUDNN_POINTWISE_RELU_FWD, 4, false).done()}, {1, 2, 9, 5}, {x, w, bias, y});
  y.scale(0), p.accumulate(2, 1, x, w, y);
  each(y.sizes, [&](Sizes &at) { y(at) = std::max(0.0, y(at) + bias(at)); });
  EXPECT(y.matches(64));
}

static void pool(cudnnPoolingMode_t mode) {
  about("pooling in mode %d", mode);
  Tensor x(F32, {2, 3, 7, 6}), dx(F32, x.sizes), y(F32, {2, 3, 4, 3}), dy(F32, y.sizes);
  // Without ties, so that the largest is in one place.
  for (size_t i = 0; i < x.expected.size(); i++) x[i] += i / 65536.0;
  x.upload();
  cudnnPoolingDescriptor_t pooling;
  Sizes sizes(4);
  OK(cudnnCreatePoolingDescriptor(&pooling));
  OK(cudnnSetPooling2dDescriptor(pooling, mode, CUDNN_PROPAGATE_NAN, 3, 2, 1, 0, 2, 2));
  OK(cudnnGetPoolingNdForwardOutputDim(pooling, x.as_tensor, 4, sizes.data()));
  OK(cudnnPoolingForward(handle, pooling, y.factor(1), TENSOR(x), y.factor(0), TENSOR(y)));
  OK(cudnnPoolingBackward(handle, pooling, y.factor(1), TENSOR(y), TENSOR(dy), TENSOR(x), y.factor(1), TENSOR(dx)));
  each(y.sizes, [&](Sizes &out) {
    std::vector<Sizes> window;
    each({3, 2}, [&](Sizes &tap) {
      if (Sizes in = {out[0], out[1], 2 * out[2] - 1 + tap[0], 2 * out[3] + tap[1]}; x.has(in)) window.push_back(in);
    });
    if (mode == CUDNN_POOLING_MAX) window = {*std::max_element(window.begin(), window.end(), [&](Sizes &a, Sizes &b) { return x(a) < x(b); })};
    double area = mode == CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING ? 6 : window.size();
    y(out) = 0;
    for (Sizes &in : window) y(out) += x(in) / area, dx(in) += dy(out) / area;
  });
  EXPECT(sizes == y.sizes && y.matches() && dx.matches());
  OK(cudnnDestroyPoolingDescriptor(pooling));
}

static void softmax(const Type &type, cudnnSoftmaxAlgorithm_t algorithm, cudnnSoftmaxMode_t mode) {
  about("softmax %d in mode %d", algorithm, mode);
  Tensor x(type, {2, 5, 9, 8}), y(type, x.sizes), dy(type, x.sizes), dx(type, x.sizes);
  Sizes groups = mode == CUDNN_SOFTMAX_MODE_CHANNEL ? Sizes{2, 1, 9, 8} : Sizes{2, 1, 1, 1};
  Tensor total(F64, groups), along(F64, groups);
  OK(cudnnSoftmaxForward(handle, algorithm, mode, y.factor(1), TENSOR(x), y.factor(0), TENSOR(y)));
  OK(cudnnSoftmaxBackward(handle, algorithm, mode, y.factor(1), TENSOR(y), TENSOR(dy), y.factor(0), TENSOR(dx)));
  bool is_log = algorithm == CUDNN_SOFTMAX_LOG;
  total.scale(0), along.scale(0);
  each(x.sizes, [&](Sizes &at) { total(at) += exp(x(at)); });
  each(x.sizes, [&](Sizes &at) { y(at) = exp(x(at)) / total(at), along(at) += dy(at) * (is_log ? 1 : y(at)); });
  each(x.sizes, [&](Sizes &at) {
    dx(at) = is_log ? dy(at) - y(at) * along(at) : y(at) * (dy(at) - along(at));
    if (is_log) y(at) = log(y(at));
  });
  EXPECT(y.matches(16) && dx.matches(16));
}

static void activate(cudnnActivationMode_t mode, double (*function)(double)) {
  about("activation %d", mode);
  Tensor x(F32, {2, 3, 4, 5}), y(F32, x.sizes), dy(F32, x.sizes), dx(F32, x.sizes);
  // Away from the corners.
  for (auto &value : x.expected) value += 1 / 256.0;
  x.upload();
  cudnnActivationDescriptor_t activation;
  OK(cudnnCreateActivationDescriptor(&activation));
  OK(cudnnSetActivationDescriptor(activation, mode, CUDNN_PROPAGATE_NAN, 0.5));
  if (mode == CUDNN_ACTIVATION_SWISH) OK(cudnnSetActivationDescriptorSwishBeta(activation, 0.5));
  OK(cudnnActivationForward(handle, activation, y.factor(1), TENSOR(x), y.factor(0), TENSOR(y)));
  OK(cudnnActivationBackward(handle, activation, y.factor(2), TENSOR(y), TENSOR(dy), TENSOR(x), y.factor(1), TENSOR(dx)));
  each(x.sizes, [&](Sizes &at) { y(at) = function(x(at)), dx(at) += 2 * dy(at) * (function(x(at) + 1e-5) - function(x(at) - 1e-5)) / 2e-5; });
  EXPECT(y.matches(16) && dx.matches(16));
  OK(cudnnDestroyActivationDescriptor(activation));
}

static void layers() {
  for (auto mode : {CUDNN_POOLING_MAX, CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING, CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING}) pool(mode);
  softmax(F32, CUDNN_SOFTMAX_ACCURATE, CUDNN_SOFTMAX_MODE_CHANNEL);
  softmax(F64, CUDNN_SOFTMAX_LOG, CUDNN_SOFTMAX_MODE_INSTANCE);
  activate(CUDNN_ACTIVATION_CLIPPED_RELU, [](double x) { return std::clamp(x, 0.0, 0.5); });
  activate(CUDNN_ACTIVATION_SIGMOID, [](double x) { return 1 / (1 + exp(-x)); });
  activate(CUDNN_ACTIVATION_TANH, tanh);
  activate(CUDNN_ACTIVATION_ELU, [](double x) { return x > 0 ? x : 0.5 * expm1(x); });
  activate(CUDNN_ACTIVATION_SWISH, [](double x) { return x / (1 + exp(-0.5 * x)); });

  about("biases and layouts");
  Tensor x(F32, {2, 3, 4, 5}), last(F32, x.sizes, true), bias(F32, {1, 3, 1, 1}), gradient(F32, bias.sizes);
  OK(cudnnAddTensor(handle, x.factor(2), TENSOR(bias), x.factor(1), TENSOR(x)));
  OK(cudnnTransformTensor(handle, x.factor(1), TENSOR(x), x.factor(0), TENSOR(last)));
  OK(cudnnConvolutionBackwardBias(handle, x.factor(1), TENSOR(x), x.factor(1), TENSOR(gradient)));
  OK(cudnnScaleTensor(handle, TENSOR(last), x.factor(-1)));
  each(x.sizes, [&](Sizes &at) { gradient(at) += x(at) += 2 * bias(at), last(at) = -x(at); });
  EXPECT(x.matches() && last.matches() && gradient.matches());

  about("an operator");
  cudnnOpTensorDescriptor_t times;
  OK(cudnnCreateOpTensorDescriptor(&times));
  OK(cudnnSetOpTensorDescriptor(times, CUDNN_OP_TENSOR_MUL, CUDNN_DATA_FLOAT, CUDNN_PROPAGATE_NAN));
  Tensor result(F32, x.sizes);
  OK(cudnnOpTensor(handle, times, x.factor(2), TENSOR(x), x.factor(-1), TENSOR(bias), x.factor(0.5), TENSOR(result)));
  each(x.sizes, [&](Sizes &at) { result(at) = -2 * x(at) * bias(at) + 0.5 * result(at); });
  EXPECT(result.matches());
  OK(cudnnDestroyOpTensorDescriptor(times));
}

static void normalise(cudnnBatchNormMode_t mode, Sizes sizes, Sizes features, bool ex = false) {
  about("batch normalisation in mode %d", mode);
  Tensor x(F32, sizes), y(F32, sizes), dy(F32, sizes), dx(F32, sizes), inferred(F32, sizes);
  std::array<Tensor, 8> lists = {Tensor(F32, features), {F32, features}, {F32, features}, {F32, features}, {F32, features}, {F32, features}, {F32, features}, {F32, features}};
  auto &[scale, bias, running_mean, running_variance, mean, inverse, of_scale, of_bias] = lists;
  running_variance.fill(2);
  cudnnTensorDescriptor_t derived;
  OK(cudnnCreateTensorDescriptor(&derived));
  OK(cudnnDeriveBNTensorDescriptor(derived, x.as_tensor, mode));
  Scalar one = x.factor(1), zero = x.factor(0);
  const double epsilon = 0.01, count = product(sizes) / product(features);
  if (ex) {
    const auto plain = CUDNN_BATCHNORM_OPS_BN;
    const auto all = x.as_tensor;
    size_t forward = -1, backward = -1, reserved = -1;
    OK(cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(handle, mode, plain, all, nullptr, all, derived, nullptr, &forward));
    OK(cudnnGetBatchNormalizationBackwardExWorkspaceSize(handle, mode, plain, all, nullptr, all, nullptr, all, derived, nullptr, &backward));
    OK(cudnnGetBatchNormalizationTrainingExReserveSpaceSize(handle, mode, plain, nullptr, all, &reserved));
    if (!EXPECT(std::max({forward, backward, reserved}) <= 1 << 20)) return;
    Array reserve(I8, reserved);
    OK(cudnnBatchNormalizationForwardTrainingEx(handle, mode, plain, one, zero, TENSOR(x), nullptr, nullptr, TENSOR(y), derived, scale, bias, 0.25,
                                                running_mean, running_variance, epsilon, mean, inverse, nullptr, workspace(), forward, reserve, reserved));
    OK(cudnnBatchNormalizationBackwardEx(handle, mode, plain, one, zero, one, zero, TENSOR(x), nullptr, nullptr, TENSOR(dy), nullptr, nullptr, TENSOR(dx),
                                         derived, scale, bias, of_scale, of_bias, epsilon, mean, inverse, nullptr, workspace(), backward, reserve, reserved));
  } else {
    OK(cudnnBatchNormalizationForwardTraining(handle, mode, one, zero, TENSOR(x), TENSOR(y), derived, scale, bias, 0.25, running_mean, running_variance, epsilon, mean, inverse));
    OK(cudnnBatchNormalizationBackward(handle, mode, one, zero, one, zero, TENSOR(x), TENSOR(dy), TENSOR(dx), derived, scale, of_scale, of_bias, epsilon, mean, inverse));
  }
  OK(cudnnBatchNormalizationForwardInference(handle, mode, one, zero, TENSOR(x), TENSOR(inferred), derived, scale, bias, running_mean, running_variance, epsilon));
  for (int i = 4; i < 8; i++) lists[i].scale(0);
  auto over = [&](const Sizes &all, auto step) { each(all, [&](Sizes &at) { step(at, lists[0](at), lists[1](at), lists[2](at), lists[3](at), lists[4](at), lists[5](at), lists[6](at), lists[7](at)); }); };
#define STEP [&](Sizes &at, double scale, double bias, double &running_mean, double &running_variance, double &mean, double &inverse, double &of_scale, double &of_bias)
  over(sizes, STEP { mean += x(at) / count; });
  over(sizes, STEP { inverse += pow(x(at) - mean, 2); });
  over(features, STEP {
    running_mean += (mean - running_mean) / 4, running_variance += (inverse / (count - 1) - running_variance) / 4;
    inverse = 1 / sqrt(inverse / count + epsilon);
  });
  over(sizes, STEP {
    y(at) = (x(at) - mean) * inverse * scale + bias, of_bias += dy(at), of_scale += dy(at) * (x(at) - mean) * inverse;
    inferred(at) = (x(at) - running_mean) / sqrt(running_variance + epsilon) * scale + bias;
  });
  over(sizes, STEP { dx(at) = scale * inverse * (dy(at) - (of_bias + (x(at) - mean) * inverse * of_scale) / count); });
  for (Tensor &list : lists) EXPECT(list.matches(128));
  EXPECT(y.matches(64) && dx.matches(64) && inferred.matches(64));
}

static void normalisation() {
  normalise(CUDNN_BATCHNORM_SPATIAL, {4, 3, 9, 8}, {1, 3, 1, 1});
  normalise(CUDNN_BATCHNORM_SPATIAL, {4, 3, 9, 8}, {1, 3, 1, 1}, true);
  normalise(CUDNN_BATCHNORM_PER_ACTIVATION, {6, 3, 2, 2}, {1, 3, 2, 2});
}

static void check_release(int major, size_t version_unit, int bad_parameter) {
  int property = 0;
  OK(cudnnGetProperty(MAJOR_VERSION, &property));
  EXPECT(property == major && (int)(cudnnGetVersion() / version_unit) == major);
  Tensor x(F32, {2, 3, 4, 5}), other(F32, {2, 4, 4, 5});
  RETURNS(bad_parameter, cudnnSetTensor4dDescriptor(x.as_tensor, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, 0, 1, 1));
  RETURNS(bad_parameter, cudnnTransformTensor(handle, x.factor(1), TENSOR(other), x.factor(0), TENSOR(x)));
  EXPECT(!strcmp(cudnnGetErrorString((cudnnStatus_t)bad_parameter), "CUDNN_STATUS_BAD_PARAM"));
  EXPECT(cudnnGetCudartVersion() >= 12000 && cudnnGetMaxDeviceVersion() >= 860);
  // The two releases have different parts, and our header is that of release 9.
  for (std::string part : major == 8 ? std::vector{"OpsInfer", "OpsTrain", "CnnInfer", "CnnTrain", "AdvInfer", "AdvTrain"} : std::vector{"Graph", "Ops", "Cnn", "Adv"}) {
    auto check = (cudnnStatus_t (*)())dlsym(RTLD_DEFAULT, ("cudnn" + part + "VersionCheck").c_str());
    EXPECT(check && check() == CUDNN_STATUS_SUCCESS);
  }
  cudaStream_t stream = new_stream(), got = nullptr;
  OK(cudnnSetStream(handle, stream)), OK(cudnnGetStream(handle, &got));
  EXPECT(got == stream);
  OK(cudaGraphLaunch(capture(stream, other, [&] { OK(cudnnSetTensor(handle, TENSOR(other), x.factor(7))); }), stream));
  OK(cudnnSetStream(handle, nullptr));
  other.expected.assign(160, 7);
  EXPECT(other.matches(0));
}

int main(int count, char **arguments) {
  OK(cudnnCreate(&handle));
  return run(count, arguments, {{"handles", [] { check_release(9, 10000, CUDNN_STATUS_BAD_PARAM); }}, {"release_8", [] { check_release(8, 1000, 3); }},
                                PART(convolutions), PART(convolution_windows), PART(convolution_shapes), PART(depthwise),
                                PART(halves), PART(graphs), PART(layers), PART(normalisation), PART(algorithms), PART(descriptors)}) | cudnnDestroy(handle);
}
