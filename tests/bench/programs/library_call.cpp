// One call to cuBLAS or cuDNN, on inputs that are the same in every run. The result goes to a file,
// as floats.
//
//     library_call FILE TYPE gemm TRANSPOSES M N K BATCHES
//     library_call FILE TYPE forward|data|filter nchw|nhwc IMAGES INPUTS OUTPUTS SIDE TAPS STRIDE GROUPS

#include <cublas_v2.h>
#include <cudnn.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#define OK(call) \
  if (int status = (call)) fprintf(stderr, "%s returned %d\n", #call, status), exit(1)

struct Bfloat {
  uint16_t bits;
  Bfloat(float value = 0) { memcpy(&bits, (char *)&value + 2, 2); }
  operator float() const {
    float value = 0;
    memcpy((char *)&value + 2, &bits, 2);
    return value;
  }
};

// Small numbers that every type holds exactly.
template <class T> T *random_array(size_t count) {
  static uint32_t state = 1;
  std::vector<T> values(count);
  for (T &value : values) {
    state = state * 1664525 + 1013904223;
    value = T(((int)(state >> 28) * 2 - 15) / (std::is_integral_v<T> ? 1.f : 16.f));
  }
  T *device;
  OK(cudaMalloc((void **)&device, count * sizeof(T)));
  OK(cudaMemcpy(device, values.data(), count * sizeof(T), cudaMemcpyHostToDevice));
  return device;
}

template <class T> std::vector<float> download(T *device, size_t count) {
  std::vector<T> values(count);
  OK(cudaMemcpy(values.data(), device, count * sizeof(T), cudaMemcpyDeviceToHost));
  return {values.begin(), values.end()};
}

template <class T, class Result> std::vector<float> gemm(cudaDataType type, char **words) {
  constexpr bool is_integer = std::is_integral_v<T>;
  const long m = atoi(words[2]), n = atoi(words[3]), k = atoi(words[4]), batches = atoi(words[5]);
  const auto op_a = words[1][0] == 'T' ? CUBLAS_OP_T : CUBLAS_OP_N, op_b = words[1][1] == 'T' ? CUBLAS_OP_T : CUBLAS_OP_N;
  T *a = random_array<T>(m * k * batches), *b = random_array<T>(k * n * batches);
  Result *c = random_array<Result>(m * n * batches);
  const std::conditional_t<is_integer, int, float> one = 1, zero = 0;
  cublasHandle_t handle;
  OK(cublasCreate(&handle));
  OK(cublasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, &one, a, type, op_a ? k : m, m * k, b, type, op_b ? n : k, k * n, &zero, c,
                                is_integer ? CUDA_R_32I : type, m, m * n, batches,
                                is_integer ? CUBLAS_COMPUTE_32I : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
  return download(c, m * n * batches);
}

template <class T> std::vector<float> convolve(cudnnDataType_t type, char **words) {
  const std::string direction = words[0];
  const auto format = strcmp(words[1], "nhwc") ? CUDNN_TENSOR_NCHW : CUDNN_TENSOR_NHWC;
  const int images = atoi(words[2]), inputs = atoi(words[3]), outputs = atoi(words[4]), side = atoi(words[5]);
  const int taps = atoi(words[6]), stride = atoi(words[7]), groups = atoi(words[8]);
  const int padding = taps / 2, made = (side + 2 * padding - taps) / stride + 1;
  const int counts[] = {images * inputs * side * side, outputs * inputs / groups * taps * taps, images * outputs * made * made};
  T *x = random_array<T>(counts[0]), *w = random_array<T>(counts[1]), *y = random_array<T>(counts[2]);
  cudnnHandle_t handle;
  cudnnTensorDescriptor_t of_x, of_y;
  cudnnFilterDescriptor_t of_w;
  cudnnConvolutionDescriptor_t how;
  OK(cudnnCreate(&handle) | cudnnCreateTensorDescriptor(&of_x) | cudnnCreateTensorDescriptor(&of_y));
  OK(cudnnCreateFilterDescriptor(&of_w) | cudnnCreateConvolutionDescriptor(&how));
  OK(cudnnSetTensor4dDescriptor(of_x, format, type, images, inputs, side, side));
  OK(cudnnSetTensor4dDescriptor(of_y, format, type, images, outputs, made, made));
  OK(cudnnSetFilter4dDescriptor(of_w, type, format, outputs, inputs / groups, taps, taps));
  OK(cudnnSetConvolution2dDescriptor(how, padding, padding, stride, stride, 1, 1, CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
  OK(cudnnSetConvolutionGroupCount(how, groups));
  const float one = 1, zero = 0;
  if (direction == "forward") {
    OK(cudnnConvolutionForward(handle, &one, of_x, x, of_w, w, how, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, nullptr, 0, &zero, of_y, y));
    return download(y, counts[2]);
  } else if (direction == "data") {
    OK(cudnnConvolutionBackwardData(handle, &one, of_w, w, of_y, y, how, CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, nullptr, 0, &zero, of_x, x));
    return download(x, counts[0]);
  }
  OK(cudnnConvolutionBackwardFilter(handle, &one, of_x, x, of_y, y, how, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1, nullptr, 0, &zero, of_w, w));
  return download(w, counts[1]);
}

template <class T> std::vector<float> call(cudaDataType in_cublas, cudnnDataType_t in_cudnn, char **words) {
  return strcmp(words[0], "gemm") ? convolve<T>(in_cudnn, words) : gemm<T, T>(in_cublas, words);
}

int main(int, char **arguments) {
  const std::string type = arguments[2];
  char **words = arguments + 3;
  const auto result = type == "f32"    ? call<float>(CUDA_R_32F, CUDNN_DATA_FLOAT, words)
                      : type == "f16"  ? call<_Float16>(CUDA_R_16F, CUDNN_DATA_HALF, words)
                      : type == "bf16" ? call<Bfloat>(CUDA_R_16BF, CUDNN_DATA_BFLOAT16, words)
                                       : gemm<int8_t, int32_t>(CUDA_R_8I, words);
  FILE *file = fopen(arguments[1], "wb");
  return !file || fwrite(result.data(), sizeof(float), result.size(), file) != result.size() || fclose(file);
}
