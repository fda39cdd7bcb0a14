//! Incomplete LU and Cholesky factorisations.

use std::sync::Arc;

use kernel_builder::upload;
use library_common::forward::{Call, Role};
use library_common::object::{HasHandle, RawHandle};
use library_common::{Error, Object, Out, Result, Shared, Type, Untyped, object, require};
use library_types::cusparse::*;
use rocm_sys::rocsparse::{Rocsparse, rocsparse_mat_info};

use super::handle::Handle;
use crate::backends::portable::factors::{Analysis, Method};
use crate::backends::rocm::descriptors::Info;
use crate::problem::{Boost, Description, Sparse, Symmetry};

/// The analysis, of whichever back end the calls go to.
#[derive(Clone, Default)]
pub struct Factors {
    rocm: Info,
    own: Option<Arc<Analysis>>,
    /// Only our kernels take this.
    boost: Option<Boost>,
}
object!(Factors, InvalidValue, csrilu02Info_t, csric02Info_t);

impl<Raw: RawHandle> Role<Rocsparse, Raw> for Factors
where
    Self: HasHandle<Raw>,
{
    /// rocSPARSE's object, and what keeps it alive.
    type Kept = (u64, Self);
    type Passed = rocsparse_mat_info;

    unsafe fn keep(raw: Raw, call: &mut Call) -> Result<Self::Kept> {
        let factors = Self::find(raw)?.lock().clone();
        if factors.own.is_some() || factors.boost.is_some() {
            call.decline();
        }
        Ok((factors.rocm.raw()?.number(), factors))
    }

    fn pass(kept: &Self::Kept) -> rocsparse_mat_info {
        RawHandle::from_number(kept.0)
    }
}

/// Whether a factorisation uses levels is a hint, and each back end chooses for itself.
pub struct Policy;

impl Role<Rocsparse, cusparseSolvePolicy_t> for Policy {
    type Kept = ();
    type Passed = ();

    unsafe fn keep(_: cusparseSolvePolicy_t, _: &mut Call) -> Result {
        Ok(())
    }

    fn pass(_: &()) {}
}

fn matrix(
    ty: Type,
    rows: i64,
    count: i64,
    description: &Description,
    addresses: [u64; 3],
) -> Result<Sparse> {
    let refusal = Error::Status(CUSPARSE_STATUS_MATRIX_TYPE_NOT_SUPPORTED.0);
    require(description.symmetry == Symmetry::General, refusal)?;
    Sparse::csr([rows; 2], count, addresses, ty, description.base)
}

/// The analysis has memory of its own. Programs may take a null buffer for a failure, so this is not 0.
#[rustfmt::skip]
pub fn buffer(
    _: Handle, _rows: i32, _count: i32, _: Description, _: u64, _: u64, _: u64, _: Factors, bytes: Out<i32>,
) -> Result {
    bytes.set(16)
}

#[rustfmt::skip]
pub fn analyse(
    ty: Type, handle: Handle, rows: i64, count: i64, description: Description, values: u64,
    offsets: u64, columns: u64, factors: Shared<Factors>, _: cusparseSolvePolicy_t, _buffer: u64,
) -> Result {
    let a = matrix(ty, rows, count, &description, [offsets, columns, values])?;
    Analysis::new(handle.stream(), &a).map(|analysis| factors.lock().own = Some(analysis.into()))
}

#[rustfmt::skip]
pub fn factorise(
    method: Method, ty: Type, handle: Handle, rows: i64, count: i64, description: Description,
    values: u64, offsets: u64, columns: u64, shared: Shared<Factors>, _: cusparseSolvePolicy_t,
    _buffer: u64,
) -> Result {
    let (a, mut factors) = (matrix(ty, rows, count, &description, [offsets, columns, values])?, shared.lock());
    // If boosting was switched on after the analysis, that may have been rocSPARSE's.
    if factors.boost.is_some() && factors.own.is_none() {
        factors.own = Some(Analysis::new(handle.stream(), &a)?.into());
    }
    let analysis = factors.own.as_ref().ok_or(Error::InvalidValue)?;
    analysis.factorise(handle.stream(), method, factors.boost, a)
}

pub unsafe fn boost(
    ty: Type,
    handle: Handle,
    factors: Shared<Factors>,
    enable: i32,
    tolerance: Untyped,
    value: Untyped,
) -> Result {
    factors.lock().boost = match enable {
        0 => None,
        _ => Some(Boost {
            tolerance: handle.scalar(Type::F64, tolerance)?,
            value: handle.scalar(ty, value)?,
        }),
    };
    Ok(())
}

pub unsafe fn zero_pivot(handle: Handle, factors: Factors, out: Untyped) -> Result {
    let row = factors.own.ok_or(Error::InvalidValue)?.zero_pivot(handle.stream())?;
    match handle.on_device() {
        true => upload(handle.stream(), out.address(), &[row.unwrap_or(-1)])?,
        false => out.set(row.unwrap_or(-1))?,
    }
    require(row.is_none(), Error::Status(CUSPARSE_STATUS_ZERO_PIVOT.0))
}
