// The generic calls that take several stages, in their other types, formats and sizes.

#include "sparse_matrices.h"

static void sparse_product(const Type &type, Grid left, Grid right, int base, double kept = 0) {
  about("a sparse product of %d by %d by %d in %s", left.rows, left.columns, right.columns, type.name);
  Sparse a(type, left, base), b(type, right, base), product(type, left * right, base);
  Scalar two(type, 2), beta(type, kept);
  cusparseSpMatDescr_t c, factors[] = {a.as(CUSPARSE_FORMAT_CSR), b.as(CUSPARSE_FORMAT_CSR)};
  cusparseSpGEMMDescr_t work;
  int64_t rows, columns, count;
  if (kept == 0) product.erase();
  OK(cusparseSpGEMM_createDescr(&work));
  if (kept != 0) c = product.as(CUSPARSE_FORMAT_CSR);
  else OK(cusparseCreateCsr(&c, left.rows, right.columns, 0, product.offsets, nullptr, nullptr, INT, INT, cusparseIndexBase_t(base), type.code));
#define PRODUCT handle, N, N, two, factors[0], factors[1], beta, c, type.code, CUSPARSE_SPGEMM_DEFAULT, work
  OK(cusparseSpGEMM_workEstimation(PRODUCT, &bytes, nullptr)), OK(cusparseSpGEMM_workEstimation(PRODUCT, &bytes, buffer()));
  int64_t terms = 0, counted = -1;
  for (int i = 0; i < left.rows * left.columns; i++)
    for (int j = 0; j < right.columns; j++) terms += left.values[i] != 0.0 && right(i % left.columns, j) != 0.0;
  OK(cusparseSpGEMM_getNumProducts(work, &counted)), EXPECT(counted == terms);
  OK(cusparseSpGEMM_compute(PRODUCT, &bytes, nullptr)), OK(cusparseSpGEMM_compute(PRODUCT, &bytes, buffer()));
  OK(cusparseSpMatGetSize(c, &rows, &columns, &count));
  if (EXPECT(count == product.count)) OK(cusparseCsrSetPointers(c, product.offsets, product.columns, product.values)), OK(cusparseSpGEMM_copy(PRODUCT));
  for (auto &value : product.values.expected) value *= 2 + kept;
  EXPECT(product.matches());
  OK(cusparseSpGEMM_destroyDescr(work));
}

// NVIDIA's library takes these, and gives sums of unrelated entries.
static void other_patterns() {
  Sparse diagonal(F32, Grid{2, 2, {1, 0, 0, 1}});
  for (const Numbers &values : {Numbers{1, 1, 0, 1}, Numbers{1, 1, 0, 0}, Numbers{0, 1, 0, 1}}) {
    Sparse added(F32, Grid{2, 2, values});
    Scalar two(F32, 2), beta(F32, 1);
    const Type &type = F32;
    cusparseSpMatDescr_t c = added.as(CUSPARSE_FORMAT_CSR), factors[] = {diagonal.as(CUSPARSE_FORMAT_CSR), diagonal.as(CUSPARSE_FORMAT_CSR)};
    cusparseSpGEMMDescr_t work;
    OK(cusparseSpGEMM_createDescr(&work)), OK(cusparseSpGEMM_compute(PRODUCT, &bytes, nullptr));
    RETURNS(CUSPARSE_STATUS_NOT_SUPPORTED, cusparseSpGEMM_compute(PRODUCT, &bytes, buffer()));
    EXPECT(added.matches());
  }
}

static void sparse_products() {
  // It has thousands of terms, so that several blocks share each scan.
  sparse_product(F32, random_grid(F32, 40, 50), random_grid(F32, 50, 45), 1);
  sparse_product(C32, random_grid(C32, 5, 9), random_grid(C32, 9, 7), 0);
  sparse_product(F64, random_grid(F64, 5, 9), random_grid(F64, 9, 7), 0, -0.5);
  sparse_product(F32, Grid{2, 2, {1, 0, 1, 0}}, Grid{2, 2, {0, 0, 1, 1}}, 0);
}

static void sparsify(const Type &type, cusparseFormat_t format, cusparseOrder_t order, int base, const Type &index) {
  about("from dense to format %d in %s", format, type.name);
  Grid grid = random_grid(type, 5, 70), by_rows = format == CUSPARSE_FORMAT_CSC ? grid.after(T) : grid;
  Sparse a(type, grid, base, index);
  Array dense(type, (order == CUSPARSE_ORDER_ROW ? by_rows : by_rows.after(T)).values);
  const int wanted = a.count;
  int64_t rows, columns, count;
  a.erase(), a.count = 0;
  if (format == CUSPARSE_FORMAT_COO) a.offsets.upload(), OK(cudaMemset(a.rows, 0, wanted * index.bytes()));
  auto from = matrix(dense, by_rows.rows, order);
  auto to = a.as(format);
  OK(cusparseDenseToSparse_bufferSize(handle, from, to, CUSPARSE_DENSETOSPARSE_ALG_DEFAULT, &bytes));
  void *space = buffer();
  OK(cusparseDenseToSparse_analysis(handle, from, to, CUSPARSE_DENSETOSPARSE_ALG_DEFAULT, space) | cusparseSpMatGetSize(to, &rows, &columns, &count));
  OK(cusparseDenseToSparse_convert(handle, from, to, CUSPARSE_DENSETOSPARSE_ALG_DEFAULT, space));
  EXPECT(count == wanted && a.matches() && a.rows.matches());
}

// Each reads the way that it compresses, since NVIDIA's library otherwise leaves the entries unsorted.
static void from_dense() {
  sparsify(F32, CUSPARSE_FORMAT_CSC, CUSPARSE_ORDER_COL, 1, I32);
  sparsify(C32, CUSPARSE_FORMAT_COO, CUSPARSE_ORDER_ROW, 1, I64);
  sparsify(F16, CUSPARSE_FORMAT_CSR, CUSPARSE_ORDER_ROW, 0, I32);
}

// The matrix has entries on both sides of its diagonal. One side is a vector, solved by SpSV.
static void triangle(const Type &type, Grid grid, cusparseFormat_t format, cusparseFillMode_t fill, cusparseDiagType_t diagonal,
                     cusparseOperation_t operation, int sides, cusparseOperation_t b_operation = N) {
  const int n = grid.rows;
  about("a triangle of %d in %s and format %d, with fill %d, operation %d and %d sides", n, type.name, format, fill, operation, sides);
  for (int i = 0; i < n * n; i++) grid.values[i] = i / n == i % n ? 2.0 + i % 3 : grid.values[i] / 64.0;
  Sparse a(type, grid, 1);
  Grid x{n, sides, Array::random_numbers(type, n * sides)};
  Array b(type, n * sides), result(type, x.values);
  auto of_a = a.as(format);
  OK(cusparseSpMatSetAttribute(of_a, CUSPARSE_SPMAT_FILL_MODE, &fill, 4) | cusparseSpMatSetAttribute(of_a, CUSPARSE_SPMAT_DIAG_TYPE, &diagonal, 4));
  Scalar half(type, 0.5);
  cusparseSpSVDescr_t one;
  cusparseSpSMDescr_t many;
  OK(cusparseSpSV_createDescr(&one) | cusparseSpSM_createDescr(&many));
  auto b_vector = vector(b), x_vector = vector(result);
  auto b_matrix = matrix(b, b_operation == N ? n : sides), x_matrix = matrix(result, n);
#define ONE handle, operation, half, of_a, b_vector, x_vector, type.code, CUSPARSE_SPSV_ALG_DEFAULT, one
#define MANY handle, operation, b_operation, half, of_a, b_matrix, x_matrix, type.code, CUSPARSE_SPSM_ALG_DEFAULT, many
  if (sides == 1) OK(cusparseSpSV_bufferSize(ONE, &bytes)), OK(cusparseSpSV_analysis(ONE, buffer()));
  else OK(cusparseSpSM_bufferSize(MANY, &bytes)), OK(cusparseSpSM_analysis(MANY, buffer()));
  auto solves = [&] {
    Grid used = grid;
    for (int i = 0; i < n * n; i++)
      used.values[i] *= i / n == i % n ? (diagonal == CUSPARSE_DIAG_TYPE_UNIT ? 2.0 / used.values[i] : 2) : 2 * ((i % n < i / n) == (fill == CUSPARSE_FILL_MODE_LOWER));
    b.expected = (used.after(operation) * x).after(b_operation).values, b.upload();
    OK(cudaMemset(result, 0, n * sides * type.bytes()));
    OK(sides == 1 ? cusparseSpSV_solve(ONE) : cusparseSpSM_solve(MANY));
    return result.matches(16);
  };
  auto update = [&](void *values, bool is_diagonal) {
    OK(sides == 1 ? cusparseSpSV_updateMatrix(handle, one, values, cusparseSpSVUpdate_t(is_diagonal)) : cusparseSpSM_updateMatrix(handle, many, values, cusparseSpSMUpdate_t(is_diagonal)));
  };
  EXPECT(solves());
  if (sides == n) {
    about("a triangle in place, with operation %d on B", b_operation);
    OK(cusparseDnMatSetValues(x_matrix, b)), OK(cusparseSpSM_solve(MANY));
    b.expected = x.values, EXPECT(b.matches(16));
    OK(cusparseDnMatSetValues(x_matrix, result));
  }
  if (operation == N && format == CUSPARSE_FORMAT_CSR) {
    for (auto &value : grid.values) value *= -2;
    Array values(type, grid.list(3)), fives(type, Numbers(n, 5));
    update(values, false), EXPECT(solves());
    for (int i = 0; i < n; i++) grid(i, i) = 5;
    update(fives, true), EXPECT(solves());
  }
  OK(cusparseSpSV_destroyDescr(one) | cusparseSpSM_destroyDescr(many));
}

static void triangles() {
  const auto CSR = CUSPARSE_FORMAT_CSR;
  const auto LOWER = CUSPARSE_FILL_MODE_LOWER, UPPER = CUSPARSE_FILL_MODE_UPPER;
  const auto STORED = CUSPARSE_DIAG_TYPE_NON_UNIT;
  triangle(C32, random_grid(C32, 9, 9), CSR, LOWER, STORED, H, 1);
  triangle(F32, random_grid(F32, 9, 9), CUSPARSE_FORMAT_COO, UPPER, CUSPARSE_DIAG_TYPE_UNIT, T, 3, T);
  triangle(F32, random_grid(F32, 9, 9), CSR, UPPER, STORED, N, 19);
  for (auto b_operation : {N, T}) triangle(F32, random_grid(F32, 9, 9), CSR, LOWER, STORED, N, 9, b_operation);
  // Long rows, and then a level that needs several blocks between two that do not.
  triangle(F64, Grid{40, 40, Numbers(1600, 1)}, CSR, LOWER, STORED, N, 1);
  Grid arrow{530, 530, Numbers(530 * 530)};
  for (int i = 0; i < 530; i++) arrow(i, 0) = arrow(0, i) = 8, arrow(529, i) = i % 50 == 1;
  triangle(F32, arrow, CSR, LOWER, STORED, N, 1);
}
