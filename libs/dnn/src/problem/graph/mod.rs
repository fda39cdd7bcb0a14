//! The graph API's graphs.
//!
//! Compound operations are [expanded](Builder) into the few kinds of [`Work`]. Pointwise operations then
//! become part of the kernels that use their results, and other virtual tensors live in the workspace.

mod attention;
mod builder;
mod normalisation;

use std::collections::BTreeMap;

pub use attention::Attention;
pub use builder::Builder;
use library_common::{Error, Result, Scalar, ensure};
pub use normalisation::{Mode, Norm, NormBackward, NormForward};

use super::convolution::Convolution;
use super::pointwise::{Expression, Formula, Reduction, Term};
use super::tensor::{Arena, Blend, Data, Tensor};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Id {
    /// The program's number for a tensor.
    Given(i64),
    /// Ours, for one that an expansion needs.
    Made(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Storage {
    Device(i64),
    /// A single number, which is read when the graph is run.
    Host(i64),
    Virtual(Id),
    Real(f64),
    Integer(i64),
}

#[derive(Clone)]
pub struct Operand {
    pub storage: Storage,
    pub tensor: Tensor,
}

impl Operand {
    /// Only what an operation can write has one.
    fn id(&self) -> Option<Id> {
        match self.storage {
            Storage::Device(id) => Some(Id::Given(id)),
            Storage::Virtual(id) => Some(id),
            Storage::Host(_) | Storage::Real(_) | Storage::Integer(_) => None,
        }
    }

    pub fn is_virtual(&self) -> bool {
        matches!(self.storage, Storage::Virtual(_))
    }

    pub fn transposed(&self) -> Self {
        Self { tensor: self.tensor.transposed(), ..*self }
    }
}

pub enum Work {
    /// The sources are the convolution's other two tensors, in its order.
    Convolve(Box<Convolution>, Blend),
    /// A product of matrices. The first two sources are its factors. The others hold, for each member
    /// of the batch, those of m, n and k that are `limited`. Past m and n, the result is the padding.
    Multiply {
        limited: [bool; 3],
        padding: f64,
    },
    Reduce(Reduction),
    Apply(Formula),
    /// The offset that each element would have with these strides.
    Offset(Vec<i64>),
}

pub struct Operation {
    pub work: Work,
    pub sources: Vec<Operand>,
    pub result: Operand,
}

impl Operation {
    fn uses<'a>(&'a self, made: &'a Operand) -> impl Iterator<Item = &'a Operand> {
        self.sources.iter().filter(|source| source.id() == made.id())
    }
}

pub struct Graph {
    /// Those that have kernels of their own, each after all that it depends on.
    pub operations: Vec<Operation>,
    /// The others, by their results.
    inlined: BTreeMap<Id, Operation>,
    /// Where each virtual tensor is in the workspace.
    offsets: BTreeMap<Id, u64>,
    pub workspace_bytes: u64,
}

/// Puts each operation after those that it depends on, and otherwise keeps their order.
fn sorted(mut waiting: Vec<Operation>) -> Result<Vec<Operation>> {
    let mut sorted = Vec::new();
    while !waiting.is_empty() {
        let feeds = |from: usize, to: usize| {
            from != to && waiting[to].uses(&waiting[from].result).next().is_some()
        };
        let ready = (0..waiting.len()).find(|&to| (0..waiting.len()).all(|from| !feeds(from, to)));
        sorted.push(waiting.remove(ready.ok_or(Error::InvalidValue)?));
    }
    Ok(sorted)
}

impl Graph {
    /// The operations may come in any order.
    pub fn new(mut operations: Vec<Operation>) -> Result<Self> {
        ensure(!operations.is_empty())?;
        attention::guard_softmax(&mut operations);
        let operations = sorted(operations)?;
        let is_inlined = |Operation { work, result, .. }: &Operation| {
            let can_take = |user: &Operation| {
                let computes = matches!(user.work, Work::Apply(_) | Work::Reduce(_));
                user.uses(result).all(|source| computes && source.tensor == result.tensor)
            };
            matches!(work, Work::Apply(_) | Work::Offset(_))
                && result.is_virtual()
                && operations.iter().all(can_take)
        };
        let are_inlined: Vec<_> = operations.iter().map(is_inlined).collect();
        let (mut own, mut inlined, mut offsets) = (Vec::new(), BTreeMap::new(), BTreeMap::new());
        let mut workspace = Arena::at(0);
        for (operation, is_inlined) in operations.into_iter().zip(are_inlined) {
            let is_made = |id| inlined.contains_key(&id) || offsets.contains_key(&id);
            let mut virtuals = operation.sources.iter().filter(|source| source.is_virtual());
            ensure(virtuals.all(|source| source.id().is_some_and(is_made)))?;
            let id = operation.result.id().filter(|&id| !is_made(id)).ok_or(Error::InvalidValue)?;
            if is_inlined {
                inlined.insert(id, operation);
                continue;
            }
            if operation.result.is_virtual() {
                offsets.insert(id, workspace.reserve(operation.result.tensor.bytes()));
            }
            own.push(operation);
        }
        Ok(Self { operations: own, inlined, offsets, workspace_bytes: workspace.bytes })
    }

    /// The tensors that are passed by value.
    pub fn on_host(&self) -> impl Iterator<Item = (i64, &Tensor)> {
        let sources =
            self.operations.iter().chain(self.inlined.values()).flat_map(|it| &it.sources);
        sources.filter_map(|source| match source.storage {
            Storage::Host(id) => Some((id, &source.tensor)),
            _ => None,
        })
    }
}

/// A graph, and what one run of it is given.
pub struct Run<'a> {
    pub graph: &'a Graph,
    pub workspace: u64,
    pub addresses: BTreeMap<i64, u64>,
    /// Of the tensors that are passed by value.
    pub values: BTreeMap<i64, Term>,
}

impl Run<'_> {
    pub fn data(&self, operand: &Operand) -> Result<Data> {
        let address = match operand.storage {
            Storage::Device(id) => self.addresses.get(&id).copied().filter(|&address| address != 0),
            Storage::Virtual(id) => {
                self.graph.offsets.get(&id).map(|offset| self.workspace + offset)
            }
            Storage::Host(_) | Storage::Real(_) | Storage::Integer(_) => None,
        };
        Ok(Data { tensor: operand.tensor.clone(), address: address.ok_or(Error::InvalidValue)? })
    }

    /// What a pointwise operation stores, or what a reduction folds.
    pub fn expression(&self, operation: &Operation) -> Result<Expression> {
        let is_reduction = matches!(operation.work, Work::Reduce(_));
        let whole = if is_reduction { &operation.sources[0] } else { &operation.result };
        let mut expression = Expression { sizes: whole.tensor.sizes.clone(), terms: Vec::new() };
        let known = &mut BTreeMap::new();
        if is_reduction {
            self.add_operand(whole, &mut expression, known)?;
        } else {
            let term = self.term(operation, &mut expression, known)?;
            expression.terms.push(term);
        }
        Ok(expression)
    }

    fn term(
        &self,
        Operation { work, sources, result }: &Operation,
        expression: &mut Expression,
        known: &mut BTreeMap<Id, usize>,
    ) -> Result<Term> {
        match work {
            Work::Apply(formula) => {
                let operands = sources.iter().map(|it| self.add_operand(it, expression, known));
                Ok(Term::Apply(*formula, operands.collect::<Result<_>>()?, result.tensor.ty))
            }
            Work::Offset(strides) => {
                let tensor = Tensor { strides: strides.clone(), ..result.tensor.clone() };
                tensor.stretched(&expression.sizes).map(Term::Offset)
            }
            Work::Convolve(..) | Work::Multiply { .. } | Work::Reduce(_) => Err(Error::Internal),
        }
    }

    /// Returns the operand's place among the terms. `known` has those of the inlined results so far.
    fn add_operand(
        &self,
        operand: &Operand,
        expression: &mut Expression,
        known: &mut BTreeMap<Id, usize>,
    ) -> Result<usize> {
        let inlined = operand.id().and_then(|id| self.graph.inlined.get_key_value(&id));
        if let Some(&place) = inlined.and_then(|(id, _)| known.get(id)) {
            return Ok(place);
        }
        let term = match (inlined, operand.storage) {
            (Some((_, operation)), _) => self.term(operation, expression, known)?,
            (_, Storage::Real(value)) => Term::Real(Scalar::real(operand.tensor.ty, value)),
            (_, Storage::Integer(value)) => Term::Integer(operand.tensor.ty, value),
            (_, Storage::Host(id)) => self.values.get(&id).cloned().ok_or(Error::InvalidValue)?,
            (_, Storage::Device(_) | Storage::Virtual(_)) => {
                let tensor = operand.tensor.stretched(&expression.sizes)?;
                Term::Element(Data { tensor, ..self.data(operand)? })
            }
        };
        known.extend(inlined.map(|(&id, _)| (id, expression.terms.len())));
        expression.terms.push(term);
        Ok(expression.terms.len() - 1)
    }
}
