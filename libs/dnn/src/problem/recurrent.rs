//! Recurrent networks, and where their weights and intermediate values are.
//!
//! Our own arrays have a row for every time and sample, by time, whatever the program's layout.

use kernel_builder::constant_parameter;
use library_common::{Result, Scalar, Type, ensure};

use super::layers::Dropout;
use super::tensor::{Arena, Data, Tensor};

#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Cell {
    Relu,
    Tanh,
    /// Its gates are input, forget, candidate and output.
    Lstm,
    /// Its gates are reset, update and candidate.
    Gru,
}

impl Cell {
    pub fn gates(self) -> i64 {
        match self {
            Self::Relu | Self::Tanh => 1,
            Self::Lstm => 4,
            Self::Gru => 3,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Order {
    TimeMajor,
    /// By time, with no rows for the samples that have ended. The longest sample comes first.
    Packed,
    BatchMajor,
}
constant_parameter!(Cell, Order);

#[derive(Clone, Copy)]
pub struct Network {
    pub cell: Cell,
    pub ty: Type,
    pub layers: i64,
    pub directions: i64,
    pub input: i64,
    pub hidden: i64,
    /// Of one direction. It is less than `hidden` if there is a projection.
    pub output: i64,
    /// Whether the input's product has a bias, and whether the state's has.
    pub biases: [bool; 2],
    /// The first layer's input goes to its gates as it is.
    pub skips_input: bool,
    /// The bounds of an LSTM's cell state.
    pub clip: Option<[f64; 2]>,
    /// Between layers, in training.
    pub dropout: Dropout,
}

/// One layer's weights. The first axis of each is the direction, and the rows of all gates follow each other.
pub struct Weights {
    pub input: Option<Data>,
    pub recurrent: Data,
    pub projection: Option<Data>,
    /// Each is one row.
    pub biases: [Option<Data>; 2],
}

impl Network {
    pub fn gate_width(&self) -> i64 {
        self.cell.gates() * self.hidden
    }

    /// The width of what a layer reads. That of the layer after the last is the network's output.
    pub fn width_into(&self, layer: i64) -> i64 {
        if layer == 0 { self.input } else { self.directions * self.output }
    }

    /// The rows and columns of a layer's input, recurrent and projection matrices. One that it lacks is empty.
    fn matrices(&self, layer: i64) -> [[i64; 2]; 3] {
        let input = if layer == 0 && self.skips_input { 0 } else { self.width_into(layer) };
        let projected = if self.output < self.hidden { self.hidden } else { 0 };
        [[self.gate_width(), input], [self.gate_width(), self.output], [self.output, projected]]
    }

    /// The elements of one direction's matrices.
    fn area(&self, layer: i64) -> i64 {
        self.matrices(layer).iter().map(|[rows, columns]| rows * columns).sum()
    }

    /// The elements of all matrices before a layer's.
    fn matrices_before(&self, layer: i64) -> i64 {
        self.directions * (layer.min(1) * self.area(0) + (layer - 1).max(0) * self.area(1))
    }

    fn bias_area(&self) -> i64 {
        self.gate_width() * self.biases.iter().filter(|&&has| has).count() as i64
    }

    pub fn weight_bytes(&self) -> usize {
        let biases = self.layers * self.directions * self.bias_area();
        (self.matrices_before(self.layers) + biases) as usize * self.ty.bytes()
    }

    /// As with NVIDIA's library, all matrices come before all biases. JAX relies on that.
    pub fn weights(&self, space: u64, layer: i64) -> Weights {
        let take = |next: &mut i64, stride: i64, [rows, columns]: [i64; 2]| {
            let (sizes, strides) = (vec![self.directions, rows, columns], vec![stride, columns, 1]);
            let address = self.ty.offset(space, *next);
            *next += rows * columns;
            (columns > 0)
                .then_some(Data { tensor: Tensor { ty: self.ty, sizes, strides }, address })
        };
        let mut next = self.matrices_before(layer);
        let [input, recurrent, projection] =
            self.matrices(layer).map(|size| take(&mut next, self.area(layer), size));
        next = self.matrices_before(self.layers) + layer * self.directions * self.bias_area();
        let row = |has: bool| [1, if has { self.gate_width() } else { 0 }];
        let biases = self.biases.map(|has| take(&mut next, self.bias_area(), row(has)));
        Weights {
            input,
            recurrent: recurrent.expect("the output is not empty"),
            projection,
            biases,
        }
    }
}

/// A batch of sequences of the program's.
#[derive(Clone)]
pub struct Sequences {
    pub ty: Type,
    pub order: Order,
    pub steps: i64,
    pub width: i64,
    pub lengths: Vec<i32>,
    /// What a result has after the end of a sample.
    pub fill: Scalar,
}

impl Sequences {
    pub fn batch(&self) -> i64 {
        self.lengths.len() as i64
    }

    pub fn is_ragged(&self) -> bool {
        self.lengths.iter().any(|&length| i64::from(length) < self.steps)
    }

    /// In the packed order, the row at which each time starts.
    pub fn starts(&self) -> Vec<i32> {
        let advance = |next: &mut i32, time: i32| {
            let samples = self.lengths.partition_point(|&length| length > time) as i32;
            Some(std::mem::replace(next, *next + samples))
        };
        (0..self.steps as i32).scan(0, advance).collect()
    }
}

/// What a layer keeps for its gradients. Those with three axes have the direction first.
#[derive(Clone)]
pub struct Saved {
    pub input: Data,
    /// Which elements of the input dropout has kept.
    pub mask: Option<Data>,
    /// The hidden state between times, so with one time more. The backward direction starts at the last.
    pub states: Data,
    /// An LSTM's cell state, likewise.
    pub cells: Option<Data>,
    /// The gates' values. The backward pass replaces them with the gradients of the input's product.
    pub gates: Data,
    /// A GRU keeps its state's product here, and the backward pass replaces that with its gradient. In
    /// other cells the two products have one gradient, and this is `gates`.
    pub recurrent: Data,
    /// What the projection is applied to, and the gradient of what it gives.
    pub projected: Option<[Data; 2]>,
}

/// The memory of one call.
pub struct Spaces {
    pub layers: Vec<Saved>,
    /// The samples' lengths, and then [`Sequences::starts`].
    pub lists: Data,
    /// Room for the last layer's output, or for the gradient of any layer's input or output.
    pub rows: u64,
    /// The input's product, for all times.
    pub sums: Data,
    /// The state's product, at one time.
    pub recurrent: Data,
    /// The gradients of the hidden and cell states. The forward pass has its projection in the first.
    pub carried: [Data; 2],
}

impl Spaces {
    /// Inference has no reserve, and all its layers use the same memory.
    pub fn new(
        network: &Network,
        x: &Sequences,
        work: &mut Arena,
        reserve: Option<&mut Arena>,
    ) -> Result<Self> {
        let Network { ty, cell, directions, hidden, output, .. } = *network;
        ensure(x.ty == ty && x.width == network.input)?;
        let (batch, rows, gates) = (x.batch(), x.steps * x.batch(), network.gate_width());
        let widest = network.input.max(directions * output);
        let save = |arena: &mut Arena, width: i64, drops: bool| -> Result<Saved> {
            let input = arena.take(ty, &[rows, width])?;
            let mask = drops.then(|| arena.take(Type::U8, &[rows, width])).transpose()?;
            let mut take = |ty, rows, width| arena.take(ty, &[directions, rows, width]);
            let states = take(ty, rows + batch, output)?;
            let cells =
                (cell == Cell::Lstm).then(|| take(ty.wide(), rows + batch, hidden)).transpose()?;
            let values = take(ty, rows, gates)?;
            let recurrent = if cell == Cell::Gru { take(ty, rows, gates)? } else { values.clone() };
            let projected = match output < hidden {
                true => Some([take(ty, rows, hidden)?, take(ty, rows, output)?]),
                false => None,
            };
            Ok(Saved { input, mask, states, cells, gates: values, recurrent, projected })
        };
        let layers = match reserve {
            Some(reserve) => {
                let drops = network.dropout.probability > 0.0;
                let layer = |layer| save(reserve, network.width_into(layer), drops && layer > 0);
                (0..network.layers).map(layer).collect::<Result<_>>()?
            }
            None => {
                let shared = save(work, widest, false)?;
                let layer = |layer| {
                    let input = Arena::at(shared.input.address)
                        .take(ty, &[rows, network.width_into(layer)])?;
                    Ok(Saved { input, ..shared.clone() })
                };
                (0..network.layers).map(layer).collect::<Result<_>>()?
            }
        };
        let lists = work.take(Type::I32, &[batch + x.steps])?;
        let mut take = |sizes: &[i64]| work.take(ty.wide(), sizes);
        Ok(Self {
            layers,
            lists,
            rows: take(&[rows, widest])?.address,
            sums: take(&[directions, rows, gates])?,
            recurrent: take(&[directions, batch, gates])?,
            carried: [take(&[directions, batch, output])?, take(&[directions, batch, hidden])?],
        })
    }
}
