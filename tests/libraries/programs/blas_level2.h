// Matrices and vectors.

#include "blas_forms.h"

static void level2() {
  for (const Type &type : {F32, C64}) {
    Number alpha = alpha_for(type), beta = beta_for(type);
    Scalar x_alpha(type, alpha), x_beta(type, beta);
    const int m = 70, n = 90;
    for (auto operation : {N, H}) {
      about("gemv in %s, operation %d", type.name, operation);
      Matrix a(type, m, n, operation);
      Array x(type, 2 * n), y(type, m);
      CALL(gemv, operation, operation == N ? m : n, operation == N ? n : m, x_alpha, a, a.leading, x, -2, x_beta, y, 1);
      auto of_x = [&](int i, int, int) { return x[2 * (n - 1 - i)]; };
      for (int i = 0; i < m; i++) y[i] = alpha * sum_of_products(a, of_x, i, 0, n) + beta * y[i];
      EXPECT(y.matches());
    }
    about("ger and hemv in %s", type.name);
    Matrix a(type, 20, 20), x(type, 20, 1), y(type, 20, 1), row(type, 1, 20, H);
    TYPED(Sger, Dger, Cgerc, Zgerc, 20, 20, x_alpha, x, 1, row, 1, a, a.leading);
    multiply(20, 20, 1, alpha, x, row, 1, a);
    TYPED(Ssymv, Dsymv, Chemv, Zhemv, CUBLAS_FILL_MODE_UPPER, 20, x_alpha, a, a.leading, x, 1, x_beta, y, 1);
    multiply(20, 1, 20, alpha, mirrored(a, CUBLAS_FILL_MODE_UPPER, true), x, beta, y);
    EXPECT(a.matches() && y.matches(16));
  }
}

static void level2_of(const Type &type) {
  const int n = 3;
  Number alpha = alpha_for(type), beta = beta_for(type);
  Scalar x_alpha(type, alpha), x_beta(type, beta), half(real(type), 0.5);
  Matrix a(type, n, n, N, 2), x(type, n, 1, N, 2), y(type, n, 1, N, 2);
  Listed as(a, 2), xs(x, 2), ys(y, 2);
  auto expect_product = [&](auto &&matrix, int batches = 1) {
    multiply(n, 1, n, alpha, matrix, x, beta, y, batches);
    EXPECT(y.matches(16));
  };
  CALL(gemv, N, n, n, x_alpha, MATRIX(a), x, 1, x_beta, y, 1), expect_product(a);
  CALL(gemvBatched, N, n, n, x_alpha, as, a.leading, xs, 1, x_beta, ys, 1, 2), expect_product(a, 2);
  CALL(gemvStridedBatched, N, n, n, x_alpha, MATRIX(a), a.stride, x, 1, x.stride, x_beta, y, 1, y.stride, 2), expect_product(a, 2);
  CALL(symv, UPPER, n, x_alpha, MATRIX(a), x, 1, x_beta, y, 1), expect_product(mirrored(a, UPPER, false));
  HERMITIAN(symv, hemv, UPPER, n, x_alpha, MATRIX(a), x, 1, x_beta, y, 1), expect_product(mirrored(a, UPPER, true));

  Matrix z(type, n, 1);
  for (bool h : {false, true}) {
    h ? HERMITIAN(ger, gerc, n, n, x_alpha, x, 1, z, 1, MATRIX(a)) : HERMITIAN(ger, geru, n, n, x_alpha, x, 1, z, 1, MATRIX(a));
    for (int i = 0; i < n * n; i++) a.stored(i % n, i / n) += alpha * x[i % n] * conj_if(h, z[i / n]);
    EXPECT(a.matches(16));
    h ? HERMITIAN(syr, her, UPPER, n, half, x, 1, MATRIX(a)) : CALL(syr, UPPER, n, x_alpha, x, 1, MATRIX(a));
    update_upper(elements(a), n, h, 1, [&](int i, int j) { return (h ? 0.5 : alpha) * x[i] * conj_if(h, x[j]); });
    EXPECT(a.matches(16));
    h ? HERMITIAN(syr2, her2, UPPER, n, x_alpha, x, 1, z, 1, MATRIX(a)) : CALL(syr2, UPPER, n, x_alpha, x, 1, z, 1, MATRIX(a));
    update_upper(elements(a), n, h, 1, [&](int i, int j) { return alpha * x[i] * conj_if(h, z[j]) + conj_if(h, alpha * x[j]) * z[i]; });
    EXPECT(a.matches(16));
  }

  Matrix triangle(type, n, n);
  strengthen_diagonal(triangle, n);
  std::copy_n(&z[0], n, &x[0]);
  CALL(trmv, UPPER, N, NON_UNIT, n, MATRIX(triangle), z, 1);
  multiply(n, 1, n, 1, upper_triangle(triangle), x, 0, z);
  EXPECT(z.matches());
  CALL(trsv, UPPER, N, NON_UNIT, n, MATRIX(triangle), z, 1);
  std::copy_n(&x[0], n, &z[0]);
  EXPECT(z.matches(8));
}

#define MIXED_GEMV(letters, input, result)                                                                             \
  {                                                                                                                    \
    about("gemv in " #letters ", wide %d", wide);                                                                      \
    Matrix a(input, 9, 40, T, 3), x(input, 40, 1, N, 3), y(result, 9, 1, N, 3);                                        \
    Listed as(a, 3), xs(x, 3), ys(y, 3);                                                                               \
    Scalar two(F32, 2), one(F32, 1);                                                                                   \
    OK(SIZED(letters##gemvStridedBatched, T, 40, 9, two, MATRIX(a), a.stride, x, 1, x.stride, one, y, 1, y.stride, 3)); \
    multiply(9, 1, 40, 2, a, x, 1, y, 3);                                                                              \
    EXPECT(y.matches());                                                                                               \
    y.expected = y.download();                                                                                         \
    OK(SIZED(letters##gemvBatched, T, 40, 9, two, as, a.leading, xs, 1, one, ys, 1, 3));                               \
    multiply(9, 1, 40, 2, a, x, 1, y, 3);                                                                              \
    EXPECT(y.matches());                                                                                               \
  }

static void level2_forms() {
  for_each_form("level 2", level2_of);
  for_each_width([] { MIXED_GEMV(HSH, F16, F16) MIXED_GEMV(HSS, F16, F32) MIXED_GEMV(TST, BF16, BF16) MIXED_GEMV(TSS, BF16, F32) });
}

// Only rocBLAS has these. `upper` is the matrix that the band and the packed triangle each hold.
static void banded_and_packed_of(const Type &type) {
  const int n = 5;
  Number alpha = alpha_for(type), beta = beta_for(type);
  Scalar x_alpha(type, alpha), x_beta(type, beta);
  Matrix band(type, 4, n), upper(type, n, n), x(type, n, 1), y(type, n, 1), z(type, n, 1);
  Array packed(type, n * (n + 1) / 2);
  auto of_packed = [&](int i, int j) -> Number & { return packed[i + j * (j + 1) / 2]; };
  for (int i = 0; i < n; i++) band.stored(2, i) += 4.0, of_packed(i, i) += 4.0;
  band.upload(), packed.upload();

  CALL(gbmv, N, n, n, 1, 2, x_alpha, MATRIX(band), x, 1, x_beta, y, 1);
  multiply(n, 1, n, alpha, [&](int i, int j, int) { return i - j <= 1 && j - i <= 2 ? band(2 + i - j, j) : 0; }, x, beta, y);
  EXPECT(y.matches(16));

  for (bool is_packed : {false, true}) {
    for (int j = 0; j < n; j++)
      for (int i = 0; i <= j; i++) upper.stored(i, j) = is_packed ? of_packed(i, j) : j - i <= 2 ? band(2 + i - j, j) : 0;
    is_packed ? HERMITIAN(spmv, hpmv, UPPER, n, x_alpha, packed, x, 1, x_beta, y, 1)
              : HERMITIAN(sbmv, hbmv, UPPER, n, 2, x_alpha, MATRIX(band), x, 1, x_beta, y, 1);
    multiply(n, 1, n, alpha, mirrored(upper, UPPER, true), x, beta, y);
    EXPECT(y.matches(16));

    z.expected = x.expected, z.upload();
    is_packed ? CALL(tpmv, UPPER, N, NON_UNIT, n, packed, z, 1) : CALL(tbmv, UPPER, N, NON_UNIT, n, 2, MATRIX(band), z, 1);
    multiply(n, 1, n, 1, upper_triangle(upper), x, 0, z);
    EXPECT(z.matches());
    is_packed ? CALL(tpsv, UPPER, N, NON_UNIT, n, packed, z, 1) : CALL(tbsv, UPPER, N, NON_UNIT, n, 2, MATRIX(band), z, 1);
    z.expected = x.expected;
    EXPECT(z.matches(8));
  }

  Matrix w(type, n, 1);
  HERMITIAN(spr, hpr, UPPER, n, Scalar(real(type), 0.5), x, 1, packed);
  update_upper(of_packed, n, true, 1, [&](int i, int j) { return 0.5 * x[i] * conj(x[j]); });
  EXPECT(packed.matches());
  HERMITIAN(spr2, hpr2, UPPER, n, x_alpha, x, 1, w, 1, packed);
  update_upper(of_packed, n, true, 1, [&](int i, int j) { return alpha * x[i] * conj(w[j]) + conj(alpha * x[j]) * w[i]; });
  EXPECT(packed.matches());
}

static void banded_and_packed() { for_each_form("banded and packed", banded_and_packed_of); }

// Lower triangles, operations, unit diagonals, negative steps, and rows that are longer than a warp.
static void compact_shapes() {
  const Type &type = C32;
  const int m = 37, n = 40, k = 2;
  const auto UNIT = CUBLAS_DIAG_UNIT;
  Number alpha = alpha_for(type), beta = beta_for(type);
  Matrix band(type, 6, n), full(type, n, n), x(type, n, 1), y(type, n, 1);
  Array packed(type, n * (n + 1) / 2);
  for (auto &value : full.expected) value /= 16;
  full.upload();
  auto backwards = [&](int length) { return [&, length](int i, int, int) { return x[length - 1 - i]; }; };

  CALL(gbmv, H, m, n, 3, 2, Scalar(type, alpha), MATRIX(band), x, -1, Scalar(type, beta), y, 1);
  multiply(n, 1, m, alpha, [&](int j, int i, int) { return i - j <= 3 && j - i <= 2 ? conj(band(2 + i - j, j)) : 0; }, backwards(m), beta, y);
  EXPECT(y.matches(16));

  CALL_NARROW(trttp, LOWER, n, MATRIX(full), packed);
  for (int j = 0, next = 0; j < n; j++)
    for (int i = j; i < n; i++) packed[next++] = full(i, j);
  HERMITIAN(spmv, hpmv, LOWER, n, Scalar(type, alpha), packed, x, -1, Scalar(type, 0), y, 1);
  multiply(n, 1, n, alpha, mirrored(full, LOWER, true), backwards(n), 0, y);
  EXPECT(packed.matches(0) && y.matches(16));

  for (bool is_packed : {false, true}) {
    y.expected = x.expected, y.upload();
    is_packed ? CALL(tpmv, LOWER, H, UNIT, n, packed, y, 1) : CALL(tbmv, LOWER, T, UNIT, 9, k, MATRIX(band), y, 1);
    auto triangle = [&](int j, int i, int) { return i == j ? 1 : i < j ? 0 : is_packed ? conj(full(i, j)) : i - j <= k ? band(i - j, j) : 0; };
    multiply(is_packed ? n : 9, 1, is_packed ? n : 9, 1, triangle, x, 0, y);
    EXPECT(y.matches(16));
    is_packed ? CALL(tpsv, LOWER, H, UNIT, n, packed, y, 1) : CALL(tbsv, LOWER, T, UNIT, 9, k, MATRIX(band), y, 1);
    y.expected = x.expected;
    EXPECT(y.matches(64));
  }

  for (const Type &type : {F32, F64, C32, C64}) {
    about("packing in %s", type.name);
    Matrix a(type, 3, 3), b(type, 3, 3);
    Array packed(type, Numbers(6));
    CALL_NARROW(trttp, UPPER, 3, MATRIX(a), packed), CALL_NARROW(tpttr, UPPER, 3, packed, MATRIX(b));
    for (int j = 0, next = 0; j < 3; j++)
      for (int i = 0; i <= j; i++) b.stored(i, j) = packed[next++] = a(i, j);
    EXPECT(packed.matches(0) && b.matches(0));
  }
}
