// The older calls, which have a form for each type.

#include "sparse_matrices.h"

// These call the form for the variable `type`.
#define REAL(name, ...) OK(type.code == CUDA_R_32F ? cusparseS##name(handle, __VA_ARGS__) : cusparseD##name(handle, __VA_ARGS__))
#define CALL(name, ...) \
  (type.is_complex ? OK(type.code == CUDA_C_32F ? cusparseC##name(handle, __VA_ARGS__) : cusparseZ##name(handle, __VA_ARGS__)) : REAL(name, __VA_ARGS__))
#define CSR(a) general(), a.values, a.offsets, a.columns
#define PATTERN(a) general(), a.offsets, a.columns

static void for_each_type(const char *family, void (*check)(const Type &)) {
  for (const Type &type : {F32, F64, C32, C64}) about("%s in %s", family, type.name), check(type);
}

// A number that is passed by value, in any of the four types.
struct Limit {
  double value;
  operator float() const { return value; }
  operator double() const { return value; }
  operator cuComplex() const { return {(float)value, 0}; }
  operator cuDoubleComplex() const { return {value, 0}; }
};

// For the calls that give a size as an int.
static int narrow_bytes;

static void *narrow_buffer() {
  bytes = narrow_bytes;
  return buffer();
}

static void sums_and_pruning_of(const Type &type) {
  const int m = 6, n = 7;
  Sparse a(type, random_grid(type, m, n)), b(type, random_grid(type, m, n));
  Grid total = a.grid;
  for (int i = 0; i < m * n; i++) total.values[i] += 2.0 * b.grid.values[i];
  Sparse sum(type, total);
  sum.erase();
  Scalar one(type, 1), two(type, 2);
  int entries = 0;
#define SUM m, n, one, general(), a.count, a.values, a.offsets, a.columns, two, general(), b.count, b.values, b.offsets, b.columns, CSR(sum)
  CALL(csrgeam2_bufferSizeExt, SUM, &bytes);
  void *space = buffer();
  OK(cusparseXcsrgeam2Nnz(handle, m, n, general(), a.count, a.offsets, a.columns, general(), b.count, b.offsets, b.columns, general(), sum.offsets, &entries, space));
  CALL(csrgeam2, SUM, space);
  EXPECT(entries == sum.count && sum.matches());

  Array dense(type, total.after(T).values), counts(I32, m);
  CALL(nnz, CUSPARSE_DIRECTION_ROW, m, n, general(), dense, m, counts, &entries);
  for (int row = 0; row < m; row++) counts[row] = sum.offsets[row + 1] - sum.offsets[row];
  EXPECT(entries == sum.count && counts.matches());

  // Entries of A alone are below 2.5, and those with a part from B are not.
  const double limit = 2.49;
  for (auto &value : total.values) value = abs(value) > limit ? value : 0;
  Sparse large(type, total);
  auto expect_large = [&] { EXPECT(entries == large.count && large.count < sum.count && large.matches()), large.erase(), entries = 0; };
  large.erase();
  CALL(nnz_compress, m, general(), sum.values, sum.offsets, counts, &entries, Limit{limit});
  CALL(csr2csr_compress, m, n, general(), sum.values, sum.columns, sum.offsets, sum.count, counts, large.values, large.columns, large.offsets, Limit{limit});
  expect_large();
  if (type.is_complex) return;

  Scalar threshold(type, limit);
  REAL(pruneDense2csr_bufferSizeExt, m, n, dense, m, threshold, CSR(large), &bytes);
  REAL(pruneDense2csrNnz, m, n, dense, m, threshold, general(), large.offsets, &entries, space = buffer());
  REAL(pruneDense2csr, m, n, dense, m, threshold, CSR(large), space);
  expect_large();
  REAL(pruneCsr2csr_bufferSizeExt, m, n, sum.count, CSR(sum), threshold, CSR(large), &bytes);
  REAL(pruneCsr2csrNnz, m, n, sum.count, CSR(sum), threshold, general(), large.offsets, &entries, space = buffer());
  REAL(pruneCsr2csr, m, n, sum.count, CSR(sum), threshold, CSR(large), space);
  expect_large();
}

static void sums_and_pruning() { for_each_type("sums and pruning", sums_and_pruning_of); }

// A Hermitian band with a strong diagonal.
static Grid band(const Type &type, int n) {
  Grid grid{n, n, Numbers(n * n)};
  for (int i = 0; i < n; i++) {
    grid(i, i) = 4;
    if (i) grid(i - 1, i) = conj(grid(i, i - 1) = random_number(type) / 2.0 + 1.0);
  }
  return grid;
}

// A band has no fill, so its incomplete factors are the exact ones.
static void factors_of(const Type &type) {
  const int n = 6;
  const auto policy = CUSPARSE_SOLVE_POLICY_USE_LEVEL;
  Grid exact = band(type, n);
  Sparse lu(type, exact), cholesky(type, exact);
  int pivot = 0;
  csrilu02Info_t of_lu;
  csric02Info_t of_cholesky;
  OK(cusparseCreateCsrilu02Info(&of_lu) | cusparseCreateCsric02Info(&of_cholesky));
#define FACTOR(name, matrix, info)                                                \
  CALL(name##_bufferSize, n, matrix.count, CSR(matrix), info, &narrow_bytes);     \
  space = narrow_buffer();                                                        \
  CALL(name##_analysis, n, matrix.count, CSR(matrix), info, policy, space);       \
  CALL(name, n, matrix.count, CSR(matrix), info, policy, space);                  \
  OK(cusparseX##name##_zeroPivot(handle, info, &pivot)), EXPECT(pivot == -1);
  void *space;
  CALL(csrilu02_numericBoost, of_lu, 0, Scalar(F64, 100), Scalar(type, 7));
  FACTOR(csrilu02, lu, of_lu);
  FACTOR(csric02, cholesky, of_cholesky);

  Grid lower = exact;
  for (int i = 0; i < n; i++) {
    if (i) exact(i, i - 1) /= exact(i - 1, i - 1), exact(i, i) -= exact(i, i - 1) * exact(i - 1, i);
    if (i) lower(i, i - 1) /= lower(i - 1, i - 1);
    lower(i, i) = sqrt(exact(i, i).real());
  }
  lu.values.expected = exact.list(3), cholesky.values.expected = lower.list(3);
  EXPECT(lu.matches() && cholesky.matches());

  lu.values.fill(1);
  CALL(csrilu02, n, lu.count, CSR(lu), of_lu, policy, space = narrow_buffer());
  RETURNS(CUSPARSE_STATUS_ZERO_PIVOT, cusparseXcsrilu02_zeroPivot(handle, of_lu, &pivot));
  EXPECT(pivot == 1);

  // The second pivot is 0 and becomes 2. The third then equals the tolerance, and stays. The fourth is -1.
  lu.values.fill(1);
  CALL(csrilu02_numericBoost, of_lu, 1, Scalar(F64, 0.5), Scalar(type, 2));
  CALL(csrilu02, n, lu.count, CSR(lu), of_lu, policy, space = narrow_buffer());
  OK(cusparseXcsrilu02_zeroPivot(handle, of_lu, &pivot)), EXPECT(pivot == -1);
  lu.values.expected = {1, 1, 1, 2, 1, 0.5, 0.5, 1, 2, -1, 1, -1, 2, 1, 0.5, 0.5};
  EXPECT(lu.matches());
  OK(cusparseDestroyCsrilu02Info(of_lu) | cusparseDestroyCsric02Info(of_cholesky));
}

// Here fill is dropped. What defines the factors is that their product agrees with the matrix at its entries.
static void factors_with_fill(const Type &type) {
  const int n = 12;
  const auto policy = CUSPARSE_SOLVE_POLICY_NO_LEVEL;
  Grid grid = random_grid(type, n, n);
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++) grid(i, j) = i == j ? 16 : conj(grid(j, i));
  Sparse lu(type, grid, 1), cholesky(type, grid, 1);
  csrilu02Info_t of_lu;
  csric02Info_t of_cholesky;
  void *space;
  int pivot = 0;
  OK(cusparseCreateCsrilu02Info(&of_lu) | cusparseCreateCsric02Info(&of_cholesky));
  auto general = [] {
    auto made = ::general();
    return OK(cusparseSetMatIndexBase(made, CUSPARSE_INDEX_BASE_ONE)), made;
  };
  FACTOR(csrilu02, lu, of_lu);
  FACTOR(csric02, cholesky, of_cholesky);
  Grid lower{n, n, Numbers(n * n)}, upper = lower, root = lower;
  const Numbers both = lu.values.download(), roots = cholesky.values.download();
  for (int entry = 0; entry < lu.count; entry++) {
    const int i = lu.rows[entry].real() - 1, j = lu.columns[entry].real() - 1;
    (j < i ? lower : upper)(i, j) = both[entry], lower(i, i) = 1, root(i, j) = j <= i ? roots[entry] : 0;
  }
  for (Grid product : {lower * upper, root * root.after(H)}) {
    double error = 0, fill = 0;
    for (int i = 0; i < n * n; i++) (grid.values[i] != 0.0 ? error : fill) += abs(product.values[i] - grid.values[i]);
    EXPECT(error < 400 * type.error && fill > 0.1);
  }

  // The second row has nothing on the diagonal.
  Sparse gap(type, Grid{3, 3, {1, 0, 0, 1, 0, 1, 0, 0, 1}}, 1);
  CALL(csrilu02_bufferSize, 3, gap.count, CSR(gap), of_lu, &narrow_bytes);
  CALL(csrilu02_analysis, 3, gap.count, CSR(gap), of_lu, policy, narrow_buffer());
  RETURNS(CUSPARSE_STATUS_ZERO_PIVOT, cusparseXcsrilu02_zeroPivot(handle, of_lu, &pivot));
  EXPECT(pivot == 2);
  OK(cusparseDestroyCsrilu02Info(of_lu) | cusparseDestroyCsric02Info(of_cholesky));
}

static void factors() { for_each_type("incomplete factors", factors_of), about("incomplete factors with fill"), factors_with_fill(C64); }

static void tridiagonal_of(const Type &type) {
  const int n = 8;
  Grid a = band(type, n), x{n, 1, Array::random_numbers(type, n)};
  Numbers diagonals[3];
  for (int i = 0; i < n; i++)
    for (int j = i - 1; j <= i + 1; j++) diagonals[j - i + 1].push_back(j >= 0 && j < n ? a(i, j) : 0);
  Array below(type, diagonals[0]), middle(type, diagonals[1]), above(type, diagonals[2]), b(type, n);
#define SOLVE(name, ...)                                    \
  b.expected = (a * x).values, b.upload();                  \
  CALL(name##_bufferSizeExt, __VA_ARGS__, &bytes);          \
  CALL(name, __VA_ARGS__, buffer());                        \
  b.expected = x.values, EXPECT(b.matches(16));
  SOLVE(gtsv2, n, 1, below, middle, above, b, n);
  SOLVE(gtsv2_nopivot, n, 1, below, middle, above, b, n);
  SOLVE(gtsv2StridedBatch, n, below, middle, above, b, 1, n);
  // Two systems, and then two right sides, each of half the size.
  below[n / 2] = above[n / 2 - 1] = a(n / 2, n / 2 - 1) = a(n / 2 - 1, n / 2) = 0, below.upload(), above.upload();
  SOLVE(gtsv2StridedBatch, n / 2, below, middle, above, b, 2, n / 2);
  for (int i = 0; i < n * n / 4; i++) a(n / 2 + i / (n / 2), n / 2 + i % (n / 2)) = a(i / (n / 2), i % (n / 2));
  SOLVE(gtsv2, n / 2, 2, below, middle, above, b, n / 2);

  Array dense(type, a.after(T).values), places(I32, {1, 6}), values(type, 2), y(type, n);
  CALL(gemvi_bufferSize, N, n, n, 2, &narrow_bytes);
  CALL(gemvi, N, n, n, Scalar(type, 2), dense, n, 2, values, places, Scalar(type, -0.5), y, ZERO, narrow_buffer());
  for (int i = 0; i < n; i++) y[i] = 2.0 * (a(i, 1) * values[0] + a(i, 6) * values[1]) - 0.5 * y[i];
  EXPECT(y.matches());
}

static void tridiagonal() { for_each_type("tridiagonal systems and gemvi", tridiagonal_of); }

// The diagonal is partly 0, so these need pivoting. Their elements outside the matrix are 0.
static void banded_of(const Type &type) {
  const int n = 6, systems = 3;
  for (int reach : {1, 2}) {
    Numbers lists[5], solutions = Array::random_numbers(type, n * systems), sides(n * systems);
    for (int at = 0; at < n * systems; at++)
      for (int step = -2; step <= 2; step++) {
        const int row = at / systems, partner = row % 2 ? -1 : 1;
        const bool exists = abs(step) <= reach && row + step >= 0 && row + step < n && (step != 0 || row % 3);
        lists[step + 2].push_back(exists ? random_number(type) / 2.0 + 4.0 * (step == partner) : 0);
        if (exists) sides[at] += lists[step + 2].back() * solutions[at + step * systems];
      }
    Array d[] = {{type, lists[0]}, {type, lists[1]}, {type, lists[2]}, {type, lists[3]}, {type, lists[4]}}, b(type, sides);
    if (reach == 1) {
      CALL(gtsvInterleavedBatch_bufferSizeExt, 1, n, d[1], d[2], d[3], b, systems, &bytes);
      CALL(gtsvInterleavedBatch, 1, n, d[1], d[2], d[3], b, systems, buffer());
    } else {
      CALL(gpsvInterleavedBatch_bufferSizeExt, 0, n, d[0], d[1], d[2], d[3], d[4], b, systems, &bytes);
      CALL(gpsvInterleavedBatch, 0, n, d[0], d[1], d[2], d[3], d[4], b, systems, buffer());
    }
    b.expected = solutions, EXPECT(b.matches(16));
  }
}

static void banded() { for_each_type("interleaved systems", banded_of); }

// A matrix in blocks, each stored by rows. The pattern is that of the blocks that are not all zeros.
struct Blocks : Sparse {
  static Grid pattern(Grid grid, int height, int width) {
    Grid blocks{grid.rows / height, grid.columns / width, Numbers(grid.values.size() / height / width)};
    for (size_t i = 0; i < grid.values.size(); i++)
      if (grid.values[i] != 0.0) blocks(i / grid.columns / height, i % grid.columns / width) = 1;
    return blocks;
  }

  Array values;

  Blocks(const Type &type, Grid whole, int height, int width) : Sparse(type, pattern(whole, height, width)), values(type, count * height * width) {
    for (int i = 0; i < count * height * width; i++) {
      int block = i / (height * width);
      values[i] = whole(rows[block].real() * height + i / width % height, columns[block].real() * width + i % width);
    }
    values.upload();
  }

  void erase() { Sparse::erase(), OK(cudaMemset(values, 0, values.expected.size() * values.type.bytes())); }

  bool matches() { return offsets.matches() && columns.matches() && values.matches(); }
};

static void blocks_of(const Type &type) {
  const int m = 6, n = 12;
  const auto ROW = CUSPARSE_DIRECTION_ROW;
  // Whole blocks of 2 by 6 are empty or full, so that no conversion stores a zero but that to 3 by 2.
  Grid grid{m, n, Array::random_numbers(type, m * n)};
  for (int i = 0; i < m * n; i++) grid.values[i] = (i / n / 2 + i % n / 6) % 2 ? 0 : grid.values[i] + 2.0;
  Sparse a(type, grid);
  Blocks square(type, grid, 2, 2), wide(type, grid, 2, 3), tall(type, grid, 3, 2);
  int entries = 0;

  square.erase();
  OK(cusparseXcsr2bsrNnz(handle, ROW, m, n, PATTERN(a), 2, general(), square.offsets, &entries));
  CALL(csr2bsr, ROW, m, n, CSR(a), 2, CSR(square));
  EXPECT(entries == square.count && square.matches());
  a.erase();
  CALL(bsr2csr, ROW, m / 2, n / 2, CSR(square), 2, CSR(a));
  EXPECT(a.matches());

  wide.erase();
  CALL(csr2gebsr_bufferSize, ROW, m, n, CSR(a), 2, 3, &narrow_bytes);
  void *space = narrow_buffer();
  OK(cusparseXcsr2gebsrNnz(handle, ROW, m, n, PATTERN(a), general(), wide.offsets, 2, 3, &entries, space));
  CALL(csr2gebsr, ROW, m, n, CSR(a), CSR(wide), 2, 3, space);
  EXPECT(entries == wide.count && wide.matches());
  a.erase();
  CALL(gebsr2csr, ROW, m / 2, n / 3, CSR(wide), 2, 3, CSR(a));
  EXPECT(a.matches());

  tall.erase();
  CALL(gebsr2gebsr_bufferSize, ROW, m / 2, n / 3, wide.count, CSR(wide), 2, 3, 3, 2, &narrow_bytes);
  OK(cusparseXgebsr2gebsrNnz(handle, ROW, m / 2, n / 3, wide.count, PATTERN(wide), 2, 3, general(), tall.offsets, 3, 2, &entries, space = narrow_buffer()));
  CALL(gebsr2gebsr, ROW, m / 2, n / 3, wide.count, CSR(wide), 2, 3, CSR(tall), 3, 2, space);
  EXPECT(entries == tall.count && tall.matches());

  // The blocks move to the order of the columns, and each stays as it is.
  Blocks by_columns(type, grid.after(T), 3, 2);
  by_columns.erase();
  for (int i = 0; i < wide.count * 6; i++)
    by_columns.values[i] = grid(by_columns.columns[i / 6].real() * 2 + i % 6 / 3, by_columns.rows[i / 6].real() * 3 + i % 3);
#define WIDE m / 2, n / 3, wide.count, wide.values, wide.offsets, wide.columns, 2, 3
  CALL(gebsr2gebsc_bufferSize, WIDE, &narrow_bytes);
  CALL(gebsr2gebsc, WIDE, by_columns.values, by_columns.columns, by_columns.offsets, CUSPARSE_ACTION_NUMERIC, ZERO, narrow_buffer());
  EXPECT(by_columns.matches());

  Array b(type, n * 2), c(type, m * 2), mask(I32, {0, 2});
  Scalar two(type, 2), half(type, 0.5);
  Grid ab = (grid * Grid{2, n, b.expected}.after(T)).after(T);
  CALL(bsrmm, ROW, N, N, m / 2, 2, n / 2, square.count, two, CSR(square), 2, b, n, half, c, m);
  for (int i = 0; i < 2 * m; i++) c[i] = 2.0 * ab.values[i] + 0.5 * c[i];
  EXPECT(c.matches());
  CALL(bsrxmv, ROW, N, 2, m / 2, n / 2, square.count, two, general(), square.values, mask, square.offsets, (int *)square.offsets.at(1), square.columns, 2, b, half, c);
  for (int i : {0, 1, 4, 5}) c[i] = 2.0 * ab.values[i] + 0.5 * c[i];
  EXPECT(c.matches());
}

static void blocks() { for_each_type("blocks", blocks_of); }
