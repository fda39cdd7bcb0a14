// GEMM.

#include "blas_forms.h"

struct Gemm {
  Type input, result, scalar;
  cublasComputeType_t compute;
  int m, n, k;
  cublasOperation_t op_a, op_b;
  int batches = 1, padding = 3;
  bool listed = false, overwrites = false;
  // A and B start this many elements after an aligned address.
  int skew = 0;
};

// As `multiply`, for real numbers, and quick enough for products that fill a GPU.
__attribute__((optimize("O2"))) static void multiply_real(const Gemm &g, double alpha, const double *a, const double *b, double beta, double *c) {
  for (int column = 0; column < g.n * g.batches; column++)
    for (int row = 0; row < g.m; row++) {
      const double *left = a + (column / g.n * g.m + row) * g.k, *right = b + column * g.k;
      double sum = 0, &result = c[2 * (column * (g.m + g.padding) + row)];
      for (int i = 0; i < g.k; i++) sum += left[i] * right[i];
      result = alpha * sum + (beta == 0 ? 0 : beta * result);
    }
}

// Gives an operand's lines, each with all its k. On the device it skews the operand and fills the gaps
// with what no sum may take in.
static std::vector<double> prepare(Matrix &matrix, const Gemm &g, bool is_a) {
  std::vector<double> lines;
  Numbers stored(matrix.expected.size(), matrix.type.error ? NAN : 99);
  for (int batch = 0; batch < g.batches; batch++)
    for (int line = 0; line < (is_a ? g.m : g.n); line++)
      for (int i = 0; i < g.k; i++) {
        Number &element = is_a == (matrix.operation == N) ? matrix.stored(line, i, batch) : matrix.stored(i, line, batch);
        lines.push_back(element.real());
        stored.at(&element - matrix.expected.data() + g.skew) = element;
      }
  std::swap(stored, matrix.expected), matrix.upload(), std::swap(stored, matrix.expected);
  return lines;
}

static void check(Gemm g) {
  about("gemm %s to %s, %dx%dx%d, operations %d %d", g.input.name, g.result.name, g.m, g.n, g.k, g.op_a, g.op_b);
  Matrix a(g.input, g.m, g.k, g.op_a, g.batches, g.padding), b(g.input, g.k, g.n, g.op_b, g.batches, g.padding);
  Matrix c(g.result, g.m, g.n, N, g.batches, g.padding);
  Number alpha = alpha_for(g.scalar), beta = g.overwrites ? 0 : beta_for(g.scalar);
  if (g.overwrites) c.fill(g.result.error ? NAN : 99);
  Scalar x(g.scalar, alpha), y(g.scalar, beta);
  auto in = g.input.code, out = g.result.code;
  auto lines_of_a = prepare(a, g, true), lines_of_b = prepare(b, g, false);
  if (g.listed) {
    Array as(I64, a.addresses(g.batches, a.stride, g.skew)), bs(I64, b.addresses(g.batches, b.stride, g.skew));
    Array cs(I64, c.addresses(g.batches, c.stride));
    OK(cublasGemmBatchedEx(handle, g.op_a, g.op_b, g.m, g.n, g.k, x, as, in, a.leading, bs, in, b.leading, y, cs, out,
                           c.leading, g.batches, g.compute, CUBLAS_GEMM_DEFAULT_TENSOR_OP));
    OK(cudaDeviceSynchronize());
  } else if (g.batches > 1) {
    OK(cublasGemmStridedBatchedEx_64(handle, g.op_a, g.op_b, g.m, g.n, g.k, x, a.at(g.skew), in, a.leading, a.stride, b.at(g.skew), in,
                                     b.leading, b.stride, y, c, out, c.leading, c.stride, g.batches, g.compute, CUBLAS_GEMM_DEFAULT));
  } else {
    OK(cublasGemmEx(handle, g.op_a, g.op_b, g.m, g.n, g.k, x, a.at(g.skew), in, a.leading, b.at(g.skew), in, b.leading, y, c, out,
                    c.leading, g.compute, CUBLAS_GEMM_DEFAULT));
  }
  if (g.input.is_complex) multiply(g.m, g.n, g.k, alpha, a, b, beta, c, g.batches);
  else multiply_real(g, alpha.real(), lines_of_a.data(), lines_of_b.data(), beta.real(), (double *)c.expected.data());
  EXPECT(c.matches(g.compute == CUBLAS_COMPUTE_16F ? 24 : 2));
}

constexpr auto C16F = CUBLAS_COMPUTE_16F, C32F = CUBLAS_COMPUTE_32F, C64F = CUBLAS_COMPUTE_64F, C32I = CUBLAS_COMPUTE_32I;

static void gemm() {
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

// Each way of storing the operands, with every width of load. No size is a whole number of tiles.
static void gemm_loads() {
  for (auto op : {N, T}) {
    check({F16, F16, F32, C32F, 72, 40, 88, op, op, 2, 8});
    check({BF16, BF16, F32, C32F, 36, 38, 70, op, op, 1, 4, false, true});
    check({F16, F32, F32, C32F, 33, 35, 67, op, op, 1, 0});
    check({I8, I32, I32, C32I, 48, 80, 144, op, op, 1, 16, false, true});
    check({I8, I32, I32, C32I, 34, 21, 69, op, op, 2, 0});
    check({F32, F32, F32, C32F, 36, 40, 36, op, op, 1, 4});
  }
  check({F16, F16, F32, C32F, 40, 24, 40, N, N, 1, 8, false, false, 1});
  check({F16, F16, F32, C32F, 40, 24, 40, N, N, 2, 8, true, false, 1});
  check({I8, F32, F32, C32F, 40, 24, 40, T, N, 1, 8});
}

// Enough of them to be worth the largest tiles.
static void gemm_tiles() {
  check({F16, F16, F32, C32F, 120, 248, 104, N, N, 24, 8});
  check({I8, I32, I32, C32I, 240, 48, 208, N, N, 48, 0, false, true});
  check({F32, F32, F32, C32F, 124, 120, 36, N, N, 48, 0});
  check({F16, F16, F32, C32F, 8, 1144, 8, T, N, 1, 0});
  check({F16, F16, F32, C32F, 5, 5, 1, N, N, 65540, 0, false, true});
}

// A few columns or rows, and sums that are long enough to be split.
static void gemm_thin() {
  for (auto op : {N, T}) {
    check({F16, F32, F32, C32F, 24, 1, 9608, op, N, 1, 8});
    check({BF16, BF16, F32, C32F, 3, 2052, 36, T, op, 2, 4, false, true});
    check({I8, I32, I32, C32I, 48, 2, 80, op, T, 1, 0});
  }
  check({F16, F16, F32, C32F, 24, 9, 4104, T, N, 2, 8, true, true});
  check({F32, F32, F32, C32F, 13, 18, 1501, N, T});
  check({I8, I32, I32, C32I, 16, 16, 8208, T, N, 1, 0});
  check({C64, C64, C64, C64F, 6, 7, 900, H, N});
}

// Products whose k is split, in two graphs and a stream that all run at once. The graphs outlive their
// handle, and every run gives the same bits.
static void gemm_slices() {
  const int m = 12, k = 3000;
  Matrix a(F32, m, k), b(F32, k, m), c[] = {{F32, m, m}, {F32, m, m}, {F32, m, m}};
  for (auto &value : a.expected) value /= 3;
  a.upload();
  cublasHandle_t own;
  cudaStream_t streams[] = {new_stream(), new_stream(), new_stream()};
  OK(cublasCreate(&own)), OK(cublasSetStream(own, streams[0]));
  auto run = [&](cublasHandle_t on, int which, int length) {
    OK(cublasSgemm(on, N, N, m, m, length, Scalar(F32, 1), MATRIX(a), MATRIX(b), Scalar(F32, 0), MATRIX(c[which])));
  };
  cudaGraphExec_t graphs[2];
  for (int i = 0; i < 2; i++) graphs[i] = capture(streams[0], c[i], [&] { run(own, i, k - 100 * i); });
  OK(cublasDestroy(own)), OK(cublasSetStream(handle, streams[2]));
  for (int turn = 0; turn < 3; turn++) {
    for (int i = 0; i < 2; i++) OK(cudaGraphLaunch(graphs[i], streams[i]));
    run(handle, 2, k - 200);
    for (int i = 0; i < 3; i++) {
      if (turn == 0) multiply(m, m, k - 100 * i, 1, a, b, 0, c[i]);
      EXPECT(c[i].matches(turn == 0 ? 400 : 0));
      c[i].expected = c[i].download();
    }
  }
  for (auto graph : graphs) OK(cudaGraphExecDestroy(graph));

  about("a workspace, of which no more is used than was offered");
  Array workspace(I8, 1 << 18);
  for (int bytes : {256, 1 << 18}) {
    OK(cublasSetWorkspace(handle, workspace, bytes));
    run(handle, 2, k - 200);
    EXPECT(c[2].matches(400));
    Numbers after = workspace.download();
    EXPECT(std::equal(after.begin() + bytes, after.end(), workspace.expected.begin() + bytes));
  }
  OK(cublasSetStream(handle, nullptr));
}

// Each call adds one more product to C, and is checked before the next.
struct Products {
  Matrix a, b, c;
  Listed as, bs, cs;
  Scalar alpha, beta;

  Products(const Type &type)
      : a(type, 5, 2, N, 3), b(type, 2, 3, T, 3), c(type, 5, 3, N, 3), as(a, 3), bs(b, 3), cs(c, 3),
        alpha(type, alpha_for(type)), beta(type, beta_for(type)) {}

  void expect(int batches) {
    multiply(5, 3, 2, alpha_for(c.type), a, b, beta_for(c.type), c, batches);
    EXPECT(c.matches(8));
    c.expected = c.download();
  }
};

#define ONE(p) N, T, 5, 3, 2, p.alpha, MATRIX(p.a), MATRIX(p.b), p.beta, MATRIX(p.c)
#define LISTED(p) N, T, 5, 3, 2, p.alpha, p.as, p.a.leading, p.bs, p.b.leading, p.beta, p.cs, p.c.leading, 3
#define STRIDED(p) N, T, 5, 3, 2, p.alpha, MATRIX(p.a), p.a.stride, MATRIX(p.b), p.b.stride, p.beta, MATRIX(p.c), p.c.stride, 3
#define WITH_TYPES(p) N, T, 5, 3, 2, p.alpha, p.a, code, p.a.leading, p.b, code, p.b.leading, p.beta, p.c, code, p.c.leading

// Two groups, of one product and of two.
template <class Int, class Call> void grouped(const Type &type, Call call) {
  Products p(type);
  cublasOperation_t op_a[] = {N, N}, op_b[] = {T, T};
  Int m[] = {5, 5}, n[] = {3, 3}, k[] = {2, 2}, counts[] = {1, 2};
  Int lda[] = {p.a.leading, p.a.leading}, ldb[] = {p.b.leading, p.b.leading}, ldc[] = {p.c.leading, p.c.leading};
  for (Scalar *scalar : {&p.alpha, &p.beta}) memcpy(scalar->bytes + type.bytes(), scalar->bytes, type.bytes());
  OK(call(handle, op_a, op_b, m, n, k, p.alpha, p.as, lda, p.bs, ldb, p.beta, p.cs, ldc, 2, counts));
  p.expect(3);
}

template <class Int, class Call> void grouped_ex(Call call) {
  grouped<Int>(F32, [&](auto handle, auto op_a, auto op_b, auto m, auto n, auto k, auto &alpha, auto &a, auto lda, auto &b,
                        auto ldb, auto &beta, auto &c, auto ldc, int groups, auto counts) {
    const auto code = CUDA_R_32F;
    return call(handle, op_a, op_b, m, n, k, alpha, a, code, lda, b, code, ldb, beta, c, code, ldc, groups, counts, CUBLAS_COMPUTE_32F);
  });
}

static void typed_gemm() {
  for_each_form("gemm", [](const Type &type) {
    Products p(type);
    CALL(gemm, ONE(p)), p.expect(1);
    CALL(gemmBatched, LISTED(p)), p.expect(3);
    CALL(gemmStridedBatched, STRIDED(p)), p.expect(3);
  });
  for_each_width([] {
    about("the other forms of gemm, wide %d", wide);
    Products half(F16), single(F32), complex(C32), double_complex(C64);
    OK(SIZED(Hgemm, ONE(half))), half.expect(1);
    OK(SIZED(HgemmBatched, LISTED(half))), half.expect(3);
    OK(SIZED(HgemmStridedBatched, STRIDED(half))), half.expect(3);
    OK(SIZED(Zgemm3m, ONE(double_complex))), double_complex.expect(1);
    OK(SIZED(Cgemm3m, ONE(complex))), complex.expect(1);
    OK(SIZED(Cgemm3mBatched, LISTED(complex))), complex.expect(3);
    OK(SIZED(Cgemm3mStridedBatched, STRIDED(complex))), complex.expect(3);
    auto code = CUDA_C_32F;
    OK(SIZED(CgemmEx, WITH_TYPES(complex))), complex.expect(1);
    OK(SIZED(Cgemm3mEx, WITH_TYPES(complex))), complex.expect(1);
    code = CUDA_R_32F;
    const auto compute = CUBLAS_COMPUTE_32F;
    const auto algorithm = CUBLAS_GEMM_DEFAULT;
    auto &[a, b, c, as, bs, cs, alpha, beta] = single;
    OK(SIZED(SgemmEx, WITH_TYPES(single))), single.expect(1);
    OK(SIZED(GemmEx, WITH_TYPES(single), compute, algorithm)), single.expect(1);
    OK(SIZED(GemmBatchedEx, N, T, 5, 3, 2, alpha, as, code, a.leading, bs, code, b.leading, beta, cs, code, c.leading, 3, compute, algorithm));
    single.expect(3);
    OK(SIZED(GemmStridedBatchedEx, N, T, 5, 3, 2, alpha, a, code, a.leading, a.stride, b, code, b.leading, b.stride, beta, c, code,
             c.leading, c.stride, 3, compute, algorithm));
    single.expect(3);
  });
  about("grouped gemm");
  grouped<int>(F32, cublasSgemmGroupedBatched), grouped<int64_t>(F32, cublasSgemmGroupedBatched_64);
  grouped<int>(F64, cublasDgemmGroupedBatched), grouped<int64_t>(F64, cublasDgemmGroupedBatched_64);
  grouped_ex<int>(cublasGemmGroupedBatchedEx), grouped_ex<int64_t>(cublasGemmGroupedBatchedEx_64);
}
