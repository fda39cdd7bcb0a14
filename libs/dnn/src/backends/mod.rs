//! Where each problem runs. What is not here has only our own kernels, in [`portable`].

pub mod portable;
mod rocm;

use library_common::{Queue, Result};
use portable::{convolution, normalise, pointwise};

use crate::problem::{Blend, Convolution, Data, Gradients, Operation, Training, Work};

/// What the back ends keep for one handle.
#[derive(Clone, Default)]
pub struct Context {
    pub queue: Queue,
    miopen: rocm::State,
}

impl Context {
    /// The addresses are in the order of the convolution's tensors.
    pub fn convolve(&self, problem: &Convolution, at: [u64; 3], blend: Blend) -> Result {
        let data = |which: usize| Data::new(problem.tensors[which].clone(), at[which]);
        let data = [data(0)?, data(1)?, data(2)?];
        let attempt = self.miopen.convolve(&self.queue, problem, at, blend)?;
        attempt.or_else(|| convolution::run(&self.queue, problem, &data, blend))
    }

    pub fn train(&self, step: &Training, momentum: f64) -> Result {
        let stream = self.queue.stream;
        self.miopen
            .train(stream, step, momentum)?
            .or_else(|| normalise::train(stream, step, momentum))
    }

    pub fn train_backward(&self, step: &Gradients, list_blend: Blend) -> Result {
        let stream = self.queue.stream;
        self.miopen
            .backward(stream, step, list_blend)?
            .or_else(|| normalise::backward(stream, step, list_blend))
    }

    /// Runs one operation of a graph, given its operands' addresses.
    pub fn run(&self, operation: &Operation, at: &[u64]) -> Result {
        let data = |which: usize| Data::new(operation.operands[which].tensor.clone(), at[which]);
        match &operation.work {
            Work::Convolve(problem, blend) => self.convolve(problem, [at[0], at[1], at[2]], *blend),
            Work::Apply(formula, scales) => {
                let sources =
                    scales.iter().enumerate().map(|(which, &scale)| Ok((scale, data(which)?)));
                let (sources, result) = (sources.collect::<Result<_>>()?, data(operation.result)?);
                let blend = Blend::of(result.tensor.ty, 1.0, 0.0);
                pointwise::run(self.queue.stream, *formula, sources, blend, &result)
            }
        }
    }
}
