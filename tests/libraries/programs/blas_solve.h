// Systems of equations.

#include "blas_forms.h"

static void least_squares_of(const Type &type) {
  about("least squares in %s", type.name);
  const int m = 11, n = 5;
  Matrix a(type, m, n, N, 2), x(type, n, 2, N, 2), b(type, m, 2, N, 2), taus(type, n, 1, N, 2);
  Array as(I64, a.addresses(2, a.stride)), bs(I64, b.addresses(2, b.stride)), all_taus(I64, taus.addresses(2, taus.stride)), singular(I32, {7, 7});
  multiply(m, 2, n, 1, a, x, 0, b, 2);
  b.upload();
  int bad = 1;
  CALL_NARROW(gelsBatched, N, m, n, 2, as, a.leading, bs, b.leading, &bad, singular, 2);
  b.expected = b.download(), singular.expected = {0, 0};
  for (int i = 0; i < 4 * n; i++) b.stored(i % n, i / n % 2, i / n / 2) = x(i % n, i / n % 2, i / n / 2);
  EXPECT(bad == 0 && b.matches(100) && singular.matches());

  // The reflections, applied to R from the last to the first, give A back.
  a.upload();
  CALL_NARROW(geqrfBatched, m, n, as, a.leading, all_taus, &bad, 2);
  Numbers original = a.expected;
  a.expected = a.download(), taus.expected = taus.download();
  double worst = 0;
  for (int j = 0; j < n; j++) {
    Numbers column(m);
    for (int i = 0; i <= j; i++) column[i] = a(i, j, 1);
    for (int step = n; step--;) {
      auto v = [&](int i) { return i < step ? 0 : i == step ? 1 : a(i, step, 1); };
      Number along = 0;
      for (int i = 0; i < m; i++) along += conj(v(i)) * column[i];
      for (int i = 0; i < m; i++) column[i] -= taus(step, 0, 1) * v(i) * along;
    }
    for (int i = 0; i < m; i++) worst = std::max(worst, abs(column[i] - original[a.stride + j * a.leading + i]));
  }
  EXPECT(bad == 0 && worst < 400 * type.error);
}

static void least_squares() {
  for (const Type &type : {F32, F64, C32, C64}) least_squares_of(type);
}

// The solution is chosen first, and the right-hand side made from it.
static void triangular(const Type &type, cublasSideMode_t side, cublasFillMode_t fill, cublasOperation_t operation, cublasDiagType_t diagonal) {
  about("trsm in %s: %d %d %d %d", type.name, side, fill, operation, diagonal);
  const int m = 37, n = 19, order = side == CUBLAS_SIDE_LEFT ? m : n;
  Matrix a(type, order, order, operation), x(type, m, n), b(type, m, n);
  for (int i = 0; i < order; i++)
    for (int j = 0; j < order; j++) a.stored(i, j) = a.stored(i, j) / 8.0 + (i == j ? 2.0 : 0.0);
  auto triangle = [&](int row, int column, int) -> Number {
    if (row == column && diagonal == CUBLAS_DIAG_UNIT) return 1;
    return row == column || (row > column) == ((fill == CUBLAS_FILL_MODE_LOWER) == (operation == N)) ? a(row, column) : 0;
  };
  side == CUBLAS_SIDE_LEFT ? multiply(m, n, m, 0.5, triangle, x, 0, b) : multiply(m, n, n, 0.5, x, triangle, 0, b);
  a.upload(), b.upload();
  CALL(trsm, side, fill, operation, diagonal, m, n, Scalar(type, 2), a, a.leading, b, b.leading);
  for (int i = 0; i < m * n; i++) b.stored(i % m, i / m) = x(i % m, i / m);
  EXPECT(b.matches(16));
}

static void factors(const Type &type, int n) {
  about("LU in %s", type.name);
  Matrix a(type, n, n, N, 2), x(type, n, 3, N, 2), b(type, n, 3, N, 2), inverse(type, n, n, N, 2);
  Array as(I64, a.addresses(2, a.stride)), bs(I64, b.addresses(2, b.stride)), inverses(I64, inverse.addresses(2, inverse.stride));
  Array pivots(I32, 2 * n), singular(I32, {7, 7});
  auto expect_inverse = [&] {
    inverse.expected = inverse.download();
    double worst = 0;
    for (int i = 0; i < 2 * n * n; i++)
      worst = std::max(worst, abs(sum_of_products(a, inverse, i % n, i / n % n, n, i / n / n) - 1.0 * (i % n == i / n % n)));
    singular.expected = {0, 0};
    EXPECT(worst < 4e4 * type.error && singular.matches());
    inverse.fill(0);
  };
  CALL_NARROW(matinvBatched, n, as, a.leading, inverses, inverse.leading, singular, 2);
  expect_inverse();
  CALL_NARROW(getrfBatched, n, as, a.leading, pivots, singular, 2);
  CALL_NARROW(getriBatched, n, as, a.leading, pivots, inverses, inverse.leading, singular, 2);
  expect_inverse();
  for (auto operation : {N, T}) {
    a.operation = operation;
    multiply(n, 3, n, 1, a, x, 0, b, 2);
    b.upload();
    int bad = 1;
    CALL_NARROW(getrsBatched, operation, n, 3, as, a.leading, pivots, bs, b.leading, &bad, 2);
    for (int i = 0; i < 6 * n; i++) b.stored(i % n, i / n % 3, i / n / 3) = x(i % n, i / n % 3, i / n / 3);
    EXPECT(bad == 0 && b.matches(1e4));
  }
  for (int i = 0; i < n; i++) a.stored(i, 4, 1) = 0;
  a.upload();
  CALL_NARROW(getrfBatched, n, as, a.leading, pivots, singular, 2);
  singular.expected = {0, 5};
  EXPECT(singular.matches());
}

static void solve() {
  triangular(F32, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER, N, CUBLAS_DIAG_NON_UNIT);
  triangular(F32, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_UPPER, N, CUBLAS_DIAG_UNIT);
  triangular(C64, CUBLAS_SIDE_RIGHT, CUBLAS_FILL_MODE_LOWER, H, CUBLAS_DIAG_NON_UNIT);
  factors(F64, 19);
  for (const Type &type : {F32, C32, C64}) factors(type, 6);
}
