//! `cuGetProcAddress`.

use std::ffi::CStr;

use cuda_base::Missing;

use super::ADDRESSES;
use crate::prelude::*;

pub fn proc_address_v1(name: &CStr, out: Out<*mut c_void>, release: c_int, flags: u64) -> Result {
    require(look_up(name, out, release, flags)?.is_none(), Error::NotFound)
}

pub fn proc_address(
    name: &CStr,
    out: Out<*mut c_void>,
    release: c_int,
    flags: u64,
    status: MaybeOut<CUdriverProcAddressQueryResult>,
) -> Result {
    status.set(match look_up(name, out, release, flags)? {
        None => CU_GET_PROC_ADDRESS_SUCCESS,
        Some(Missing::UnknownName) => CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND,
        Some(Missing::TooOld) => CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT,
    });
    Ok(())
}

/// Stores the function's address, or null and says why.
fn look_up(
    name: &CStr,
    out: Out<*mut c_void>,
    release: c_int,
    flags: u64,
) -> Result<Option<Missing>> {
    let per_thread = u64::from(CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    ensure(flags <= per_thread)?;
    #[cfg(windows)]
    if let Some(function) = graphics_apis::direct3d::find(name) {
        return out.set(function).map(|()| None);
    }
    let found =
        cuda_base::find(&name.to_string_lossy(), release.max(0) as u32, flags == per_thread);
    out.set(found.map_or(std::ptr::null_mut(), |index| *ADDRESSES[index]))?;
    Ok(found.err())
}
