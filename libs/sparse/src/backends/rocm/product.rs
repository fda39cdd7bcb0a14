//! What our own kernels can also do: products with dense operands, and transposing.

use library_common::{Attempt, Queue, Result, Scalar, Type};
use rocm_sys::rocsparse::*;

use super::descriptors::{self, Sides, datatype};
use super::session::{State, library};
use crate::problem::{Format, Product, Transposition};

#[derive(Clone, Copy)]
enum Stage {
    BufferSize,
    Preprocess,
    Compute,
}

library_common::rocm_enumerations! {
    Stage => rocsparse_spmv_stage {
        BufferSize => rocsparse_spmv_stage_buffer_size,
        Preprocess => rocsparse_spmv_stage_preprocess,
        Compute => rocsparse_spmv_stage_compute,
    }
    Stage => rocsparse_spmm_stage {
        BufferSize => rocsparse_spmm_stage_buffer_size,
        Preprocess => rocsparse_spmm_stage_preprocess,
        Compute => rocsparse_spmm_stage_compute,
    }
}

pub fn multiply(state: &State, queue: &Queue, product: &Product) -> Result<Attempt> {
    let Product { operations: [op_a, op_b], scalars, a, b, c, has_vectors } = *product;
    let ty = scalars[0].ty();
    let is_uniform =
        [a.types[2], b.ty, c.ty] == [ty; 3] && a.types[0].bytes() >= a.types[1].bytes();
    let suits = is_uniform && a.count > 0 && c.size[1] > 0;
    let Some(ty) = datatype(ty).filter(|_| suits && library().is_some()) else {
        return Ok(Attempt::Declined);
    };
    let (matrix, sides) =
        (descriptors::sparse(&a)?, Sides::new((!has_vectors).then_some(op_b), [b, c])?);
    // Of the algorithms for a compressed matrix and a vector, this one needs no analysis.
    let algorithm = if a.format == Format::Coo {
        rocsparse_spmv_alg_default
    } else {
        rocsparse_spmv_alg_csr_stream
    };
    let run = move |rocsparse: &Rocsparse, handle, stage: Stage, bytes: &mut usize, buffer: u64| {
        #[rustfmt::skip]
        // SAFETY: the descriptors are live, and the program keeps device memory valid.
        let call = |[alpha, beta]: [_; 2]| unsafe {
            match &sides {
                Sides::Vectors([x, y]) => rocsparse.rocsparse_spmv(
                    handle, op_a.into(), alpha, matrix.raw(), x.raw(), beta, y.raw(),
                    ty, algorithm, stage.into(), bytes, buffer as _,
                ),
                Sides::Matrices(op_b, [b, c]) => rocsparse.rocsparse_spmm(
                    handle, op_a.into(), *op_b, alpha, matrix.raw(), b.raw(), beta, c.raw(),
                    ty, rocsparse_spmm_alg_default, stage.into(), bytes, buffer as _,
                ),
            }
        };
        Result::Ok(Scalar::with_pointers(scalars, call)?)
    };
    let bytes = state
        .ask_size(|rocsparse, handle, bytes| run(rocsparse, handle, Stage::BufferSize, bytes, 0))?;
    let buffer = queue.scratch(bytes)?;
    state.enqueue(queue.stream, move |rocsparse, handle| {
        run(rocsparse, handle, Stage::Preprocess, &mut { bytes }, buffer)?;
        run(rocsparse, handle, Stage::Compute, &mut { bytes }, buffer)
    })?;
    Ok(Attempt::Queued)
}

pub fn transpose(state: &State, queue: &Queue, problem: &Transposition) -> Result<Attempt> {
    let Transposition { size: [m, n], count, ty, .. } = *problem;
    if count <= 0 || datatype(ty).is_none() || library().is_none() {
        return Ok(Attempt::Declined);
    }
    let ([offsets, columns, values], [new_offsets, rows, new_values]) = (problem.from, problem.to);
    let (action, base) = (problem.action.into(), problem.base.into());
    let bytes = state.ask_size(|rocsparse, handle, bytes| {
        // SAFETY: the result has room.
        Ok(unsafe {
            rocsparse.rocsparse_csr2csc_buffer_size(
                handle,
                m,
                n,
                count,
                offsets as _,
                columns as _,
                action,
                bytes,
            )
        }?)
    })?;
    let buffer = queue.scratch(bytes)?;
    state.enqueue(queue.stream, move |rocsparse, handle| {
        // The four functions differ only in what their values point to.
        macro_rules! call {
            ($function:ident) => {
                rocsparse.$function(
                    handle,
                    m,
                    n,
                    count,
                    values as _,
                    offsets as _,
                    columns as _,
                    new_values as _,
                    rows as _,
                    new_offsets as _,
                    action,
                    base,
                    buffer as _,
                )
            };
        }
        // SAFETY: the program keeps device memory valid.
        let queued = unsafe {
            match ty {
                Type::F32 => call!(rocsparse_scsr2csc),
                Type::F64 => call!(rocsparse_dcsr2csc),
                Type::C32 => call!(rocsparse_ccsr2csc),
                _ => call!(rocsparse_zcsr2csc),
            }
        };
        Ok(queued?)
    })?;
    Ok(Attempt::Queued)
}
