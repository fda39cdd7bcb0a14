// cuBLAS.

#include "blas_level1.h"
#include "blas_level2.h"
#include "blas_level3.h"
#include "blas_products.h"
#include "blas_solve.h"
#include "blas_xt.h"

static void handles() {
  int version, major;
  OK(cublasGetVersion(handle, &version));
  OK(cublasGetProperty(MAJOR_VERSION, &major));
  EXPECT(major == CUBLAS_VER_MAJOR && version / 10000 == major);
  EXPECT(!strcmp(cublasGetStatusName(CUBLAS_STATUS_INVALID_VALUE), "CUBLAS_STATUS_INVALID_VALUE"));

  cublasMath_t math;
  OK(cublasSetMathMode(handle, CUBLAS_TF32_TENSOR_OP_MATH));
  OK(cublasGetMathMode(handle, &math));
  EXPECT(math == CUBLAS_TF32_TENSOR_OP_MATH);
  OK(cublasSetMathMode(handle, CUBLAS_DEFAULT_MATH));
  RETURNS(CUBLAS_STATUS_INVALID_VALUE, cublasSetPointerMode(handle, (cublasPointerMode_t)7));
  RETURNS(CUBLAS_STATUS_NOT_INITIALIZED, cublasSetStream(nullptr, nullptr));

  Matrix a(F32, 4, 4);
  float one = 1, host[12] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}, back[6] = {};
  RETURNS(CUBLAS_STATUS_INVALID_VALUE, cublasSgemm(handle, N, N, 4, 4, 4, &one, a, 3, a, 4, &one, a, 4));
  RETURNS(CUBLAS_STATUS_INVALID_VALUE, cublasSgemm(handle, N, N, -1, 4, 4, &one, a, 4, a, 4, &one, a, 4));
  Array x(F32, 1), y(F32, 4);
  OK(cublasSgemv(handle, N, 4, 4, &one, a, a.leading, x, 0, &one, y, 1));
  for (int i = 0; i < 16; i++) y[i % 4] += a(i % 4, i / 4) * x[0];
  EXPECT(y.matches());
  OK(cublasSgemm(handle, N, N, 0, 4, 4, &one, a, 4, a, 4, &one, a, 4));
  OK(cublasSetMatrix(2, 3, 4, host, 4, a, a.leading));
  for (int i = 0; i < 6; i++) a.stored(i % 2, i / 2) = host[i % 2 + i / 2 * 4];
  EXPECT(a.matches(0));
  OK(cublasGetVector(3, 4, a, a.leading, back, 2));
  EXPECT(back[0] == 1 && back[1] == 0 && back[2] == 5 && back[4] == 9);
}

// Each setting reads back as it was set, and is then restored.
template <class Value> static void round_trip(cublasStatus_t (*set)(cublasHandle_t, Value), cublasStatus_t (*get)(cublasHandle_t, Value *), Value value) {
  Value before = value, after = {};
  OK(get(handle, &before)), OK(set(handle, value)), OK(get(handle, &after)), OK(set(handle, before));
  EXPECT(before != value && after == value);
}

// No header has these, and cuSOLVER does not start without them.
extern "C" cublasStatus_t cublasSetEnvironmentMode(cublasHandle_t, int), cublasGetEnvironmentMode(cublasHandle_t, int *);

static void settings() {
  round_trip(cublasSetPointerMode, cublasGetPointerMode, CUBLAS_POINTER_MODE_DEVICE);
  round_trip(cublasSetAtomicsMode, cublasGetAtomicsMode, CUBLAS_ATOMICS_ALLOWED);
  round_trip(cublasSetSmCountTarget, cublasGetSmCountTarget, 3);
#if CUBLAS_VER_MAJOR >= 13
  round_trip(cublasSetEnvironmentMode, cublasGetEnvironmentMode, 1);
  round_trip(cublasSetEmulationStrategy, cublasGetEmulationStrategy, CUBLAS_EMULATION_STRATEGY_EAGER);
#endif
  Array workspace(I8, 4096);
  RETURNS(CUBLAS_STATUS_NOT_INITIALIZED, cublasSetWorkspace(nullptr, workspace, 4096));
  // The manual asks for an alignment of 256 bytes, but NVIDIA's library takes any address.
  OK(cublasSetWorkspace(handle, workspace.at(1), 1024));
  OK(cublasSetStream(handle, nullptr));
  EXPECT(strstr(cublasGetStatusString(CUBLAS_STATUS_NOT_SUPPORTED), "not supported") && cublasGetCudartVersion() >= 12000);
}

#define TRANSFER(name, ...)                                                                                      \
  OK(asynchronous ? (wide ? cublas##name##Async_64(__VA_ARGS__, stream) : cublas##name##Async(__VA_ARGS__, stream)) \
                  : (wide ? cublas##name##_64(__VA_ARGS__) : cublas##name(__VA_ARGS__)))

static void transfers() {
  cudaStream_t stream = new_stream();
  for (bool asynchronous : {false, true})
    for_each_width([&] {
      about("transfers, asynchronous %d, wide %d", asynchronous, wide);
      Matrix a(F32, 2, 3);
      Array x(F32, 9);
      const float host[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
      std::vector<float> matrix(9), vector(3);
      TRANSFER(SetMatrix, 2, 3, 4, host, 4, a, a.leading);
      TRANSFER(SetVector, 3, 4, host, 2, x, 3);
      for (int i = 0; i < 6; i++) a.stored(i % 2, i / 2) = host[i % 2 + i / 2 * 4], x[i / 2 * 3] = host[i / 2 * 2];
      EXPECT(a.matches(0) && x.matches(0));
      TRANSFER(GetMatrix, 2, 3, 4, a, a.leading, matrix.data(), 3);
      TRANSFER(GetVector, 3, 4, x, 3, vector.data(), 1);
      OK(cudaStreamSynchronize(stream));
      EXPECT(matrix == std::vector<float>{1, 2, 0, 5, 6, 0, 9, 10, 0} && vector == std::vector<float>{1, 3, 5});
    });
}

static void streams() {
  cudaStream_t stream = new_stream(), got;
  OK(cublasSetStream(handle, stream));
  OK(cublasGetStream(handle, &got));
  EXPECT(got == stream);
  Matrix a(F32, 20, 9), b(F32, 9, 11), c(F32, 20, 11);
  Array scalars(F32, {1.5, 0.5}), norm(F32, Numbers{0});
  float alpha = 2, beta = 1;
  cudaGraphExec_t graph = capture(stream, c, [&] {
    OK(cublasSgemm(handle, N, N, 20, 11, 9, &alpha, a, a.leading, b, b.leading, &beta, c, c.leading));
    OK(cublasSscal(handle, 20, &alpha, c, 1));
    OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
    OK(cublasSgemm(handle, N, N, 20, 11, 9, scalars, a, a.leading, b, b.leading, (float *)scalars.at(1), c, c.leading));
    OK(cublasSasum(handle, 20, c, 1, norm));
    OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST));
  });
  // The graph keeps scalars that were on the host, and follows those on the device.
  alpha = beta = NAN;
  for (double scale : {3.0, -1.0}) {
    scalars[0] = scale;
    scalars.upload();
    OK(cudaGraphLaunch(graph, stream));
    multiply(20, 11, 9, 2, a, b, 1, c);
    for (int i = 0; i < 20; i++) c[i] *= 2;
    multiply(20, 11, 9, scale, a, b, 0.5, c);
    norm[0] = 0;
    for (int i = 0; i < 20; i++) norm[0] += abs(c[i]);
    EXPECT(c.matches() && norm.matches());
  }
  OK(cudaGraphExecDestroy(graph));
  OK(cublasSetStream(handle, nullptr));
}

int main(int count, char **arguments) {
  OK(cublasCreate(&handle));
  int status = run(count, arguments, {PART(handles), PART(settings), PART(transfers), PART(streams), PART(gemm), PART(gemm_loads), PART(gemm_tiles), PART(gemm_thin), PART(gemm_slices),
                                PART(typed_gemm),
                                      PART(level1), PART(rotations), PART(level2), PART(level2_forms), PART(banded_and_packed),
                                      PART(level3), PART(level3_forms), PART(solve), PART(least_squares),
                                      PART(rotation_cases), PART(compact_shapes), PART(xt), PART(xt_tiles)});
  return status | cublasDestroy(handle);
}
