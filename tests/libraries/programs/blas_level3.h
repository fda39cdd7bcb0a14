// Matrices and matrices, other than GEMM.

#include "blas_forms.h"

static void level3() {
  const Type &type = C32;
  const int m = 21, n = 13;
  Number alpha = alpha_for(type), beta = beta_for(type);
  Scalar x_alpha(type, alpha), x_beta(type, beta);
  Matrix square(type, n, n), b(type, m, n), adjoint(type, m, n, H), c(type, m, n);
  OK(cublasChemm(handle, CUBLAS_SIDE_RIGHT, CUBLAS_FILL_MODE_LOWER, m, n, x_alpha, square, square.leading, b, b.leading, x_beta, c, c.leading));
  multiply(m, n, n, alpha, b, mirrored(square, CUBLAS_FILL_MODE_LOWER, true), beta, c);
  EXPECT(c.matches());

  CALL(geam, H, N, m, n, x_alpha, adjoint, adjoint.leading, x_beta, b, b.leading, c, c.leading);
  CALL(dgmm, CUBLAS_SIDE_RIGHT, m, n, c, c.leading, square, square.leading + 1, c, c.leading);
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++) c.stored(i, j) = (alpha * adjoint(i, j) + beta * b(i, j)) * square(j, j);
  EXPECT(c.matches());

  OK(cublasCherk(handle, CUBLAS_FILL_MODE_UPPER, H, n, m, Scalar(F32, 2), b, b.leading, Scalar(F32, 0.5), square, square.leading));
  for (int i = 0; i < n; i++)
    for (int j = i; j < n; j++) {
      Number sum = 2.0 * sum_of_products([&](int row, int k, int) { return conj(b(k, row)); }, b, i, j, m) + 0.5 * square(i, j);
      square.stored(i, j) = i == j ? sum.real() : sum;
    }
  EXPECT(square.matches());

  about("rank-2 updates");
  Matrix tall(type, n, 4), other(type, n, 4);
  auto add_mirrored = [&](int k, double scale) {
    for (int i = 0; i < n; i++)
      for (int j = 0; j <= i; j++) {
        Number sum = scale * square(i, j);
        for (int l = 0; l < k; l++) sum += alpha * tall(i, l) * conj(other(j, l)) + conj(alpha) * other(i, l) * conj(tall(j, l));
        square.stored(i, j) = i == j ? sum.real() : sum;
      }
  };
  OK(cublasCher2k(handle, CUBLAS_FILL_MODE_LOWER, N, n, 4, x_alpha, tall, tall.leading, other, other.leading, Scalar(F32, 0.5), square, square.leading));
  OK(cublasCher2(handle, CUBLAS_FILL_MODE_LOWER, n, x_alpha, tall, 1, other, 1, square, square.leading));
  add_mirrored(4, 0.5), add_mirrored(1, 1);
  EXPECT(square.matches(16));

  about("triangular products in place");
  auto unit_upper = [&](int row, int column, int) { return row == column ? 1 : row < column ? conj(square(column, row)) : 0; };
  Matrix before(type, n, 4);
  before.expected = tall.expected;
  CALL(trmm, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER, H, CUBLAS_DIAG_UNIT, n, 4, x_alpha, square, square.leading, tall, tall.leading, tall, tall.leading);
  multiply(n, 4, n, alpha, unit_upper, before, 0, tall);
  before.expected = other.expected;
  CALL(trmv, CUBLAS_FILL_MODE_LOWER, H, CUBLAS_DIAG_UNIT, n, square, square.leading, other, 1);
  multiply(n, 1, n, 1, unit_upper, before, 0, other);
  EXPECT(tall.matches(64) && other.matches(64));
}

static void level3_of(const Type &type) {
  const int n = 3;
  Number alpha = alpha_for(type), beta = beta_for(type);
  Scalar x_alpha(type, alpha), x_beta(type, beta), half(real(type), 0.5), complex_half(type, 0.5);
  Matrix a(type, n, n), b(type, n, n), twice(type, n, n), c(type, n, n);
  for (size_t i = 0; i < a.expected.size(); i++) twice[i] = 2.0 * a[i];
  twice.upload();
  auto expect = [&] {
    EXPECT(c.matches(16));
    c.expected = c.download();
  };

  for (bool h : {false, true}) {
    // A product with the transpose or the adjoint of its second factor.
    auto product = [&](Matrix &left, Matrix &right, int i, int j) {
      return sum_of_products(left, [&](int k, int column, int) { return conj_if(h, right(column, k)); }, i, j, n);
    };
    h ? HERMITIAN(symm, hemm, LEFT, UPPER, n, n, x_alpha, MATRIX(a), MATRIX(b), x_beta, MATRIX(c))
      : CALL(symm, LEFT, UPPER, n, n, x_alpha, MATRIX(a), MATRIX(b), x_beta, MATRIX(c));
    multiply(n, n, n, alpha, mirrored(a, UPPER, h), b, beta, c), expect();

    h ? HERMITIAN(syrk, herk, UPPER, N, n, n, half, MATRIX(a), half, MATRIX(c))
      : CALL(syrk, UPPER, N, n, n, complex_half, MATRIX(a), complex_half, MATRIX(c));
    update_upper(elements(c), n, h, 0.5, [&](int i, int j) { return 0.5 * product(a, a, i, j); }), expect();

    h ? HERMITIAN(syr2k, her2k, UPPER, N, n, n, x_alpha, MATRIX(a), MATRIX(b), half, MATRIX(c))
      : CALL(syr2k, UPPER, N, n, n, x_alpha, MATRIX(a), MATRIX(b), complex_half, MATRIX(c));
    update_upper(elements(c), n, h, 0.5, [&](int i, int j) { return alpha * product(a, b, i, j) + conj_if(h, alpha) * product(b, a, i, j); });
    expect();

    // The caller of these must know that the product is symmetric or Hermitian.
    h ? HERMITIAN(syrkx, herkx, UPPER, N, n, n, complex_half, MATRIX(a), MATRIX(twice), half, MATRIX(c))
      : CALL(syrkx, UPPER, N, n, n, complex_half, MATRIX(a), MATRIX(twice), complex_half, MATRIX(c));
    update_upper(elements(c), n, h, 0.5, [&](int i, int j) { return 0.5 * product(a, twice, i, j); }), expect();
  }

  CALL(geam, T, N, n, n, x_alpha, MATRIX(a), x_beta, MATRIX(b), MATRIX(c));
  for (int i = 0; i < n * n; i++) c.stored(i % n, i / n) = alpha * a(i / n, i % n) + beta * b(i % n, i / n);
  expect();
  // cuSOLVER transposes with no second term.
  CALL(geam, T, T, n, n, x_alpha, MATRIX(a), nullptr, nullptr, n, MATRIX(c));
  for (int i = 0; i < n * n; i++) c.stored(i % n, i / n) = alpha * a(i / n, i % n);
  expect();
  CALL(dgmm, LEFT, n, n, MATRIX(a), b, 1, MATRIX(c));
  for (int i = 0; i < n * n; i++) c.stored(i % n, i / n) = b[i % n] * a(i % n, i / n);
  expect();

  // Each solve undoes the product.
  strengthen_diagonal(a, n);
  for (bool is_batched : {false, true}) {
    CALL(trmm, LEFT, UPPER, N, NON_UNIT, n, n, complex_half, MATRIX(a), MATRIX(b), MATRIX(c));
    multiply(n, n, n, 0.5, upper_triangle(a), b, 0, c), expect();
    Listed as(a, 1), cs(c, 1);
    Scalar two(type, 2);
    is_batched ? CALL(trsmBatched, LEFT, UPPER, N, NON_UNIT, n, n, two, as, a.leading, cs, c.leading, 1)
               : CALL(trsm, LEFT, UPPER, N, NON_UNIT, n, n, two, MATRIX(a), MATRIX(c));
    for (int i = 0; i < n * n; i++) c.stored(i % n, i / n) = b(i % n, i / n);
    expect();
  }
}

static void level3_forms() { for_each_form("level 3", level3_of); }
