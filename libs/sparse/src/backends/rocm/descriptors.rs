//! Our matrices as rocSPARSE's descriptors.

use library_common::rocm::{Owned, ROCSPARSE, Session};
use library_common::{Result, Type, ensure, unsupported};
use rocm_sys::rocsparse::*;

use crate::problem::{
    Action, Base, Dense, Description, Diagonal, Fill, Format, Operation, Order, Sparse, Symmetry,
};

library_common::rocm_enumerations! {
    Operation => rocsparse_operation {
        None => rocsparse_operation_none,
        Transpose => rocsparse_operation_transpose,
        Adjoint => rocsparse_operation_conjugate_transpose,
    }
    Symmetry => rocsparse_matrix_type {
        General => rocsparse_matrix_type_general,
        Symmetric => rocsparse_matrix_type_symmetric,
        Hermitian => rocsparse_matrix_type_hermitian,
        Triangular => rocsparse_matrix_type_triangular,
    }
    Base => rocsparse_index_base {
        Zero => rocsparse_index_base_zero,
        One => rocsparse_index_base_one,
    }
    Fill => rocsparse_fill_mode {
        Lower => rocsparse_fill_mode_lower,
        Upper => rocsparse_fill_mode_upper,
    }
    Diagonal => rocsparse_diag_type {
        Stored => rocsparse_diag_type_non_unit,
        Unit => rocsparse_diag_type_unit,
    }
    Order => rocsparse_order {
        Columns => rocsparse_order_column,
        Rows => rocsparse_order_row,
    }
    Order => rocsparse_direction {
        Columns => rocsparse_direction_column,
        Rows => rocsparse_direction_row,
    }
    Action => rocsparse_action {
        Symbolic => rocsparse_action_symbolic,
        Numeric => rocsparse_action_numeric,
    }
}

pub fn datatype(ty: Type) -> Option<rocsparse_datatype> {
    match ty {
        Type::F32 => Some(rocsparse_datatype_f32_r),
        Type::F64 => Some(rocsparse_datatype_f64_r),
        Type::C32 => Some(rocsparse_datatype_f32_c),
        Type::C64 => Some(rocsparse_datatype_f64_c),
        _ => None,
    }
}

/// As [`datatype`], for the calls that have no other back end.
pub fn required_datatype(ty: Type) -> Result<rocsparse_datatype> {
    datatype(ty).map_or_else(|| unsupported(format_args!("values of type {ty:?}")), Ok)
}

fn indextype(ty: Type) -> rocsparse_indextype {
    if ty == Type::I32 { rocsparse_indextype_i32 } else { rocsparse_indextype_i64 }
}

pub fn description(description: &Description) -> Result<Owned<rocsparse_mat_descr>> {
    let rocsparse = ROCSPARSE.need()?;
    // SAFETY: the two functions are a pair, and the descriptor is live.
    unsafe {
        let made = Owned::new(
            rocsparse,
            Rocsparse::rocsparse_create_mat_descr,
            Rocsparse::rocsparse_destroy_mat_descr,
        )?;
        rocsparse.rocsparse_set_mat_type(made.raw(), description.symmetry.into())?;
        rocsparse.rocsparse_set_mat_fill_mode(made.raw(), description.fill.into())?;
        rocsparse.rocsparse_set_mat_diag_type(made.raw(), description.diagonal.into())?;
        rocsparse.rocsparse_set_mat_index_base(made.raw(), description.base.into())?;
        Ok(made)
    }
}

pub fn sparse(matrix: &Sparse) -> Result<Owned<rocsparse_spmat_descr>> {
    let Sparse { format, size: [m, n], count, batches, strides, triangle, .. } = *matrix;
    let [first, second, values] = matrix.addresses.map(|address| address as _);
    let [offsets, indices] = [0, 1].map(|which| indextype(matrix.types[which]));
    let (base, ty) = (matrix.base.into(), required_datatype(matrix.types[2])?);
    let (fill, diagonal) =
        (rocsparse_fill_mode::from(triangle.fill), rocsparse_diag_type::from(triangle.diagonal));
    let rocsparse = ROCSPARSE.need()?;
    // SAFETY: the result has room, the descriptor is live, and each attribute has its size.
    unsafe {
        #[rustfmt::skip]
        let create = |out| match format {
            Format::Csr => rocsparse.rocsparse_create_csr_descr(
                out, m, n, count, first, second, values, offsets, indices, base, ty,
            ),
            Format::Csc => rocsparse.rocsparse_create_csc_descr(
                out, m, n, count, first, second, values, offsets, indices, base, ty,
            ),
            Format::Coo => rocsparse.rocsparse_create_coo_descr(
                out, m, n, count, first, second, values, indices, base, ty,
            ),
        };
        let made = Owned::with(rocsparse, create, |library, raw: rocsparse_spmat_descr| {
            library.rocsparse_destroy_spmat_descr(raw)
        })?;
        let raw = made.raw();
        match format {
            _ if batches == 1 => {}
            Format::Csr => {
                rocsparse.rocsparse_csr_set_strided_batch(raw, batches, strides[0], strides[1])?
            }
            Format::Csc => {
                rocsparse.rocsparse_csc_set_strided_batch(raw, batches, strides[0], strides[1])?
            }
            Format::Coo => rocsparse.rocsparse_coo_set_strided_batch(raw, batches, strides[0])?,
        }
        rocsparse.rocsparse_spmat_set_attribute(
            raw,
            rocsparse_spmat_fill_mode,
            (&raw const fill).cast(),
            size_of_val(&fill),
        )?;
        rocsparse.rocsparse_spmat_set_attribute(
            raw,
            rocsparse_spmat_diag_type,
            (&raw const diagonal).cast(),
            size_of_val(&diagonal),
        )?;
        Ok(made)
    }
}

pub fn dense(matrix: &Dense) -> Result<Owned<rocsparse_dnmat_descr>> {
    let Dense { size: [m, n], leading, address, order, batches, stride, .. } = *matrix;
    let (ty, rocsparse) = (required_datatype(matrix.ty)?, ROCSPARSE.need()?);
    // SAFETY: the result has room, and the descriptor is live.
    unsafe {
        let create = |out| {
            rocsparse.rocsparse_create_dnmat_descr(
                out,
                m,
                n,
                leading,
                address as _,
                ty,
                order.into(),
            )
        };
        let made = Owned::with(rocsparse, create, |library, raw: rocsparse_dnmat_descr| {
            library.rocsparse_destroy_dnmat_descr(raw)
        })?;
        if batches > 1 {
            rocsparse.rocsparse_dnmat_set_strided_batch(made.raw(), batches, stride)?;
        }
        Ok(made)
    }
}

fn vector(vector: &Dense) -> Result<Owned<rocsparse_dnvec_descr>> {
    ensure(vector.size[1] == 1)?;
    let (ty, rocsparse) = (required_datatype(vector.ty)?, ROCSPARSE.need()?);
    // SAFETY: the result has room.
    unsafe {
        let create = |out| {
            rocsparse.rocsparse_create_dnvec_descr(out, vector.size[0], vector.address as _, ty)
        };
        Ok(Owned::with(rocsparse, create, |library, raw: rocsparse_dnvec_descr| {
            library.rocsparse_destroy_dnvec_descr(raw)
        })?)
    }
}

/// The dense operand and the result of a call that has a form for vectors and one for matrices.
pub enum Sides {
    Vectors([Owned<rocsparse_dnvec_descr>; 2]),
    /// With the first one's operation.
    Matrices(rocsparse_operation, [Owned<rocsparse_dnmat_descr>; 2]),
}

impl Sides {
    /// Vectors have no operation.
    pub fn new(operation: Option<Operation>, [first, second]: [Dense; 2]) -> Result<Self> {
        Ok(match operation {
            None => Self::Vectors([vector(&first)?, vector(&second)?]),
            Some(operation) => Self::Matrices(operation.into(), [dense(&first)?, dense(&second)?]),
        })
    }
}

/// Where rocSPARSE keeps the analysis for an incomplete LU or Cholesky factorisation.
#[derive(Clone, Default)]
pub struct Info(Session<rocsparse_mat_info>);

impl Info {
    /// It is valid for as long as this or a clone lives.
    pub fn raw(&self) -> Result<rocsparse_mat_info> {
        let rocsparse = ROCSPARSE.need()?;
        let create = || {
            // SAFETY: the two functions are a pair.
            Ok(unsafe {
                Owned::new(
                    rocsparse,
                    Rocsparse::rocsparse_create_mat_info,
                    Rocsparse::rocsparse_destroy_mat_info,
                )
            }?)
        };
        self.0.with(create, Ok)
    }
}
