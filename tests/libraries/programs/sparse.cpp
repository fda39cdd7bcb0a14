// cuSPARSE.

#include "sparse_descriptors.h"
#include "sparse_legacy.h"
#include "sparse_staged.h"

static void *prepared;
#define PREPARED(name, ...) \
  (OK(name##_bufferSize(handle, __VA_ARGS__, &bytes)), OK(name##_preprocess(handle, __VA_ARGS__, prepared = buffer())), OK(name(handle, __VA_ARGS__, prepared)))

static void multiply(const Type &type, cusparseFormat_t format, cusparseOperation_t operation, int base, const Type &index) {
  about("products in %s, format %d, operation %d", type.name, format, operation);
  Sparse a(type, random_grid(type, 23, 37), base, index);
  Grid left = a.grid.after(format == CUSPARSE_FORMAT_CSC ? T : N).after(operation);
  Array x(type, left.columns), y(type, left.rows), b(type, left.columns * 5), c(type, left.rows * 5);
  const Type &wide = type.part_bytes == 2 ? F32 : type;
  Scalar alpha(wide, 2), beta(wide, -0.5);
  auto for_vector = a.as(format), for_matrix = a.as(format);
  PREPARED(cusparseSpMV, operation, alpha, for_vector, vector(x), beta, vector(y), wide.code, CUSPARSE_SPMV_ALG_DEFAULT);
  PREPARED(cusparseSpMM, operation, N, alpha, for_matrix, matrix(b, left.columns, CUSPARSE_ORDER_COL), beta,
           matrix(c, left.rows, CUSPARSE_ORDER_COL), wide.code, CUSPARSE_SPMM_ALG_DEFAULT);
  Grid ax = left * Grid{left.columns, 1, x.expected}, ab = (left * Grid{5, left.columns, b.expected}.after(T)).after(T);
  for (int i = 0; i < left.rows; i++) y[i] = 2.0 * ax.values[i] - 0.5 * y[i];
  for (int i = 0; i < left.rows * 5; i++) c[i] = 2.0 * ab.values[i] - 0.5 * c[i];
  EXPECT(y.matches() && c.matches());
}

static void products() {
  multiply(F32, CUSPARSE_FORMAT_CSR, N, 0, I32);
  multiply(C64, CUSPARSE_FORMAT_CSR, H, 1, I64);
  multiply(F64, CUSPARSE_FORMAT_COO, N, 0, I32);
  multiply(F32, CUSPARSE_FORMAT_CSC, N, 0, I32);
  multiply(F16, CUSPARSE_FORMAT_COO, N, 0, I32);

  about("a sampled product, and a graph");
  Sparse c(F32, random_grid(F32, 9, 12));
  Array a(F32, 9 * 4), b(F32, 4 * 12), x(F32, 12), y(F32, 9);
  Scalar one(F32, 1);
  auto sampled = c.as(CUSPARSE_FORMAT_CSR);
  PREPARED(cusparseSDDMM, N, N, one, matrix(a, 9), matrix(b, 4), one, sampled, CUDA_R_32F, CUSPARSE_SDDMM_ALG_DEFAULT);
  Grid ab = Grid{9, 4, a.expected} * Grid{4, 12, b.expected};
  for (int i = 0; i < c.count; i++) {
    int row = c.rows[i].real(), column = c.columns[i].real();
    c.values[i] = c.grid(row, column) += ab(row, column);
  }
  EXPECT(c.matches());
  cudaStream_t stream = new_stream();
  OK(cusparseSetStream(handle, stream));
  bytes = 1 << 16;
  void *space = buffer();
  auto work = [&] { OK(cusparseSpMV(handle, N, one, c.as(CUSPARSE_FORMAT_CSR), vector(x), one, vector(y), CUDA_R_32F, CUSPARSE_SPMV_ALG_DEFAULT, space)); };
  OK(cudaGraphLaunch(capture(stream, y, work), stream));
  OK(cusparseSetStream(handle, nullptr));
  for (int i = 0; i < 9; i++) y[i] += (c.grid * Grid{12, 1, x.expected}).values[i];
  EXPECT(y.matches(16));
  RETURNS(CUSPARSE_STATUS_INVALID_VALUE,
          cusparseSpMV(handle, N, one, c.as(CUSPARSE_FORMAT_CSR), vector(y), one, vector(y), CUDA_R_32F, CUSPARSE_SPMV_ALG_DEFAULT, space));
}

static void conversions() {
  const int m = 13, n = 19;
  Sparse a(F64, random_grid(F64, m, n)), transpose(F64, a.grid.after(T)), from_one(F64, a.grid, 1);
  from_one.erase();
  OK(cusparseXcoo2csr(handle, from_one.rows, a.count, m, from_one.offsets, CUSPARSE_INDEX_BASE_ONE));
  OK(cudaMemset(from_one.rows, 0, 4 * a.count));
  OK(cusparseXcsr2coo(handle, from_one.offsets, a.count, m, from_one.rows, CUSPARSE_INDEX_BASE_ONE));
  EXPECT(from_one.offsets.matches() && from_one.rows.matches());

  Array dense(F64, m * n);
  BUFFERED(cusparseSparseToDense, a.as(CUSPARSE_FORMAT_CSR), matrix(dense, m), CUSPARSE_SPARSETODENSE_ALG_DEFAULT);
  dense.expected = a.grid.values;
  EXPECT(dense.matches(0));

  transpose.erase();
  BUFFERED(cusparseCsr2cscEx2, m, n, a.count, a.values, a.offsets, a.columns, transpose.values, transpose.offsets, transpose.columns,
           CUDA_R_64F, CUSPARSE_ACTION_NUMERIC, ZERO, CUSPARSE_CSR2CSC_ALG1);
  EXPECT(transpose.matches());

  // As CuPy sorts: the entries start in the transpose's order, and the values follow a permutation.
  Array rows(I32, transpose.columns.expected), columns(I32, transpose.rows.expected), order(I32, a.count), sorted(F64, a.count);
  cusparseSpVecDescr_t gathered;
  OK(cusparseCreateIdentityPermutation(handle, a.count, order));
  OK(cusparseXcoosort_bufferSizeExt(handle, m, n, a.count, rows, columns, &bytes));
  OK(cusparseXcoosortByRow(handle, m, n, a.count, rows, columns, order, buffer()));
  OK(cusparseCreateSpVec(&gathered, a.count, a.count, order, sorted, INT, ZERO, CUDA_R_64F));
  OK(cusparseGather(handle, vector(transpose.values), gathered));
  rows.expected = a.rows.expected, columns.expected = a.columns.expected, sorted.expected = a.values.expected;
  EXPECT(rows.matches() && columns.matches() && sorted.matches(0));

  order.expected.clear();
  for (int row = 0; row < m; row++) {
    int first = a.offsets[row].real(), end = a.offsets[row + 1].real();
    std::reverse(columns.expected.begin() + first, columns.expected.begin() + end);
    for (int i = end; i-- > first;) order.expected.push_back(i);
  }
  columns.upload();
  OK(cusparseCreateIdentityPermutation(handle, a.count, order));
  OK(cusparseXcsrsort_bufferSizeExt(handle, m, n, a.count, a.offsets, columns, &bytes));
  OK(cusparseXcsrsort(handle, m, n, a.count, general(), a.offsets, columns, order, buffer()));
  columns.expected = a.columns.expected;
  EXPECT(columns.matches() && order.matches());

  // The same arrays hold the transpose in CSC form.
  for (int i = 0; i < a.count; i++) columns[i] = a.columns[(int)order[i].real()];
  columns.upload();
  OK(cusparseCreateIdentityPermutation(handle, a.count, order));
  OK(cusparseXcscsort_bufferSizeExt(handle, n, m, a.count, a.offsets, columns, &bytes));
  OK(cusparseXcscsort(handle, n, m, a.count, general(), a.offsets, columns, order, buffer()));
  columns.expected = a.columns.expected;
  EXPECT(columns.matches() && order.matches());

  OK(cusparseXcoosort_bufferSizeExt(handle, m, n, a.count, rows, columns, &bytes));
  OK(cusparseXcoosortByColumn(handle, m, n, a.count, rows, columns, order, buffer()));
  rows.expected = transpose.columns.expected, columns.expected = transpose.rows.expected;
  EXPECT(rows.matches() && columns.matches());

  about("a sparse vector into a dense one");
  Array places(I32, {4, 1}), values(F64, 2), y(F64, 6);
  OK(cusparseCreateSpVec(&gathered, 6, 2, places, values, INT, ZERO, CUDA_R_64F));
  OK(cusparseScatter(handle, gathered, vector(y)));
  y[4] = values[0], y[1] = values[1];
  EXPECT(y.matches(0));
  OK(cusparseAxpby(handle, Scalar(F64, 2), gathered, Scalar(F64, 0.5), vector(y)));
  for (int i = 0; i < 6; i++) y[i] *= i == 4 || i == 1 ? 2.5 : 0.5;
  EXPECT(y.matches());
}

// The generic calls that have no kernel of ours.
static void staged() {
  const int n = 14;
  const auto CSR = CUSPARSE_FORMAT_CSR;
  Scalar one(F64, 1), zero(F64, 0);
  Sparse a(F64, random_grid(F64, n, n)), b(F64, random_grid(F64, n, n));
  int64_t rows, columns, count;
  cusparseSpMatDescr_t c;

  about("a product of sparse matrices");
  Sparse product(F64, a.grid * b.grid);
  product.erase();
  cusparseSpGEMMDescr_t work;
  OK(cusparseSpGEMM_createDescr(&work));
  OK(cusparseCreateCsr(&c, n, n, 0, product.offsets, nullptr, nullptr, INT, INT, ZERO, CUDA_R_64F));
#define GEMM handle, N, N, one, a.as(CSR), b.as(CSR), zero, c, CUDA_R_64F, CUSPARSE_SPGEMM_ALG3, work
  size_t later_bytes = 0;
  OK(cusparseSpGEMM_workEstimation(GEMM, &bytes, nullptr)), OK(cusparseSpGEMM_workEstimation(GEMM, &bytes, buffer()));
  OK(cusparseSpGEMM_estimateMemory(GEMM, 0.5, &bytes, nullptr, nullptr)), OK(cusparseSpGEMM_estimateMemory(GEMM, 0.5, &bytes, buffer(), &later_bytes));
  bytes = later_bytes;
  OK(cusparseSpGEMM_compute(GEMM, &bytes, buffer()));
  OK(cusparseSpMatGetSize(c, &rows, &columns, &count));
  if (EXPECT(count == product.count)) OK(cusparseCsrSetPointers(c, product.offsets, product.columns, product.values)), OK(cusparseSpGEMM_copy(GEMM));
  EXPECT(product.matches());

  int entries = 0;
  void *space;

  about("from dense");
  Array dense(F64, a.grid.values);
  a.erase();
  OK(cusparseCreateCsr(&c, n, n, 0, a.offsets, nullptr, nullptr, INT, INT, ZERO, CUDA_R_64F));
#define DENSE handle, matrix(dense, n), c, CUSPARSE_DENSETOSPARSE_ALG_DEFAULT
  OK(cusparseDenseToSparse_bufferSize(DENSE, &bytes));
  OK(cusparseDenseToSparse_analysis(DENSE, space = buffer()));
  OK(cusparseSpMatGetSize(c, &rows, &columns, &count));
  OK(cusparseCsrSetPointers(c, a.offsets, a.columns, a.values));
  OK(cusparseDenseToSparse_convert(DENSE, space));
  EXPECT(count == a.count && a.matches());

  // A band has no fill, so its incomplete factors are exact, and two solves undo it.
  about("factors and solves");
  Grid band{n, n, Numbers(n * n)};
  for (int i = 0; i < n * n; i++) band.values[i] = i / n == i % n ? 4 : abs(i / n - i % n) == 1 ? 0.5 + i / n / 16.0 : 0;
  Sparse factors(F64, band);
  Array x(F64, n), y(F64, n), right(F64, (band * Grid{n, 1, x.expected}).values);
  OK(cudaMemset(x, 0, 8 * n));
  csrilu02Info_t info;
  OK(cusparseCreateCsrilu02Info(&info));
#define ILU handle, n, factors.count, general(), factors.values, factors.offsets, factors.columns, info
  OK(cusparseDcsrilu02_bufferSize(ILU, &entries));
  bytes = entries;
  OK(cusparseDcsrilu02_analysis(ILU, CUSPARSE_SOLVE_POLICY_USE_LEVEL, space = buffer()));
  OK(cusparseDcsrilu02(ILU, CUSPARSE_SOLVE_POLICY_USE_LEVEL, space));
  OK(cusparseXcsrilu02_zeroPivot(handle, info, &entries));
  auto lower = factors.as(CSR), upper = factors.as(CSR);
  int yes = 1;
  OK(cusparseSpMatSetAttribute(lower, CUSPARSE_SPMAT_DIAG_TYPE, &yes, 4));
  OK(cusparseSpMatSetAttribute(upper, CUSPARSE_SPMAT_FILL_MODE, &yes, 4));
  cusparseSpSVDescr_t first;
  cusparseSpSMDescr_t second;
  OK(cusparseSpSV_createDescr(&first) | cusparseSpSM_createDescr(&second));
#define LOWER handle, N, one, lower, vector(right), vector(y), CUDA_R_64F, CUSPARSE_SPSV_ALG_DEFAULT, first
#define UPPER handle, N, N, one, upper, matrix(y, n, CUSPARSE_ORDER_COL), matrix(x, n, CUSPARSE_ORDER_COL), CUDA_R_64F, CUSPARSE_SPSM_ALG_DEFAULT, second
  OK(cusparseSpSV_bufferSize(LOWER, &bytes)), OK(cusparseSpSV_analysis(LOWER, buffer())), OK(cusparseSpSV_solve(LOWER));
  OK(cusparseSpSM_bufferSize(UPPER, &bytes)), OK(cusparseSpSM_analysis(UPPER, buffer())), OK(cusparseSpSM_solve(UPPER));
  EXPECT(entries == -1 && x.matches(16));
  OK(cusparseSpGEMM_destroyDescr(work) | cusparseSpSV_destroyDescr(first) | cusparseSpSM_destroyDescr(second));
}

int main(int count, char **arguments) {
  OK(cusparseCreate(&handle));
  return run(count, arguments, {PART(products), PART(conversions), PART(descriptors), PART(staged), PART(sparse_products), PART(from_dense), PART(triangles), PART(banded),
                                PART(sums_and_pruning), PART(other_patterns), PART(factors), PART(tridiagonal), PART(blocks)}) | cusparseDestroy(handle);
}
