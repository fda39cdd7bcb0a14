//! The program's own functions that load a transform's input and store its output.

use std::ffi::CStr;

use library_common::{Error, List, Nullable, Result, Shared, Type, Untyped, ensure, require};
use library_types::cufft::*;

use super::plan::Plan;
use super::status::{INVALID_SIZE, INVALID_TYPE};
use crate::problem::{Callback, CallbackCode};

const MOST_SHARED_BYTES: usize = 16 << 10;

/// Each kind's side of the transform, its type, and the name that it has if the program gives none.
const KINDS: [(cufftXtCallbackType, usize, Type, &str); 8] = [
    (CUFFT_CB_LD_COMPLEX, 0, Type::C32, "cufftJITCallbackLoadComplex"),
    (CUFFT_CB_LD_COMPLEX_DOUBLE, 0, Type::C64, "cufftJITCallbackLoadDoubleComplex"),
    (CUFFT_CB_LD_REAL, 0, Type::F32, "cufftJITCallbackLoadReal"),
    (CUFFT_CB_LD_REAL_DOUBLE, 0, Type::F64, "cufftJITCallbackLoadDoubleReal"),
    (CUFFT_CB_ST_COMPLEX, 1, Type::C32, "cufftJITCallbackStoreComplex"),
    (CUFFT_CB_ST_COMPLEX_DOUBLE, 1, Type::C64, "cufftJITCallbackStoreDoubleComplex"),
    (CUFFT_CB_ST_REAL, 1, Type::F32, "cufftJITCallbackStoreReal"),
    (CUFFT_CB_ST_REAL_DOUBLE, 1, Type::F64, "cufftJITCallbackStoreDoubleReal"),
];

fn describe(kind: cufftXtCallbackType) -> Result<(usize, Type, &'static str)> {
    let row = KINDS.into_iter().find(|row| row.0 == kind).ok_or(INVALID_TYPE)?;
    Ok((row.1, row.2, row.3))
}

pub unsafe fn set(
    plan: Shared<Plan>,
    Nullable(name): Nullable<&CStr>,
    code: Untyped,
    bytes: usize,
    kind: cufftXtCallbackType,
    data: Untyped,
) -> Result {
    let ((side, ty, usual_name), mut plan) = (describe(kind)?, plan.lock());
    require(plan.transform().is_err(), Error::InvalidHandle)?;
    let name = name.map_or(usual_name.into(), CStr::to_string_lossy).into_owned();
    let is_identifier = name.chars().all(|it| it == '_' || it.is_ascii_alphanumeric());
    ensure(bytes > 0 && is_identifier && !name.is_empty())?;
    let ir: List<u8> = code.list();
    let code = CallbackCode { ty, name, ir: ir.slice(bytes)?.into() };
    let data = if data.is_null() { 0 } else { data.get()? };
    plan.callbacks[side] = Some(Callback { code, data, shared_bytes: 0 });
    Ok(())
}

pub fn set_shared_size(plan: Shared<Plan>, kind: cufftXtCallbackType, bytes: usize) -> Result {
    let ((side, ..), mut plan) = (describe(kind)?, plan.lock());
    require(plan.callbacks.iter().any(Option::is_some), Error::InvalidHandle)?;
    require(bytes <= MOST_SHARED_BYTES, INVALID_SIZE)?;
    plan.callbacks[side].iter_mut().for_each(|callback| callback.shared_bytes = bytes as u32);
    Ok(())
}
