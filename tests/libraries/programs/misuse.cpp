// What holds only for zluda's libraries. NVIDIA's would follow a stale handle.

#include <cublas_v2.h>
#include <cusparse.h>
#include <dlfcn.h>

#include <string>

#include "blas.h"

static void calls() {
  cublasHandle_t handle;
  OK(cublasCreate(&handle));
  Array a(F32, 64);
  Scalar one(F32, 1);
  for (int twice = 0; twice < 2; twice++) {
    RETURNS(CUBLAS_STATUS_NOT_SUPPORTED, cublasLoggerConfigure(1, 1, 0, nullptr));
    RETURNS(CUBLAS_STATUS_NOT_SUPPORTED, cublasGemmEx(handle, N, N, 4, 4, 4, one, a, CUDA_R_8F_E4M3, 4, a, CUDA_R_8F_E4M3, 4, one, a,
                                                      CUDA_R_32F, 4, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
  }
  RETURNS(CUBLAS_STATUS_INVALID_VALUE, cublasSscal(handle, 4, nullptr, a, 1));
  RETURNS(CUBLAS_STATUS_INVALID_VALUE, cublasSgemm(handle, (cublasOperation_t)9, N, 4, 4, 4, one, a, 4, a, 4, one, a, 4));
  OK(cublasDestroy(handle));
  RETURNS(CUBLAS_STATUS_NOT_INITIALIZED, cublasSscal(handle, 4, one, a, 1));
  RETURNS(CUBLAS_STATUS_NOT_INITIALIZED, cublasDestroy(handle));
  RETURNS(CUBLAS_STATUS_NOT_INITIALIZED, cublasDestroy((cublasHandle_t)&checks));
  EXPECT(a.matches(0));
}

// A call that only ROCm's library serves.
static void blocks() {
  cusparseHandle_t handle;
  cusparseMatDescr_t general;
  Array a(F32, 16);
  OK(cusparseCreate(&handle) | cusparseCreateMatDescr(&general));
  for (int twice = 0; twice < 2; twice++)
    RETURNS(CUSPARSE_STATUS_NOT_SUPPORTED, cusparseSbsr2csr(handle, CUSPARSE_DIRECTION_ROW, 1, 1, general, a, a, a, 2, general, a, a, a));
}

static void linked() { EXPECT(dlsym(dlopen("libcublas.so.13", RTLD_NOW), "zludaRefusal")); }

static void opened() {
  void *library = dlopen((std::string(getenv("BUNDLED")) + "/libcublasLt.so.13.3.0.5").c_str(), RTLD_NOW);
  EXPECT(library && dlsym(library, "zludaRefusal"));
}

int main(int count, char **arguments) { return run(count, arguments, {{"calls", calls}, {"blocks", blocks}, {"linked", linked}, {"opened", opened}}); }
