//! Choosing an algorithm. There is one, which has the ID 0, no settings, and needs no workspace.

use library_common::{Error, MaybeOut, Nullable, Out, Result, Untyped, ensure, unsupported};
use library_types::cublas::*;

use super::descriptor::{Descriptor, Kind, read, write};
use super::matmul::{check_handle, describe};

#[rustfmt::skip]
pub fn check(
    handle: cublasLtHandle_t, description: Descriptor,
    a: Descriptor, b: Descriptor, Nullable(c): Nullable<Descriptor>, d: Descriptor,
    _: *const cublasLtMatmulAlgo_t, out: Out<cublasLtMatmulHeuristicResult_t>,
) -> Result {
    check_handle(handle)?;
    let operands = [&a, &b, c.as_ref().unwrap_or(&d), &d].map(|layout| (layout, 0));
    // SAFETY: there are no scalars to read.
    unsafe { describe(&description, None, operands) }?;
    out.set(cublasLtMatmulHeuristicResult_t { wavesCount: 1.0, ..Default::default() })
}

#[rustfmt::skip]
pub fn heuristic(
    handle: cublasLtHandle_t, description: Descriptor,
    a: Descriptor, b: Descriptor, c: Nullable<Descriptor>, d: Descriptor,
    preference: Descriptor, wanted: i32, out: Out<cublasLtMatmulHeuristicResult_t>, count: Out<i32>,
) -> Result {
    count.set(0)?;
    preference.check(Kind::MatmulPreference)?;
    ensure(wanted > 0)?;
    check(handle, description, a, b, c, d, std::ptr::null(), out)?;
    count.set(1)
}

/// The types are checked when the algorithm is.
#[rustfmt::skip]
pub fn list(
    handle: cublasLtHandle_t, _: cublasComputeType_t, _scale: cudaDataType,
    _a: cudaDataType, _b: cudaDataType, _c: cudaDataType, _d: cudaDataType,
    wanted: i32, out: Out<i32>, count: Out<i32>,
) -> Result {
    check_handle(handle)?;
    ensure(wanted > 0)?;
    out.set(0)?;
    count.set(1)
}

#[rustfmt::skip]
pub fn init(
    handle: cublasLtHandle_t, _: cublasComputeType_t, _scale: cudaDataType,
    _a: cudaDataType, _b: cudaDataType, _c: cudaDataType, _d: cudaDataType,
    id: i32, out: Out<cublasLtMatmulAlgo_t>,
) -> Result {
    check_handle(handle)?;
    if id != 0 {
        return unsupported(format_args!("the algorithm {id}"));
    }
    out.set(Default::default())
}

/// A setting's one value, and its size.
fn fixed(attribute: cublasLtMatmulAlgoConfigAttributes_t) -> Result<(i64, usize)> {
    match attribute {
        CUBLASLT_ALGO_CONFIG_SPLITK_NUM => Ok((1, 4)),
        CUBLASLT_ALGO_CONFIG_ID
        | CUBLASLT_ALGO_CONFIG_TILE_ID
        | CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME
        | CUBLASLT_ALGO_CONFIG_CTA_SWIZZLING
        | CUBLASLT_ALGO_CONFIG_CUSTOM_OPTION
        | CUBLASLT_ALGO_CONFIG_STAGES_ID => Ok((0, 4)),
        CUBLASLT_ALGO_CONFIG_INNER_SHAPE_ID | CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID => Ok((0, 2)),
        _ => Err(Error::InvalidValue),
    }
}

pub unsafe fn setting(
    _: *const cublasLtMatmulAlgo_t,
    attribute: cublasLtMatmulAlgoConfigAttributes_t,
    out: Untyped,
    room: usize,
    written: MaybeOut<usize>,
) -> Result {
    let (value, bytes) = fixed(attribute)?;
    write(value, bytes, out, room, written)
}

pub unsafe fn set(
    _: *mut cublasLtMatmulAlgo_t,
    attribute: cublasLtMatmulAlgoConfigAttributes_t,
    given: Untyped,
    given_bytes: usize,
) -> Result {
    let (value, bytes) = fixed(attribute)?;
    match read(given, given_bytes, bytes)? {
        wanted if wanted == value || wanted == 0 => Ok(()),
        wanted => unsupported(format_args!("the value {wanted} for the setting {}", attribute.0)),
    }
}

const POINTER_MODES: [cublasLtPointerModeMask_t; 5] = [
    CUBLASLT_POINTER_MODE_MASK_HOST,
    CUBLASLT_POINTER_MODE_MASK_DEVICE,
    CUBLASLT_POINTER_MODE_MASK_DEVICE_VECTOR,
    CUBLASLT_POINTER_MODE_MASK_ALPHA_DEVICE_VECTOR_BETA_ZERO,
    CUBLASLT_POINTER_MODE_MASK_ALPHA_DEVICE_VECTOR_BETA_HOST,
];

const EPILOGUES: u32 = CUBLASLT_EPILOGUE_DEFAULT.0
    | CUBLASLT_EPILOGUE_RELU.0
    | CUBLASLT_EPILOGUE_GELU_AUX_BIAS.0
    | CUBLASLT_EPILOGUE_DRELU_BGRAD.0
    | CUBLASLT_EPILOGUE_DGELU.0
    | CUBLASLT_EPILOGUE_BGRADA.0
    | CUBLASLT_EPILOGUE_BGRADB.0;

pub unsafe fn capability(
    _: *const cublasLtMatmulAlgo_t,
    attribute: cublasLtMatmulAlgoCapAttributes_t,
    out: Untyped,
    room: usize,
    written: MaybeOut<usize>,
) -> Result {
    let (value, bytes) = match attribute {
        CUBLASLT_ALGO_CAP_STRIDED_BATCH_SUPPORT
        | CUBLASLT_ALGO_CAP_POINTER_ARRAY_BATCH_SUPPORT
        | CUBLASLT_ALGO_CAP_OUT_OF_PLACE_RESULT_SUPPORT
        | CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_A_BYTES
        | CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_B_BYTES
        | CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_C_BYTES
        | CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_D_BYTES => (1, 4),
        CUBLASLT_ALGO_CAP_SPLITK_SUPPORT
        | CUBLASLT_ALGO_CAP_REDUCTION_SCHEME_MASK
        | CUBLASLT_ALGO_CAP_CTA_SWIZZLING_SUPPORT
        | CUBLASLT_ALGO_CAP_UPLO_SUPPORT
        | CUBLASLT_ALGO_CAP_CUSTOM_OPTION_MAX
        | CUBLASLT_ALGO_CAP_CUSTOM_MEMORY_ORDER
        | CUBLASLT_ALGO_CAP_LD_NEGATIVE
        | CUBLASLT_ALGO_CAP_FLOATING_POINT_EMULATION_SUPPORT => (0, 4),
        // These are lists, and empty.
        CUBLASLT_ALGO_CAP_TILE_IDS | CUBLASLT_ALGO_CAP_STAGES_IDS => (0, 0),
        CUBLASLT_ALGO_CAP_POINTER_MODE_MASK => {
            (POINTER_MODES.iter().fold(0, |all, mode| all | mode.0), 4)
        }
        CUBLASLT_ALGO_CAP_EPILOGUE_MASK => (EPILOGUES, 4),
        CUBLASLT_ALGO_CAP_NUMERICAL_IMPL_FLAGS => (CUBLASLT_NUMERICAL_IMPL_FLAGS_FMA, 8),
        _ => return Err(Error::InvalidValue),
    };
    write(value.into(), bytes, out, room, written)
}
