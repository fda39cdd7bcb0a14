//! cuSPARSE's enumerations.

use library_common::forward::{Call, Role};
use library_common::{
    Argument, Error, Result, Scalar, Type, ensure, enumeration, enumeration_roles, unsupported,
};
use library_types::cusparse::*;
use rocm_sys::rocsparse::{
    Rocsparse, rocsparse_action, rocsparse_direction, rocsparse_index_base, rocsparse_operation,
};

use crate::problem::{Action, Base, Diagonal, Fill, Format, Operation, Order, Symmetry};

enumeration!(cusparseOperation_t => Operation {
    CUSPARSE_OPERATION_NON_TRANSPOSE => None,
    CUSPARSE_OPERATION_TRANSPOSE => Transpose,
    CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE => Adjoint,
});
enumeration!(cusparseIndexBase_t => Base {
    CUSPARSE_INDEX_BASE_ZERO => Zero,
    CUSPARSE_INDEX_BASE_ONE => One,
});
enumeration!(cusparseFillMode_t => Fill {
    CUSPARSE_FILL_MODE_LOWER => Lower,
    CUSPARSE_FILL_MODE_UPPER => Upper,
});
enumeration!(cusparseDiagType_t => Diagonal {
    CUSPARSE_DIAG_TYPE_NON_UNIT => Stored,
    CUSPARSE_DIAG_TYPE_UNIT => Unit,
});
enumeration!(cusparseMatrixType_t => Symmetry {
    CUSPARSE_MATRIX_TYPE_GENERAL => General,
    CUSPARSE_MATRIX_TYPE_SYMMETRIC => Symmetric,
    CUSPARSE_MATRIX_TYPE_HERMITIAN => Hermitian,
    CUSPARSE_MATRIX_TYPE_TRIANGULAR => Triangular,
});
enumeration!(cusparseOrder_t => Order {
    CUSPARSE_ORDER_COL => Columns,
    CUSPARSE_ORDER_ROW => Rows,
});
enumeration!(cusparseAction_t => Action {
    CUSPARSE_ACTION_SYMBOLIC => Symbolic,
    CUSPARSE_ACTION_NUMERIC => Numeric,
});
enumeration!(cusparseFormat_t => Format {
    CUSPARSE_FORMAT_CSR => Csr,
    CUSPARSE_FORMAT_CSC => Csc,
    CUSPARSE_FORMAT_COO => Coo,
});

enumeration_roles! { Rocsparse:
    Operation => rocsparse_operation,
    Base => rocsparse_index_base,
    Action => rocsparse_action,
}

/// The older calls have an enumeration of their own for an order.
impl Argument<'_, cusparseDirection_t, Error> for Order {
    unsafe fn from_raw(&direction: &cusparseDirection_t) -> Result<Self> {
        match direction {
            CUSPARSE_DIRECTION_ROW => Ok(Self::Rows),
            CUSPARSE_DIRECTION_COLUMN => Ok(Self::Columns),
            _ => Err(Error::InvalidValue),
        }
    }
}

impl Role<Rocsparse, cusparseDirection_t> for Order {
    type Kept = Self;
    type Passed = rocsparse_direction;

    unsafe fn keep(direction: cusparseDirection_t, _: &mut Call) -> Result<Self> {
        Self::from_raw(&direction)
    }

    fn pass(&order: &Self) -> rocsparse_direction {
        order.into()
    }
}

#[derive(Clone, Copy)]
pub struct IndexType(pub Type);

impl IndexType {
    pub fn code(self) -> cusparseIndexType_t {
        if self.0 == Type::I32 { CUSPARSE_INDEX_32I } else { CUSPARSE_INDEX_64I }
    }
}

impl Argument<'_, cusparseIndexType_t, Error> for IndexType {
    unsafe fn from_raw(&code: &cusparseIndexType_t) -> Result<Self> {
        match code {
            CUSPARSE_INDEX_16U => unsupported("indices of 16 bits"),
            CUSPARSE_INDEX_32I => Ok(Self(Type::I32)),
            CUSPARSE_INDEX_64I => Ok(Self(Type::I64)),
            _ => Err(Error::InvalidValue),
        }
    }
}

/// A threshold that is passed by value. Of a complex one, only the real part counts.
pub struct Tolerance(pub Scalar);

macro_rules! tolerances {
    ($($raw:ty => $ty:ident $(. $part:ident)?),*) => {$(
        impl Argument<'_, $raw, Error> for Tolerance {
            unsafe fn from_raw(&raw: &$raw) -> Result<Self> {
                let value = f64::from(raw$(.$part)?);
                ensure(value >= 0.0).map(|()| Self(Scalar::real(Type::$ty, value)))
            }
        }
    )*};
}
tolerances!(f32 => F32, f64 => F64, cuComplex => F32.x, cuDoubleComplex => F64.x);
