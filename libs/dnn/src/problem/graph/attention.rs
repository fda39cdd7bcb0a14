//! Scaled dot-product attention. Its scores are stored, so it needs memory for each pair of positions.

use library_common::{Result, Type, ensure};

use super::{Builder, Operand, Operation, Work};
use crate::problem::{Fold, Kind};

/// The tensors' axes are the batch, the head, the position and the feature.
pub struct Attention {
    pub queries: Operand,
    pub keys: Operand,
    pub values: Operand,
    pub output: Operand,
    pub scale: Option<Operand>,
    /// The logarithm of each row's sum of exponentials.
    pub statistics: Option<Operand>,
    /// How many queries and keys each member of the batch has.
    pub lengths: [Option<Operand>; 2],
}

impl Attention {
    pub fn expand(&self, graph: &Builder) -> Result {
        let Self { queries, keys, values, output, .. } = self;
        ensure([queries, keys].iter().all(|operand| operand.tensor.sizes.len() == 4))?;
        let with = |last| [&queries.tensor.sizes[..3], &[last]].concat();
        let (pairs, rows) = (with(keys.tensor.sizes[2]), with(1));
        let mut scores = graph.tensor(queries.tensor.ty.wide(), &pairs)?;
        graph.multiply([queries, &keys.transposed()], [None; 3], 0.0, &scores)?;
        if let Some(scale) = &self.scale {
            scores = graph.apply(Kind::Multiply, &[&scores, scale])?;
        }
        for (axis, length) in (2..).zip(&self.lengths) {
            let Some(length) = length else { continue };
            let index = graph.tensor(Type::I32, &pairs)?;
            graph.store_index(axis, &index)?;
            let is_inside = graph.apply(Kind::Less, &[&index, length])?;
            let masked = scores.real(f64::NEG_INFINITY);
            scores = graph.apply(Kind::Select, &[&scores, &masked, &is_inside])?;
        }
        let top = graph.fold(Fold::Maximum, &scores, &rows, None)?;
        let powers =
            graph.apply(Kind::Exponential, &[&graph.apply(Kind::Shift, &[&scores, &top])?])?;
        let total = graph.fold(Fold::Sum, &powers, &rows, None)?;
        if let Some(statistics) = &self.statistics {
            graph.store(
                Kind::Add,
                &[&top, &graph.apply(Kind::Logarithm, &[&total])?],
                statistics,
            )?;
        }
        let weights = graph.tensor(values.tensor.ty, &pairs)?;
        graph.store(Kind::Share, &[&powers, &total], &weights)?;
        graph.multiply([&weights, values], [None, None, self.lengths[1].as_ref()], 0.0, output)
    }
}

/// Programs also spell attention out in simple operations. NVIDIA's library sees what they mean, and
/// gives 0 and not NaN for a row that is all masked. So in a graph with several products, a subtraction
/// that feeds an exponential, and a division of one, are taken as those of a softmax.
pub fn guard_softmax(operations: &mut [Operation]) {
    if operations.iter().filter(|it| matches!(it.work, Work::Multiply { .. })).count() < 2 {
        return;
    }
    let is_exponential = |it: &&Operation| matches!(it.work, Work::Apply(formula) if formula.kind == Kind::Exponential);
    let exponentials = operations.iter().filter(is_exponential);
    let (exponents, powers): (Vec<_>, Vec<_>) =
        exponentials.map(|it| (it.sources[0].id(), it.result.id())).unzip();
    for Operation { work, sources, result } in operations {
        let Work::Apply(formula) = work else { continue };
        match formula.kind {
            Kind::Subtract if exponents.contains(&result.id()) => formula.kind = Kind::Shift,
            Kind::Divide if powers.contains(&sources[0].id()) => formula.kind = Kind::Share,
            _ => {}
        }
    }
}
