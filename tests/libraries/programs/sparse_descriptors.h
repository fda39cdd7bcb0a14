// Descriptors give back what they were given. They are never used here, so any address will do.

#include "sparse_matrices.h"

static void *const FIRST = (void *)0x1000, *const SECOND = (void *)0x2000, *const THIRD = (void *)0x3000;
constexpr auto LONG = CUSPARSE_INDEX_64I;
constexpr auto ONE = CUSPARSE_INDEX_BASE_ONE;

// `Void` is `const void` for the calls with Const in their names.
template <class Void, class Descriptor, class Create, class Get, class GetValues>
static Descriptor dense_vector(Create create, Get get, GetValues get_values) {
  Descriptor made;
  int64_t size = 0;
  Void *values = nullptr, *same = nullptr;
  cudaDataType type;
  OK(create(&made, 5, FIRST, CUDA_C_32F)), OK(get(made, &size, &values, &type) | get_values(made, &same));
  EXPECT(size == 5 && values == FIRST && same == FIRST && type == CUDA_C_32F);
  return made;
}

template <class Void, class Descriptor, class Create, class Get, class GetValues>
static Descriptor dense_matrix(Create create, Get get, GetValues get_values) {
  Descriptor made;
  int64_t rows = 0, columns = 0, leading = 0;
  Void *values = nullptr, *same = nullptr;
  cudaDataType type;
  cusparseOrder_t order;
  OK(create(&made, 5, 3, 4, FIRST, CUDA_R_64F, CUSPARSE_ORDER_ROW));
  OK(get(made, &rows, &columns, &leading, &values, &type, &order) | get_values(made, &same));
  EXPECT(rows == 5 && columns == 3 && leading == 4 && values == FIRST && same == FIRST && type == CUDA_R_64F && order == CUSPARSE_ORDER_ROW);
  return made;
}

template <class Void, class Descriptor, class Create, class Get, class GetValues>
static Descriptor sparse_vector(Create create, Get get, GetValues get_values) {
  Descriptor made;
  int64_t size = 0, count = 0;
  Void *indices = nullptr, *values = nullptr, *same = nullptr;
  cusparseIndexType_t index;
  cusparseIndexBase_t base, same_base;
  cudaDataType type;
  OK(create(&made, 5, 2, FIRST, SECOND, LONG, ONE, CUDA_R_64F));
  OK(get(made, &size, &count, &indices, &values, &index, &base, &type) | get_values(made, &same) | cusparseSpVecGetIndexBase(made, &same_base));
  EXPECT(size == 5 && count == 2 && indices == FIRST && values == SECOND && same == SECOND);
  EXPECT(index == LONG && base == ONE && same_base == ONE && type == CUDA_R_64F);
  return made;
}

// COO has one type of index, and the compressed formats have two.
template <class Void, class Descriptor, cusparseFormat_t FORMAT, class Create, class Get, class GetValues>
static Descriptor sparse_matrix(Create create, Get get, GetValues get_values) {
  Descriptor made;
  int64_t rows = 0, columns = 0, count = 0;
  Void *first = nullptr, *second = nullptr, *values = nullptr, *same = nullptr;
  cusparseIndexType_t offset = LONG, index;
  cusparseIndexBase_t base, same_base;
  cusparseFormat_t format;
  cudaDataType type;
  if constexpr (FORMAT == CUSPARSE_FORMAT_COO) {
    OK(create(&made, 5, 3, 2, FIRST, SECOND, THIRD, LONG, ONE, CUDA_R_64F));
    OK(get(made, &rows, &columns, &count, &first, &second, &values, &index, &base, &type));
  } else {
    OK(create(&made, 5, 3, 2, FIRST, SECOND, THIRD, LONG, LONG, ONE, CUDA_R_64F));
    OK(get(made, &rows, &columns, &count, &first, &second, &values, &offset, &index, &base, &type));
  }
  OK(get_values(made, &same) | cusparseSpMatGetIndexBase(made, &same_base) | cusparseSpMatGetFormat(made, &format));
  EXPECT(rows == 5 && columns == 3 && count == 2 && first == FIRST && second == SECOND && values == THIRD && same == THIRD);
  EXPECT(offset == LONG && index == LONG && base == ONE && same_base == ONE && type == CUDA_R_64F && format == FORMAT);
  return made;
}

// Checks a descriptor and its constant form, and gives the first.
#define BOTH(check, family, name, ...)                                                                                          \
  (OK(cusparseDestroy##family(check<const void, cusparseConst##family##Descr_t, ##__VA_ARGS__>(                      \
       cusparseCreateConst##name, cusparseConst##name##Get, cusparseConst##family##GetValues))),                                \
   check<void, cusparse##family##Descr_t, ##__VA_ARGS__>(cusparseCreate##name, cusparse##name##Get, cusparse##family##GetValues))

static void generic_descriptors() {
  void *values[3] = {};
  int64_t rows = 0, columns = 0, count = 0, stride = 0;
  int batches = 0;
  auto x = BOTH(dense_vector, DnVec, DnVec);
  auto b = BOTH(dense_matrix, DnMat, DnMat);
  auto v = BOTH(sparse_vector, SpVec, SpVec);
  OK(cusparseDnVecSetValues(x, THIRD) | cusparseDnMatSetValues(b, THIRD) | cusparseSpVecSetValues(v, THIRD) | cusparseDnMatSetStridedBatch(b, 2, 40));
  OK(cusparseDnVecGetValues(x, &values[0]) | cusparseDnMatGetValues(b, &values[1]) | cusparseSpVecGetValues(v, &values[2]));
  OK(cusparseDnMatGetStridedBatch(b, &batches, &stride));
  EXPECT(std::count(values, values + 3, THIRD) == 3 && batches == 2 && stride == 40);

  auto csr = BOTH(sparse_matrix, SpMat, Csr, CUSPARSE_FORMAT_CSR);
  auto csc = BOTH(sparse_matrix, SpMat, Csc, CUSPARSE_FORMAT_CSC);
  auto coo = BOTH(sparse_matrix, SpMat, Coo, CUSPARSE_FORMAT_COO);
  OK(cusparseCsrSetPointers(csr, THIRD, SECOND, FIRST) | cusparseCscSetPointers(csc, THIRD, SECOND, FIRST) | cusparseCooSetPointers(coo, THIRD, SECOND, FIRST));
  OK(cusparseSpMatGetValues(csr, &values[0]) | cusparseSpMatGetValues(csc, &values[1]) | cusparseSpMatGetValues(coo, &values[2]));
  EXPECT(std::count(values, values + 3, FIRST) == 3);
  OK(cusparseSpMatSetValues(csr, SECOND)), OK(cusparseSpMatGetValues(csr, &values[0]) | cusparseSpMatGetSize(csr, &rows, &columns, &count));
  EXPECT(values[0] == SECOND && rows == 5 && columns == 3 && count == 2);
  OK(cusparseCsrSetStridedBatch(csr, 3, 6, 2)), OK(cusparseSpMatGetStridedBatch(csr, &batches)), EXPECT(batches == 3);
  OK(cusparseCooSetStridedBatch(coo, 4, 2)), OK(cusparseSpMatGetStridedBatch(coo, &batches)), EXPECT(batches == 4);

  cusparseFillMode_t upper = CUSPARSE_FILL_MODE_UPPER, fill;
  cusparseDiagType_t diagonal;
  OK(cusparseSpMatSetAttribute(csr, CUSPARSE_SPMAT_FILL_MODE, &upper, sizeof upper));
  OK(cusparseSpMatGetAttribute(csr, CUSPARSE_SPMAT_FILL_MODE, &fill, sizeof fill));
  OK(cusparseSpMatGetAttribute(csr, CUSPARSE_SPMAT_DIAG_TYPE, &diagonal, sizeof diagonal));
  EXPECT(fill == upper && diagonal == CUSPARSE_DIAG_TYPE_NON_UNIT);
}

static void descriptors() {
  generic_descriptors();

  cusparseMatDescr_t old = general();
  OK(cusparseSetMatType(old, CUSPARSE_MATRIX_TYPE_HERMITIAN) | cusparseSetMatFillMode(old, CUSPARSE_FILL_MODE_UPPER));
  EXPECT(cusparseGetMatDiagType(old) == CUSPARSE_DIAG_TYPE_NON_UNIT && cusparseGetMatIndexBase(old) == ZERO);
  OK(cusparseSetMatDiagType(old, CUSPARSE_DIAG_TYPE_UNIT) | cusparseSetMatIndexBase(old, ONE));
  EXPECT(cusparseGetMatType(old) == CUSPARSE_MATRIX_TYPE_HERMITIAN && cusparseGetMatFillMode(old) == CUSPARSE_FILL_MODE_UPPER);
  EXPECT(cusparseGetMatDiagType(old) == CUSPARSE_DIAG_TYPE_UNIT && cusparseGetMatIndexBase(old) == ONE);
  OK(cusparseDestroyMatDescr(old));

  int version = 0, major = 0;
  cudaStream_t stream = new_stream(), got = nullptr;
  cusparsePointerMode_t mode;
  OK(cusparseGetVersion(handle, &version) | cusparseGetProperty(MAJOR_VERSION, &major));
  OK(cusparseSetStream(handle, stream) | cusparseSetPointerMode(handle, CUSPARSE_POINTER_MODE_DEVICE));
  OK(cusparseGetStream(handle, &got) | cusparseGetPointerMode(handle, &mode));
  OK(cusparseSetStream(handle, nullptr) | cusparseSetPointerMode(handle, CUSPARSE_POINTER_MODE_HOST));
  EXPECT(major == CUSPARSE_VER_MAJOR && version / 1000 == major && got == stream && mode == CUSPARSE_POINTER_MODE_DEVICE);
  EXPECT(!strcmp(cusparseGetErrorName(CUSPARSE_STATUS_ZERO_PIVOT), "CUSPARSE_STATUS_ZERO_PIVOT"));
  EXPECT(!strcmp(cusparseGetErrorString(CUSPARSE_STATUS_ALLOC_FAILED), "out of memory"));
}
