// cuBLASXt.

#include <cublasXt.h>

#include <numeric>

#include "blas_forms.h"

static cublasXtHandle_t session;

#define XT(name, ...) cublasXt##name(session, __VA_ARGS__)
#define CALL_XT(name, ...) PICK(XT, S##name, D##name, C##name, Z##name, __VA_ARGS__)
#define HERMITIAN_XT(real, complex, ...) PICK(XT, S##real, D##real, C##complex, Z##complex, __VA_ARGS__)

// An array's copy on the host, for the length of one call. It converts to any pointer.
struct OnHost {
  Array &array;
  std::vector<char> bytes = std::vector<char>(array.expected.size() * array.type.bytes());
  OnHost(Array &array) : array(array) { OK(cudaMemcpy(bytes.data(), array, bytes.size(), cudaMemcpyDeviceToHost)); }
  ~OnHost() { OK(cudaMemcpy(array, bytes.data(), bytes.size(), cudaMemcpyHostToDevice)); }
  template <class T> operator T *() { return (T *)bytes.data(); }
};
#define HOST(a) OnHost(a), a.leading

static void start_session() {
  int count = 0, boards = 0, most = 0;
  OK(cudaGetDeviceCount(&count));
  std::vector<int> devices(count);
  std::iota(devices.begin(), devices.end(), 0);
  OK(cublasXtCreate(&session)), OK(cublasXtDeviceSelect(session, count, devices.data()));
  OK(cublasXtGetNumBoards(count, devices.data(), &boards) | cublasXtMaxBoards(&most));
  EXPECT(boards >= 1 && boards <= count && most >= boards);
}

static void xt_of(const Type &type) {
  about("cuBLASXt in %s", type.name);
  const int n = 3;
  Number alpha = alpha_for(type), beta = beta_for(type);
  Scalar x_alpha(type, alpha), x_beta(type, beta), half(real(type), 0.5), complex_half(type, 0.5);
  Matrix a(type, n, n), b(type, n, n), c(type, n, n);
  auto expect = [&] { EXPECT(c.matches(16)), c.expected = c.download(); };
  CALL_XT(gemm, N, N, n, n, n, x_alpha, HOST(a), MATRIX(b), x_beta, HOST(c));
  multiply(n, n, n, alpha, a, b, beta, c), expect();

  for (bool h : {false, true}) {
    auto product = [&](Matrix &left, Matrix &right, int i, int j) {
      return sum_of_products(left, [&](int k, int column, int) { return conj_if(h, right(column, k)); }, i, j, n);
    };
    h ? HERMITIAN_XT(symm, hemm, LEFT, UPPER, n, n, x_alpha, HOST(a), HOST(b), x_beta, HOST(c))
      : CALL_XT(symm, LEFT, UPPER, n, n, x_alpha, HOST(a), HOST(b), x_beta, HOST(c));
    multiply(n, n, n, alpha, mirrored(a, UPPER, h), b, beta, c), expect();
    h ? HERMITIAN_XT(syrk, herk, UPPER, N, n, n, half, HOST(a), half, HOST(c)) : CALL_XT(syrk, UPPER, N, n, n, complex_half, HOST(a), complex_half, HOST(c));
    update_upper(elements(c), n, h, 0.5, [&](int i, int j) { return 0.5 * product(a, a, i, j); }), expect();
    h ? HERMITIAN_XT(syr2k, her2k, UPPER, N, n, n, x_alpha, HOST(a), HOST(b), half, HOST(c))
      : CALL_XT(syr2k, UPPER, N, n, n, x_alpha, HOST(a), HOST(b), complex_half, HOST(c));
    update_upper(elements(c), n, h, 0.5, [&](int i, int j) { return alpha * product(a, b, i, j) + conj_if(h, alpha) * product(b, a, i, j); }), expect();
    h ? HERMITIAN_XT(syrkx, herkx, UPPER, N, n, n, complex_half, HOST(b), HOST(b), half, HOST(c))
      : CALL_XT(syrkx, UPPER, N, n, n, complex_half, HOST(b), HOST(b), complex_half, HOST(c));
    update_upper(elements(c), n, h, 0.5, [&](int i, int j) { return 0.5 * product(b, b, i, j); }), expect();
  }

  Array packed(type, Numbers{a(0, 0), a(0, 1), a(1, 1), a(0, 2), a(1, 2), a(2, 2)});
  CALL_XT(spmm, LEFT, UPPER, n, n, x_alpha, OnHost(packed), HOST(b), x_beta, HOST(c));
  multiply(n, n, n, alpha, mirrored(a, UPPER, false), b, beta, c), expect();

  // The solve undoes the product.
  strengthen_diagonal(a, n);
  CALL_XT(trmm, LEFT, UPPER, N, NON_UNIT, n, n, complex_half, HOST(a), HOST(b), HOST(c));
  multiply(n, n, n, 0.5, upper_triangle(a), b, 0, c), expect();
  CALL_XT(trsm, LEFT, UPPER, N, NON_UNIT, n, n, Scalar(type, 2), HOST(a), HOST(c));
  for (int i = 0; i < n * n; i++) c.stored(i % n, i / n) = b(i % n, i / n);
  expect();
}

static void xt() {
  start_session();
  for (const Type &type : {F32, F64, C32, C64}) xt_of(type);
  OK(cublasXtDestroy(session));
}

static void xt_tiles() {
  const int m = 21, n = 13, k = 21;
  int side = 0;
  cublasXtPinnedMemMode_t pinning = CUBLASXT_PINNING_DISABLED;
  start_session();
  OK(cublasXtSetBlockDim(session, 8) | cublasXtGetBlockDim(session, &side));
  OK(cublasXtSetPinningMemMode(session, CUBLASXT_PINNING_ENABLED) | cublasXtGetPinningMemMode(session, &pinning));
  EXPECT(side == 8 && pinning == CUBLASXT_PINNING_ENABLED);
  OK(cublasXtSetPinningMemMode(session, CUBLASXT_PINNING_DISABLED));
  OK(cublasXtSetCpuRoutine(session, CUBLASXT_GEMM, CUBLASXT_DOUBLE, (void *)abort) | cublasXtSetCpuRatio(session, CUBLASXT_GEMM, CUBLASXT_DOUBLE, 0));
  Matrix a(F32, m, k, T), b(F32, k, n), c(F32, m, n);
  OK(cublasXtSgemm(session, T, N, m, n, k, Scalar(F32, 2), HOST(a), MATRIX(b), Scalar(F32, -1), HOST(c)));
  multiply(m, n, k, 2, a, b, -1, c);
  EXPECT(c.matches());
  OK(cublasXtDestroy(session));
}
