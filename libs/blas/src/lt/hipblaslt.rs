//! hipBLASLt, which fuses an epilogue into a product on the matrix units. rocBLAS gets the others.

use std::collections::BTreeMap;

use library_common::{Backend, Error, Lock, Owned, Result, Session, Stream, Type, call};

use crate::product::{Activation, Output, Product};
use crate::rocblas::{Operand, widened};

static HIPBLASLT: Backend = Backend::new("hipBLASLt", "hipblaslt", &[1, 0], |_| Error::Execution);

/// `hipblasLtMatmulHeuristicResult_t`, which begins with the algorithm.
type Heuristic = [u64; 8];

fn with_handle<T>(session: &Session, action: impl FnOnce(u64) -> Result<T>) -> Result<T> {
    session.with(|| Owned::plain(&HIPBLASLT, "hipblasLtCreate", "hipblasLtDestroy"), action)
}

fn set<T>(function: &'static str, descriptor: &Owned, attribute: i32, value: T) -> Result {
    // SAFETY: the value has the size given.
    unsafe {
        call!(HIPBLASLT, [function](descriptor.raw, attribute, &raw const value, size_of::<T>()))
    }
}

fn layout(operand: Operand, ty: Type, mut size: [i64; 2], count: i64) -> Result<Owned> {
    size.rotate_left(usize::from(operand.operation != 111));
    // SAFETY: the result has room. HIP numbers its types as CUDA does.
    let layout = Owned::new(&HIPBLASLT, "hipblasLtMatrixLayoutDestroy", |out| unsafe {
        call!(
            HIPBLASLT,
            hipblasLtMatrixLayoutCreate(
                out,
                ty.code(),
                size[0],
                size[1],
                i64::from(operand.leading)
            )
        )
    })?;
    set("hipblasLtMatrixLayoutSetAttribute", &layout, 0, count as i32)?;
    set("hipblasLtMatrixLayoutSetAttribute", &layout, 1, operand.stride).map(|()| layout)
}

fn description(output: &Output, [a, b]: [Operand; 2]) -> Result<Owned> {
    const SET: &str = "hipblasLtMatmulDescSetAttribute";
    const COMPUTE_32F: i32 = 2;
    // SAFETY: the result has room.
    let description = Owned::new(&HIPBLASLT, "hipblasLtMatmulDescDestroy", |out| unsafe {
        call!(HIPBLASLT, hipblasLtMatmulDescCreate(out, COMPUTE_32F, Type::F32.code()))
    })?;
    let activation =
        output.activation.map_or(0, |kind| if kind == Activation::Relu { 2 } else { 32 });
    set(SET, &description, 0, a.operation)?;
    set(SET, &description, 1, b.operation)?;
    set(SET, &description, 2, activation | output.bias.map_or(0, |_| 4))?;
    if let Some(bias) = output.bias {
        set(SET, &description, 3, bias.address)?;
        set(SET, &description, 4, bias.ty.code())?;
    }
    Ok(description)
}

/// Returns false, and does nothing, if hipBLASLt is absent or has no working kernel for this.
pub fn multiply(stream: Stream, product: &Product, [workspace, bytes]: [u64; 2]) -> Result<bool> {
    static SESSIONS: Lock<Vec<(i32, Session)>> = Lock::new(Vec::new());
    let product = widened(*product);
    let Output { alpha, beta, bias, before, d: result, .. } = product.output;
    let suits = product.output.has_epilogue()
        && product.compute == Type::F32
        && matches!(product.a.ty, Type::F16 | Type::Bf16)
        && !(alpha.is_on_device() || result.is_listed || before.is_some())
        && bias.is_none_or(|bias| bias.stride == 0);
    let Some([a, b, c, d]) = Operand::all(&product).filter(|_| suits) else { return Ok(false) };
    if !(HIPBLASLT.has_kernels("HIPBLASLT_TENSILE_LIBPATH") && HIPBLASLT.is_usable()) {
        return Ok(false);
    }
    let session = {
        let (mut sessions, device) = (SESSIONS.lock(), Stream::device()?);
        let known =
            sessions.iter().find(|(other, _)| *other == device).map(|(_, session)| session.clone());
        known.unwrap_or_else(|| sessions.push_mut((device, Session::default())).1.clone())
    };

    let ([m, n, k], count, input) = (product.size, product.batches, product.a.ty);
    let description = description(&product.output, [a, b])?;
    let layouts = [
        layout(a, input, [m, k], count)?,
        layout(b, input, [k, n], count)?,
        layout(c, result.ty, [m, n], count)?,
        layout(d, result.ty, [m, n], count)?,
    ];
    let preference = Owned::plain(
        &HIPBLASLT,
        "hipblasLtMatmulPreferenceCreate",
        "hipblasLtMatmulPreferenceDestroy",
    )?;
    set("hipblasLtMatmulPreferenceSetAttribute", &preference, 1, bytes)?;
    let (mut best, mut found) = (Heuristic::default(), 0);
    let [la, lb, lc, ld] = layouts.each_ref().map(|layout| layout.raw);
    #[rustfmt::skip]
    // SAFETY: the descriptors are live, and the results have room.
    let search = with_handle(&session, |handle| unsafe {
        call!(HIPBLASLT, hipblasLtMatmulAlgoGetHeuristic(
            handle, description.raw, la, lb, lc, ld, preference.raw, 1, &raw mut best, &raw mut found,
        ))
    });
    if search.is_err() || found == 0 {
        return Ok(false);
    }
    // A kernel that it offers may still fail to load, and in a capture that would show too late.
    static OUTCOMES: Lock<BTreeMap<(i32, u64), bool>> = Lock::new(BTreeMap::new());
    let algorithm = (Stream::device()?, best[0]);
    let known = OUTCOMES.lock().get(&algorithm).copied();
    if !known.unwrap_or(!stream.is_capturing()?) {
        return Ok(false);
    }
    let scalars = [alpha, beta].map(|scalar| scalar.bits() as u32);
    #[rustfmt::skip]
    // SAFETY: the task owns the descriptors, and the program keeps device memory valid.
    let queued = stream.native(move |stream| with_handle(&session, |handle| unsafe {
        let (description, [la, lb, lc, ld]) = (&description, layouts.each_ref().map(|layout| layout.raw));
        call!(HIPBLASLT, hipblasLtMatmul(
            handle, description.raw, &raw const scalars[0], a.address, la, b.address, lb, &raw const scalars[1],
            c.address, lc, d.address, ld, &raw const best, workspace, bytes, stream,
        ))
    }));
    OUTCOMES.lock().entry(algorithm).or_insert(queued.is_ok());
    Ok(queued.is_ok())
}
