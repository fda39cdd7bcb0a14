//! What serves each of cuBLAS's symbols. [`library_common::bindings!`] describes the notation.

use library_common::Object;
use library_common::Type::{Bf16, C32, C64, F16, F32, F64};
use library_common::export::{property, runtime_version};
use library_common::forward::{Device, Output, Scalar, ScalarOrNull, Scalars};
use library_common::rocm::ROCBLAS;
pub use library_types::{cublas as types, cublas_signature as signature};
use types::*;

use crate::api::handle::{self, Handle};
pub use crate::api::status;
use crate::api::{compact, level1, level2, level3, reduce, rotation, solve, transfer, update, xt};
use crate::problem::{Diagonal, Fill, Operation, Reduction, Rest, Side};

library_common::bindings! {
    rocm: ROCBLAS;

    implemented {
        cublasCreate_v2 => Handle::create_in_context;
        cublasDestroy_v2 => Handle::destroy;
        cublasGetVersion_v2 => handle::version;
        cublasGetProperty => property;
        cublasSetStream_v2 => handle::set_stream;
        cublasSetWorkspace_v2 => handle::set_workspace;
        cublasGetStream_v2 => handle::stream;
        cublasSetAtomicsMode => handle::set_atomics_mode;
        cublasSetPointerMode_v2 => handle::set_pointer_mode;
        cublasGetAtomicsMode => handle::atomics_mode;
        cublasGetEmulationStrategy => handle::emulation_strategy;
        cublasGetEnvironmentMode => handle::environment_mode;
        cublasGetMathMode => handle::math_mode;
        cublasGetPointerMode_v2 => handle::pointer_mode;
        cublasGetSmCountTarget => handle::sm_count;
        cublasGetVector | cublasGetVector_64 | cublasSetVector | cublasSetVector_64
            => transfer::vector;
        cublasGetVectorAsync | cublasGetVectorAsync_64 | cublasSetVectorAsync
            | cublasSetVectorAsync_64 => transfer::vector_in;
        cublasGetMatrix | cublasGetMatrix_64 | cublasSetMatrix | cublasSetMatrix_64
            => transfer::matrix;
        cublasGetMatrixAsync | cublasGetMatrixAsync_64 | cublasSetMatrixAsync
            | cublasSetMatrixAsync_64 => transfer::matrix_in;

        // A product chooses between rocBLAS and our kernels for itself.
        cublasSgemm_v2 | cublasSgemm_v2_64 => level3::gemm(F32);
        cublasDgemm_v2 | cublasDgemm_v2_64 => level3::gemm(F64);
        cublasCgemm_v2 | cublasCgemm_v2_64 | cublasCgemm3m | cublasCgemm3m_64 => level3::gemm(C32);
        cublasZgemm_v2 | cublasZgemm_v2_64 | cublasZgemm3m | cublasZgemm3m_64 => level3::gemm(C64);
        cublasHgemm | cublasHgemm_64 => level3::gemm(F16);
        cublasHgemmBatched | cublasHgemmBatched_64 => level3::gemm_batched(F16);
        cublasSgemmBatched | cublasSgemmBatched_64 => level3::gemm_batched(F32);
        cublasDgemmBatched | cublasDgemmBatched_64 => level3::gemm_batched(F64);
        cublasCgemm3mBatched | cublasCgemm3mBatched_64 | cublasCgemmBatched | cublasCgemmBatched_64
            => level3::gemm_batched(C32);
        cublasZgemmBatched | cublasZgemmBatched_64 => level3::gemm_batched(C64);
        cublasHgemmStridedBatched | cublasHgemmStridedBatched_64 => level3::gemm_strided(F16);
        cublasSgemmStridedBatched | cublasSgemmStridedBatched_64 => level3::gemm_strided(F32);
        cublasDgemmStridedBatched | cublasDgemmStridedBatched_64 => level3::gemm_strided(F64);
        cublasCgemm3mStridedBatched | cublasCgemm3mStridedBatched_64 | cublasCgemmStridedBatched
            | cublasCgemmStridedBatched_64 => level3::gemm_strided(C32);
        cublasZgemmStridedBatched | cublasZgemmStridedBatched_64 => level3::gemm_strided(C64);
        cublasSgemmEx | cublasSgemmEx_64 => level3::gemm_stored_as(F32);
        cublasCgemm3mEx | cublasCgemm3mEx_64 | cublasCgemmEx | cublasCgemmEx_64
            => level3::gemm_stored_as(C32);
        cublasGemmEx | cublasGemmEx_64 => level3::gemm_ex;
        cublasGemmBatchedEx | cublasGemmBatchedEx_64 => level3::gemm_batched_ex;
        cublasGemmStridedBatchedEx | cublasGemmStridedBatchedEx_64 => level3::gemm_strided_ex;
        cublasSgemmGroupedBatched | cublasSgemmGroupedBatched_64 => level3::gemm_grouped(F32);
        cublasDgemmGroupedBatched | cublasDgemmGroupedBatched_64 => level3::gemm_grouped(F64);
        cublasGemmGroupedBatchedEx | cublasGemmGroupedBatchedEx_64 => level3::gemm_grouped_ex;
        cublasTSSgemvBatched | cublasTSSgemvBatched_64 => level2::gemv_batched(Bf16, F32);
        cublasTSTgemvBatched | cublasTSTgemvBatched_64 => level2::gemv_batched(Bf16, Bf16);

        // These are not forwarded, because rocBLAS rounds each product to 16 bits.
        cublasHSHgemvBatched | cublasHSHgemvBatched_64 => level2::gemv_batched(F16, F16);
        cublasHSSgemvBatched | cublasHSSgemvBatched_64 => level2::gemv_batched(F16, F32);
        cublasTSSgemvStridedBatched | cublasTSSgemvStridedBatched_64
            => level2::gemv_strided(Bf16, F32);
        cublasTSTgemvStridedBatched | cublasTSTgemvStridedBatched_64
            => level2::gemv_strided(Bf16, Bf16);
        cublasHSHgemvStridedBatched | cublasHSHgemvStridedBatched_64
            => level2::gemv_strided(F16, F16);
        cublasHSSgemvStridedBatched | cublasHSSgemvStridedBatched_64
            => level2::gemv_strided(F16, F32);

        cublasAxpyEx | cublasAxpyEx_64 => level1::axpy_ex;
        cublasScalEx | cublasScalEx_64 => level1::scale_ex;
        cublasCopyEx | cublasCopyEx_64 => level1::copy_ex(false);
        cublasSwapEx | cublasSwapEx_64 => level1::copy_ex(true);
        cublasRotEx | cublasRotEx_64 => level1::rotate_ex;
        cublasDotEx | cublasDotEx_64 => reduce::dot_ex(Reduction::Dot);
        cublasDotcEx | cublasDotcEx_64 => reduce::dot_ex(Reduction::Dotc);
        cublasAsumEx | cublasAsumEx_64 => reduce::norm_ex(Reduction::Asum);
        cublasNrm2Ex | cublasNrm2Ex_64 => reduce::norm_ex(Reduction::Nrm2);
        cublasIamaxEx | cublasIamaxEx_64 => reduce::index_ex(Reduction::Largest);
        cublasIaminEx | cublasIaminEx_64 => reduce::index_ex(Reduction::Smallest);

        cublasSgetrfBatched => solve::factor(F32);
        cublasDgetrfBatched => solve::factor(F64);
        cublasCgetrfBatched => solve::factor(C32);
        cublasZgetrfBatched => solve::factor(C64);
        cublasSgetrsBatched => solve::with_factors(F32);
        cublasDgetrsBatched => solve::with_factors(F64);
        cublasCgetrsBatched => solve::with_factors(C32);
        cublasZgetrsBatched => solve::with_factors(C64);
        cublasSgetriBatched => solve::invert_factors(F32);
        cublasDgetriBatched => solve::invert_factors(F64);
        cublasCgetriBatched => solve::invert_factors(C32);
        cublasZgetriBatched => solve::invert_factors(C64);
        cublasSmatinvBatched => solve::invert(F32);
        cublasDmatinvBatched => solve::invert(F64);
        cublasCmatinvBatched => solve::invert(C32);
        cublasZmatinvBatched => solve::invert(C64);
        cublasSgeqrfBatched => solve::factor_qr(F32);
        cublasDgeqrfBatched => solve::factor_qr(F64);
        cublasCgeqrfBatched => solve::factor_qr(C32);
        cublasZgeqrfBatched => solve::factor_qr(C64);
        cublasSgelsBatched => solve::least_squares(F32);
        cublasDgelsBatched => solve::least_squares(F64);
        cublasCgelsBatched => solve::least_squares(C32);
        cublasZgelsBatched => solve::least_squares(C64);

        cublasStrttp => compact::pack(F32);
        cublasDtrttp => compact::pack(F64);
        cublasCtrttp => compact::pack(C32);
        cublasZtrttp => compact::pack(C64);
        cublasStpttr => compact::unpack(F32);
        cublasDtpttr => compact::unpack(F64);
        cublasCtpttr => compact::unpack(C32);
        cublasZtpttr => compact::unpack(C64);

        cublasXtCreate => xt::Session::create_in_context;
        cublasXtDestroy => xt::Session::destroy;
        cublasXtDeviceSelect => xt::select;
        cublasXtGetNumBoards => xt::boards;
        cublasXtMaxBoards => xt::most_boards;
        cublasXtSetBlockDim => xt::set_block;
        cublasXtGetBlockDim => xt::block;
        cublasXtGetPinningMemMode => xt::pinning;
        cublasXtSgemm => xt::level3::gemm(F32);
        cublasXtDgemm => xt::level3::gemm(F64);
        cublasXtCgemm => xt::level3::gemm(C32);
        cublasXtZgemm => xt::level3::gemm(C64);
        cublasXtSsymm => xt::level3::symmetric(Rest::Mirrored, F32);
        cublasXtDsymm => xt::level3::symmetric(Rest::Mirrored, F64);
        cublasXtCsymm => xt::level3::symmetric(Rest::Mirrored, C32);
        cublasXtZsymm => xt::level3::symmetric(Rest::Mirrored, C64);
        cublasXtChemm => xt::level3::symmetric(Rest::Conjugated, C32);
        cublasXtZhemm => xt::level3::symmetric(Rest::Conjugated, C64);
        cublasXtSspmm => xt::level3::packed(F32);
        cublasXtDspmm => xt::level3::packed(F64);
        cublasXtCspmm => xt::level3::packed(C32);
        cublasXtZspmm => xt::level3::packed(C64);
        cublasXtSsyrk => xt::level3::by_matrix(false, F32);
        cublasXtDsyrk => xt::level3::by_matrix(false, F64);
        cublasXtCsyrk => xt::level3::by_matrix(false, C32);
        cublasXtZsyrk => xt::level3::by_matrix(false, C64);
        cublasXtCherk => xt::level3::by_matrix(true, C32);
        cublasXtZherk => xt::level3::by_matrix(true, C64);
        cublasXtSsyr2k => xt::level3::by_matrices(false, true, F32);
        cublasXtDsyr2k => xt::level3::by_matrices(false, true, F64);
        cublasXtCsyr2k => xt::level3::by_matrices(false, true, C32);
        cublasXtZsyr2k => xt::level3::by_matrices(false, true, C64);
        cublasXtCher2k => xt::level3::by_matrices(true, true, C32);
        cublasXtZher2k => xt::level3::by_matrices(true, true, C64);
        cublasXtSsyrkx => xt::level3::by_matrices(false, false, F32);
        cublasXtDsyrkx => xt::level3::by_matrices(false, false, F64);
        cublasXtCsyrkx => xt::level3::by_matrices(false, false, C32);
        cublasXtZsyrkx => xt::level3::by_matrices(false, false, C64);
        cublasXtCherkx => xt::level3::by_matrices(true, false, C32);
        cublasXtZherkx => xt::level3::by_matrices(true, false, C64);
        cublasXtStrmm => xt::level3::triangular(F32);
        cublasXtDtrmm => xt::level3::triangular(F64);
        cublasXtCtrmm => xt::level3::triangular(C32);
        cublasXtZtrmm => xt::level3::triangular(C64);
        cublasXtStrsm => xt::level3::solve(F32);
        cublasXtDtrsm => xt::level3::solve(F64);
        cublasXtCtrsm => xt::level3::solve(C32);
        cublasXtZtrsm => xt::level3::solve(C64);
    }

    without_status {
        cublasGetCudartVersion => runtime_version;
        cublasGetStatusName => status::name;
        cublasGetStatusString => status::text;
    }

    no_effect {
        cublasSetEmulationStrategy => handle::set_emulation_strategy;
        cublasSetEnvironmentMode => handle::set_environment_mode;
        cublasSetMathMode => handle::set_math_mode;
        cublasSetSmCountTarget => handle::set_sm_count;
        cublasXtSetPinningMemMode => xt::set_pinning;
        cublasXtSetCpuRoutine => xt::set_cpu_routine;
        cublasXtSetCpuRatio => xt::set_cpu_ratio;
    }

    forwarded {
        (n, alpha: Scalar, x: Device, incx, y: Device, incy) {
            cublasSaxpy_v2 => rocblas_saxpy else level1::axpy(F32);
            cublasSaxpy_v2_64 => rocblas_saxpy_64 else level1::axpy(F32);
            cublasDaxpy_v2 => rocblas_daxpy else level1::axpy(F64);
            cublasDaxpy_v2_64 => rocblas_daxpy_64 else level1::axpy(F64);
            cublasCaxpy_v2 => rocblas_caxpy else level1::axpy(C32);
            cublasCaxpy_v2_64 => rocblas_caxpy_64 else level1::axpy(C32);
            cublasZaxpy_v2 => rocblas_zaxpy else level1::axpy(C64);
            cublasZaxpy_v2_64 => rocblas_zaxpy_64 else level1::axpy(C64);
        }
        (n, alpha: Scalar, x: Device, incx) {
            cublasSscal_v2 => rocblas_sscal else level1::scale(F32, F32);
            cublasSscal_v2_64 => rocblas_sscal_64 else level1::scale(F32, F32);
            cublasDscal_v2 => rocblas_dscal else level1::scale(F64, F64);
            cublasDscal_v2_64 => rocblas_dscal_64 else level1::scale(F64, F64);
            cublasCscal_v2 => rocblas_cscal else level1::scale(C32, C32);
            cublasCscal_v2_64 => rocblas_cscal_64 else level1::scale(C32, C32);
            cublasZscal_v2 => rocblas_zscal else level1::scale(C64, C64);
            cublasZscal_v2_64 => rocblas_zscal_64 else level1::scale(C64, C64);
            cublasCsscal_v2 => rocblas_csscal else level1::scale(C32, F32);
            cublasCsscal_v2_64 => rocblas_csscal_64 else level1::scale(C32, F32);
            cublasZdscal_v2 => rocblas_zdscal else level1::scale(C64, F64);
            cublasZdscal_v2_64 => rocblas_zdscal_64 else level1::scale(C64, F64);
        }
        (n, x: Device, incx, y: Device, incy) {
            cublasScopy_v2 => rocblas_scopy else level1::copy(false, F32);
            cublasScopy_v2_64 => rocblas_scopy_64 else level1::copy(false, F32);
            cublasDcopy_v2 => rocblas_dcopy else level1::copy(false, F64);
            cublasDcopy_v2_64 => rocblas_dcopy_64 else level1::copy(false, F64);
            cublasCcopy_v2 => rocblas_ccopy else level1::copy(false, C32);
            cublasCcopy_v2_64 => rocblas_ccopy_64 else level1::copy(false, C32);
            cublasZcopy_v2 => rocblas_zcopy else level1::copy(false, C64);
            cublasZcopy_v2_64 => rocblas_zcopy_64 else level1::copy(false, C64);
            cublasSswap_v2 => rocblas_sswap else level1::copy(true, F32);
            cublasSswap_v2_64 => rocblas_sswap_64 else level1::copy(true, F32);
            cublasDswap_v2 => rocblas_dswap else level1::copy(true, F64);
            cublasDswap_v2_64 => rocblas_dswap_64 else level1::copy(true, F64);
            cublasCswap_v2 => rocblas_cswap else level1::copy(true, C32);
            cublasCswap_v2_64 => rocblas_cswap_64 else level1::copy(true, C32);
            cublasZswap_v2 => rocblas_zswap else level1::copy(true, C64);
            cublasZswap_v2_64 => rocblas_zswap_64 else level1::copy(true, C64);
        }
        (n, x: Device, incx, y: Device, incy, c: Scalar, s: Scalar) {
            cublasSrot_v2 => rocblas_srot else level1::rotate(F32, F32);
            cublasSrot_v2_64 => rocblas_srot_64 else level1::rotate(F32, F32);
            cublasDrot_v2 => rocblas_drot else level1::rotate(F64, F64);
            cublasDrot_v2_64 => rocblas_drot_64 else level1::rotate(F64, F64);
            cublasCrot_v2 => rocblas_crot else level1::rotate(C32, C32);
            cublasCrot_v2_64 => rocblas_crot_64 else level1::rotate(C32, C32);
            cublasZrot_v2 => rocblas_zrot else level1::rotate(C64, C64);
            cublasZrot_v2_64 => rocblas_zrot_64 else level1::rotate(C64, C64);
            cublasCsrot_v2 => rocblas_csrot else level1::rotate(C32, F32);
            cublasCsrot_v2_64 => rocblas_csrot_64 else level1::rotate(C32, F32);
            cublasZdrot_v2 => rocblas_zdrot else level1::rotate(C64, F64);
            cublasZdrot_v2_64 => rocblas_zdrot_64 else level1::rotate(C64, F64);
        }
        (n, x: Device, incx, y: Device, incy, result: Output) {
            cublasSdot_v2 => rocblas_sdot else reduce::dot(Reduction::Dot, F32);
            cublasSdot_v2_64 => rocblas_sdot_64 else reduce::dot(Reduction::Dot, F32);
            cublasDdot_v2 => rocblas_ddot else reduce::dot(Reduction::Dot, F64);
            cublasDdot_v2_64 => rocblas_ddot_64 else reduce::dot(Reduction::Dot, F64);
            cublasCdotu_v2 => rocblas_cdotu else reduce::dot(Reduction::Dot, C32);
            cublasCdotu_v2_64 => rocblas_cdotu_64 else reduce::dot(Reduction::Dot, C32);
            cublasZdotu_v2 => rocblas_zdotu else reduce::dot(Reduction::Dot, C64);
            cublasZdotu_v2_64 => rocblas_zdotu_64 else reduce::dot(Reduction::Dot, C64);
            cublasCdotc_v2 => rocblas_cdotc else reduce::dot(Reduction::Dotc, C32);
            cublasCdotc_v2_64 => rocblas_cdotc_64 else reduce::dot(Reduction::Dotc, C32);
            cublasZdotc_v2 => rocblas_zdotc else reduce::dot(Reduction::Dotc, C64);
            cublasZdotc_v2_64 => rocblas_zdotc_64 else reduce::dot(Reduction::Dotc, C64);
        }
        (n, x: Device, incx, result: Output) {
            cublasSnrm2_v2 => rocblas_snrm2 else reduce::norm(Reduction::Nrm2, F32);
            cublasSnrm2_v2_64 => rocblas_snrm2_64 else reduce::norm(Reduction::Nrm2, F32);
            cublasDnrm2_v2 => rocblas_dnrm2 else reduce::norm(Reduction::Nrm2, F64);
            cublasDnrm2_v2_64 => rocblas_dnrm2_64 else reduce::norm(Reduction::Nrm2, F64);
            cublasScnrm2_v2 => rocblas_scnrm2 else reduce::norm(Reduction::Nrm2, C32);
            cublasScnrm2_v2_64 => rocblas_scnrm2_64 else reduce::norm(Reduction::Nrm2, C32);
            cublasDznrm2_v2 => rocblas_dznrm2 else reduce::norm(Reduction::Nrm2, C64);
            cublasDznrm2_v2_64 => rocblas_dznrm2_64 else reduce::norm(Reduction::Nrm2, C64);
            cublasSasum_v2 => rocblas_sasum else reduce::norm(Reduction::Asum, F32);
            cublasSasum_v2_64 => rocblas_sasum_64 else reduce::norm(Reduction::Asum, F32);
            cublasDasum_v2 => rocblas_dasum else reduce::norm(Reduction::Asum, F64);
            cublasDasum_v2_64 => rocblas_dasum_64 else reduce::norm(Reduction::Asum, F64);
            cublasScasum_v2 => rocblas_scasum else reduce::norm(Reduction::Asum, C32);
            cublasScasum_v2_64 => rocblas_scasum_64 else reduce::norm(Reduction::Asum, C32);
            cublasDzasum_v2 => rocblas_dzasum else reduce::norm(Reduction::Asum, C64);
            cublasDzasum_v2_64 => rocblas_dzasum_64 else reduce::norm(Reduction::Asum, C64);
            cublasIsamax_v2 => rocblas_isamax else reduce::index(Reduction::Largest, F32);
            cublasIsamax_v2_64 => rocblas_isamax_64 else reduce::index(Reduction::Largest, F32);
            cublasIdamax_v2 => rocblas_idamax else reduce::index(Reduction::Largest, F64);
            cublasIdamax_v2_64 => rocblas_idamax_64 else reduce::index(Reduction::Largest, F64);
            cublasIcamax_v2 => rocblas_icamax else reduce::index(Reduction::Largest, C32);
            cublasIcamax_v2_64 => rocblas_icamax_64 else reduce::index(Reduction::Largest, C32);
            cublasIzamax_v2 => rocblas_izamax else reduce::index(Reduction::Largest, C64);
            cublasIzamax_v2_64 => rocblas_izamax_64 else reduce::index(Reduction::Largest, C64);
            cublasIsamin_v2 => rocblas_isamin else reduce::index(Reduction::Smallest, F32);
            cublasIsamin_v2_64 => rocblas_isamin_64 else reduce::index(Reduction::Smallest, F32);
            cublasIdamin_v2 => rocblas_idamin else reduce::index(Reduction::Smallest, F64);
            cublasIdamin_v2_64 => rocblas_idamin_64 else reduce::index(Reduction::Smallest, F64);
            cublasIcamin_v2 => rocblas_icamin else reduce::index(Reduction::Smallest, C32);
            cublasIcamin_v2_64 => rocblas_icamin_64 else reduce::index(Reduction::Smallest, C32);
            cublasIzamin_v2 => rocblas_izamin else reduce::index(Reduction::Smallest, C64);
            cublasIzamin_v2_64 => rocblas_izamin_64 else reduce::index(Reduction::Smallest, C64);
        }
        (trans: Operation, m, n, alpha: Scalar, a: Device, lda, x: Device, incx, beta: Scalar,
            y: Device, incy) {
            cublasSgemv_v2 => rocblas_sgemv else level2::gemv(F32);
            cublasSgemv_v2_64 => rocblas_sgemv_64 else level2::gemv(F32);
            cublasDgemv_v2 => rocblas_dgemv else level2::gemv(F64);
            cublasDgemv_v2_64 => rocblas_dgemv_64 else level2::gemv(F64);
            cublasCgemv_v2 => rocblas_cgemv else level2::gemv(C32);
            cublasCgemv_v2_64 => rocblas_cgemv_64 else level2::gemv(C32);
            cublasZgemv_v2 => rocblas_zgemv else level2::gemv(C64);
            cublasZgemv_v2_64 => rocblas_zgemv_64 else level2::gemv(C64);
        }
        (trans: Operation, m, n, alpha: Scalar, a: Device, lda, x: Device, incx, beta: Scalar,
            y: Device, incy, count) {
            cublasSgemvBatched => rocblas_sgemv_batched else level2::gemv_batched(F32, F32);
            cublasSgemvBatched_64 => rocblas_sgemv_batched_64 else level2::gemv_batched(F32, F32);
            cublasDgemvBatched => rocblas_dgemv_batched else level2::gemv_batched(F64, F64);
            cublasDgemvBatched_64 => rocblas_dgemv_batched_64 else level2::gemv_batched(F64, F64);
            cublasCgemvBatched => rocblas_cgemv_batched else level2::gemv_batched(C32, C32);
            cublasCgemvBatched_64 => rocblas_cgemv_batched_64 else level2::gemv_batched(C32, C32);
            cublasZgemvBatched => rocblas_zgemv_batched else level2::gemv_batched(C64, C64);
            cublasZgemvBatched_64 => rocblas_zgemv_batched_64 else level2::gemv_batched(C64, C64);
        }
        (trans: Operation, m, n, alpha: Scalar, a: Device, lda, stride_a, x: Device, incx,
            stride_x, beta: Scalar, y: Device, incy, stride_y, count) {
            cublasSgemvStridedBatched => rocblas_sgemv_strided_batched
                else level2::gemv_strided(F32, F32);
            cublasSgemvStridedBatched_64 => rocblas_sgemv_strided_batched_64
                else level2::gemv_strided(F32, F32);
            cublasDgemvStridedBatched => rocblas_dgemv_strided_batched
                else level2::gemv_strided(F64, F64);
            cublasDgemvStridedBatched_64 => rocblas_dgemv_strided_batched_64
                else level2::gemv_strided(F64, F64);
            cublasCgemvStridedBatched => rocblas_cgemv_strided_batched
                else level2::gemv_strided(C32, C32);
            cublasCgemvStridedBatched_64 => rocblas_cgemv_strided_batched_64
                else level2::gemv_strided(C32, C32);
            cublasZgemvStridedBatched => rocblas_zgemv_strided_batched
                else level2::gemv_strided(C64, C64);
            cublasZgemvStridedBatched_64 => rocblas_zgemv_strided_batched_64
                else level2::gemv_strided(C64, C64);
        }
        (m, n, alpha: Scalar, x: Device, incx, y: Device, incy, a: Device, lda) {
            cublasSger_v2 => rocblas_sger else level2::outer_product(false, F32);
            cublasSger_v2_64 => rocblas_sger_64 else level2::outer_product(false, F32);
            cublasDger_v2 => rocblas_dger else level2::outer_product(false, F64);
            cublasDger_v2_64 => rocblas_dger_64 else level2::outer_product(false, F64);
            cublasCgeru_v2 => rocblas_cgeru else level2::outer_product(false, C32);
            cublasCgeru_v2_64 => rocblas_cgeru_64 else level2::outer_product(false, C32);
            cublasZgeru_v2 => rocblas_zgeru else level2::outer_product(false, C64);
            cublasZgeru_v2_64 => rocblas_zgeru_64 else level2::outer_product(false, C64);
            cublasCgerc_v2 => rocblas_cgerc else level2::outer_product(true, C32);
            cublasCgerc_v2_64 => rocblas_cgerc_64 else level2::outer_product(true, C32);
            cublasZgerc_v2 => rocblas_zgerc else level2::outer_product(true, C64);
            cublasZgerc_v2_64 => rocblas_zgerc_64 else level2::outer_product(true, C64);
        }
        (uplo: Fill, n, alpha: Scalar, a: Device, lda, x: Device, incx, beta: Scalar, y: Device,
            incy) {
            cublasSsymv_v2 => rocblas_ssymv else level2::symmetric(Rest::Mirrored, F32);
            cublasSsymv_v2_64 => rocblas_ssymv_64 else level2::symmetric(Rest::Mirrored, F32);
            cublasDsymv_v2 => rocblas_dsymv else level2::symmetric(Rest::Mirrored, F64);
            cublasDsymv_v2_64 => rocblas_dsymv_64 else level2::symmetric(Rest::Mirrored, F64);
            cublasCsymv_v2 => rocblas_csymv else level2::symmetric(Rest::Mirrored, C32);
            cublasCsymv_v2_64 => rocblas_csymv_64 else level2::symmetric(Rest::Mirrored, C32);
            cublasZsymv_v2 => rocblas_zsymv else level2::symmetric(Rest::Mirrored, C64);
            cublasZsymv_v2_64 => rocblas_zsymv_64 else level2::symmetric(Rest::Mirrored, C64);
            cublasChemv_v2 => rocblas_chemv else level2::symmetric(Rest::Conjugated, C32);
            cublasChemv_v2_64 => rocblas_chemv_64 else level2::symmetric(Rest::Conjugated, C32);
            cublasZhemv_v2 => rocblas_zhemv else level2::symmetric(Rest::Conjugated, C64);
            cublasZhemv_v2_64 => rocblas_zhemv_64 else level2::symmetric(Rest::Conjugated, C64);
        }
        (uplo: Fill, n, alpha: Scalar, x: Device, incx, a: Device, lda) {
            cublasSsyr_v2 => rocblas_ssyr else update::by_vector(false, F32);
            cublasSsyr_v2_64 => rocblas_ssyr_64 else update::by_vector(false, F32);
            cublasDsyr_v2 => rocblas_dsyr else update::by_vector(false, F64);
            cublasDsyr_v2_64 => rocblas_dsyr_64 else update::by_vector(false, F64);
            cublasCsyr_v2 => rocblas_csyr else update::by_vector(false, C32);
            cublasCsyr_v2_64 => rocblas_csyr_64 else update::by_vector(false, C32);
            cublasZsyr_v2 => rocblas_zsyr else update::by_vector(false, C64);
            cublasZsyr_v2_64 => rocblas_zsyr_64 else update::by_vector(false, C64);
            cublasCher_v2 => rocblas_cher else update::by_vector(true, C32);
            cublasCher_v2_64 => rocblas_cher_64 else update::by_vector(true, C32);
            cublasZher_v2 => rocblas_zher else update::by_vector(true, C64);
            cublasZher_v2_64 => rocblas_zher_64 else update::by_vector(true, C64);
        }
        (uplo: Fill, n, alpha: Scalar, x: Device, incx, y: Device, incy, a: Device, lda) {
            cublasSsyr2_v2 => rocblas_ssyr2 else update::by_vectors(false, F32);
            cublasSsyr2_v2_64 => rocblas_ssyr2_64 else update::by_vectors(false, F32);
            cublasDsyr2_v2 => rocblas_dsyr2 else update::by_vectors(false, F64);
            cublasDsyr2_v2_64 => rocblas_dsyr2_64 else update::by_vectors(false, F64);
            cublasCsyr2_v2 => rocblas_csyr2 else update::by_vectors(false, C32);
            cublasCsyr2_v2_64 => rocblas_csyr2_64 else update::by_vectors(false, C32);
            cublasZsyr2_v2 => rocblas_zsyr2 else update::by_vectors(false, C64);
            cublasZsyr2_v2_64 => rocblas_zsyr2_64 else update::by_vectors(false, C64);
            cublasCher2_v2 => rocblas_cher2 else update::by_vectors(true, C32);
            cublasCher2_v2_64 => rocblas_cher2_64 else update::by_vectors(true, C32);
            cublasZher2_v2 => rocblas_zher2 else update::by_vectors(true, C64);
            cublasZher2_v2_64 => rocblas_zher2_64 else update::by_vectors(true, C64);
        }
        (uplo: Fill, trans: Operation, diag: Diagonal, n, a: Device, lda, x: Device, incx) {
            cublasStrmv_v2 => rocblas_strmv else level2::triangular(F32);
            cublasStrmv_v2_64 => rocblas_strmv_64 else level2::triangular(F32);
            cublasDtrmv_v2 => rocblas_dtrmv else level2::triangular(F64);
            cublasDtrmv_v2_64 => rocblas_dtrmv_64 else level2::triangular(F64);
            cublasCtrmv_v2 => rocblas_ctrmv else level2::triangular(C32);
            cublasCtrmv_v2_64 => rocblas_ctrmv_64 else level2::triangular(C32);
            cublasZtrmv_v2 => rocblas_ztrmv else level2::triangular(C64);
            cublasZtrmv_v2_64 => rocblas_ztrmv_64 else level2::triangular(C64);
            cublasStrsv_v2 => rocblas_strsv else solve::vector(F32);
            cublasStrsv_v2_64 => rocblas_strsv_64 else solve::vector(F32);
            cublasDtrsv_v2 => rocblas_dtrsv else solve::vector(F64);
            cublasDtrsv_v2_64 => rocblas_dtrsv_64 else solve::vector(F64);
            cublasCtrsv_v2 => rocblas_ctrsv else solve::vector(C32);
            cublasCtrsv_v2_64 => rocblas_ctrsv_64 else solve::vector(C32);
            cublasZtrsv_v2 => rocblas_ztrsv else solve::vector(C64);
            cublasZtrsv_v2_64 => rocblas_ztrsv_64 else solve::vector(C64);
        }
        (side: Side, uplo: Fill, m, n, alpha: Scalar, a: Device, lda, b: Device, ldb,
            beta: Scalar, c: Device, ldc) {
            cublasSsymm_v2 => rocblas_ssymm else level3::symmetric(Rest::Mirrored, F32);
            cublasSsymm_v2_64 => rocblas_ssymm_64 else level3::symmetric(Rest::Mirrored, F32);
            cublasDsymm_v2 => rocblas_dsymm else level3::symmetric(Rest::Mirrored, F64);
            cublasDsymm_v2_64 => rocblas_dsymm_64 else level3::symmetric(Rest::Mirrored, F64);
            cublasCsymm_v2 => rocblas_csymm else level3::symmetric(Rest::Mirrored, C32);
            cublasCsymm_v2_64 => rocblas_csymm_64 else level3::symmetric(Rest::Mirrored, C32);
            cublasZsymm_v2 => rocblas_zsymm else level3::symmetric(Rest::Mirrored, C64);
            cublasZsymm_v2_64 => rocblas_zsymm_64 else level3::symmetric(Rest::Mirrored, C64);
            cublasChemm_v2 => rocblas_chemm else level3::symmetric(Rest::Conjugated, C32);
            cublasChemm_v2_64 => rocblas_chemm_64 else level3::symmetric(Rest::Conjugated, C32);
            cublasZhemm_v2 => rocblas_zhemm else level3::symmetric(Rest::Conjugated, C64);
            cublasZhemm_v2_64 => rocblas_zhemm_64 else level3::symmetric(Rest::Conjugated, C64);
        }
        (uplo: Fill, trans: Operation, n, k, alpha: Scalar, a: Device, lda, beta: Scalar,
            c: Device, ldc) {
            cublasSsyrk_v2 => rocblas_ssyrk else update::by_matrix(false, F32);
            cublasSsyrk_v2_64 => rocblas_ssyrk_64 else update::by_matrix(false, F32);
            cublasDsyrk_v2 => rocblas_dsyrk else update::by_matrix(false, F64);
            cublasDsyrk_v2_64 => rocblas_dsyrk_64 else update::by_matrix(false, F64);
            cublasCsyrk_v2 => rocblas_csyrk else update::by_matrix(false, C32);
            cublasCsyrk_v2_64 => rocblas_csyrk_64 else update::by_matrix(false, C32);
            cublasZsyrk_v2 => rocblas_zsyrk else update::by_matrix(false, C64);
            cublasZsyrk_v2_64 => rocblas_zsyrk_64 else update::by_matrix(false, C64);
            cublasCherk_v2 => rocblas_cherk else update::by_matrix(true, C32);
            cublasCherk_v2_64 => rocblas_cherk_64 else update::by_matrix(true, C32);
            cublasZherk_v2 => rocblas_zherk else update::by_matrix(true, C64);
            cublasZherk_v2_64 => rocblas_zherk_64 else update::by_matrix(true, C64);
        }
        (uplo: Fill, trans: Operation, n, k, alpha: Scalar, a: Device, lda, b: Device, ldb,
            beta: Scalar, c: Device, ldc) {
            cublasSsyr2k_v2 => rocblas_ssyr2k else update::by_matrices(false, true, F32);
            cublasSsyr2k_v2_64 => rocblas_ssyr2k_64 else update::by_matrices(false, true, F32);
            cublasDsyr2k_v2 => rocblas_dsyr2k else update::by_matrices(false, true, F64);
            cublasDsyr2k_v2_64 => rocblas_dsyr2k_64 else update::by_matrices(false, true, F64);
            cublasCsyr2k_v2 => rocblas_csyr2k else update::by_matrices(false, true, C32);
            cublasCsyr2k_v2_64 => rocblas_csyr2k_64 else update::by_matrices(false, true, C32);
            cublasZsyr2k_v2 => rocblas_zsyr2k else update::by_matrices(false, true, C64);
            cublasZsyr2k_v2_64 => rocblas_zsyr2k_64 else update::by_matrices(false, true, C64);
            cublasCher2k_v2 => rocblas_cher2k else update::by_matrices(true, true, C32);
            cublasCher2k_v2_64 => rocblas_cher2k_64 else update::by_matrices(true, true, C32);
            cublasZher2k_v2 => rocblas_zher2k else update::by_matrices(true, true, C64);
            cublasZher2k_v2_64 => rocblas_zher2k_64 else update::by_matrices(true, true, C64);
            cublasSsyrkx => rocblas_ssyrkx else update::by_matrices(false, false, F32);
            cublasSsyrkx_64 => rocblas_ssyrkx_64 else update::by_matrices(false, false, F32);
            cublasDsyrkx => rocblas_dsyrkx else update::by_matrices(false, false, F64);
            cublasDsyrkx_64 => rocblas_dsyrkx_64 else update::by_matrices(false, false, F64);
            cublasCsyrkx => rocblas_csyrkx else update::by_matrices(false, false, C32);
            cublasCsyrkx_64 => rocblas_csyrkx_64 else update::by_matrices(false, false, C32);
            cublasZsyrkx => rocblas_zsyrkx else update::by_matrices(false, false, C64);
            cublasZsyrkx_64 => rocblas_zsyrkx_64 else update::by_matrices(false, false, C64);
            cublasCherkx => rocblas_cherkx else update::by_matrices(true, false, C32);
            cublasCherkx_64 => rocblas_cherkx_64 else update::by_matrices(true, false, C32);
            cublasZherkx => rocblas_zherkx else update::by_matrices(true, false, C64);
            cublasZherkx_64 => rocblas_zherkx_64 else update::by_matrices(true, false, C64);
        }
        (side: Side, uplo: Fill, trans: Operation, diag: Diagonal, m, n, alpha: Scalar, a: Device,
            lda, b: Device, ldb, c: Device, ldc) {
            cublasStrmm_v2 => rocblas_strmm else level3::triangular(F32);
            cublasStrmm_v2_64 => rocblas_strmm_64 else level3::triangular(F32);
            cublasDtrmm_v2 => rocblas_dtrmm else level3::triangular(F64);
            cublasDtrmm_v2_64 => rocblas_dtrmm_64 else level3::triangular(F64);
            cublasCtrmm_v2 => rocblas_ctrmm else level3::triangular(C32);
            cublasCtrmm_v2_64 => rocblas_ctrmm_64 else level3::triangular(C32);
            cublasZtrmm_v2 => rocblas_ztrmm else level3::triangular(C64);
            cublasZtrmm_v2_64 => rocblas_ztrmm_64 else level3::triangular(C64);
        }
        (transa: Operation, transb: Operation, m, n, alpha: ScalarOrNull, a: Device, lda,
            beta: ScalarOrNull, b: Device, ldb, c: Device, ldc) {
            cublasSgeam => rocblas_sgeam else level3::sum(F32);
            cublasSgeam_64 => rocblas_sgeam_64 else level3::sum(F32);
            cublasDgeam => rocblas_dgeam else level3::sum(F64);
            cublasDgeam_64 => rocblas_dgeam_64 else level3::sum(F64);
            cublasCgeam => rocblas_cgeam else level3::sum(C32);
            cublasCgeam_64 => rocblas_cgeam_64 else level3::sum(C32);
            cublasZgeam => rocblas_zgeam else level3::sum(C64);
            cublasZgeam_64 => rocblas_zgeam_64 else level3::sum(C64);
        }
        (mode: Side, m, n, a: Device, lda, x: Device, incx, c: Device, ldc) {
            cublasSdgmm => rocblas_sdgmm else level3::by_diagonal(F32);
            cublasSdgmm_64 => rocblas_sdgmm_64 else level3::by_diagonal(F32);
            cublasDdgmm => rocblas_ddgmm else level3::by_diagonal(F64);
            cublasDdgmm_64 => rocblas_ddgmm_64 else level3::by_diagonal(F64);
            cublasCdgmm => rocblas_cdgmm else level3::by_diagonal(C32);
            cublasCdgmm_64 => rocblas_cdgmm_64 else level3::by_diagonal(C32);
            cublasZdgmm => rocblas_zdgmm else level3::by_diagonal(C64);
            cublasZdgmm_64 => rocblas_zdgmm_64 else level3::by_diagonal(C64);
        }
        (side: Side, uplo: Fill, trans: Operation, diag: Diagonal, m, n, alpha: Scalar, a: Device,
            lda, b: Device, ldb) {
            cublasStrsm_v2 => rocblas_strsm else solve::matrix(F32);
            cublasStrsm_v2_64 => rocblas_strsm_64 else solve::matrix(F32);
            cublasDtrsm_v2 => rocblas_dtrsm else solve::matrix(F64);
            cublasDtrsm_v2_64 => rocblas_dtrsm_64 else solve::matrix(F64);
            cublasCtrsm_v2 => rocblas_ctrsm else solve::matrix(C32);
            cublasCtrsm_v2_64 => rocblas_ctrsm_64 else solve::matrix(C32);
            cublasZtrsm_v2 => rocblas_ztrsm else solve::matrix(C64);
            cublasZtrsm_v2_64 => rocblas_ztrsm_64 else solve::matrix(C64);
        }
        (side: Side, uplo: Fill, trans: Operation, diag: Diagonal, m, n, alpha: Scalar, a: Device,
            lda, b: Device, ldb, count) {
            cublasStrsmBatched => rocblas_strsm_batched else solve::batched(F32);
            cublasStrsmBatched_64 => rocblas_strsm_batched_64 else solve::batched(F32);
            cublasDtrsmBatched => rocblas_dtrsm_batched else solve::batched(F64);
            cublasDtrsmBatched_64 => rocblas_dtrsm_batched_64 else solve::batched(F64);
            cublasCtrsmBatched => rocblas_ctrsm_batched else solve::batched(C32);
            cublasCtrsmBatched_64 => rocblas_ctrsm_batched_64 else solve::batched(C32);
            cublasZtrsmBatched => rocblas_ztrsm_batched else solve::batched(C64);
            cublasZtrsmBatched_64 => rocblas_ztrsm_batched_64 else solve::batched(C64);
        }
        (trans: Operation, m, n, kl, ku, alpha: Scalar, a: Device, lda, x: Device, incx,
            beta: Scalar, y: Device, incy) {
            cublasSgbmv_v2 => rocblas_sgbmv else compact::general(F32);
            cublasSgbmv_v2_64 => rocblas_sgbmv_64 else compact::general(F32);
            cublasDgbmv_v2 => rocblas_dgbmv else compact::general(F64);
            cublasDgbmv_v2_64 => rocblas_dgbmv_64 else compact::general(F64);
            cublasCgbmv_v2 => rocblas_cgbmv else compact::general(C32);
            cublasCgbmv_v2_64 => rocblas_cgbmv_64 else compact::general(C32);
            cublasZgbmv_v2 => rocblas_zgbmv else compact::general(C64);
            cublasZgbmv_v2_64 => rocblas_zgbmv_64 else compact::general(C64);
        }
        (a: Output, b: Output, c: Output, s: Output) {
            cublasSrotg_v2 => rocblas_srotg else rotation::make(F32);
            cublasDrotg_v2 => rocblas_drotg else rotation::make(F64);
            cublasCrotg_v2 => rocblas_crotg else rotation::make(C32);
            cublasZrotg_v2 => rocblas_zrotg else rotation::make(C64);
        }
        (n, x: Device, incx, y: Device, incy, param: Scalars<5>) {
            cublasSrotm_v2 => rocblas_srotm else rotation::apply_modified(F32);
            cublasSrotm_v2_64 => rocblas_srotm_64 else rotation::apply_modified(F32);
            cublasDrotm_v2 => rocblas_drotm else rotation::apply_modified(F64);
            cublasDrotm_v2_64 => rocblas_drotm_64 else rotation::apply_modified(F64);
        }
        (d1: Output, d2: Output, x1: Output, y1: Scalar, param: Output) {
            cublasSrotmg_v2 => rocblas_srotmg else rotation::make_modified(F32);
            cublasDrotmg_v2 => rocblas_drotmg else rotation::make_modified(F64);
        }
        (uplo: Fill, n, k, alpha: Scalar, a: Device, lda, x: Device, incx, beta: Scalar,
            y: Device, incy) {
            cublasSsbmv_v2 => rocblas_ssbmv else compact::hermitian_band(F32);
            cublasSsbmv_v2_64 => rocblas_ssbmv_64 else compact::hermitian_band(F32);
            cublasDsbmv_v2 => rocblas_dsbmv else compact::hermitian_band(F64);
            cublasDsbmv_v2_64 => rocblas_dsbmv_64 else compact::hermitian_band(F64);
            cublasChbmv_v2 => rocblas_chbmv else compact::hermitian_band(C32);
            cublasChbmv_v2_64 => rocblas_chbmv_64 else compact::hermitian_band(C32);
            cublasZhbmv_v2 => rocblas_zhbmv else compact::hermitian_band(C64);
            cublasZhbmv_v2_64 => rocblas_zhbmv_64 else compact::hermitian_band(C64);
        }
        (uplo: Fill, n, alpha: Scalar, ap: Device, x: Device, incx, beta: Scalar, y: Device, incy) {
            cublasSspmv_v2 => rocblas_sspmv else compact::hermitian_packed(F32);
            cublasSspmv_v2_64 => rocblas_sspmv_64 else compact::hermitian_packed(F32);
            cublasDspmv_v2 => rocblas_dspmv else compact::hermitian_packed(F64);
            cublasDspmv_v2_64 => rocblas_dspmv_64 else compact::hermitian_packed(F64);
            cublasChpmv_v2 => rocblas_chpmv else compact::hermitian_packed(C32);
            cublasChpmv_v2_64 => rocblas_chpmv_64 else compact::hermitian_packed(C32);
            cublasZhpmv_v2 => rocblas_zhpmv else compact::hermitian_packed(C64);
            cublasZhpmv_v2_64 => rocblas_zhpmv_64 else compact::hermitian_packed(C64);
        }
        (uplo: Fill, n, alpha: Scalar, x: Device, incx, y: Device, incy, ap: Device) {
            cublasSspr2_v2 => rocblas_sspr2 else compact::update_by_two(F32);
            cublasSspr2_v2_64 => rocblas_sspr2_64 else compact::update_by_two(F32);
            cublasDspr2_v2 => rocblas_dspr2 else compact::update_by_two(F64);
            cublasDspr2_v2_64 => rocblas_dspr2_64 else compact::update_by_two(F64);
            cublasChpr2_v2 => rocblas_chpr2 else compact::update_by_two(C32);
            cublasChpr2_v2_64 => rocblas_chpr2_64 else compact::update_by_two(C32);
            cublasZhpr2_v2 => rocblas_zhpr2 else compact::update_by_two(C64);
            cublasZhpr2_v2_64 => rocblas_zhpr2_64 else compact::update_by_two(C64);
        }
        (uplo: Fill, n, alpha: Scalar, x: Device, incx, ap: Device) {
            cublasSspr_v2 => rocblas_sspr else compact::update(F32);
            cublasSspr_v2_64 => rocblas_sspr_64 else compact::update(F32);
            cublasDspr_v2 => rocblas_dspr else compact::update(F64);
            cublasDspr_v2_64 => rocblas_dspr_64 else compact::update(F64);
            cublasChpr_v2 => rocblas_chpr else compact::update(C32);
            cublasChpr_v2_64 => rocblas_chpr_64 else compact::update(C32);
            cublasZhpr_v2 => rocblas_zhpr else compact::update(C64);
            cublasZhpr_v2_64 => rocblas_zhpr_64 else compact::update(C64);
        }
        (uplo: Fill, trans: Operation, diag: Diagonal, n, k, a: Device, lda, x: Device, incx) {
            cublasStbmv_v2 => rocblas_stbmv else compact::triangular_band(false, F32);
            cublasStbmv_v2_64 => rocblas_stbmv_64 else compact::triangular_band(false, F32);
            cublasDtbmv_v2 => rocblas_dtbmv else compact::triangular_band(false, F64);
            cublasDtbmv_v2_64 => rocblas_dtbmv_64 else compact::triangular_band(false, F64);
            cublasCtbmv_v2 => rocblas_ctbmv else compact::triangular_band(false, C32);
            cublasCtbmv_v2_64 => rocblas_ctbmv_64 else compact::triangular_band(false, C32);
            cublasZtbmv_v2 => rocblas_ztbmv else compact::triangular_band(false, C64);
            cublasZtbmv_v2_64 => rocblas_ztbmv_64 else compact::triangular_band(false, C64);
            cublasStbsv_v2 => rocblas_stbsv else compact::triangular_band(true, F32);
            cublasStbsv_v2_64 => rocblas_stbsv_64 else compact::triangular_band(true, F32);
            cublasDtbsv_v2 => rocblas_dtbsv else compact::triangular_band(true, F64);
            cublasDtbsv_v2_64 => rocblas_dtbsv_64 else compact::triangular_band(true, F64);
            cublasCtbsv_v2 => rocblas_ctbsv else compact::triangular_band(true, C32);
            cublasCtbsv_v2_64 => rocblas_ctbsv_64 else compact::triangular_band(true, C32);
            cublasZtbsv_v2 => rocblas_ztbsv else compact::triangular_band(true, C64);
            cublasZtbsv_v2_64 => rocblas_ztbsv_64 else compact::triangular_band(true, C64);
        }
        (uplo: Fill, trans: Operation, diag: Diagonal, n, ap: Device, x: Device, incx) {
            cublasStpmv_v2 => rocblas_stpmv else compact::triangular_packed(false, F32);
            cublasStpmv_v2_64 => rocblas_stpmv_64 else compact::triangular_packed(false, F32);
            cublasDtpmv_v2 => rocblas_dtpmv else compact::triangular_packed(false, F64);
            cublasDtpmv_v2_64 => rocblas_dtpmv_64 else compact::triangular_packed(false, F64);
            cublasCtpmv_v2 => rocblas_ctpmv else compact::triangular_packed(false, C32);
            cublasCtpmv_v2_64 => rocblas_ctpmv_64 else compact::triangular_packed(false, C32);
            cublasZtpmv_v2 => rocblas_ztpmv else compact::triangular_packed(false, C64);
            cublasZtpmv_v2_64 => rocblas_ztpmv_64 else compact::triangular_packed(false, C64);
            cublasStpsv_v2 => rocblas_stpsv else compact::triangular_packed(true, F32);
            cublasStpsv_v2_64 => rocblas_stpsv_64 else compact::triangular_packed(true, F32);
            cublasDtpsv_v2 => rocblas_dtpsv else compact::triangular_packed(true, F64);
            cublasDtpsv_v2_64 => rocblas_dtpsv_64 else compact::triangular_packed(true, F64);
            cublasCtpsv_v2 => rocblas_ctpsv else compact::triangular_packed(true, C32);
            cublasCtpsv_v2_64 => rocblas_ctpsv_64 else compact::triangular_packed(true, C32);
            cublasZtpsv_v2 => rocblas_ztpsv else compact::triangular_packed(true, C64);
            cublasZtpsv_v2_64 => rocblas_ztpsv_64 else compact::triangular_packed(true, C64);
        }
    }

    refused {
        "cublas*Logger*" => c"zluda has no logger of NVIDIA's; ZLUDA_LOG=debug names each call";
    }
}
