// cuSPARSE.

#include <cusparse.h>

#include "check.h"

static cusparseHandle_t handle;
constexpr auto N = CUSPARSE_OPERATION_NON_TRANSPOSE, T = CUSPARSE_OPERATION_TRANSPOSE, H = CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE;
constexpr auto INT = CUSPARSE_INDEX_32I;
constexpr auto ZERO = CUSPARSE_INDEX_BASE_ZERO;

// A matrix by rows, whose zeros are not stored.
struct Grid {
  int rows, columns;
  Numbers values;

  Number &operator()(int row, int column) { return values.at(row * columns + column); }

  Grid after(cusparseOperation_t operation) {
    if (operation == N) return *this;
    Grid other{columns, rows, values};
    for (int i = 0; i < rows * columns; i++) other(i % columns, i / columns) = operation == H ? conj(values[i]) : values[i];
    return other;
  }

  Grid operator*(Grid b) {
    Grid c{rows, b.columns, Numbers(rows * b.columns)};
    for (int i = 0; i < rows * columns; i++)
      for (int j = 0; j < b.columns; j++) c(i / columns, j) += values[i] * b(i % columns, j);
    return c;
  }

  // The offsets of the rows, then each entry's row, column and value.
  Numbers list(int which, int base = 0) {
    Numbers lists[4] = {{1.0 * base}};
    for (int i = 0; i < rows * columns; i++) {
      if (values[i] != 0.0) lists[1].push_back(i / columns + base), lists[2].push_back(i % columns + base), lists[3].push_back(values[i]);
      if ((i + 1) % columns == 0) lists[0].push_back(lists[1].size() + base);
    }
    return lists[which];
  }
};

// Row 2 is empty. Entries are positive, so that sums of them do not cancel.
static Grid random_grid(const Type &type, int rows, int columns) {
  Grid grid{rows, columns, Array::random_numbers(type, rows * columns)};
  for (int i = 0; i < rows * columns; i++)
    grid.values[i] = random_number(F32).real() < 0.5 || i / columns == 2 ? 0 : grid.values[i] + 1.25;
  return grid;
}

struct Sparse {
  Grid grid;
  Array offsets, rows, columns, values;
  int count, base;

  Sparse(const Type &type, Grid grid, int base = 0, const Type &index = I32)
      : grid(grid), offsets(index, grid.list(0, base)), rows(index, grid.list(1, base)), columns(index, grid.list(2, base)),
        values(type, grid.list(3)), count(values.expected.size()), base(base) {}

  // As CSC, it is the grid's transpose.
  cusparseSpMatDescr_t as(cusparseFormat_t format) {
    cusparseSpMatDescr_t made;
    auto index = rows.type.part_bytes == 4 ? INT : CUSPARSE_INDEX_64I;
    auto first = (cusparseIndexBase_t)base;
    auto type = values.type.code;
    OK(format == CUSPARSE_FORMAT_COO   ? cusparseCreateCoo(&made, grid.rows, grid.columns, count, rows, columns, values, index, first, type)
       : format == CUSPARSE_FORMAT_CSR ? cusparseCreateCsr(&made, grid.rows, grid.columns, count, offsets, columns, values, index, index, first, type)
                                       : cusparseCreateCsc(&made, grid.columns, grid.rows, count, offsets, columns, values, index, index, first, type));
    return made;
  }

  // Spoils the device's copy, for a call to write it again.
  void erase() {
    for (Array *array : {&offsets, &columns, &values}) OK(cudaMemset(*array, 0, array->expected.size() * array->type.bytes()));
  }

  bool matches() { return offsets.matches() && columns.matches() && values.matches(); }
};

static cusparseDnVecDescr_t vector(Array &array) {
  cusparseDnVecDescr_t made;
  OK(cusparseCreateDnVec(&made, array.expected.size(), array, array.type.code));
  return made;
}

static cusparseDnMatDescr_t matrix(Array &array, int rows, cusparseOrder_t order = CUSPARSE_ORDER_ROW) {
  cusparseDnMatDescr_t made;
  int columns = array.expected.size() / rows;
  OK(cusparseCreateDnMat(&made, rows, columns, order == CUSPARSE_ORDER_ROW ? columns : rows, array, array.type.code, order));
  return made;
}

static size_t bytes;

static void *buffer() {
  void *made;
  OK(cudaMalloc(&made, bytes + 1));
  return made;
}

#define BUFFERED(name, ...) (OK(name##_bufferSize(handle, __VA_ARGS__, &bytes)), OK(name(handle, __VA_ARGS__, buffer())))

static void multiply(const Type &type, cusparseFormat_t format, cusparseOperation_t operation, int base, const Type &index) {
  about("products in %s, format %d, operation %d", type.name, format, operation);
  Sparse a(type, random_grid(type, 23, 37), base, index);
  Grid left = a.grid.after(format == CUSPARSE_FORMAT_CSC ? T : N).after(operation);
  Array x(type, left.columns), y(type, left.rows), b(type, left.columns * 5), c(type, left.rows * 5);
  Scalar alpha(type, 2), beta(type, -0.5);
  BUFFERED(cusparseSpMV, operation, alpha, a.as(format), vector(x), beta, vector(y), type.code, CUSPARSE_SPMV_ALG_DEFAULT);
  BUFFERED(cusparseSpMM, operation, N, alpha, a.as(format), matrix(b, left.columns, CUSPARSE_ORDER_COL), beta,
           matrix(c, left.rows, CUSPARSE_ORDER_COL), type.code, CUSPARSE_SPMM_ALG_DEFAULT);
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

  about("a sampled product, and a graph");
  Sparse c(F32, random_grid(F32, 9, 12));
  Array a(F32, 9 * 4), b(F32, 4 * 12), x(F32, 12), y(F32, 9);
  Scalar one(F32, 1);
  BUFFERED(cusparseSDDMM, N, N, one, matrix(a, 9), matrix(b, 4), one, c.as(CUSPARSE_FORMAT_CSR), CUDA_R_32F, CUSPARSE_SDDMM_ALG_DEFAULT);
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

static cusparseMatDescr_t general() {
  cusparseMatDescr_t made;
  OK(cusparseCreateMatDescr(&made));
  EXPECT(cusparseGetMatType(made) == CUSPARSE_MATRIX_TYPE_GENERAL);
  return made;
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
}

// Calls that have no kernel of ours.
static void rocm_only() {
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
#define GEMM handle, N, N, one, a.as(CSR), b.as(CSR), zero, c, CUDA_R_64F, CUSPARSE_SPGEMM_DEFAULT, work
  for (auto stage : {cusparseSpGEMM_workEstimation, cusparseSpGEMM_compute}) OK(stage(GEMM, &bytes, nullptr)), OK(stage(GEMM, &bytes, buffer()));
  OK(cusparseSpMatGetSize(c, &rows, &columns, &count));
  if (EXPECT(count == product.count)) OK(cusparseCsrSetPointers(c, product.offsets, product.columns, product.values)), OK(cusparseSpGEMM_copy(GEMM));
  EXPECT(product.matches());

  about("a sum");
  Grid total = a.grid;
  for (int i = 0; i < n * n; i++) total.values[i] += b.grid.values[i];
  Sparse sum(F64, total);
  sum.erase();
  int entries = 0;
#define SUM handle, n, n, one, general(), a.count, a.values, a.offsets, a.columns, one, general(), b.count, b.values, b.offsets, b.columns, general(), sum.values, sum.offsets, sum.columns
  OK(cusparseDcsrgeam2_bufferSizeExt(SUM, &bytes));
  void *space = buffer();
  OK(cusparseXcsrgeam2Nnz(handle, n, n, general(), a.count, a.offsets, a.columns, general(), b.count, b.offsets, b.columns, general(), sum.offsets, &entries, space));
  OK(cusparseDcsrgeam2(SUM, space));
  EXPECT(entries == sum.count && sum.matches());

  about("dropping small entries");
  for (auto &value : total.values) value = abs(value) > 1.5 ? value : 0;
  Sparse large(F64, total);
  Array counts(I32, n);
  large.erase();
  OK(cusparseDnnz_compress(handle, n, general(), sum.values, sum.offsets, counts, &entries, 1.5));
  OK(cusparseDcsr2csr_compress(handle, n, n, general(), sum.values, sum.columns, sum.offsets, sum.count, counts, large.values, large.columns, large.offsets, 1.5));
  EXPECT(entries == large.count && large.matches());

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
}

int main(int count, char **arguments) {
  OK(cusparseCreate(&handle));
  return run(count, arguments, {{"products", products}, {"conversions", conversions}, {"rocm_only", rocm_only}}) | cusparseDestroy(handle);
}
