//! Layer, instance, batch and RMS normalisation, as reductions and pointwise operations.

use library_common::{Error, Result, ensure};

use super::{Builder, Operand};
use crate::problem::Fold::{Mean, Sum};
use crate::problem::Kind::{Add, Identity, InverseRoot, Multiply, Subtract};

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Layer,
    Instance,
    Batch,
    /// As `Layer`, with no mean taken off.
    Rms,
}

/// What both directions have.
pub struct Norm {
    pub mode: Mode,
    pub x: Operand,
    pub scale: Option<Operand>,
    pub epsilon: Option<Operand>,
    pub mean: Option<Operand>,
    /// One over the standard deviation.
    pub inverse: Option<Operand>,
}

pub struct NormForward {
    pub norm: Norm,
    pub is_training: bool,
    pub bias: Option<Operand>,
    pub y: Operand,
    /// The weight of this batch in the running statistics.
    pub momentum: Option<Operand>,
    /// The running mean and variance, each as it was and as it becomes.
    pub running: [[Option<Operand>; 2]; 2],
}

pub struct NormBackward {
    pub norm: Norm,
    pub dy: Operand,
    pub dx: Operand,
    pub scale_gradient: Option<Operand>,
    pub bias_gradient: Option<Operand>,
}

struct Statistics {
    /// None in RMS normalisation.
    mean: Option<Operand>,
    /// None if the program gave the deviation.
    variance: Option<Operand>,
    inverse: Operand,
    /// x, less its mean and over its deviation.
    normal: Operand,
}

fn needed(operand: &Option<Operand>) -> Result<&Operand> {
    operand.as_ref().ok_or(Error::InvalidValue)
}

impl Norm {
    /// Those of the statistics. A layer's are taken over the axes that its scale spans.
    fn sizes(&self) -> Result<Vec<i64>> {
        let sizes = &self.x.tensor.sizes;
        let scale = self.scale.as_ref().map(|scale| &scale.tensor.sizes);
        ensure(scale.is_none_or(|scale| scale.len() == sizes.len()))?;
        let is_kept = |axis: usize| match (self.mode, &self.inverse) {
            (Mode::Batch, _) => axis == 1,
            (Mode::Instance, _) => axis < 2,
            (_, Some(inverse)) => inverse.tensor.sizes.get(axis).is_some_and(|&size| size > 1),
            (_, None) => scale.map_or(axis == 0, |scale| scale[axis] == 1),
        };
        Ok((0..sizes.len()).map(|axis| if is_kept(axis) { sizes[axis] } else { 1 }).collect())
    }

    /// If `are_given`, it uses those that the program has. Otherwise it gives the program those that it wants.
    fn statistics(&self, graph: &Builder, are_given: bool) -> Result<Statistics> {
        let (x, sizes) = (&self.x, self.sizes()?);
        let mean = match &self.mean {
            _ if self.mode == Mode::Rms => None,
            Some(mean) if are_given => Some(mean.clone()),
            wanted => Some(graph.fold(Mean, x, &sizes, wanted.as_ref())?),
        };
        let centred =
            mean.as_ref().map_or(Ok(x.clone()), |mean| graph.apply(Subtract, &[x, mean]))?;
        let (variance, inverse) = match &self.inverse {
            Some(inverse) if are_given => (None, inverse.clone()),
            wanted => {
                let squares = graph.apply(Multiply, &[&centred, &centred])?;
                let variance = graph.fold(Mean, &squares, &sizes, None)?;
                let padded = graph.apply(Add, &[&variance, needed(&self.epsilon)?])?;
                let inverse = graph.apply(InverseRoot, &[&padded])?;
                wanted.iter().try_for_each(|wanted| graph.store(Identity, &[&inverse], wanted))?;
                (Some(variance), inverse)
            }
        };
        let normal = graph.apply(Multiply, &[&centred, &inverse])?;
        Ok(Statistics { mean, variance, inverse, normal })
    }

    fn scaled(&self, graph: &Builder, value: &Operand) -> Result<Operand> {
        self.scale
            .as_ref()
            .map_or(Ok(value.clone()), |scale| graph.apply(Multiply, &[value, scale]))
    }
}

impl NormForward {
    pub fn expand(&self, graph: &Builder) -> Result {
        let are_given = !self.is_training && self.norm.mode == Mode::Batch;
        ensure(!are_given || self.norm.mean.is_some() && self.norm.inverse.is_some())?;
        let Statistics { mean, variance, normal, .. } = self.norm.statistics(graph, are_given)?;
        let count = (normal.tensor.elements() / self.norm.sizes()?.iter().product::<i64>()) as f64;
        let corrections = [1.0, count / (count - 1.0).max(1.0)];
        for (([old, new], this), correction) in
            self.running.iter().zip([mean, variance]).zip(corrections)
        {
            let Some(new) = new else { continue };
            let (old, this) = (needed(old)?, needed(&this)?);
            let unbiased = graph.apply(Multiply, &[this, &this.real(correction)])?;
            let change = graph.apply(Subtract, &[&unbiased, old])?;
            graph.store(
                Add,
                &[old, &graph.apply(Multiply, &[&change, needed(&self.momentum)?])?],
                new,
            )?;
        }
        let scaled = self.norm.scaled(graph, &normal)?;
        match &self.bias {
            Some(bias) => graph.store(Add, &[&scaled, bias], &self.y),
            None => graph.store(Identity, &[&scaled], &self.y),
        }
    }
}

impl NormBackward {
    pub fn expand(&self, graph: &Builder) -> Result {
        let Statistics { mean, inverse, normal, .. } = self.norm.statistics(graph, true)?;
        let (dy, sizes) = (&self.dy, self.norm.sizes()?);
        // These come first, since dx may replace dy.
        if let Some(wanted) = &self.scale_gradient {
            graph.fold(Sum, &graph.apply(Multiply, &[dy, &normal])?, &[], Some(wanted))?;
        }
        if let Some(wanted) = &self.bias_gradient {
            graph.fold(Sum, dy, &[], Some(wanted))?;
        }
        let of_normal = self.norm.scaled(graph, dy)?;
        let along =
            graph.fold(Mean, &graph.apply(Multiply, &[&of_normal, &normal])?, &sizes, None)?;
        let mut rest =
            graph.apply(Subtract, &[&of_normal, &graph.apply(Multiply, &[&normal, &along])?])?;
        if mean.is_some() {
            rest = graph.apply(Subtract, &[&rest, &graph.fold(Mean, &of_normal, &sizes, None)?])?;
        }
        graph.store(Multiply, &[&rest, &inverse], &self.dx)
    }
}
