//! hipBLASLt, which fuses an epilogue into a product on the matrix units. rocBLAS gets the others.

use std::collections::BTreeMap;

use library_common::rocm::{HIPBLASLT, Owned, Session};
use library_common::{Attempt, Error, Result, Scalar, Stream, Type};
use parking_lot::Mutex;
use rocm_sys::hipblaslt::*;

use super::operand::{Operand, widened};
use crate::problem::{Activation, Operation, Output, Product};

library_common::rocm_enumerations! {
    Operation => hipblasOperation_t {
        None => HIPBLAS_OP_N,
        Transpose => HIPBLAS_OP_T,
        Adjoint => HIPBLAS_OP_C,
    }
}

fn datatype(ty: Type) -> Option<hipDataType> {
    match ty {
        Type::F16 => Some(HIP_R_16F),
        Type::Bf16 => Some(HIP_R_16BF),
        Type::F32 => Some(HIP_R_32F),
        _ => None,
    }
}

/// One of the library's functions that set an attribute of a descriptor.
type Setter<Raw, Attribute> =
    unsafe fn(
        &Hipblaslt,
        Raw,
        Attribute,
        *const std::ffi::c_void,
        usize,
    ) -> std::result::Result<(), rocm_sys::Error<hipblasStatus_t>>;

/// # Safety
/// `descriptor` must be live, and `T` the attribute's type.
unsafe fn set<Raw, Attribute, T>(
    setter: Setter<Raw, Attribute>,
    descriptor: Raw,
    attribute: Attribute,
    value: T,
) -> Result {
    // SAFETY: the caller's promise.
    Ok(unsafe {
        setter(HIPBLASLT.need()?, descriptor, attribute, (&raw const value).cast(), size_of::<T>())
    }?)
}

/// `size` is that after the operand's operation.
fn layout(
    operand: Operand,
    ty: Type,
    mut size: [i64; 2],
    count: i64,
) -> Result<Owned<hipblasLtMatrixLayout_t>> {
    if operand.operation != Operation::None {
        size.reverse();
    }
    let (library, ty) = (HIPBLASLT.need()?, datatype(ty).ok_or(Error::NotSupported)?);
    let [rows, columns] = size.map(|size| size as u64);
    let setter = Hipblaslt::hipblasLtMatrixLayoutSetAttribute;
    // SAFETY: the result has room, and each attribute has the type that the header gives it.
    unsafe {
        let create = |out| {
            library.hipblasLtMatrixLayoutCreate(out, ty, rows, columns, operand.leading.into())
        };
        let layout = Owned::with(library, create, Hipblaslt::hipblasLtMatrixLayoutDestroy)?;
        set(setter, layout.raw(), HIPBLASLT_MATRIX_LAYOUT_BATCH_COUNT, count as i32)?;
        set(setter, layout.raw(), HIPBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, operand.stride)?;
        Ok(layout)
    }
}

fn description(output: &Output, [a, b]: [Operand; 2]) -> Result<Owned<hipblasLtMatmulDesc_t>> {
    let epilogue: hipblasLtEpilogue_t = match (output.activation, output.bias.is_some()) {
        (None, false) => HIPBLASLT_EPILOGUE_DEFAULT,
        (None, true) => HIPBLASLT_EPILOGUE_BIAS,
        (Some(Activation::Relu), false) => HIPBLASLT_EPILOGUE_RELU,
        (Some(Activation::Relu), true) => HIPBLASLT_EPILOGUE_RELU_BIAS,
        (Some(Activation::Gelu), false) => HIPBLASLT_EPILOGUE_GELU,
        (Some(Activation::Gelu), true) => HIPBLASLT_EPILOGUE_GELU_BIAS,
    };
    let [op_a, op_b] = [a, b].map(|operand| hipblasOperation_t::from(operand.operation));
    let (library, setter) = (HIPBLASLT.need()?, Hipblaslt::hipblasLtMatmulDescSetAttribute);
    // SAFETY: the result has room, and each attribute has the type that the header gives it.
    unsafe {
        let create = |out| library.hipblasLtMatmulDescCreate(out, HIPBLAS_COMPUTE_32F, HIP_R_32F);
        let made = Owned::with(library, create, Hipblaslt::hipblasLtMatmulDescDestroy)?;
        set(setter, made.raw(), HIPBLASLT_MATMUL_DESC_TRANSA, op_a)?;
        set(setter, made.raw(), HIPBLASLT_MATMUL_DESC_TRANSB, op_b)?;
        set(setter, made.raw(), HIPBLASLT_MATMUL_DESC_EPILOGUE, epilogue)?;
        if let Some(bias) = output.bias {
            let ty = datatype(bias.ty).ok_or(Error::NotSupported)?;
            set(setter, made.raw(), HIPBLASLT_MATMUL_DESC_BIAS_POINTER, bias.address)?;
            set(setter, made.raw(), HIPBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, ty)?;
        }
        Ok(made)
    }
}

fn preference(workspace_bytes: usize) -> Result<Owned<hipblasLtMatmulPreference_t>> {
    let (create, destroy) =
        (Hipblaslt::hipblasLtMatmulPreferenceCreate, Hipblaslt::hipblasLtMatmulPreferenceDestroy);
    let setter = Hipblaslt::hipblasLtMatmulPreferenceSetAttribute;
    // SAFETY: the two functions are a pair, and the attribute has the type that the header gives it.
    unsafe {
        let made = Owned::new(HIPBLASLT.need()?, create, destroy)?;
        set(setter, made.raw(), HIPBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace_bytes as u64)?;
        Ok(made)
    }
}

/// Each device has one handle, which no stream is tied to.
fn with_handle<T>(device: i32, action: impl FnOnce(hipblasLtHandle_t) -> Result<T>) -> Result<T> {
    static SESSIONS: Mutex<BTreeMap<i32, Session<hipblasLtHandle_t>>> = Mutex::new(BTreeMap::new());
    let (library, session) =
        (HIPBLASLT.need()?, SESSIONS.lock().entry(device).or_default().clone());
    let create = || {
        // SAFETY: the two functions are a pair.
        Ok(unsafe { Owned::new(library, Hipblaslt::hipblasLtCreate, Hipblaslt::hipblasLtDestroy) }?)
    };
    session.with(create, action)
}

/// The workspace is the program's.
pub fn multiply(
    stream: Stream,
    product: &Product,
    (workspace, bytes): (u64, usize),
) -> Result<Attempt> {
    let product = widened(*product);
    let Output { alpha, beta, bias, before, d: result, .. } = product.output;
    let suits = product.output.has_epilogue()
        && product.compute == Type::F32
        && matches!(product.a.ty, Type::F16 | Type::Bf16)
        && !(alpha.is_on_device() || result.is_listed || before.is_some())
        && bias.is_none_or(|bias| bias.stride == 0 && datatype(bias.ty).is_some());
    let Some([a, b, c, d]) = Operand::all(&product).filter(|_| suits) else {
        return Ok(Attempt::Declined);
    };
    let Some(library) = HIPBLASLT.get_with_kernels() else {
        return Ok(Attempt::Declined);
    };

    let ([m, n, k], count, input) = (product.size, product.batches, product.a.ty);
    let description = description(&product.output, [a, b])?;
    let layouts = [
        layout(a, input, [m, k], count)?,
        layout(b, input, [k, n], count)?,
        layout(c, result.ty, [m, n], count)?,
        layout(d, result.ty, [m, n], count)?,
    ];
    let (device, preference) = (Stream::device()?, preference(bytes)?);
    let (mut best, mut found) = (hipblasLtMatmulHeuristicResult_t::default(), 0);
    let search = with_handle(device, |handle| {
        let [a, b, c, d] = layouts.each_ref().map(Owned::raw);
        let (description, preference) = (description.raw(), preference.raw());
        // SAFETY: the descriptors are live, and the results have room for one algorithm.
        Ok(unsafe {
            library.hipblasLtMatmulAlgoGetHeuristic(
                handle,
                description,
                a,
                b,
                c,
                d,
                preference,
                1,
                &mut best,
                &mut found,
            )
        }?)
    });
    if search.is_err() || found == 0 {
        return Ok(Attempt::Declined);
    }

    // A kernel that it offers may still fail to load, and in a capture that would show too late.
    static WORKS: Mutex<BTreeMap<(i32, [u8; 16]), bool>> = Mutex::new(BTreeMap::new());
    let (algorithm, key) = (best.algo, (device, best.algo.data));
    let works = WORKS.lock().get(&key).copied();
    if !works.unwrap_or(!stream.is_capturing()?) {
        return Ok(Attempt::Declined);
    }
    let queued = stream.native(move |stream| {
        let [a_layout, b_layout, c_layout, d_layout] = layouts.each_ref().map(Owned::raw);
        #[rustfmt::skip]
        // SAFETY: the task owns the descriptors, and the program keeps device memory valid.
        let run = |handle, [alpha, beta]: [_; 2]| unsafe {
            library.hipblasLtMatmul(
                handle, description.raw(), alpha, a.address as _, a_layout, b.address as _, b_layout,
                beta, c.address as _, c_layout, d.address as _, d_layout,
                &algorithm, workspace as _, bytes, stream,
            )
        };
        with_handle(device, |handle| {
            Ok(Scalar::with_pointers([alpha, beta], |scalars| run(handle, scalars))?)
        })
    });
    WORKS.lock().entry(key).or_insert(queued.is_ok());
    Ok(Attempt::unless_failed(queued))
}
