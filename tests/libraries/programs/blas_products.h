// GEMM.

#include "blas_forms.h"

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
