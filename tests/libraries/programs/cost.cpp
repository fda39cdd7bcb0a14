// One product, for the virtual GPU to count its instructions: TYPE M N K, with A transposed as in a
// neural network's layers.

#include "blas.h"

int main(int count, char **arguments) {
  if (count != 5) return 2;
  const Type &type = strcmp(arguments[1], "f16") ? F32 : F16;
  int m = atoi(arguments[2]), n = atoi(arguments[3]), k = atoi(arguments[4]);
  Matrix a(type, m, k, T, 1, 0), b(type, k, n, N, 1, 0), c(type, m, n, N, 1, 0);
  cublasHandle_t handle;
  OK(cublasCreate(&handle));
  OK(cublasGemmEx(handle, T, N, m, n, k, Scalar(F32, 1), a, type.code, k, b, type.code, k, Scalar(F32, 0), c, type.code, m,
                  CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
  c.expected = c.download();
  for (int i = 0; i < std::max(m, n); i++) c.stored(i % m, i % n) = sum_of_products(a, b, i % m, i % n, k);
  EXPECT(c.matches());
  return failures;
}
