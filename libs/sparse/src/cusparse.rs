//! What serves each of cuSPARSE's symbols. [`library_common::bindings!`] describes the notation.

use library_common::Object;
use library_common::Type::{C32, C64, F32, F64};
use library_common::export::property;
use library_common::forward::{AwaitedOutput, Device, Output, Scalar, Size};
use library_common::rocm::ROCSPARSE;
pub use library_types::{cusparse as types, cusparse_signature as signature};
use rocm_sys::rocsparse::{rocsparse_analysis_policy_force, rocsparse_solve_policy_auto};
use types::*;

use crate::api::factors::{self, Factors, Policy};
use crate::api::handle::{self, Handle};
pub use crate::api::status;
use crate::api::{banded, convert, dense, legacy, product, prune, sparse, staged, sum};
use crate::backends::portable::factors::Method::{Cholesky, Lu};
use crate::problem::{Action, Base, Dense, Description, Format, Operation, Order, Sparse};

library_common::bindings! {
    rocm: ROCSPARSE;

    implemented {
        cusparseCreate => Handle::create_in_context;
        cusparseDestroy => Handle::destroy;
        cusparseGetVersion => handle::version;
        cusparseGetProperty => property;
        cusparseSetStream => handle::set_stream;
        cusparseGetStream => handle::stream;
        cusparseSetPointerMode => handle::set_pointer_mode;
        cusparseGetPointerMode => handle::pointer_mode;

        cusparseCreateMatDescr => Description::create;
        cusparseDestroyMatDescr => Description::destroy_if_any;
        cusparseSetMatDiagType => legacy::set_diagonal;
        cusparseSetMatFillMode => legacy::set_fill;
        cusparseSetMatIndexBase => legacy::set_base;
        cusparseSetMatType => legacy::set_symmetry;

        cusparseCreateConstDnVec | cusparseCreateDnVec => dense::create_vector;
        cusparseCreateConstDnMat | cusparseCreateDnMat => dense::create;
        cusparseDestroyDnMat | cusparseDestroyDnVec => Dense::destroy_if_any;
        cusparseDnVecGet | cusparseConstDnVecGet => dense::describe_vector;
        cusparseDnMatGet | cusparseConstDnMatGet => dense::describe;
        cusparseDnMatGetValues | cusparseDnVecGetValues | cusparseConstDnMatGetValues
            | cusparseConstDnVecGetValues => dense::values;
        cusparseDnMatSetValues | cusparseDnVecSetValues => dense::set_values;
        cusparseDnMatSetStridedBatch => dense::set_batch;
        cusparseDnMatGetStridedBatch => dense::batch;

        cusparseCreateCsc | cusparseCreateConstCsc => sparse::create(Format::Csc);

        cusparseCreateCsr | cusparseCreateConstCsr => sparse::create(Format::Csr);
        cusparseCreateConstCoo | cusparseCreateCoo => sparse::create_coo;
        cusparseCreateConstSpVec | cusparseCreateSpVec => sparse::create_vector;
        cusparseDestroySpMat | cusparseDestroySpVec => Sparse::destroy_if_any;
        cusparseConstCscGet | cusparseConstCsrGet | cusparseCscGet | cusparseCsrGet
            => sparse::describe;
        cusparseConstCooGet | cusparseCooGet => sparse::describe_coo;
        cusparseSpVecGet | cusparseConstSpVecGet => sparse::describe_vector;
        cusparseCooSetPointers => sparse::set_pointers(Format::Coo);
        cusparseCscSetPointers => sparse::set_pointers(Format::Csc);
        cusparseCsrSetPointers => sparse::set_pointers(Format::Csr);
        cusparseSpMatGetValues | cusparseSpVecGetValues | cusparseConstSpMatGetValues
            | cusparseConstSpVecGetValues => sparse::values;
        cusparseSpMatSetValues | cusparseSpVecSetValues => sparse::set_values;
        cusparseSpMatGetIndexBase | cusparseSpVecGetIndexBase => sparse::base;
        cusparseSpMatGetFormat => sparse::format;
        cusparseSpMatGetSize => sparse::size;
        cusparseSpMatGetStridedBatch => sparse::batch;
        cusparseCsrSetStridedBatch => sparse::set_batch;
        cusparseCooSetStridedBatch => sparse::set_coo_batch;
        cusparseSpMatSetAttribute => sparse::set_attribute;
        cusparseSpMatGetAttribute => sparse::attribute;

        cusparseSDDMM_bufferSize => product::sampled_buffer;
        cusparseSpMM_bufferSize => product::by_matrix_buffer;
        cusparseSpMV_bufferSize => product::by_vector_buffer;
        cusparseSparseToDense_bufferSize => convert::to_dense_buffer;
        cusparseCsr2cscEx2_bufferSize => convert::transpose_buffer;

        cusparseSpMV => product::by_vector;
        cusparseSpMM => product::by_matrix;
        cusparseSDDMM => product::sampled;
        cusparseGather => convert::gather;
        cusparseScatter => convert::scatter;
        cusparseAxpby => convert::add;
        cusparseSparseToDense => convert::to_dense;
        cusparseCsr2cscEx2 => convert::transpose;

        cusparseSpGEMM_createDescr | cusparseSpSM_createDescr | cusparseSpSV_createDescr
            => staged::Descriptor::create;
        cusparseSpGEMM_destroyDescr | cusparseSpSM_destroyDescr | cusparseSpSV_destroyDescr
            => staged::Descriptor::destroy_if_any;
        cusparseSpSM_bufferSize => staged::matrix_buffer;
        cusparseSpSV_bufferSize => staged::vector_buffer;
        cusparseSpSV_analysis => staged::analyse_vector;
        cusparseSpSV_solve => staged::solve_vector;
        cusparseSpSM_analysis => staged::analyse_matrix;
        cusparseSpSM_solve => staged::solve_matrix;
        cusparseSpSV_updateMatrix => staged::update_for_vector;
        cusparseSpSM_updateMatrix => staged::update_for_matrix;
        cusparseSpGEMM_workEstimation => staged::estimate;
        cusparseSpGEMM_getNumProducts => staged::count_terms;
        cusparseSpGEMM_estimateMemory => staged::estimate_memory;
        cusparseSpGEMM_compute => staged::count_product;
        cusparseSpGEMM_copy => staged::multiply;
        cusparseDenseToSparse_bufferSize => staged::sparsify_buffer;
        cusparseDenseToSparse_analysis => staged::count_nonzeros;
        cusparseDenseToSparse_convert => staged::sparsify;
        cusparseScsrgeam2_bufferSizeExt | cusparseDcsrgeam2_bufferSizeExt
            | cusparseCcsrgeam2_bufferSizeExt | cusparseZcsrgeam2_bufferSizeExt
            => sum::buffer;
        cusparseCreateCsric02Info | cusparseCreateCsrilu02Info => Factors::create;
        cusparseDestroyCsric02Info | cusparseDestroyCsrilu02Info => Factors::destroy_if_any;
        cusparseScsrilu02_numericBoost => factors::boost(F32);
        cusparseDcsrilu02_numericBoost => factors::boost(F64);
        cusparseCcsrilu02_numericBoost => factors::boost(C32);
        cusparseZcsrilu02_numericBoost => factors::boost(C64);
        // rocSPARSE 7.2.4's complex Cholesky factors fail the test `sparse::factors`.
        cusparseCcsric02_bufferSize | cusparseZcsric02_bufferSize => factors::buffer;
        cusparseCcsric02_analysis => factors::analyse(C32);
        cusparseZcsric02_analysis => factors::analyse(C64);
        cusparseCcsric02 => factors::factorise(Cholesky, C32);
        cusparseZcsric02 => factors::factorise(Cholesky, C64);

        cusparseSgtsvInterleavedBatch_bufferSizeExt => banded::interleaved_buffer(F32);
        cusparseDgtsvInterleavedBatch_bufferSizeExt => banded::interleaved_buffer(F64);
        cusparseCgtsvInterleavedBatch_bufferSizeExt => banded::interleaved_buffer(C32);
        cusparseZgtsvInterleavedBatch_bufferSizeExt => banded::interleaved_buffer(C64);
        cusparseSgtsvInterleavedBatch => banded::interleaved(F32);
        cusparseDgtsvInterleavedBatch => banded::interleaved(F64);
        cusparseCgtsvInterleavedBatch => banded::interleaved(C32);
        cusparseZgtsvInterleavedBatch => banded::interleaved(C64);
        cusparseSgpsvInterleavedBatch_bufferSizeExt => banded::five_buffer(F32);
        cusparseDgpsvInterleavedBatch_bufferSizeExt => banded::five_buffer(F64);
        cusparseCgpsvInterleavedBatch_bufferSizeExt => banded::five_buffer(C32);
        cusparseZgpsvInterleavedBatch_bufferSizeExt => banded::five_buffer(C64);
        cusparseSgpsvInterleavedBatch => banded::five(F32);
        cusparseDgpsvInterleavedBatch => banded::five(F64);
        cusparseCgpsvInterleavedBatch => banded::five(C32);
        cusparseZgpsvInterleavedBatch => banded::five(C64);
    }

    without_status {
        cusparseGetErrorName => status::name;
        cusparseGetErrorString => status::text;
        cusparseGetMatDiagType => legacy::diagonal;
        cusparseGetMatFillMode => legacy::fill;
        cusparseGetMatIndexBase => legacy::base;
        cusparseGetMatType => legacy::symmetry;
    }

    no_effect {
        cusparseSDDMM_preprocess => product::sampled_preprocess;
        cusparseSpMM_preprocess => product::by_matrix_preprocess;
        cusparseSpMV_preprocess => product::by_vector_preprocess;
    }

    forwarded {
        (n, permutation: Device) {
            cusparseCreateIdentityPermutation => rocsparse_create_identity_permutation
                else convert::identity;
        }
        (from: Device, nnz, m, to: Device, base: Base) {
            cusparseXcoo2csr => rocsparse_coo2csr else convert::compress_rows;
            cusparseXcsr2coo => rocsparse_csr2coo else convert::expand_rows;
        }
        (m, n, nnz, first: Device, second: Device, bytes: Size) {
            cusparseXcoosort_bufferSizeExt => rocsparse_coosort_buffer_size
                else convert::sort_buffer;
            cusparseXcsrsort_bufferSizeExt => rocsparse_csrsort_buffer_size
                else convert::sort_buffer;
            cusparseXcscsort_bufferSizeExt => rocsparse_cscsort_buffer_size
                else convert::sort_buffer;
        }
        (m, n, nnz, rows: Device, columns: Device, permutation: Device, buffer: Device) {
            cusparseXcoosortByRow => rocsparse_coosort_by_row else convert::sort_coordinates(false);
            cusparseXcoosortByColumn => rocsparse_coosort_by_column
                else convert::sort_coordinates(true);
        }
        (m, n, nnz, a: Description, offsets: Device, indices: Device, permutation: Device,
            buffer: Device) {
            cusparseXcsrsort => rocsparse_csrsort else convert::sort_compressed(false);
            cusparseXcscsort => rocsparse_cscsort else convert::sort_compressed(true);
        }

        // Sums, and keeping large elements.
        (m, n, a: Description, a_nnz, a_offsets: Device, a_columns: Device, b: Description, b_nnz,
            b_offsets: Device, b_columns: Device, c: Description, c_offsets: Device,
            total: Output, _buffer: Device)
        as (m, n, a, a_nnz, a_offsets, a_columns, b, b_nnz, b_offsets, b_columns, c, c_offsets,
            total) {
            cusparseXcsrgeam2Nnz => rocsparse_csrgeam_nnz else sum::count;
        }
        (m, n, alpha: Scalar, a: Description, a_nnz, a_values: Device, a_offsets: Device,
            a_columns: Device, beta: Scalar, b: Description, b_nnz, b_values: Device,
            b_offsets: Device, b_columns: Device, c: Description, c_values: Device,
            c_offsets: Device, c_columns: Device, _buffer: Device)
        as (m, n, alpha, a, a_nnz, a_values, a_offsets, a_columns, beta, b, b_nnz, b_values,
            b_offsets, b_columns, c, c_values, c_offsets, c_columns) {
            cusparseScsrgeam2 => rocsparse_scsrgeam else sum::add(F32);
            cusparseDcsrgeam2 => rocsparse_dcsrgeam else sum::add(F64);
            cusparseCcsrgeam2 => rocsparse_ccsrgeam else sum::add(C32);
            cusparseZcsrgeam2 => rocsparse_zcsrgeam else sum::add(C64);
        }
        (order: Order, m, n, a: Description, dense: Device, lda, counts: Device, total: Output) {
            cusparseSnnz => rocsparse_snnz else prune::count_nonzeros(F32);
            cusparseDnnz => rocsparse_dnnz else prune::count_nonzeros(F64);
            cusparseCnnz => rocsparse_cnnz else prune::count_nonzeros(C32);
            cusparseZnnz => rocsparse_znnz else prune::count_nonzeros(C64);
        }
        (m, a: Description, values: Device, offsets: Device, counts: Device, total: Output,
            tolerance) {
            cusparseSnnz_compress => rocsparse_snnz_compress else prune::count_to_compress(F32);
            cusparseDnnz_compress => rocsparse_dnnz_compress else prune::count_to_compress(F64);
            cusparseCnnz_compress => rocsparse_cnnz_compress else prune::count_to_compress(C32);
            cusparseZnnz_compress => rocsparse_znnz_compress else prune::count_to_compress(C64);
        }
        (m, n, a: Description, a_values: Device, a_columns: Device, a_offsets: Device, nnz,
            counts: Device, c_values: Device, c_columns: Device, c_offsets: Device, tolerance)
        as (m, n, a, a_values, a_offsets, a_columns, nnz, counts, c_values, c_offsets, c_columns,
            tolerance) {
            cusparseScsr2csr_compress => rocsparse_scsr2csr_compress else prune::compress(F32);
            cusparseDcsr2csr_compress => rocsparse_dcsr2csr_compress else prune::compress(F64);
            cusparseCcsr2csr_compress => rocsparse_ccsr2csr_compress else prune::compress(C32);
            cusparseZcsr2csr_compress => rocsparse_zcsr2csr_compress else prune::compress(C64);
        }
        (m, n, nnz, a: Description, a_values: Device, a_offsets: Device, a_columns: Device,
            threshold: Scalar, c: Description, c_values: Device, c_offsets: Device,
            c_columns: Device, bytes: Size) {
            cusparseSpruneCsr2csr_bufferSizeExt => rocsparse_sprune_csr2csr_buffer_size
                else prune::sparse_buffer;
            cusparseDpruneCsr2csr_bufferSizeExt => rocsparse_dprune_csr2csr_buffer_size
                else prune::sparse_buffer;
        }
        (m, n, nnz, a: Description, a_values: Device, a_offsets: Device, a_columns: Device,
            threshold: Scalar, c: Description, c_offsets: Device, total: Output, buffer: Device) {
            cusparseSpruneCsr2csrNnz => rocsparse_sprune_csr2csr_nnz else prune::count_sparse(F32);
            cusparseDpruneCsr2csrNnz => rocsparse_dprune_csr2csr_nnz else prune::count_sparse(F64);
        }
        (m, n, nnz, a: Description, a_values: Device, a_offsets: Device, a_columns: Device,
            threshold: Scalar, c: Description, c_values: Device, c_offsets: Device,
            c_columns: Device, buffer: Device) {
            cusparseSpruneCsr2csr => rocsparse_sprune_csr2csr else prune::sparse(F32);
            cusparseDpruneCsr2csr => rocsparse_dprune_csr2csr else prune::sparse(F64);
        }
        (m, n, a: Device, lda, threshold: Scalar, c: Description, c_values: Device,
            c_offsets: Device, c_columns: Device, bytes: Size) {
            cusparseSpruneDense2csr_bufferSizeExt => rocsparse_sprune_dense2csr_buffer_size
                else prune::dense_buffer;
            cusparseDpruneDense2csr_bufferSizeExt => rocsparse_dprune_dense2csr_buffer_size
                else prune::dense_buffer;
        }
        (m, n, a: Device, lda, threshold: Scalar, c: Description, c_offsets: Device,
            total: Output, buffer: Device) {
            cusparseSpruneDense2csrNnz => rocsparse_sprune_dense2csr_nnz
                else prune::count_dense(F32);
            cusparseDpruneDense2csrNnz => rocsparse_dprune_dense2csr_nnz
                else prune::count_dense(F64);
        }
        (m, n, a: Device, lda, threshold: Scalar, c: Description, c_values: Device,
            c_offsets: Device, c_columns: Device, buffer: Device) {
            cusparseSpruneDense2csr => rocsparse_sprune_dense2csr else prune::dense(F32);
            cusparseDpruneDense2csr => rocsparse_dprune_dense2csr else prune::dense(F64);
        }

        // Incomplete factors.
        (m, nnz, a: Description, a_values: Device, a_offsets: Device, a_columns: Device,
            info: Factors, bytes: Size) {
            cusparseScsrilu02_bufferSize => rocsparse_scsrilu0_buffer_size else factors::buffer;
            cusparseDcsrilu02_bufferSize => rocsparse_dcsrilu0_buffer_size else factors::buffer;
            cusparseCcsrilu02_bufferSize => rocsparse_ccsrilu0_buffer_size else factors::buffer;
            cusparseZcsrilu02_bufferSize => rocsparse_zcsrilu0_buffer_size else factors::buffer;
            cusparseScsric02_bufferSize => rocsparse_scsric0_buffer_size else factors::buffer;
            cusparseDcsric02_bufferSize => rocsparse_dcsric0_buffer_size else factors::buffer;
        }
        (m, nnz, a: Description, a_values: Device, a_offsets: Device, a_columns: Device,
            info: Factors, _policy: Policy, buffer: Device)
        as (m, nnz, a, a_values, a_offsets, a_columns, info, rocsparse_analysis_policy_force,
            rocsparse_solve_policy_auto, buffer) {
            cusparseScsrilu02_analysis => rocsparse_scsrilu0_analysis else factors::analyse(F32);
            cusparseDcsrilu02_analysis => rocsparse_dcsrilu0_analysis else factors::analyse(F64);
            cusparseCcsrilu02_analysis => rocsparse_ccsrilu0_analysis else factors::analyse(C32);
            cusparseZcsrilu02_analysis => rocsparse_zcsrilu0_analysis else factors::analyse(C64);
            cusparseScsric02_analysis => rocsparse_scsric0_analysis else factors::analyse(F32);
            cusparseDcsric02_analysis => rocsparse_dcsric0_analysis else factors::analyse(F64);
        }
        (m, nnz, a: Description, a_values: Device, a_offsets: Device, a_columns: Device,
            info: Factors, _policy: Policy, buffer: Device)
        as (m, nnz, a, a_values, a_offsets, a_columns, info, rocsparse_solve_policy_auto, buffer) {
            cusparseScsrilu02 => rocsparse_scsrilu0 else factors::factorise(Lu, F32);
            cusparseDcsrilu02 => rocsparse_dcsrilu0 else factors::factorise(Lu, F64);
            cusparseCcsrilu02 => rocsparse_ccsrilu0 else factors::factorise(Lu, C32);
            cusparseZcsrilu02 => rocsparse_zcsrilu0 else factors::factorise(Lu, C64);
            cusparseScsric02 => rocsparse_scsric0 else factors::factorise(Cholesky, F32);
            cusparseDcsric02 => rocsparse_dcsric0 else factors::factorise(Cholesky, F64);
        }
        (info: Factors, position: AwaitedOutput) {
            cusparseXcsrilu02_zeroPivot => rocsparse_csrilu0_zero_pivot else factors::zero_pivot;
            cusparseXcsric02_zeroPivot => rocsparse_csric0_zero_pivot else factors::zero_pivot;
        }

        // Tridiagonal systems, and a dense matrix times a sparse vector.
        (m, n, lower: Device, diagonal: Device, upper: Device, b: Device, ldb, bytes: Size) {
            cusparseSgtsv2_bufferSizeExt => rocsparse_sgtsv_buffer_size
                else banded::many_sides_buffer(F32);
            cusparseDgtsv2_bufferSizeExt => rocsparse_dgtsv_buffer_size
                else banded::many_sides_buffer(F64);
            cusparseCgtsv2_bufferSizeExt => rocsparse_cgtsv_buffer_size
                else banded::many_sides_buffer(C32);
            cusparseZgtsv2_bufferSizeExt => rocsparse_zgtsv_buffer_size
                else banded::many_sides_buffer(C64);
            cusparseSgtsv2_nopivot_bufferSizeExt => rocsparse_sgtsv_no_pivot_buffer_size
                else banded::many_sides_buffer(F32);
            cusparseDgtsv2_nopivot_bufferSizeExt => rocsparse_dgtsv_no_pivot_buffer_size
                else banded::many_sides_buffer(F64);
            cusparseCgtsv2_nopivot_bufferSizeExt => rocsparse_cgtsv_no_pivot_buffer_size
                else banded::many_sides_buffer(C32);
            cusparseZgtsv2_nopivot_bufferSizeExt => rocsparse_zgtsv_no_pivot_buffer_size
                else banded::many_sides_buffer(C64);
        }
        (m, n, lower: Device, diagonal: Device, upper: Device, b: Device, ldb, buffer: Device) {
            cusparseSgtsv2 => rocsparse_sgtsv else banded::many_sides(F32);
            cusparseDgtsv2 => rocsparse_dgtsv else banded::many_sides(F64);
            cusparseCgtsv2 => rocsparse_cgtsv else banded::many_sides(C32);
            cusparseZgtsv2 => rocsparse_zgtsv else banded::many_sides(C64);
            cusparseSgtsv2_nopivot => rocsparse_sgtsv_no_pivot else banded::many_sides(F32);
            cusparseDgtsv2_nopivot => rocsparse_dgtsv_no_pivot else banded::many_sides(F64);
            cusparseCgtsv2_nopivot => rocsparse_cgtsv_no_pivot else banded::many_sides(C32);
            cusparseZgtsv2_nopivot => rocsparse_zgtsv_no_pivot else banded::many_sides(C64);
        }
        (m, lower: Device, diagonal: Device, upper: Device, b: Device, count, stride, bytes: Size) {
            cusparseSgtsv2StridedBatch_bufferSizeExt
                => rocsparse_sgtsv_no_pivot_strided_batch_buffer_size
                else banded::strided_buffer(F32);
            cusparseDgtsv2StridedBatch_bufferSizeExt
                => rocsparse_dgtsv_no_pivot_strided_batch_buffer_size
                else banded::strided_buffer(F64);
            cusparseCgtsv2StridedBatch_bufferSizeExt
                => rocsparse_cgtsv_no_pivot_strided_batch_buffer_size
                else banded::strided_buffer(C32);
            cusparseZgtsv2StridedBatch_bufferSizeExt
                => rocsparse_zgtsv_no_pivot_strided_batch_buffer_size
                else banded::strided_buffer(C64);
        }
        (m, lower: Device, diagonal: Device, upper: Device, b: Device, count, stride,
            buffer: Device) {
            cusparseSgtsv2StridedBatch => rocsparse_sgtsv_no_pivot_strided_batch
                else banded::strided(F32);
            cusparseDgtsv2StridedBatch => rocsparse_dgtsv_no_pivot_strided_batch
                else banded::strided(F64);
            cusparseCgtsv2StridedBatch => rocsparse_cgtsv_no_pivot_strided_batch
                else banded::strided(C32);
            cusparseZgtsv2StridedBatch => rocsparse_zgtsv_no_pivot_strided_batch
                else banded::strided(C64);
        }
        (operation: Operation, m, n, nnz, bytes: Size) {
            cusparseSgemvi_bufferSize => rocsparse_sgemvi_buffer_size
                else product::sparse_vector_buffer;
            cusparseDgemvi_bufferSize => rocsparse_dgemvi_buffer_size
                else product::sparse_vector_buffer;
            cusparseCgemvi_bufferSize => rocsparse_cgemvi_buffer_size
                else product::sparse_vector_buffer;
            cusparseZgemvi_bufferSize => rocsparse_zgemvi_buffer_size
                else product::sparse_vector_buffer;
        }
        (operation: Operation, m, n, alpha: Scalar, a: Device, lda, nnz, x_values: Device,
            x_indices: Device, beta: Scalar, y: Device, base: Base, buffer: Device) {
            cusparseSgemvi => rocsparse_sgemvi else product::by_sparse_vector(F32);
            cusparseDgemvi => rocsparse_dgemvi else product::by_sparse_vector(F64);
            cusparseCgemvi => rocsparse_cgemvi else product::by_sparse_vector(C32);
            cusparseZgemvi => rocsparse_zgemvi else product::by_sparse_vector(C64);
        }
    }

    forwarded_only {
        // Matrices of blocks.
        (order: Order, op_a: Operation, op_b: Operation, mb, n, kb, nnzb, alpha: Scalar,
            a: Description, a_values: Device, a_offsets: Device, a_columns: Device, side,
            b: Device, ldb, beta: Scalar, c: Device, ldc) {
            cusparseSbsrmm => rocsparse_sbsrmm;
            cusparseDbsrmm => rocsparse_dbsrmm;
            cusparseCbsrmm => rocsparse_cbsrmm;
            cusparseZbsrmm => rocsparse_zbsrmm;
        }
        (order: Order, operation: Operation, mask_size, mb, nb, nnzb, alpha: Scalar,
            a: Description, values: Device, mask: Device, starts: Device, ends: Device,
            columns: Device, side, x: Device, beta: Scalar, y: Device) {
            cusparseSbsrxmv => rocsparse_sbsrxmv;
            cusparseDbsrxmv => rocsparse_dbsrxmv;
            cusparseCbsrxmv => rocsparse_cbsrxmv;
            cusparseZbsrxmv => rocsparse_zbsrxmv;
        }
        (order: Order, m, n, a: Description, a_offsets: Device, a_columns: Device, side,
            c: Description, c_offsets: Device, total: Output) {
            cusparseXcsr2bsrNnz => rocsparse_csr2bsr_nnz;
        }
        (order: Order, m, n, a: Description, a_values: Device, a_offsets: Device,
            a_columns: Device, side, c: Description, c_values: Device, c_offsets: Device,
            c_columns: Device) {
            cusparseScsr2bsr => rocsparse_scsr2bsr;
            cusparseDcsr2bsr => rocsparse_dcsr2bsr;
            cusparseCcsr2bsr => rocsparse_ccsr2bsr;
            cusparseZcsr2bsr => rocsparse_zcsr2bsr;
            cusparseSbsr2csr => rocsparse_sbsr2csr;
            cusparseDbsr2csr => rocsparse_dbsr2csr;
            cusparseCbsr2csr => rocsparse_cbsr2csr;
            cusparseZbsr2csr => rocsparse_zbsr2csr;
        }
        (order: Order, m, n, a: Description, a_values: Device, a_offsets: Device,
            a_columns: Device, height, width, bytes: Size) {
            cusparseScsr2gebsr_bufferSize => rocsparse_scsr2gebsr_buffer_size;
            cusparseDcsr2gebsr_bufferSize => rocsparse_dcsr2gebsr_buffer_size;
            cusparseCcsr2gebsr_bufferSize => rocsparse_ccsr2gebsr_buffer_size;
            cusparseZcsr2gebsr_bufferSize => rocsparse_zcsr2gebsr_buffer_size;
        }
        (order: Order, m, n, a: Description, a_offsets: Device, a_columns: Device, c: Description,
            c_offsets: Device, height, width, total: Output, buffer: Device) {
            cusparseXcsr2gebsrNnz => rocsparse_csr2gebsr_nnz;
        }
        (order: Order, m, n, a: Description, a_values: Device, a_offsets: Device,
            a_columns: Device, c: Description, c_values: Device, c_offsets: Device,
            c_columns: Device, height, width, buffer: Device) {
            cusparseScsr2gebsr => rocsparse_scsr2gebsr;
            cusparseDcsr2gebsr => rocsparse_dcsr2gebsr;
            cusparseCcsr2gebsr => rocsparse_ccsr2gebsr;
            cusparseZcsr2gebsr => rocsparse_zcsr2gebsr;
        }
        (order: Order, mb, nb, a: Description, a_values: Device, a_offsets: Device,
            a_columns: Device, height, width, c: Description, c_values: Device, c_offsets: Device,
            c_columns: Device) {
            cusparseSgebsr2csr => rocsparse_sgebsr2csr;
            cusparseDgebsr2csr => rocsparse_dgebsr2csr;
            cusparseCgebsr2csr => rocsparse_cgebsr2csr;
            cusparseZgebsr2csr => rocsparse_zgebsr2csr;
        }
        (mb, nb, nnzb, values: Device, offsets: Device, columns: Device, height, width,
            bytes: Size) {
            cusparseSgebsr2gebsc_bufferSize => rocsparse_sgebsr2gebsc_buffer_size;
            cusparseDgebsr2gebsc_bufferSize => rocsparse_dgebsr2gebsc_buffer_size;
            cusparseCgebsr2gebsc_bufferSize => rocsparse_cgebsr2gebsc_buffer_size;
            cusparseZgebsr2gebsc_bufferSize => rocsparse_zgebsr2gebsc_buffer_size;
        }
        (mb, nb, nnzb, values: Device, offsets: Device, columns: Device, height, width,
            new_values: Device, rows: Device, new_offsets: Device, action: Action, base: Base,
            buffer: Device) {
            cusparseSgebsr2gebsc => rocsparse_sgebsr2gebsc;
            cusparseDgebsr2gebsc => rocsparse_dgebsr2gebsc;
            cusparseCgebsr2gebsc => rocsparse_cgebsr2gebsc;
            cusparseZgebsr2gebsc => rocsparse_zgebsr2gebsc;
        }
        (order: Order, mb, nb, nnzb, a: Description, a_values: Device, a_offsets: Device,
            a_columns: Device, a_height, a_width, c_height, c_width, bytes: Size) {
            cusparseSgebsr2gebsr_bufferSize => rocsparse_sgebsr2gebsr_buffer_size;
            cusparseDgebsr2gebsr_bufferSize => rocsparse_dgebsr2gebsr_buffer_size;
            cusparseCgebsr2gebsr_bufferSize => rocsparse_cgebsr2gebsr_buffer_size;
            cusparseZgebsr2gebsr_bufferSize => rocsparse_zgebsr2gebsr_buffer_size;
        }
        (order: Order, mb, nb, nnzb, a: Description, a_offsets: Device, a_columns: Device,
            a_height, a_width, c: Description, c_offsets: Device, c_height, c_width,
            total: Output, buffer: Device) {
            cusparseXgebsr2gebsrNnz => rocsparse_gebsr2gebsr_nnz;
        }
        (order: Order, mb, nb, nnzb, a: Description, a_values: Device, a_offsets: Device,
            a_columns: Device, a_height, a_width, c: Description, c_values: Device,
            c_offsets: Device, c_columns: Device, c_height, c_width, buffer: Device) {
            cusparseSgebsr2gebsr => rocsparse_sgebsr2gebsr;
            cusparseDgebsr2gebsr => rocsparse_dgebsr2gebsr;
            cusparseCgebsr2gebsr => rocsparse_cgebsr2gebsr;
            cusparseZgebsr2gebsr => rocsparse_zgebsr2gebsr;
        }
    }

    refused {
        "cusparseLogger*" => c"zluda has no logger of NVIDIA's; ZLUDA_LOG=debug names each call";
        "cusparseCreate*Bsr" | "cusparseCreate*BlockedEll" | "cusparseCreate*SlicedEll"
            => c"the generic calls take only CSR, CSC and COO";
    }
}
