// Sparse and dense matrices, on the device and as they should be.
#pragma once

// Most of the older calls are deprecated, and are tested too.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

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

static cusparseMatDescr_t general() {
  cusparseMatDescr_t made;
  OK(cusparseCreateMatDescr(&made));
  EXPECT(cusparseGetMatType(made) == CUSPARSE_MATRIX_TYPE_GENERAL);
  return made;
}
