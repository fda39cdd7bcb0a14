//! Where the problems that take several calls run. The back end that begins one also finishes it.

use std::sync::Arc;

use kernel_builder::Vector;
use library_common::{Error, Result, Type, ensure, unsupported};

use super::portable::sparse_product::Terms;
use super::portable::triangular::Triangle;
use super::portable::{offsets, select};
use super::{Context, rocm};
use crate::problem::{Base, Dense, Format, Operation, Selection, Sparse, SparseProduct, System};

/// What one call leaves for a later one.
#[derive(Clone)]
pub enum Analysis {
    /// With the matrix and its operation, if they are those of a solve.
    Rocm(Arc<rocm::staged::Analysis>, Option<(Sparse, Operation)>),
    Triangle(Arc<Triangle>),
    Terms(Arc<Terms>),
}

/// Whether rocSPARSE is there, and takes this matrix in arithmetic of this type.
fn suits_rocm(matrix: &Sparse, ty: Type) -> bool {
    let is_plain = matches!(ty.real(), Type::F32 | Type::F64) && matrix.types[2] == ty;
    is_plain && matrix.types[0].bytes() >= matrix.types[1].bytes() && rocm::library().is_some()
}

/// Our kernels make a matrix that is compressed by columns as its transpose.
fn by_rows(dense: &Dense, sparse: &Sparse) -> (Selection, Sparse) {
    let operation =
        if sparse.format == Format::Csc { Operation::Transpose } else { Operation::None };
    (Selection::nonzeros(dense.after(operation)), sparse.after(operation))
}

impl Context {
    pub fn analyse(&self, a: &Sparse, system: &System) -> Result<Analysis> {
        let stream = self.queue.stream;
        if a.format != Format::Csc && suits_rocm(a, system.alpha.ty()) {
            let analysis = rocm::staged::analyse(&self.rocsparse, stream, a, system)?;
            return Ok(Analysis::Rocm(analysis, Some((*a, system.operation))));
        }
        Ok(Analysis::Triangle(Triangle::new(stream, a, system.operation)?.into()))
    }

    pub fn solve(&self, analysis: Analysis, system: &System) -> Result {
        if !system.overwrites_b() {
            return self.solve_directly(analysis, system);
        }
        let [b, x] = system.sides;
        let bytes = (b.extent().end - b.address) as usize;
        let copy = self.queue.lease(bytes)?.ok_or(Error::OutOfMemory)?;
        // SAFETY: both are on the device.
        unsafe { self.queue.stream.copy(copy.address, b.address, bytes) }?;
        let sides = [Dense { address: copy.address, ..b }, x];
        self.solve_directly(analysis, &System { sides, ..*system })
    }

    fn solve_directly(&self, analysis: Analysis, system: &System) -> Result {
        match analysis {
            Analysis::Rocm(analysis, _) => {
                rocm::staged::solve(&self.rocsparse, self.queue.stream, analysis, system)
            }
            Analysis::Triangle(triangle) => triangle.solve(self.queue.stream, system),
            Analysis::Terms(_) => Err(Error::InvalidValue),
        }
    }

    /// A triangle whose values can be changed. rocSPARSE's cannot, so ours takes over from it.
    pub fn own_triangle(&self, analysis: Analysis) -> Result<Arc<Triangle>> {
        match analysis {
            Analysis::Triangle(triangle) => Ok(triangle),
            Analysis::Rocm(_, Some((a, operation))) => {
                Triangle::new(self.queue.stream, &a, operation).map(Arc::new)
            }
            Analysis::Rocm(_, None) | Analysis::Terms(_) => Err(Error::InvalidValue),
        }
    }

    /// Also returns the number of the product's entries.
    pub fn count_product(&self, product: &SparseProduct, c: &Sparse) -> Result<(Analysis, i64)> {
        let stream = self.queue.stream;
        let suits = |matrix| suits_rocm(matrix, product.alpha.ty());
        if product.beta.is_none() && product.factors.iter().chain([c]).all(suits) {
            let (analysis, count) =
                rocm::staged::count_product(&self.rocsparse, stream, product, c)?;
            return Ok((Analysis::Rocm(analysis, None), count));
        }
        let (terms, count) = Terms::new(&self.queue, product)?;
        // NVIDIA's library would add the values in their order, whatever their places.
        if product.beta.is_some() && count > 0 && !(c.count == count && terms.fits(stream, *c)?) {
            return unsupported("a beta, and a C whose pattern is not that of the product");
        }
        // Some programs take the offsets from this stage.
        if c.addresses[0] != 0 {
            terms.write_offsets(stream, *c)?;
        }
        Ok((Analysis::Terms(terms.into()), count))
    }

    pub fn finish_product(
        &self,
        analysis: Analysis,
        product: &SparseProduct,
        c: &Sparse,
    ) -> Result {
        let stream = self.queue.stream;
        match analysis {
            Analysis::Rocm(..) if product.beta.is_some() => {
                unsupported("a beta that was 0 when the product was computed")
            }
            Analysis::Rocm(analysis, _) => {
                rocm::staged::multiply(&self.rocsparse, stream, analysis, product, c)
            }
            Analysis::Terms(terms) => terms.write(stream, product, *c),
            Analysis::Triangle(_) => Err(Error::InvalidValue),
        }
    }

    fn sparsification(
        dense: &Dense,
        sparse: &Sparse,
    ) -> Result<Option<Arc<rocm::staged::Sparsification>>> {
        ensure(sparse.size == dense.size && sparse.types[2] == dense.ty)?;
        suits_rocm(sparse, dense.ty)
            .then(|| rocm::staged::Sparsification::new(dense, sparse))
            .transpose()
    }

    /// Our kernels keep the offsets in the buffer.
    pub fn sparsify_buffer(&self, dense: &Dense, sparse: &Sparse) -> Result<usize> {
        match Self::sparsification(dense, sparse)? {
            Some(work) => work.buffer_size(&self.rocsparse),
            None => Ok((by_rows(dense, sparse).0.rows as usize + 1) * size_of::<i64>()),
        }
    }

    pub fn count_nonzeros(&self, dense: &Dense, sparse: &Sparse, buffer: u64) -> Result<i64> {
        let (stream, list) = (self.queue.stream, Vector::dense(Type::I64, buffer));
        if let Some(work) = Self::sparsification(dense, sparse)? {
            return work.count(&self.rocsparse, stream, buffer);
        }
        let (selection, result) = by_rows(dense, sparse);
        select::count(stream, selection, list)?;
        offsets::scan(&self.queue, list, selection.rows, list, Base::Zero)?;
        self.give_offsets(list, &result)?;
        offsets::read_one(stream, list, selection.rows)
    }

    pub fn sparsify(&self, dense: &Dense, sparse: &Sparse, buffer: u64) -> Result {
        let (stream, list) = (self.queue.stream, Vector::dense(Type::I64, buffer));
        if let Some(work) = Self::sparsification(dense, sparse)? {
            return work.convert(&self.rocsparse, stream, buffer);
        }
        let (selection, result) = by_rows(dense, sparse);
        self.give_offsets(list, &result)?;
        select::fill(stream, selection, (list, 0), result)
    }

    /// To a CSR matrix that has memory for them.
    fn give_offsets(&self, list: Vector, result: &Sparse) -> Result {
        let count = if result.format == Format::Csr && result.addresses[0] != 0 {
            result.size[0] + 1
        } else {
            0
        };
        offsets::copy(self.queue.stream, list, count, result.base as i64, result.list(0))
    }
}
