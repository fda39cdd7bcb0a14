//! The descriptor of a recurrent network, and where its weights are.

use std::ffi::c_void;

use library_common::{
    Enumeration, Error, MaybeOut, Nullable, Object, Out, Result, Shared, Type, ensure, enumeration,
    object, unsupported,
};
use library_types::cudnn::*;

use crate::api::arguments::{DataType, keeps_nan};
use crate::api::handle::Handle;
use crate::problem::recurrent::{Cell, Network};
use crate::problem::{Data, Dropout, Tensor};

enumeration!(cudnnRNNMode_t => Cell {
    CUDNN_RNN_RELU => Relu,
    CUDNN_RNN_TANH => Tanh,
    CUDNN_LSTM => Lstm,
    CUDNN_GRU => Gru,
});

const BIASES: [(cudnnRNNBiasMode_t, [bool; 2]); 4] = [
    (CUDNN_RNN_NO_BIAS, [false, false]),
    (CUDNN_RNN_SINGLE_INP_BIAS, [true, false]),
    (CUDNN_RNN_SINGLE_REC_BIAS, [false, true]),
    (CUDNN_RNN_DOUBLE_BIAS, [true, true]),
];

/// The network, and what the program said that changes no result.
#[derive(Clone, Copy)]
struct Settings {
    network: Network,
    algorithm: cudnnRNNAlgo_t,
    biases: cudnnRNNBiasMode_t,
    compute: DataType,
    math: cudnnMathType_t,
    flags: u32,
    /// The handle of the dropout's descriptor, or 0.
    dropout: usize,
}

#[derive(Clone)]
pub struct Descriptor {
    settings: Option<Settings>,
    clips: bool,
    nan: cudnnNanPropagation_t,
    bounds: [f64; 2],
}
object!(Descriptor, InvalidValue, cudnnRNNDescriptor_t);

impl Default for Descriptor {
    fn default() -> Self {
        let bounds = [f64::NEG_INFINITY, f64::INFINITY];
        Self { settings: None, clips: false, nan: CUDNN_PROPAGATE_NAN, bounds }
    }
}

impl Descriptor {
    /// The dropout is as its descriptor now has it or, if that is gone, as it was.
    pub fn network(&self) -> Result<Network> {
        let Settings { network, dropout, .. } = self.settings.ok_or(Error::InvalidValue)?;
        let dropout = Dropout::find(dropout as cudnnDropoutDescriptor_t)
            .map_or(network.dropout, |it| *it.lock());
        let clip = (self.clips && network.cell == Cell::Lstm).then_some(self.bounds);
        Ok(Network { dropout, clip, ..network })
    }
}

pub fn set(
    descriptor: Shared<Descriptor>,
    algorithm: cudnnRNNAlgo_t,
    cell: Cell,
    biases: cudnnRNNBiasMode_t,
    direction: cudnnDirectionMode_t,
    input_mode: cudnnRNNInputMode_t,
    DataType(ty): DataType,
    compute: DataType,
    math: cudnnMathType_t,
    input: i64,
    hidden: i64,
    output: i64,
    layers: i64,
    dropout: cudnnDropoutDescriptor_t,
    flags: u32,
) -> Result {
    ensure(algorithm.0 < CUDNN_RNN_ALGO_COUNT.0 && math.0 <= CUDNN_FMA_MATH.0)?;
    ensure(matches!(direction, CUDNN_UNIDIRECTIONAL | CUDNN_BIDIRECTIONAL))?;
    ensure(matches!(input_mode, CUDNN_LINEAR_INPUT | CUDNN_SKIP_INPUT))?;
    ensure(flags & !CUDNN_RNN_PADDED_IO_ENABLED == 0 && ty.is_float() && compute.0.is_float())?;
    ensure([input, hidden, output, layers].iter().all(|&size| size > 0) && output <= hidden)?;
    let skips_input = input_mode == CUDNN_SKIP_INPUT;
    ensure((!skips_input || input == hidden) && (output == hidden || cell == Cell::Lstm))?;
    if compute.0 == Type::F64 && ty != Type::F64 {
        return unsupported("more precision than the data has");
    } else if input.max(hidden) >= 1 << 22 || layers >= 1 << 12 {
        return unsupported("2^22 units or more, or 2^12 layers");
    }
    let network = Network {
        cell,
        ty,
        layers,
        directions: 1 + i64::from(direction == CUDNN_BIDIRECTIONAL),
        input,
        hidden,
        output,
        biases: BIASES.iter().find(|row| row.0 == biases).ok_or(Error::InvalidValue)?.1,
        skips_input,
        clip: None,
        dropout: if dropout.is_null() {
            Dropout::default()
        } else {
            *Dropout::find(dropout)?.lock()
        },
    };
    let dropout = dropout as usize;
    descriptor.lock().settings =
        Some(Settings { network, algorithm, biases, compute, math, flags, dropout });
    Ok(())
}

pub fn describe(
    descriptor: Descriptor,
    algorithm: MaybeOut<cudnnRNNAlgo_t>,
    cell: MaybeOut<cudnnRNNMode_t>,
    biases: MaybeOut<cudnnRNNBiasMode_t>,
    direction: MaybeOut<cudnnDirectionMode_t>,
    input_mode: MaybeOut<cudnnRNNInputMode_t>,
    ty: MaybeOut<cudnnDataType_t>,
    compute: MaybeOut<cudnnDataType_t>,
    math: MaybeOut<cudnnMathType_t>,
    input: MaybeOut<i32>,
    hidden: MaybeOut<i32>,
    output: MaybeOut<i32>,
    layers: MaybeOut<i32>,
    dropout: MaybeOut<cudnnDropoutDescriptor_t>,
    flags: MaybeOut<u32>,
) -> Result {
    let settings @ Settings { network, .. } = descriptor.settings.ok_or(Error::InvalidValue)?;
    algorithm.set(settings.algorithm);
    cell.set(network.cell.to_c());
    biases.set(settings.biases);
    direction.set(if network.directions == 2 { CUDNN_BIDIRECTIONAL } else { CUDNN_UNIDIRECTIONAL });
    input_mode.set(if network.skips_input { CUDNN_SKIP_INPUT } else { CUDNN_LINEAR_INPUT });
    ty.set(DataType(network.ty).code());
    compute.set(settings.compute.code());
    math.set(settings.math);
    input.set(network.input as i32);
    hidden.set(network.hidden as i32);
    output.set(network.output as i32);
    layers.set(network.layers as i32);
    dropout.set(settings.dropout as _);
    flags.set(settings.flags);
    Ok(())
}

pub fn set_clip(
    descriptor: Shared<Descriptor>,
    mode: cudnnRNNClipMode_t,
    low: f64,
    high: f64,
) -> Result {
    ensure(matches!(mode, CUDNN_RNN_CLIP_NONE | CUDNN_RNN_CLIP_MINMAX) && low <= high)?;
    let mut descriptor = descriptor.lock();
    (descriptor.clips, descriptor.bounds) = (mode == CUDNN_RNN_CLIP_MINMAX, [low, high]);
    Ok(())
}

/// A NaN in the cell state stays one in either mode. Release 9's call has no such choice.
pub fn set_clip_v8(
    descriptor: Shared<Descriptor>,
    mode: cudnnRNNClipMode_t,
    nan: cudnnNanPropagation_t,
    low: f64,
    high: f64,
) -> Result {
    keeps_nan(nan)?;
    descriptor.lock().nan = nan;
    set_clip(descriptor, mode, low, high)
}

pub fn clip(
    descriptor: Descriptor,
    mode: MaybeOut<cudnnRNNClipMode_t>,
    low: MaybeOut<f64>,
    high: MaybeOut<f64>,
) -> Result {
    mode.set(if descriptor.clips { CUDNN_RNN_CLIP_MINMAX } else { CUDNN_RNN_CLIP_NONE });
    low.set(descriptor.bounds[0]);
    high.set(descriptor.bounds[1]);
    Ok(())
}

pub fn clip_v8(
    descriptor: Descriptor,
    mode: MaybeOut<cudnnRNNClipMode_t>,
    nan: MaybeOut<cudnnNanPropagation_t>,
    low: MaybeOut<f64>,
    high: MaybeOut<f64>,
) -> Result {
    nan.set(descriptor.nan);
    clip(descriptor, mode, low, high)
}

/// Our kernels are compiled when they are first used.
pub fn build(_: Handle, descriptor: Descriptor, batch: i32) -> Result {
    descriptor.network().and(ensure(batch > 0))
}

pub fn weight_bytes(_: Handle, descriptor: Descriptor, out: Out<usize>) -> Result {
    out.set(descriptor.network()?.weight_bytes())
}

/// `part` counts the input's gates, then the state's, and then the projection. What the network lacks
/// has no axes and no address.
pub fn weights(
    _: Handle,
    descriptor: Descriptor,
    pseudo_layer: i64,
    bytes: usize,
    space: u64,
    part: i64,
    Nullable(matrix): Nullable<Shared<Tensor>>,
    matrix_at: MaybeOut<*mut c_void>,
    Nullable(bias): Nullable<Shared<Tensor>>,
    bias_at: MaybeOut<*mut c_void>,
) -> Result {
    let network @ Network { cell, directions, hidden, .. } = descriptor.network()?;
    let parts = 2 * cell.gates() + i64::from(cell == Cell::Lstm);
    ensure((0..network.layers * directions).contains(&pseudo_layer) && (0..parts).contains(&part))?;
    ensure(bytes >= network.weight_bytes())?;
    let (weights, first) =
        (network.weights(space, pseudo_layer / directions), part % cell.gates() * hidden);
    let ([of_input, of_state], gate) = (weights.biases, |all: Data| all.slice(1, first, hidden));
    let bias_gate = |all: Data| gate(all.transposed());
    let found = match part / cell.gates() {
        0 => [weights.input.map(gate), of_input.map(bias_gate)],
        1 => [Some(gate(weights.recurrent)), of_state.map(bias_gate)],
        _ => [weights.projection, None],
    };
    for (found, (tensor, address)) in found.into_iter().zip([(matrix, matrix_at), (bias, bias_at)])
    {
        let found = found.map(|all| all.slice(0, pseudo_layer % directions, 1));
        address.set(found.as_ref().map_or(0, |found| found.address) as _);
        let packed =
            found.map(|found| Tensor::packed(network.ty, found.tensor.sizes, false)).transpose()?;
        if let Some(tensor) = tensor {
            *tensor.lock() = packed.unwrap_or_default();
        }
    }
    Ok(())
}
