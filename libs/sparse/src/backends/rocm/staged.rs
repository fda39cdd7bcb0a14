//! What takes several calls: triangular solves, products of sparse matrices, and making a dense
//! matrix sparse.

use std::sync::Arc;

use library_common::rocm::{Owned, ROCSPARSE};
use library_common::{Buffer, Error, Result, Scalar, Stream};
use rocm_sys::rocsparse::*;

use super::descriptors::{self, Sides, required_datatype};
use super::session::State;
use crate::problem::{Dense, Format, Sparse, SparseProduct, System};

type Matrix = Owned<rocsparse_spmat_descr>;

/// What an earlier call left for a later one.
pub struct Analysis {
    /// rocSPARSE keeps its analysis in the matrix's descriptor.
    matrix: Matrix,
    buffer: Buffer,
    /// A product's offsets, until the program has memory for them.
    offsets: Option<Buffer>,
}

#[derive(Clone, Copy)]
enum Stage {
    BufferSize,
    Analyse,
    Compute,
}

library_common::rocm_enumerations! {
    Stage => rocsparse_spsv_stage {
        BufferSize => rocsparse_spsv_stage_buffer_size,
        Analyse => rocsparse_spsv_stage_preprocess,
        Compute => rocsparse_spsv_stage_compute,
    }
    Stage => rocsparse_spsm_stage {
        BufferSize => rocsparse_spsm_stage_buffer_size,
        Analyse => rocsparse_spsm_stage_preprocess,
        Compute => rocsparse_spsm_stage_compute,
    }
    Stage => rocsparse_spgemm_stage {
        BufferSize => rocsparse_spgemm_stage_buffer_size,
        Analyse => rocsparse_spgemm_stage_nnz,
        Compute => rocsparse_spgemm_stage_compute,
    }
}

/// What changes from one stage of a problem to the next.
struct Step<'a> {
    rocsparse: &'a Rocsparse,
    handle: rocsparse_handle,
    stage: Stage,
    /// The one that holds the analysis.
    matrix: &'a Matrix,
    bytes: &'a mut usize,
    buffer: u64,
}

impl Analysis {
    /// Asks the problem how large a buffer it needs, and allocates that.
    fn new(
        state: &State,
        matrix: Matrix,
        offsets: Option<Buffer>,
        run: &impl Fn(Step) -> Result,
    ) -> Result<Arc<Self>> {
        let bytes = state.ask_size(|rocsparse, handle, bytes| {
            run(Step {
                rocsparse,
                handle,
                stage: Stage::BufferSize,
                matrix: &matrix,
                bytes,
                buffer: 0,
            })
        })?;
        Ok(Arc::new(Self { matrix, buffer: Buffer::new(bytes)?, offsets }))
    }

    fn task(
        self: Arc<Self>,
        stage: Stage,
        run: impl Fn(Step) -> Result + Send + Sync,
    ) -> impl Fn(&Rocsparse, rocsparse_handle) -> Result + Send + Sync {
        move |rocsparse, handle| {
            let (mut bytes, buffer) = (self.buffer.bytes, self.buffer.address);
            run(Step { rocsparse, handle, stage, matrix: &self.matrix, bytes: &mut bytes, buffer })
        }
    }
}

fn system_stages(system: &System) -> Result<impl Fn(Step) -> Result + Send + Sync + use<>> {
    let (alpha, op_a) = (system.alpha, system.operation.into());
    let (sides, ty) =
        (Sides::new(system.b_operation, system.sides)?, required_datatype(alpha.ty())?);
    Ok(move |Step { rocsparse, handle, stage, matrix, bytes, buffer }: Step| {
        #[rustfmt::skip]
        // SAFETY: the descriptors are live, and the program keeps device memory valid.
        let call = |[alpha]: [_; 1]| unsafe {
            match &sides {
                Sides::Vectors([b, x]) => rocsparse.rocsparse_spsv(
                    handle, op_a, alpha, matrix.raw(), b.raw(), x.raw(),
                    ty, rocsparse_spsv_alg_default, stage.into(), bytes, buffer as _,
                ),
                Sides::Matrices(op_b, [b, x]) => rocsparse.rocsparse_spsm(
                    handle, op_a, *op_b, alpha, matrix.raw(), b.raw(), x.raw(),
                    ty, rocsparse_spsm_alg_default, stage.into(), bytes, buffer as _,
                ),
            }
        };
        Ok(Scalar::with_pointers([alpha], call)?)
    })
}

pub fn analyse(
    state: &State,
    stream: Stream,
    a: &Sparse,
    system: &System,
) -> Result<Arc<Analysis>> {
    let run = system_stages(system)?;
    let analysis = Analysis::new(state, descriptors::sparse(a)?, None, &run)?;
    state.enqueue(stream, analysis.clone().task(Stage::Analyse, run))?;
    Ok(analysis)
}

pub fn solve(state: &State, stream: Stream, analysis: Arc<Analysis>, system: &System) -> Result {
    state.enqueue(stream, analysis.task(Stage::Compute, system_stages(system)?))
}

fn product_stages(
    product: &SparseProduct,
) -> Result<impl Fn(Step) -> Result + Send + Sync + use<>> {
    let SparseProduct { alpha, factors: [a, b], .. } = *product;
    let ty = required_datatype(alpha.ty())?;
    // rocSPARSE wants a matrix to add even when there is no beta.
    let nothing = Sparse::new(Format::Csr, [0; 2], 0, [0; 3], a.types, a.base)?;
    let operands =
        [descriptors::sparse(&a)?, descriptors::sparse(&b)?, descriptors::sparse(&nothing)?];
    Ok(move |Step { rocsparse, handle, stage, matrix, bytes, buffer }: Step| {
        let ([a, b, added], plain) =
            (operands.each_ref().map(Owned::raw), rocsparse_operation_none);
        #[rustfmt::skip]
        // SAFETY: the descriptors are live, and the program keeps device memory valid.
        let call = |[alpha]: [_; 1]| unsafe {
            rocsparse.rocsparse_spgemm(
                handle, plain, plain, alpha, a, b, std::ptr::null(), added, matrix.raw(),
                ty, rocsparse_spgemm_alg_default, stage.into(), bytes, buffer as _,
            )
        };
        Ok(Scalar::with_pointers([alpha], call)?)
    })
}

fn entries(matrix: &Matrix) -> Result<i64> {
    let (mut rows, mut columns, mut count) = (0, 0, 0);
    // SAFETY: the results have room.
    unsafe {
        ROCSPARSE.need()?.rocsparse_spmat_get_size(
            matrix.raw(),
            &mut rows,
            &mut columns,
            &mut count,
        )
    }?;
    Ok(count)
}

fn offset_bytes(matrix: &Sparse) -> usize {
    (matrix.size[0] as usize + 1) * matrix.types[0].bytes()
}

/// Finds how many entries the product has. The program need not have given `c` any memory yet.
pub fn count_product(
    state: &State,
    stream: Stream,
    product: &SparseProduct,
    c: &Sparse,
) -> Result<(Arc<Analysis>, i64)> {
    let (run, offsets) = (product_stages(product)?, Buffer::new(offset_bytes(c))?);
    let matrix =
        descriptors::sparse(&Sparse { count: 0, addresses: [offsets.address, 0, 0], ..*c })?;
    let analysis = Analysis::new(state, matrix, Some(offsets), &run)?;
    state.run_now(stream, analysis.clone().task(Stage::Analyse, run))?;
    entries(&analysis.matrix).map(|count| (analysis, count))
}

pub fn multiply(
    state: &State,
    stream: Stream,
    analysis: Arc<Analysis>,
    product: &SparseProduct,
    c: &Sparse,
) -> Result {
    let (run, addresses) = (product_stages(product)?, c.addresses);
    let counted = analysis.offsets.as_ref().ok_or(Error::InvalidValue)?;
    // SAFETY: a problem's addresses are of device memory.
    unsafe { stream.copy(addresses[0], counted.address, offset_bytes(c)) }?;
    if c.count == 0 {
        return Ok(());
    }
    let place_and_run = move |step: Step| {
        let [offsets, columns, values] = addresses.map(|address| address as _);
        // SAFETY: the descriptor is live.
        unsafe {
            step.rocsparse.rocsparse_csr_set_pointers(step.matrix.raw(), offsets, columns, values)
        }?;
        run(step)
    };
    state.enqueue(stream, analysis.task(Stage::Compute, place_and_run))
}

/// The making of a sparse matrix from a dense one.
pub struct Sparsification {
    dense: Owned<rocsparse_dnmat_descr>,
    sparse: Matrix,
}

impl Sparsification {
    pub fn new(dense: &Dense, sparse: &Sparse) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            dense: descriptors::dense(dense)?,
            sparse: descriptors::sparse(sparse)?,
        }))
    }

    /// rocSPARSE tells the stages apart by which of the last two arguments are absent.
    fn stage(
        &self,
        rocsparse: &Rocsparse,
        handle: rocsparse_handle,
        bytes: Option<&mut usize>,
        buffer: u64,
    ) -> Result {
        let (dense, sparse) = (self.dense.raw(), self.sparse.raw());
        let (algorithm, bytes) = (
            rocsparse_dense_to_sparse_alg_default,
            bytes.map_or(std::ptr::null_mut(), std::ptr::from_mut),
        );
        // SAFETY: the descriptors are live, and the program keeps device memory valid.
        Ok(unsafe {
            rocsparse.rocsparse_dense_to_sparse(
                handle,
                dense,
                sparse,
                algorithm,
                bytes,
                buffer as _,
            )
        }?)
    }

    pub fn buffer_size(&self, state: &State) -> Result<usize> {
        state.ask_size(|rocsparse, handle, bytes| self.stage(rocsparse, handle, Some(bytes), 0))
    }

    /// Returns the number of entries.
    pub fn count(self: Arc<Self>, state: &State, stream: Stream, buffer: u64) -> Result<i64> {
        let this = self.clone();
        state.run_now(stream, move |rocsparse, handle| {
            this.stage(rocsparse, handle, None, buffer)
        })?;
        entries(&self.sparse)
    }

    pub fn convert(self: Arc<Self>, state: &State, stream: Stream, buffer: u64) -> Result {
        state.enqueue(stream, move |rocsparse, handle| {
            self.stage(rocsparse, handle, Some(&mut 0), buffer)
        })
    }
}
