//! Where each problem runs. What is not here has only our own kernels, in [`portable`].

pub mod portable;
mod rocm;

use library_common::{Queue, Result};
use portable::{convolution, expression, normalise, product, reduce};

use crate::problem::graph::{Run, Work};
use crate::problem::{Blend, Convolution, Data, Gradients, Training};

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

    pub fn run(&self, run: &Run) -> Result {
        run.graph.operations.iter().try_for_each(|operation| {
            let (result, queue) = (run.data(&operation.result)?, &self.queue);
            let sources =
                || operation.sources.iter().map(|it| run.data(it)).collect::<Result<Vec<_>>>();
            let plain = Blend::plain(result.tensor.ty);
            match operation.work {
                Work::Convolve(ref problem, blend) => {
                    let mut at: Vec<_> = sources()?.iter().map(|source| source.address).collect();
                    at.insert(problem.direction as usize, result.address);
                    self.convolve(problem, [at[0], at[1], at[2]], blend)
                }
                Work::Multiply { limited, padding } => {
                    let sources = sources()?;
                    let mut given = sources[2..].iter();
                    let limits =
                        limited.map(|is_limited| is_limited.then(|| given.next()).flatten());
                    let factors = [&sources[0], &sources[1]];
                    product::multiply_within(queue, factors, limits, padding, plain, &result)
                }
                Work::Reduce(how) => {
                    reduce::run(queue, how, &run.expression(operation)?, plain, &result, 0)
                }
                Work::Apply(_) | Work::Offset(_) => {
                    expression::store(queue.stream, &run.expression(operation)?, &result)
                }
            }
        })
    }
}
