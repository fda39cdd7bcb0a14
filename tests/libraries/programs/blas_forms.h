// Calling each form of a cuBLAS function: for the four types, and with 32-bit or 64-bit sizes.
#pragma once

#include "blas.h"

static cublasHandle_t handle;
static bool wide;

constexpr auto LOWER = CUBLAS_FILL_MODE_LOWER, UPPER = CUBLAS_FILL_MODE_UPPER;
constexpr auto LEFT = CUBLAS_SIDE_LEFT, RIGHT = CUBLAS_SIDE_RIGHT;
constexpr auto NON_UNIT = CUBLAS_DIAG_NON_UNIT;

#define NARROW(name, ...) cublas##name(handle, __VA_ARGS__)
#define SIZED(name, ...) (wide ? cublas##name##_64(handle, __VA_ARGS__) : cublas##name(handle, __VA_ARGS__))
#define PICK(how, s, d, c, z, ...) \
  OK(type.code == CUDA_R_32F ? how(s, __VA_ARGS__) : type.code == CUDA_R_64F ? how(d, __VA_ARGS__) \
     : type.code == CUDA_C_32F ? how(c, __VA_ARGS__) : how(z, __VA_ARGS__))

// These call the form for the variable `type`, and all but the last the one for `wide`.
#define TYPED(s, d, c, z, ...) PICK(SIZED, s, d, c, z, __VA_ARGS__)
#define CALL(name, ...) TYPED(S##name, D##name, C##name, Z##name, __VA_ARGS__)
#define HERMITIAN(real, complex, ...) TYPED(S##real, D##real, C##complex, Z##complex, __VA_ARGS__)
#define CALL_NARROW(name, ...) PICK(NARROW, S##name, D##name, C##name, Z##name, __VA_ARGS__)

// A matrix's address and leading dimension.
#define MATRIX(a) a, a.leading

template <class Check> void for_each_width(Check check) {
  for (bool value : {true, false}) wide = value, check();
}

static void for_each_form(const char *family, void (*check)(const Type &)) {
  for (const Type &type : {F32, F64, C32, C64})
    for_each_width([&] { about("%s in %s, wide %d", family, type.name, wide), check(type); });
}

static const Type &real(const Type &type) { return type.part_bytes == 4 ? F32 : F64; }

// The addresses of a batch's matrices, on the device.
struct Listed : Array {
  Listed(const Matrix &matrix, int count) : Array(I64, matrix.addresses(count, matrix.stride)) {}
};

// The whole of a matrix of which one triangle is stored.
static auto mirrored(Matrix &a, cublasFillMode_t fill, bool hermitian) {
  return [&a, fill, hermitian](int row, int column, int) -> Number {
    if (row == column && hermitian) return a(row, row).real();
    if (fill == CUBLAS_FILL_MODE_LOWER ? row >= column : row <= column) return a(row, column);
    return hermitian ? conj(a(column, row)) : a(column, row);
  };
}

static auto upper_triangle(Matrix &a) {
  return [&a](int row, int column, int batch) { return row <= column ? a(row, column, batch) : 0; };
}

static Number conj_if(bool wanted, Number value) { return wanted ? conj(value) : value; }

// Expects `beta` times what was there plus `added`, in the upper triangle of a matrix of order n.
template <class Element, class Added> void update_upper(Element &&element, int n, bool hermitian, Number beta, Added added) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i <= j; i++) {
      Number sum = beta * element(i, j) + added(i, j);
      element(i, j) = hermitian && i == j ? sum.real() : sum;
    }
}

static auto elements(Matrix &a) {
  return [&a](int row, int column) -> Number & { return a.stored(row, column); };
}

// Makes triangular systems of order n well conditioned.
static void strengthen_diagonal(Matrix &a, int n, int batches = 1) {
  for (int i = 0; i < n * batches; i++) a.stored(i % n, i % n, i / n) += 4.0;
  a.upload();
}
