// cuBLAS.

#include "blas.h"

static cublasHandle_t handle;

// Calls the form of a function for `type`.
#define TYPED(s, d, c, z, ...) \
  OK(type.code == CUDA_R_32F ? cublas##s(handle, __VA_ARGS__) : type.code == CUDA_R_64F ? cublas##d(handle, __VA_ARGS__) \
     : type.code == CUDA_C_32F ? cublas##c(handle, __VA_ARGS__) : cublas##z(handle, __VA_ARGS__))
#define CALL(name, ...) TYPED(S##name, D##name, C##name, Z##name, __VA_ARGS__)

static const Type &real(const Type &type) { return type.part_bytes == 4 ? F32 : F64; }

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

struct Gemm {
  Type input, result, scalar;
  cublasComputeType_t compute;
  int m, n, k;
  cublasOperation_t op_a, op_b;
  int batches = 1, padding = 3;
  bool listed = false, overwrites = false;
};

static void check(Gemm g) {
  about("gemm %s to %s, %dx%dx%d, operations %d %d", g.input.name, g.result.name, g.m, g.n, g.k, g.op_a, g.op_b);
  Matrix a(g.input, g.m, g.k, g.op_a, g.batches, g.padding), b(g.input, g.k, g.n, g.op_b, g.batches, g.padding);
  Matrix c(g.result, g.m, g.n, N, g.batches, g.padding);
  Number alpha = alpha_for(g.scalar), beta = g.overwrites ? 0 : beta_for(g.scalar);
  if (g.overwrites) c.fill(NAN);
  Scalar x(g.scalar, alpha), y(g.scalar, beta);
  auto in = g.input.code, out = g.result.code;
  if (g.listed) {
    Array as(I64, a.addresses(g.batches, a.stride)), bs(I64, b.addresses(g.batches, b.stride)), cs(I64, c.addresses(g.batches, c.stride));
    OK(cublasGemmBatchedEx(handle, g.op_a, g.op_b, g.m, g.n, g.k, x, as, in, a.leading, bs, in, b.leading, y, cs, out,
                           c.leading, g.batches, g.compute, CUBLAS_GEMM_DEFAULT_TENSOR_OP));
    OK(cudaDeviceSynchronize());
  } else if (g.batches > 1) {
    OK(cublasGemmStridedBatchedEx_64(handle, g.op_a, g.op_b, g.m, g.n, g.k, x, a, in, a.leading, a.stride, b, in, b.leading,
                                     b.stride, y, c, out, c.leading, c.stride, g.batches, g.compute, CUBLAS_GEMM_DEFAULT));
  } else {
    OK(cublasGemmEx(handle, g.op_a, g.op_b, g.m, g.n, g.k, x, a, in, a.leading, b, in, b.leading, y, c, out, c.leading,
                    g.compute, CUBLAS_GEMM_DEFAULT));
  }
  multiply(g.m, g.n, g.k, alpha, a, b, beta, c, g.batches);
  EXPECT(c.matches(g.compute == CUBLAS_COMPUTE_16F ? 24 : 2));
}

static void gemm() {
  const auto C16F = CUBLAS_COMPUTE_16F, C32F = CUBLAS_COMPUTE_32F, C64F = CUBLAS_COMPUTE_64F;
  for (auto op_a : {N, T})
    for (auto op_b : {N, T}) check({F32, F32, F32, C32F, 70, 29, 37, op_a, op_b});
  check({F32, F32, F32, C32F, 260, 257, 18, T, N, 11, 0, false, true});
  check({F32, F32, F32, C32F, 9, 7, 5, N, T, 3, 1, true});
  check({F32, F32, F32, C32F, 131, 3, 300, T, N});
  check({F32, F32, F32, C32F, 2, 77, 150, N, T, 2});
  check({F32, F32, F32, C32F, 9, 7, 0, N, N});
  check({F64, F64, F64, C64F, 40, 65, 33, T, N});
  check({C32, C32, C32, C32F, 33, 20, 17, H, N, 2});
  check({C64, C64, C64, C64F, 20, 33, 17, T, H});
  check({F16, F16, F16, C16F, 136, 19, 72, T, N, 1, 0, false, true});
  check({F16, F16, F16, C16F, 37, 21, 35, T, N, 3, 3, true});
  check({F16, F32, F32, C32F, 72, 80, 40, N, T, 2, 8});
  check({F16, F32, F32, C32F, 257, 264, 40, T, N, 11, 0});
  check({F16, F16, F32, C32F, 50, 1, 64, T, N});
  check({BF16, BF16, F32, C32F, 40, 45, 50, N, N});
  check({BF16, F32, F32, C32F, 64, 24, 64, T, N, 1, 8});
  check({I8, I32, I32, CUBLAS_COMPUTE_32I, 36, 20, 44, T, N, 1, 4});
}

static void typed_gemm() {
  const Type &type = F32;
  Scalar alpha(type, 1.5), beta(type, -0.5);
  Matrix a(type, 9, 5, N, 3), b(type, 5, 7, T, 3), c(type, 9, 7, N, 3);
  Array as(I64, a.addresses(3, a.stride)), bs(I64, b.addresses(3, b.stride)), cs(I64, c.addresses(3, c.stride));
  auto expect = [&](int batches) {
    multiply(9, 7, 5, 1.5, a, b, -0.5, c, batches);
    EXPECT(c.matches());
  };
  CALL(gemm, N, T, 9, 7, 5, alpha, a, a.leading, b, b.leading, beta, c, c.leading);
  expect(1);
  CALL(gemm_64, N, T, 9, 7, 5, alpha, a, a.leading, b, b.leading, beta, c, c.leading);
  expect(1);
  OK(cublasSgemmEx(handle, N, T, 9, 7, 5, alpha, a, type.code, a.leading, b, type.code, b.leading, beta, c, type.code, c.leading));
  expect(1);
  CALL(gemmBatched, N, T, 9, 7, 5, alpha, as, a.leading, bs, b.leading, beta, cs, c.leading, 3);
  expect(3);
  CALL(gemmStridedBatched, N, T, 9, 7, 5, alpha, a, a.leading, a.stride, b, b.leading, b.stride, beta, c, c.leading, c.stride, 3);
  expect(3);
  struct Twice { int of[2]; Twice(int value) : of{value, value} {} };
  cublasOperation_t op_a[] = {N, N}, op_b[] = {T, T};
  float alphas[] = {1.5, 1.5}, betas[] = {-0.5, -0.5};
  int counts[] = {1, 2};
  OK(cublasSgemmGroupedBatched(handle, op_a, op_b, Twice(9).of, Twice(7).of, Twice(5).of, alphas, as, Twice(a.leading).of, bs,
                               Twice(b.leading).of, betas, cs, Twice(c.leading).of, 2, counts));
  expect(3);
}

static void level1_of(const Type &type, int n) {
  about("level 1 in %s, of %d", type.name, n);
  Array x(type, 2 * n), y(type, 3 * n);
  Number alpha = alpha_for(type), plain = 0, conjugated = 0;
  double squares = 0, sum = 0;
  int largest = 0, smallest = 0, index;
  auto size = [&](int i) { return fabs(x[2 * i].real()) + fabs(x[2 * i].imag()); };
  auto of_y = [&](int i) -> Number & { return y[3 * (n - 1 - i)]; };
  for (int i = 0; i < n; i++) {
    plain += x[2 * i] * of_y(i), conjugated += conj(x[2 * i]) * of_y(i), squares += norm(x[2 * i]), sum += size(i);
    if (size(i) > size(largest)) largest = i;
    if (size(i) < size(smallest)) smallest = i;
  }
  Scalar result(type);
  auto is = [&](const Type &as, Number value) { return abs(decode(as, result.bytes) - value) <= 16 * as.error * (1 + abs(value)); };
  TYPED(Sdot, Ddot, Cdotu, Zdotu, n, x, 2, y, -3, result);
  EXPECT(is(type, plain));
  TYPED(Sdot, Ddot, Cdotc, Zdotc, n, x, 2, y, -3, result);
  EXPECT(is(type, conjugated));
  TYPED(Snrm2, Dnrm2, Scnrm2, Dznrm2, n, x, 2, result);
  EXPECT(is(real(type), sqrt(squares)));
  TYPED(Sasum, Dasum, Scasum, Dzasum, n, x, 2, result);
  EXPECT(is(real(type), sum));
  TYPED(Isamax, Idamax, Icamax, Izamax, n, x, 2, &index);
  EXPECT(index == largest + 1);
  int64_t wide_index = -1;
  TYPED(Isamin_64, Idamin_64, Icamin_64, Izamin_64, n, x, 2, &wide_index);
  EXPECT(wide_index == smallest + 1);

  CALL(axpy, n, Scalar(type, alpha), x, 2, y, -3);
  CALL(scal, n, Scalar(type, alpha), x, 2);
  CALL(swap, n, x, 2, y, -3);
  CALL(rot, n, x, 2, y, -3, Scalar(real(type), 0.25), Scalar(type, alpha));
  for (int i = 0; i < n; i++) {
    Number new_x = of_y(i) + alpha * x[2 * i], new_y = alpha * x[2 * i];
    x[2 * i] = 0.25 * new_x + alpha * new_y, of_y(i) = 0.25 * new_y - conj(alpha) * new_x;
  }
  EXPECT(x.matches() && y.matches());
  CALL(copy, n, x, 2, y, -3);
  for (int i = 0; i < n; i++) of_y(i) = x[2 * i];
  EXPECT(y.matches());
}

static void level1() {
  level1_of(F32, 5000);
  level1_of(C64, 100);

  about("norms whose squares are out of range");
  for (double scale : {1e-200, 1.0, 1e200}) {
    Array x(F64, {3 * scale, 4 * scale});
    double norm;
    OK(cublasNrm2Ex(handle, 2, x, CUDA_R_64F, 1, &norm, CUDA_R_64F, CUDA_R_64F));
    EXPECT(fabs(norm / scale - 5) < 1e-14);
  }

  about("halves");
  Array x(F16, 300), y(F16, 300), result(F16, Numbers{0}), two(F32, Numbers{2});
  OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
  OK(cublasDotEx(handle, 300, x, CUDA_R_16F, 1, y, CUDA_R_16F, 1, result, CUDA_R_16F, CUDA_R_32F));
  OK(cublasAxpyEx(handle, 300, two, CUDA_R_32F, x, CUDA_R_16F, 1, y, CUDA_R_16F, 1, CUDA_R_32F));
  OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST));
  for (int i = 0; i < 300; i++) result[0] += x[i] * y[i], y[i] += 2.0 * x[i];
  EXPECT(result.matches() && y.matches());
}

// The whole of a matrix of which one triangle is stored.
static auto mirrored(Matrix &a, cublasFillMode_t fill, bool hermitian) {
  return [&a, fill, hermitian](int row, int column, int) -> Number {
    if (row == column && hermitian) return a(row, row).real();
    if (fill == CUBLAS_FILL_MODE_LOWER ? row >= column : row <= column) return a(row, column);
    return hermitian ? conj(a(column, row)) : a(column, row);
  };
}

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
  about("batches of gemv");
  Matrix a(F16, 9, 40, T, 3), x(F16, 40, 1, N, 3), y(F32, 9, 1, N, 3);
  OK(cublasHSSgemvStridedBatched(handle, T, 40, 9, Scalar(F32, 2), a, a.leading, a.stride, x, 1, x.stride, Scalar(F32, 1), y, 1, y.stride, 3));
  multiply(9, 1, 40, 2, a, x, 1, y, 3);
  EXPECT(y.matches());
}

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

static void least_squares() {
  const Type &type = C64;
  const int m = 11, n = 5;
  Matrix a(type, m, n, N, 2), x(type, n, 2, N, 2), b(type, m, 2, N, 2), taus(type, n, 1, N, 2);
  Array as(I64, a.addresses(2, a.stride)), bs(I64, b.addresses(2, b.stride)), all_taus(I64, taus.addresses(2, taus.stride)), singular(I32, {7, 7});
  multiply(m, 2, n, 1, a, x, 0, b, 2);
  b.upload();
  int bad = 1;
  CALL(gelsBatched, N, m, n, 2, as, a.leading, bs, b.leading, &bad, singular, 2);
  b.expected = b.download(), singular.expected = {0, 0};
  for (int i = 0; i < 4 * n; i++) b.stored(i % n, i / n % 2, i / n / 2) = x(i % n, i / n % 2, i / n / 2);
  EXPECT(bad == 0 && b.matches(100) && singular.matches());

  // The reflections, applied to R from the last to the first, give A back.
  a.upload();
  CALL(geqrfBatched, m, n, as, a.leading, all_taus, &bad, 2);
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
  EXPECT(bad == 0 && worst < 1e-13);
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

static void solve() {
  triangular(F32, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER, N, CUBLAS_DIAG_NON_UNIT);
  triangular(F32, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_UPPER, N, CUBLAS_DIAG_UNIT);
  triangular(C64, CUBLAS_SIDE_RIGHT, CUBLAS_FILL_MODE_LOWER, H, CUBLAS_DIAG_NON_UNIT);

  about("LU");
  const Type &type = F64;
  const int n = 19;
  Matrix a(type, n, n, N, 2), x(type, n, 3, N, 2), b(type, n, 3, N, 2), inverse(type, n, n, N, 2);
  Array as(I64, a.addresses(2, a.stride)), bs(I64, b.addresses(2, b.stride)), inverses(I64, inverse.addresses(2, inverse.stride));
  Array pivots(I32, 2 * n), singular(I32, {7, 7});
  auto expect_inverse = [&] {
    inverse.expected = inverse.download();
    double worst = 0;
    for (int i = 0; i < 2 * n * n; i++)
      worst = std::max(worst, abs(sum_of_products(a, inverse, i % n, i / n % n, n, i / n / n) - 1.0 * (i % n == i / n % n)));
    singular.expected = {0, 0};
    EXPECT(worst < 1e-11 && singular.matches());
    inverse.fill(0);
  };
  CALL(matinvBatched, n, as, a.leading, inverses, inverse.leading, singular, 2);
  expect_inverse();
  CALL(getrfBatched, n, as, a.leading, pivots, singular, 2);
  CALL(getriBatched, n, as, a.leading, pivots, inverses, inverse.leading, singular, 2);
  expect_inverse();
  for (auto operation : {N, T}) {
    a.operation = operation;
    multiply(n, 3, n, 1, a, x, 0, b, 2);
    b.upload();
    int bad = 1;
    CALL(getrsBatched, operation, n, 3, as, a.leading, pivots, bs, b.leading, &bad, 2);
    for (int i = 0; i < 6 * n; i++) b.stored(i % n, i / n % 3, i / n / 3) = x(i % n, i / n % 3, i / n / 3);
    EXPECT(bad == 0 && b.matches(1e4));
  }
  for (int i = 0; i < n; i++) a.stored(i, 4, 1) = 0;
  a.upload();
  CALL(getrfBatched, n, as, a.leading, pivots, singular, 2);
  singular.expected = {0, 5};
  EXPECT(singular.matches());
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

// Calls that have no kernel of ours.
static void rocm_only() {
  const Type &type = F64;
  const int n = 12;
  Matrix a(type, n, n), x(type, n, 1), y(type, n, 1);
  auto band = [&](int row, int column, int) { return row - column <= 1 && column - row <= 2 ? a(2 + row - column, column) : 0; };
  CALL(gbmv_64, N, n, n, 1, 2, Scalar(type, 2), a, a.leading, x, 1, Scalar(type, 1), y, 1);
  multiply(n, 1, n, 2, band, x, 1, y);
  EXPECT(y.matches());
  double first = 3, second = 4, cosine, sine;
  OK(cublasDrotg(handle, &first, &second, &cosine, &sine));
  EXPECT(fabs(first - 5) + fabs(cosine - 0.6) + fabs(sine - 0.8) < 1e-14);
}

int main(int count, char **arguments) {
  OK(cublasCreate(&handle));
  int status = run(count, arguments, {{"handles", handles}, {"gemm", gemm}, {"typed_gemm", typed_gemm}, {"level1", level1},
                                      {"level2", level2}, {"level3", level3}, {"solve", solve}, {"streams", streams},
                                      {"least_squares", least_squares}, {"rocm_only", rocm_only}});
  return status | cublasDestroy(handle);
}
