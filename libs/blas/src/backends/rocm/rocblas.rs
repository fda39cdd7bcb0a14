//! rocBLAS.

use library_common::rocm::{Owned, ROCBLAS, Session};
use library_common::{Attempt, Result, Scalar, Stream, Type};
use rocm_sys::rocblas::*;

use super::operand::{Operand, widened};
use crate::problem::{Diagonal, Fill, Matrix, Operation, Output, Product, Side};

library_common::rocm_enumerations! {
    Operation => rocblas_operation {
        None => rocblas_operation_none,
        Transpose => rocblas_operation_transpose,
        Adjoint => rocblas_operation_conjugate_transpose,
    }
    Fill => rocblas_fill { Lower => rocblas_fill_lower, Upper => rocblas_fill_upper }
    Diagonal => rocblas_diagonal {
        Stored => rocblas_diagonal_non_unit,
        Unit => rocblas_diagonal_unit,
    }
    Side => rocblas_side { Left => rocblas_side_left, Right => rocblas_side_right }
}

fn datatype(ty: Type) -> Option<rocblas_datatype> {
    Some(match ty {
        Type::F16 => rocblas_datatype_f16_r,
        Type::Bf16 => rocblas_datatype_bf16_r,
        Type::F32 => rocblas_datatype_f32_r,
        Type::F64 => rocblas_datatype_f64_r,
        Type::C32 => rocblas_datatype_f32_c,
        Type::C64 => rocblas_datatype_f64_c,
        Type::I8 => rocblas_datatype_i8_r,
        Type::I32 => rocblas_datatype_i32_r,
        _ => return None,
    })
}

#[inline(never)]
pub fn library() -> Option<&'static Rocblas> {
    ROCBLAS.get_with_kernels()
}

/// What one of our handles keeps for rocBLAS.
#[derive(Clone, Default)]
pub struct State {
    session: Session<rocblas_handle>,
    pub allows_atomics: bool,
}

impl State {
    /// Gives `task` rocBLAS's handle, set up as ours is.
    pub fn enqueue(
        &self,
        stream: Stream,
        scalars_on_device: bool,
        task: impl Fn(&Rocblas, rocblas_handle) -> Result + Send + Sync + 'static,
    ) -> Result {
        let (rocblas, session) = (ROCBLAS.need()?, self.session.clone());
        let pointers =
            if scalars_on_device { rocblas_pointer_mode_device } else { rocblas_pointer_mode_host };
        let atomics =
            if self.allows_atomics { rocblas_atomics_allowed } else { rocblas_atomics_not_allowed };
        let create = || {
            // SAFETY: the two functions are a pair.
            Ok(unsafe {
                Owned::new(rocblas, Rocblas::rocblas_create_handle, Rocblas::rocblas_destroy_handle)
            }?)
        };
        stream.native(move |stream| {
            session.with(create, |handle| {
                // SAFETY: the handle and the stream are live.
                unsafe {
                    rocblas.rocblas_set_stream(handle, stream)?;
                    rocblas.rocblas_set_pointer_mode(handle, pointers)?;
                    rocblas.rocblas_set_atomics_mode(handle, atomics)?;
                }
                task(rocblas, handle)
            })
        })
    }

    pub fn multiply(&self, stream: Stream, product: &Product) -> Result<Attempt> {
        let mut forms = [*product, product.transposed()].into_iter().map(widened);
        let Some((product, [a, b, c, d])) =
            forms.find_map(|form| Some((form, Operand::all(&form)?)))
        else {
            return Ok(Attempt::Declined);
        };
        let codes = product.types().map(datatype);
        let [Some(compute), Some(input), Some(result)] = codes else {
            return Ok(Attempt::Declined);
        };
        if product.a.ty == Type::I8 && product.output.d.ty != Type::I32 || library().is_none() {
            return Ok(Attempt::Declined);
        }
        let ([m, n, k], count) = (product.size.map(|size| size as i32), product.batches as i32);
        let Output { alpha, beta, d: Matrix { is_listed, .. }, .. } = product.output;

        let (op_a, op_b) = (a.operation.into(), b.operation.into());
        let (algorithm, solution, flags) = (rocblas_gemm_algo_standard, 0, 0);
        #[rustfmt::skip]
        // SAFETY: the scalars outlive the call, and the program keeps device memory valid.
        let gemm = move |rocblas: &Rocblas, handle, [alpha, beta]: [_; 2]| unsafe {
            if is_listed {
                return rocblas.rocblas_gemm_batched_ex(
                    handle, op_a, op_b, m, n, k, alpha,
                    a.address as _, input, a.leading,
                    b.address as _, input, b.leading, beta,
                    c.address as _, result, c.leading,
                    d.address as _, result, d.leading,
                    count, compute, algorithm, solution, flags,
                );
            }
            rocblas.rocblas_gemm_strided_batched_ex(
                handle, op_a, op_b, m, n, k, alpha,
                a.address as _, input, a.leading, a.stride,
                b.address as _, input, b.leading, b.stride, beta,
                c.address as _, result, c.leading, c.stride,
                d.address as _, result, d.leading, d.stride,
                count, compute, algorithm, solution, flags,
            )
        };
        self.enqueue(stream, alpha.is_on_device(), move |rocblas, handle| {
            Ok(Scalar::with_pointers([alpha, beta], |scalars| gemm(rocblas, handle, scalars))?)
        })?;
        Ok(Attempt::Queued)
    }
}
