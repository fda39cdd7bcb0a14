// cuBLASLt.

#include <cublasLt.h>

#include "blas.h"

static cublasLtHandle_t handle;

template <class Value> static void set(cublasLtMatmulDesc_t description, cublasLtMatmulDescAttributes_t attribute, Value value) {
  OK(cublasLtMatmulDescSetAttribute(description, attribute, &value, sizeof value));
}

// By rows, a matrix is the transpose of what is stored.
static cublasLtMatrixLayout_t layout(const Matrix &matrix, int rows, int columns, int batches, cublasLtOrder_t order = CUBLASLT_ORDER_COL) {
  cublasLtMatrixLayout_t made;
  bool swap = matrix.operation != N && order == CUBLASLT_ORDER_COL;
  OK(cublasLtMatrixLayoutCreate(&made, matrix.type.code, swap ? columns : rows, swap ? rows : columns, matrix.leading));
  OK(cublasLtMatrixLayoutSetAttribute(made, CUBLASLT_MATRIX_LAYOUT_ORDER, &order, sizeof order));
  OK(cublasLtMatrixLayoutSetAttribute(made, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batches, sizeof batches));
  OK(cublasLtMatrixLayoutSetAttribute(made, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &matrix.stride, 8));
  return made;
}

// As PyTorch does it: ask for an algorithm, then run it.
static void check(const Type &type, cublasLtEpilogue_t epilogue, int batches, bool captured = false) {
  about("%s with epilogue %d", type.name, epilogue);
  const int m = 40, n = 24, k = 32;
  Matrix a(type, m, k, T, batches, 8), b(type, k, n, N, batches, 8), c(type, m, n, N, batches, 8);
  Matrix d(type, m, n, N, batches, 8), before(type, m, n, N, batches, 8);
  Array bias(type, m), workspace(I8, Numbers(1 << 16));
  cublasLtMatmulDesc_t description;
  OK(cublasLtMatmulDescCreate(&description, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  set(description, CUBLASLT_MATMUL_DESC_TRANSA, T);
  set(description, CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
  if (epilogue & CUBLASLT_EPILOGUE_BIAS) set(description, CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias.device);
  if (epilogue & 128) {
    set(description, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, before.device);
    set(description, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, (int64_t)before.leading);
  }
  cublasLtMatrixLayout_t la = layout(a, m, k, batches), lb = layout(b, k, n, batches), lc = layout(c, m, n, batches);
  cublasLtMatmulPreference_t preference;
  size_t bytes = workspace.expected.size();
  OK(cublasLtMatmulPreferenceCreate(&preference));
  OK(cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &bytes, sizeof bytes));
  cublasLtMatmulHeuristicResult_t best = {};
  int found = 0;
  OK(cublasLtMatmulAlgoGetHeuristic(handle, description, la, lb, lc, lc, preference, 1, &best, &found));
  EXPECT(found == 1 && best.state == CUBLAS_STATUS_SUCCESS && best.workspaceSize <= bytes);

  cudaStream_t stream = new_stream();
  auto work = [&] {
    OK(cublasLtMatmul(handle, description, Scalar(F32, 0.5), a, la, b, lb, Scalar(F32, 2), c, lc, d, lc, &best.algo, workspace, bytes, stream));
  };
  captured ? (void)OK(cudaGraphLaunch(capture(stream, d, work), stream)) : work();
  for (int i = 0; i < m * n * batches; i++) {
    int row = i % m, column = i / m % n, batch = i / m / n;
    double x = (0.5 * sum_of_products(a, b, row, column, k, batch) + 2.0 * c(row, column, batch)).real();
    if (epilogue & CUBLASLT_EPILOGUE_BIAS) x += bias[row].real();
    if (epilogue & 128) before.stored(row, column, batch) = x;
    if (epilogue & CUBLASLT_EPILOGUE_RELU) x = std::max(x, 0.0);
    if (epilogue & CUBLASLT_EPILOGUE_GELU) x *= (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2;
    d.stored(row, column, batch) = x;
  }
  // NVIDIA's tanh is an approximation.
  EXPECT(d.matches(epilogue & CUBLASLT_EPILOGUE_GELU ? std::max(4.0, 5e-5 / type.error) : 4) && before.matches() && c.matches(0));
  for (auto made : {la, lb, lc}) OK(cublasLtMatrixLayoutDestroy(made));
  OK(cublasLtMatmulPreferenceDestroy(preference));
  OK(cublasLtMatmulDescDestroy(description));
}

static void epilogues() {
  check(F32, CUBLASLT_EPILOGUE_DEFAULT, 2);
  check(F32, CUBLASLT_EPILOGUE_BIAS, 1, true);
  check(F32, CUBLASLT_EPILOGUE_GELU_BIAS, 1);
  check(F16, CUBLASLT_EPILOGUE_RELU_BIAS, 2);
  check(F16, CUBLASLT_EPILOGUE_GELU_AUX_BIAS, 1);
  check(BF16, CUBLASLT_EPILOGUE_GELU, 1);
}

static void train(const Type &type, cublasLtEpilogue_t epilogue) {
  about("%s with epilogue %d", type.name, epilogue);
  const int m = 40, n = 24, k = 32, bits = 128;
  const bool of_b = epilogue == CUBLASLT_EPILOGUE_BGRADB, of_a = epilogue == CUBLASLT_EPILOGUE_BGRADA;
  const bool is_relu = epilogue & CUBLASLT_EPILOGUE_RELU, of_relu = epilogue & 8, of_gelu = epilogue & 64, of_d = epilogue & 16;
  // NVIDIA's library sums only a factor whose k is its slower axis.
  Matrix a(type, m, k, N, 1, 8), b(type, k, n, of_b ? T : N, 1, 8), d(type, m, n, N, 1, 8), before(type, m, n, N, 1, 8);
  Array bias(type, m), mask(I8, bits / 8 * n), workspace(I8, Numbers(1 << 20));
  cublasLtMatmulDesc_t description;
  OK(cublasLtMatmulDescCreate(&description, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  set(description, CUBLASLT_MATMUL_DESC_TRANSB, b.operation), set(description, CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
  if (is_relu || of_a || of_b || of_d) set(description, CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias.device);
  if (epilogue & 128) {
    set(description, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, of_gelu ? before.device : mask.device);
    set(description, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, (int64_t)(of_gelu ? before.leading : bits));
  }
  auto of_result = layout(d, m, n, 1);
  OK(cublasLtMatmul(handle, description, Scalar(F32, 0.5), a, layout(a, m, k, 1), b, layout(b, k, n, 1), Scalar(F32, 0), d, of_result, d, of_result, nullptr,
                    workspace, workspace.expected.size(), nullptr));
  const Numbers bytes = mask.download();
  auto gelu = [](double x) { return x * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2; };
  bool is_mask_right = true;
  if (of_a || of_b || of_d) std::fill_n(bias.expected.begin(), of_b ? n : m, 0);
  for (int row = 0; row < m; row++)
    for (int column = 0; column < n; column++) {
      double x = 0.5 * sum_of_products(a, b, row, column, k).real(), saved = before(row, column).real();
      const bool bit = (int)bytes[(column * bits + row) / 8].real() >> row % 8 & 1;
      if (is_relu) x += bias[row].real(), is_mask_right &= x == 0 || bit == (x > 0), x = std::max(x, 0.0);
      if (of_relu) x *= bit;
      if (of_gelu) x *= (gelu(saved + 1e-6) - gelu(saved - 1e-6)) / 2e-6;
      if (of_d) bias[row] += x;
      d.stored(row, column) = x;
    }
  for (int i = 0; i < (of_a ? m : of_b ? n : 0) * k; i++) bias[i / k] += of_a ? a(i / k, i % k) : b(i % k, i / k);
  // NVIDIA's tanh is an approximation.
  const double roundings = of_gelu ? std::max(4.0, 5e-5 / type.error) : 4;
  EXPECT(is_mask_right), EXPECT(d.matches(roundings)), EXPECT(bias.matches(2 * roundings));
  OK(cublasLtMatmulDescDestroy(description));
}

static void training() {
  train(F16, CUBLASLT_EPILOGUE_RELU_AUX_BIAS), train(F16, CUBLASLT_EPILOGUE_DRELU_BGRAD), train(F32, CUBLASLT_EPILOGUE_DRELU);
  train(F16, CUBLASLT_EPILOGUE_DGELU), train(F32, CUBLASLT_EPILOGUE_DGELU_BGRAD);
  train(F16, CUBLASLT_EPILOGUE_BGRADA), train(F16, CUBLASLT_EPILOGUE_BGRADB);
}

// What hipBLASLt gets. It is used in a capture only for a product that it has already done.
static void fused() {
  for (Type type : {F16, BF16})
    for (auto epilogue : {CUBLASLT_EPILOGUE_BIAS, CUBLASLT_EPILOGUE_RELU, CUBLASLT_EPILOGUE_RELU_BIAS, CUBLASLT_EPILOGUE_GELU, CUBLASLT_EPILOGUE_GELU_BIAS})
      check(type, epilogue, epilogue == CUBLASLT_EPILOGUE_BIAS ? 3 : 1);
  check(F16, CUBLASLT_EPILOGUE_RELU_BIAS, 1, true);
}

static void layouts() {
  const int m = 12, n = 20, k = 8;
  const auto ROW = CUBLASLT_ORDER_ROW;
  Matrix a(F32, m, k, T, 1, 4), b(F32, k, n, T, 1, 4), c(F32, m, n, T, 1, 4), copy(F32, m, n, N, 1, 4);
  Array scalars(F32, {2, 0, 0, 0, -1});
  cublasLtMatmulDescOpaque_t description;
  OK(cublasLtMatmulDescInit(&description, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  set(&description, CUBLASLT_MATMUL_DESC_POINTER_MODE, CUBLASLT_POINTER_MODE_DEVICE);
  auto lc = layout(c, m, n, 1, ROW);
  OK(cublasLtMatmul(handle, &description, scalars, a, layout(a, m, k, 1, ROW), b, layout(b, k, n, 1, ROW), scalars.at(4), c, lc, c,
                    lc, nullptr, nullptr, 0, nullptr));
  cublasLtMatrixTransformDesc_t transform;
  OK(cublasLtMatrixTransformDescCreate(&transform, CUDA_R_32F));
  OK(cublasLtMatrixTransform(handle, transform, Scalar(F32, 3), c, lc, Scalar(F32, 0), nullptr, nullptr, copy, layout(copy, m, n, 1), nullptr));
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++) copy.stored(i, j) = 3.0 * (c.stored(j, i) = 2.0 * sum_of_products(a, b, i, j, k) - c(i, j));
  EXPECT(c.matches() && copy.matches());
  OK(cublasLtMatrixTransformDescDestroy(transform));

  // A leading dimension of 0 repeats one column of C.
  Matrix left(F32, m, k, N, 1, 4), right(F32, k, n, N, 1, 4);
  Array column(F32, m);
  cublasLtMatrixLayout_t repeated;
  OK(cublasLtMatrixLayoutCreate(&repeated, CUDA_R_32F, m, n, 0));
  OK(cublasLtMatmul(handle, &description, scalars, left, layout(left, m, k, 1), right, layout(right, k, n, 1), scalars.at(4), column, repeated,
                    copy, layout(copy, m, n, 1), nullptr, nullptr, 0, nullptr));
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++) copy.stored(i, j) = 2.0 * sum_of_products(left, right, i, j, k) - column[i];
  EXPECT(copy.matches());

  uint64_t rows = 0;
  size_t written = 0;
  OK(cublasLtMatrixLayoutGetAttribute(lc, CUBLASLT_MATRIX_LAYOUT_ROWS, &rows, sizeof rows, &written));
  EXPECT(rows == m && written == 8 && cublasLtGetVersion() / 10000 == CUBLAS_VER_MAJOR);
  RETURNS(CUBLAS_STATUS_INVALID_VALUE, cublasLtMatrixLayoutSetAttribute(lc, CUBLASLT_MATRIX_LAYOUT_ROWS, &rows, 4));
  RETURNS(CUBLAS_STATUS_INVALID_VALUE, cublasLtMatmul(handle, &description, scalars, a, lc, b, lc, scalars, c, lc, c, lc, nullptr, nullptr, 0, nullptr));
}

// Sets an attribute, and reads it back.
#define ROUND_TRIP(kind, descriptor, attribute, given)                                      \
  {                                                                                         \
    auto value = given, back = decltype(value)();                                           \
    size_t written = 0;                                                                     \
    OK(cublasLt##kind##SetAttribute(descriptor, attribute, &value, sizeof value));          \
    OK(cublasLt##kind##GetAttribute(descriptor, attribute, &back, sizeof back, &written)); \
    EXPECT(back == value && written == sizeof value);                                       \
  }

// Descriptors in the program's own memory, and algorithms that it chooses by ID.
static void descriptors() {
  int major = 0;
  OK(cublasLtGetProperty(MAJOR_VERSION, &major));
  EXPECT(major == CUBLAS_VER_MAJOR && cublasLtGetCudartVersion() >= 12000);
  EXPECT(!strcmp(cublasLtGetStatusName(CUBLAS_STATUS_ALLOC_FAILED), "CUBLAS_STATUS_ALLOC_FAILED"));
  EXPECT(strstr(cublasLtGetStatusString(CUBLAS_STATUS_NOT_SUPPORTED), "not supported"));

  const auto code = CUDA_R_32F;
  Matrix a(F32, 4, 4, T, 1, 0), b(F32, 4, 4, N, 1, 0), c(F32, 4, 4, N, 1, 0);
  cublasLtMatrixLayoutOpaque_t square;
  cublasLtMatmulDescOpaque_t product;
  cublasLtMatmulPreferenceOpaque_t preference;
  cublasLtMatrixTransformDescOpaque_t transform;
  OK(cublasLtMatrixLayoutInit(&square, code, 4, 4, 4) | cublasLtMatmulDescInit(&product, CUBLAS_COMPUTE_32F, code));
  OK(cublasLtMatmulPreferenceInit(&preference) | cublasLtMatrixTransformDescInit(&transform, code));
  ROUND_TRIP(MatmulDesc, &product, CUBLASLT_MATMUL_DESC_TRANSA, T);
  ROUND_TRIP(MatmulPreference, &preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, size_t(4096));
  ROUND_TRIP(MatrixTransformDesc, &transform, CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSA, T);
  OK(cublasLtMatrixTransform(handle, &transform, Scalar(F32, 2), a, &square, Scalar(F32, 1), b, &square, c, &square, nullptr));
  for (int i = 0; i < 16; i++) c[i] = 2.0 * a(i % 4, i / 4) + b[i];
  EXPECT(c.matches());

  int ids[64], count = 0, usable = 0;
  OK(cublasLtMatmulAlgoGetIds(handle, CUBLAS_COMPUTE_32F, code, code, code, code, code, 64, ids, &count));
  for (int i = 0; i < count && !usable; i++) {
    cublasLtMatmulAlgo_t algorithm;
    cublasLtMatmulHeuristicResult_t result;
    int id = -1, out_of_place = -1;
    size_t written = 0;
    OK(cublasLtMatmulAlgoInit(handle, CUBLAS_COMPUTE_32F, code, code, code, code, code, ids[i], &algorithm));
    OK(cublasLtMatmulAlgoConfigGetAttribute(&algorithm, CUBLASLT_ALGO_CONFIG_ID, &id, sizeof id, &written));
    OK(cublasLtMatmulAlgoCapGetAttribute(&algorithm, CUBLASLT_ALGO_CAP_OUT_OF_PLACE_RESULT_SUPPORT, &out_of_place, sizeof id, &written));
    ROUND_TRIP(MatmulAlgoConfig, &algorithm, CUBLASLT_ALGO_CONFIG_SPLITK_NUM, 1);
    EXPECT(id == ids[i] && (out_of_place == 0 || out_of_place == 1));
    if (cublasLtMatmulAlgoCheck(handle, &product, &square, &square, &square, &square, &algorithm, &result) || result.workspaceSize) continue;
    usable = OK(cublasLtMatmul(handle, &product, Scalar(F32, 1), a, &square, b, &square, Scalar(F32, 1), c, &square, c, &square, &algorithm,
                               nullptr, 0, nullptr));
  }
  multiply(4, 4, 4, 1, a, b, 1, c);
  EXPECT(usable && c.matches());
}

int main(int count, char **arguments) {
  OK(cublasLtCreate(&handle));
  return run(count, arguments, {PART(epilogues), PART(training), PART(fused), PART(layouts), PART(descriptors)}) | cublasLtDestroy(handle);
}
