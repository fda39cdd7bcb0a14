// A column-major operand with room to spare, and a reference product.
#pragma once

#include <cublas_v2.h>

#include "check.h"

constexpr auto N = CUBLAS_OP_N, T = CUBLAS_OP_T, H = CUBLAS_OP_C;

struct Matrix : Array {
  cublasOperation_t operation;
  int leading;
  int64_t stride;

  // The size is that after the operation.
  Matrix(const Type &type, int rows, int columns, cublasOperation_t operation = N, int batches = 1, int padding = 3)
      : Array(type, (size_t)((operation == N ? rows : columns) + padding) * (operation == N ? columns : rows) * batches),
        operation(operation), leading((operation == N ? rows : columns) + padding), stride(expected.size() / batches) {}

  Number &stored(int row, int column, int batch = 0) { return expected.at(batch * stride + column * leading + row); }

  Number operator()(int row, int column, int batch = 0) {
    return operation == N ? stored(row, column, batch) : operation == T ? stored(column, row, batch) : conj(stored(column, row, batch));
  }
};

template <class A, class B> Number sum_of_products(A &&a, B &&b, int row, int column, int k, int batch = 0) {
  Number sum = 0;
  for (int i = 0; i < k; i++) sum += a(row, i, batch) * b(i, column, batch);
  return sum;
}

template <class A, class B>
void multiply(int m, int n, int k, Number alpha, A &&a, B &&b, Number beta, Matrix &c, int batches = 1) {
  for (int batch = 0; batch < batches; batch++)
    for (int column = 0; column < n; column++)
      for (int row = 0; row < m; row++) {
        Number &result = c.stored(row, column, batch);
        result = alpha * sum_of_products(a, b, row, column, k, batch) + (beta == 0.0 ? 0 : beta * result);
      }
}

inline Number alpha_for(const Type &type) { return type.is_complex ? Number(0.5, -1) : type.error ? 1.5 : 2; }
inline Number beta_for(const Type &type) { return type.is_complex ? Number(-0.25, 0.5) : type.error ? -0.5 : 3; }
