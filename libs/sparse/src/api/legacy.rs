//! The descriptors of the older calls, nearly all of which are forwarded to rocSPARSE.

use library_common::forward::{Call, Role};
use library_common::object::{HasHandle, RawHandle};
use library_common::rocm::Owned;
use library_common::{Enumeration, Object, Out, Result, Shared, object};
use library_types::cusparse::*;
use rocm_sys::rocsparse::{Rocsparse, rocsparse_mat_descr, rocsparse_mat_info};

use super::handle::Handle;
use crate::backends::rocm::descriptors::{self, Factors};
use crate::problem::{Base, Description, Diagonal, Fill, Symmetry};

object!(Description, InvalidValue, cusparseMatDescr_t);
object!(Factors, InvalidValue, csrilu02Info_t, csric02Info_t);

macro_rules! fields {
    ($($field:ident, $set:ident: $type:ty;)*) => {$(
        pub fn $field(description: Description) -> <$type as Enumeration>::Raw {
            description.$field.to_c()
        }

        pub fn $set(description: Shared<Description>, value: $type) -> Result {
            description.lock().$field = value;
            Ok(())
        }
    )*};
}

fields! {
    symmetry, set_symmetry: Symmetry;
    fill, set_fill: Fill;
    diagonal, set_diagonal: Diagonal;
    base, set_base: Base;
}

impl Role<Rocsparse, cusparseMatDescr_t> for Description {
    type Kept = Owned<rocsparse_mat_descr>;
    type Passed = rocsparse_mat_descr;

    unsafe fn keep(raw: cusparseMatDescr_t, _: &mut Call) -> Result<Self::Kept> {
        descriptors::description(&Self::find(raw)?.lock())
    }

    fn pass(kept: &Self::Kept) -> rocsparse_mat_descr {
        kept.raw()
    }
}

impl<Raw: RawHandle> Role<Rocsparse, Raw> for Factors
where
    Self: HasHandle<Raw>,
{
    /// rocSPARSE's object, and what keeps it alive.
    type Kept = (u64, Self);
    type Passed = rocsparse_mat_info;

    unsafe fn keep(raw: Raw, _: &mut Call) -> Result<Self::Kept> {
        let factors = Self::find(raw)?.lock().clone();
        Ok((factors.raw()?.number(), factors))
    }

    fn pass(kept: &Self::Kept) -> rocsparse_mat_info {
        RawHandle::from_number(kept.0)
    }
}

/// Whether a factorisation uses levels is a hint, and rocSPARSE chooses for itself.
pub struct Policy;

impl Role<Rocsparse, cusparseSolvePolicy_t> for Policy {
    type Kept = ();
    type Passed = ();

    unsafe fn keep(_: cusparseSolvePolicy_t, _: &mut Call) -> Result {
        Ok(())
    }

    fn pass(_: &()) {}
}

/// rocSPARSE needs no buffer for a sum of matrices.
#[rustfmt::skip]
pub fn sum_buffer(
    _: Handle, _m: i32, _n: i32,
    _alpha: u64, _a: Description, _count: i32, _: u64, _: u64, _: u64,
    _beta: u64, _b: Description, _b_count: i32, _: u64, _: u64, _: u64,
    _c: Description, _: u64, _: u64, _: u64, bytes: Out<usize>,
) -> Result {
    bytes.set(0)
}
