//! Collects a graph's operations, and checks their shapes.

use std::cell::{Cell, RefCell};

use library_common::{Error, Result, Type, ensure, unsupported};

use super::{Graph, Id, Operand, Operation, Storage, Work};
use crate::problem::{Fold, Formula, Kind, Reduction, Tensor};

/// Methods that return an operand make a new virtual tensor.
#[derive(Default)]
pub struct Builder {
    operations: RefCell<Vec<Operation>>,
    made: Cell<usize>,
}

impl Operand {
    fn constant(ty: Type, storage: Storage) -> Self {
        Self { storage, tensor: Tensor { ty, sizes: vec![1], strides: vec![1] } }
    }

    /// A constant, in this operand's precision.
    pub fn real(&self, value: f64) -> Self {
        let ty = if self.tensor.ty == Type::F64 { Type::F64 } else { Type::F32 };
        Self::constant(ty, Storage::Real(value))
    }

    pub fn integer(value: i64) -> Self {
        Self::constant(Type::I64, Storage::Integer(value))
    }
}

impl Builder {
    pub fn finish(self) -> Result<Graph> {
        Graph::new(self.operations.take())
    }

    pub fn push(&self, work: Work, sources: &[&Operand], result: &Operand) -> Result {
        let (sizes, tensors) = (&result.tensor.sizes, sources.iter().map(|source| &source.tensor));
        ensure(result.id().is_some())?;
        match work {
            Work::Apply(_) => tensors.clone().try_for_each(|it| it.stretched(sizes).map(drop))?,
            Work::Reduce(_) => {
                let whole = &sources[0].tensor.sizes;
                let divides = whole.iter().zip(sizes).all(|(whole, kept)| whole % kept == 0);
                ensure(whole.len() == sizes.len() && divides)?
            }
            Work::Multiply { .. } => check_product(&tensors.collect::<Vec<_>>(), &result.tensor)?,
            Work::Convolve(..) | Work::Offset(_) => {}
        }
        let sources = sources.iter().map(|&source| source.clone()).collect();
        self.operations.borrow_mut().push(Operation { work, sources, result: result.clone() });
        Ok(())
    }

    pub fn tensor(&self, ty: Type, sizes: &[i64]) -> Result<Operand> {
        let storage = Storage::Virtual(Id::Made(self.made.replace(self.made.get() + 1)));
        Ok(Operand { storage, tensor: Tensor::packed(ty, sizes.into(), false)? })
    }

    pub fn store(&self, kind: Kind, sources: &[&Operand], result: &Operand) -> Result {
        self.push(Work::Apply(Formula::of(kind)), sources, result)
    }

    pub fn apply(&self, kind: Kind, sources: &[&Operand]) -> Result<Operand> {
        let mut sizes = Vec::new();
        for Operand { tensor, .. } in sources {
            sizes.resize(sizes.len().max(tensor.sizes.len()), 1);
            let pairs = sizes.iter_mut().zip(tensor.sizes.iter().rev());
            pairs.for_each(|(most, &size)| *most = size.max(*most));
        }
        sizes.reverse();
        let is_double = sources.iter().any(|source| source.tensor.ty == Type::F64);
        let result = self.tensor(if is_double { Type::F64 } else { Type::F32 }, &sizes)?;
        self.store(kind, sources, &result).map(|()| result)
    }

    /// Folds `source` into `wanted` if the program wants it there, and otherwise into a tensor of these sizes.
    pub fn fold(
        &self,
        fold: Fold,
        source: &Operand,
        sizes: &[i64],
        wanted: Option<&Operand>,
    ) -> Result<Operand> {
        let made = || self.tensor(source.tensor.ty.wide(), sizes);
        let result = wanted.cloned().map_or_else(made, Ok)?;
        self.push(Work::Reduce(Reduction::of(fold)), &[source], &result).map(|()| result)
    }

    /// Gives each element its place along an axis.
    pub fn store_index(&self, axis: usize, result: &Operand) -> Result {
        let rank = result.tensor.sizes.len();
        ensure(axis < rank)?;
        self.push(Work::Offset((0..rank).map(|it| i64::from(it == axis)).collect()), &[], result)
    }

    /// Numbers in `[0, 1)`. They depend on an element's place, and not on how it is stored.
    pub fn random(&self, seed: &Operand, offset: &Operand, sizes: &[i64]) -> Result<Operand> {
        ensure([seed, offset].iter().all(|it| !it.tensor.ty.is_float()))?;
        let index = self.tensor(Type::I64, sizes)?;
        self.push(Work::Offset(index.tensor.strides.clone()), &[], &index)?;
        self.apply(Kind::Random, &[seed, offset, &index])
    }

    /// `limits` may give m, n and k for each member of the batch.
    pub fn multiply(
        &self,
        factors: [&Operand; 2],
        limits: [Option<&Operand>; 3],
        padding: f64,
        result: &Operand,
    ) -> Result {
        let sources: Vec<_> = factors.into_iter().chain(limits.into_iter().flatten()).collect();
        self.push(
            Work::Multiply { limited: limits.map(|it| it.is_some()), padding },
            &sources,
            result,
        )
    }
}

/// Along a batch's axes, neighbouring products may share a factor, as groups of attention's heads do.
fn check_product(sources: &[&Tensor], result: &Tensor) -> Result {
    let (batch, &[m, n]) = result.sizes.split_last_chunk().ok_or(Error::InvalidValue)?;
    ensure(sources.iter().all(|source| source.sizes.len() == result.sizes.len()))?;
    let (k, limits) = (sources[0].sizes[batch.len() + 1], &sources[2..]);
    ensure(sources[0].sizes.ends_with(&[m, k]) && sources[1].sizes.ends_with(&[k, n]))?;
    ensure(limits.iter().all(|limit| limit.ty == Type::I32 && limit.sizes.ends_with(&[1, 1])))?;
    let divides =
        |source: &&Tensor| batch.iter().zip(&source.sizes).all(|(all, own)| all % own == 0);
    ensure(sources.iter().all(divides))?;
    if [sources[0], sources[1], result].iter().any(|tensor| !tensor.ty.is_float()) {
        return unsupported("a product of integers");
    }
    Ok(())
}
