//! The older calls' description of a matrix.

use library_common::forward::{Call, Role};
use library_common::rocm::Owned;
use library_common::{Enumeration, Object, Result, Shared, object};
use library_types::cusparse::*;
use rocm_sys::rocsparse::{Rocsparse, rocsparse_mat_descr};

use crate::backends::rocm::descriptors;
use crate::problem::{Base, Description, Diagonal, Fill, Symmetry};

object!(Description, InvalidValue, cusparseMatDescr_t);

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
