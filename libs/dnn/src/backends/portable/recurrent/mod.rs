//! Recurrent networks.
//!
//! A layer multiplies its input for all times at once. Each step then takes one product and one kernel,
//! or two of each with a projection, and serves both directions.

mod cell;
mod rows;

use cell::{Layer, Step};
use kernel_builder::{Vector, upload};
use library_common::{Queue, Result, Type};

use super::expression::{clear, copy};
use super::product::multiply;
use super::{dropout, reduce};
use crate::problem::recurrent::{Network, Saved, Sequences, Spaces, Weights};
use crate::problem::{Arena, Blend, Data, Fold, Reduction, Tensor};

/// The program's hidden and cell states, by layer and direction, or their gradients. Each may be absent.
pub type States = [Option<Data>; 2];

pub struct Call<'a> {
    pub queue: &'a Queue,
    pub network: Network,
    /// The input. The output has the same lengths.
    pub x: Sequences,
    pub spaces: Spaces,
    /// The address of the weights, or of their gradients.
    pub weights: u64,
}

/// A matrix, as a batch of one that all directions share.
fn shared(Data { tensor, address }: &Data) -> Data {
    let [sizes, strides] = [(1, &tensor.sizes), (0, &tensor.strides)]
        .map(|(first, rest)| [&[first], &rest[..]].concat());
    Data { tensor: Tensor { ty: tensor.ty, sizes, strides }, address: *address }
}

impl Call<'_> {
    /// Some times of an array by direction and row, where each direction starts at a time of its own.
    fn times(&self, array: &Data, starts: [i64; 2], count: i64) -> Data {
        let mut part = array.slice(1, starts[0] * self.x.batch(), count * self.x.batch());
        part.tensor.strides[0] +=
            (starts[1] - starts[0]) * self.x.batch() * array.tensor.strides[1];
        part
    }

    /// What each direction works on in a step.
    fn during(&self, array: &Data, step: i64) -> Data {
        self.times(array, [step, self.x.steps - 1 - step], 1)
    }

    /// The state that each direction has before a step.
    fn before(&self, states: &Data, step: i64) -> Data {
        self.times(states, [step, self.x.steps - step], 1)
    }

    /// The gates' rows of an array, with an axis for the gate before the last.
    fn by_gate(&self, array: &Data) -> Data {
        let (mut tensor, hidden) = (array.tensor.clone(), self.network.hidden);
        tensor.sizes.splice(2.., [self.network.cell.gates(), hidden]);
        tensor.strides.splice(2.., [hidden, 1]);
        Data { tensor, ..*array }
    }

    /// A matrix that all directions and gates share, with the axes of [`Self::by_gate`].
    fn for_all_gates(matrix: &Data) -> Data {
        shared(&shared(matrix)).permuted(&[0, 2, 1, 3])
    }

    /// The workspace's rows, as wide as a layer's input.
    fn rows(&self, ty: Type, layer: i64) -> Result<Data> {
        let sizes = [self.x.steps * self.x.batch(), self.network.width_into(layer)];
        Arena::at(self.spaces.rows).take(ty, &sizes)
    }

    fn of_layer(&self, states: &Data, layer: i64) -> Data {
        states.slice(0, layer * self.network.directions, self.network.directions)
    }

    /// Gives the device the lengths, unless every sample is as long as can be.
    fn lists(&self) -> Result<Option<Vector>> {
        if !self.x.is_ragged() {
            return Ok(None);
        }
        let address = self.spaces.lists.address;
        upload(self.queue.stream, address, &[&self.x.lengths[..], &self.x.starts()].concat())?;
        Ok(Some(Vector::dense(Type::I32, address)))
    }

    /// Sets a layer's states from the program's, or to 0.
    fn load(&self, ours: [Option<Data>; 2], theirs: &States, layer: i64) -> Result {
        ours.iter().zip(theirs).try_for_each(|pair| match pair {
            (Some(ours), Some(theirs)) => {
                copy(self.queue.stream, &self.of_layer(theirs, layer), ours)
            }
            (Some(ours), None) => clear(self.queue.stream, ours),
            (None, _) => Ok(()),
        })
    }

    fn store(&self, ours: [Option<Data>; 2], theirs: &States, layer: i64) -> Result {
        ours.iter().zip(theirs).try_for_each(|pair| match pair {
            (Some(ours), Some(theirs)) => {
                copy(self.queue.stream, ours, &self.of_layer(theirs, layer))
            }
            _ => Ok(()),
        })
    }

    pub fn forward(&self, x: u64, y: (&Sequences, u64), [first, last]: [States; 2]) -> Result {
        let Self { queue, network, spaces, .. } = self;
        let (stream, plain, lists) = (queue.stream, Blend::plain(network.ty), self.lists()?);
        rows::gather(stream, (&self.x, x), lists, &spaces.layers[0].input)?;
        let result = self.rows(network.ty, network.layers)?;
        for (layer, saved) in (0..).zip(&spaces.layers) {
            let weights = network.weights(self.weights, layer);
            if let Some(mask) = &saved.mask {
                dropout::forward(stream, &network.dropout, mask.address, [&saved.input; 2])?;
            }
            match &weights.input {
                Some(matrix) => multiply(
                    queue,
                    [&shared(&saved.input), &matrix.transposed()],
                    plain,
                    &spaces.sums,
                )?,
                None => {
                    copy(stream, &Self::for_all_gates(&saved.input), &self.by_gate(&spaces.sums))?
                }
            }
            let states = |step| {
                [Some(&saved.states), saved.cells.as_ref()].map(|it| Some(self.before(it?, step)))
            };
            self.load(states(0), &first, layer)?;
            let output = spaces.layers.get(layer as usize + 1).map_or(&result, |next| &next.input);
            let (kernels, recurrent) =
                (Layer::new(self, saved, &weights, lists, output), weights.recurrent.transposed());
            for step in 0..self.x.steps {
                multiply(
                    queue,
                    [&self.before(&saved.states, step), &recurrent],
                    plain,
                    &spaces.recurrent,
                )?;
                kernels.run(stream, Step::Forward, step)?;
                if let Some(([raw, _], matrix)) =
                    saved.projected.as_ref().zip(weights.projection.as_ref())
                {
                    multiply(
                        queue,
                        [&self.during(raw, step), &matrix.transposed()],
                        plain,
                        &spaces.carried[0],
                    )?;
                    kernels.run(stream, Step::AfterProjection, step)?;
                }
            }
            self.store(states(self.x.steps), &last, layer)?;
        }
        rows::scatter(stream, &result, lists, y)
    }

    /// `last` holds the gradients of the final states, and `first` gets those of the initial ones.
    pub fn backward(&self, dx: u64, dy: (&Sequences, u64), [first, last]: [States; 2]) -> Result {
        let Self { queue, network, spaces, .. } = self;
        let (stream, ty, lists) = (queue.stream, network.ty.wide(), self.lists()?);
        let (plain, adding) = (Blend::plain(ty), Blend::of(ty, 1.0, 1.0));
        rows::gather(stream, dy, lists, &self.rows(ty, network.layers)?)?;
        for (layer, saved) in spaces.layers.iter().enumerate().rev() {
            let (layer, [of_state, of_cell]) = (layer as i64, &spaces.carried);
            let weights = network.weights(self.weights, layer);
            let carried =
                || [Some(of_state.clone()), saved.cells.as_ref().map(|_| of_cell.clone())];
            self.load(carried(), &last, layer)?;
            let kernels = Layer::new(self, saved, &weights, lists, &self.rows(ty, layer + 1)?);
            for step in (0..self.x.steps).rev() {
                if let Some(([_, gradient], matrix)) =
                    saved.projected.as_ref().zip(weights.projection.as_ref())
                {
                    kernels.run(stream, Step::BeforeProjection, step)?;
                    let of_raw = spaces.recurrent.slice(2, 0, network.hidden);
                    multiply(queue, [&self.during(gradient, step), matrix], plain, &of_raw)?;
                }
                kernels.run(stream, Step::Backward, step)?;
                multiply(
                    queue,
                    [&self.during(&saved.recurrent, step), &weights.recurrent],
                    adding,
                    of_state,
                )?;
            }
            self.store(carried(), &first, layer)?;
            let of_input = self.rows(ty, layer)?;
            match &weights.input {
                Some(matrix) => (0..network.directions).try_for_each(|direction| {
                    let factors =
                        [&saved.gates, matrix].map(|factor| factor.slice(0, direction, 1));
                    let blend = if direction == 0 { plain } else { adding };
                    multiply(queue, factors.each_ref(), blend, &shared(&of_input))
                })?,
                None => {
                    self.sum(self.by_gate(&saved.gates), plain, &Self::for_all_gates(&of_input))?
                }
            }
            if let Some(mask) = &saved.mask {
                dropout::backward(stream, &network.dropout, mask.address, [&of_input; 2])?;
            }
        }
        rows::scatter(stream, &self.rows(ty, 0)?, lists, (&self.x, dx))
    }

    fn sum(&self, source: Data, blend: Blend, result: &Data) -> Result {
        reduce::run(self.queue, Reduction::of(Fold::Sum), &source.into(), blend, result, 0)
    }

    /// All that this needs was saved by the other two passes.
    pub fn weight_gradients(&self, blend: Blend) -> Result {
        for (layer, saved) in (0..).zip(&self.spaces.layers) {
            let Weights { input, recurrent, projection, biases } =
                self.network.weights(self.weights, layer);
            let Saved { gates, projected, .. } = saved;
            let products = [
                input.map(|matrix| (gates, shared(&saved.input), matrix)),
                Some((
                    &saved.recurrent,
                    self.times(&saved.states, [0, 1], self.x.steps),
                    recurrent,
                )),
                projected
                    .as_ref()
                    .zip(projection)
                    .map(|([raw, gradient], matrix)| (gradient, raw.clone(), matrix)),
            ];
            for (gradient, operand, matrix) in products.into_iter().flatten() {
                multiply(self.queue, [&gradient.transposed(), &operand], blend, &matrix)?;
            }
            for (gradient, bias) in [gates, &saved.recurrent].into_iter().zip(biases) {
                bias.map_or(Ok(()), |bias| self.sum(gradient.clone(), blend, &bias))?;
            }
        }
        Ok(())
    }
}
