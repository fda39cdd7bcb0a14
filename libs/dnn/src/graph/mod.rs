//! The graph API, for graphs of convolutions and pointwise operations. Nothing is fused: each
//! operation runs by itself, and virtual tensors live in the workspace.

pub mod descriptor;
mod names;

use std::collections::BTreeMap;

use descriptor::Descriptor;
use library_common::{Error, Result, ensure, unsupported};
use names::*;

use crate::convolution::{Convolution, Direction, Settings};
use crate::data::{Blend, Data};
use crate::handle::Handle;
use crate::pointwise::{self, Formula, Kind};
use crate::tensor::{DataType, Tensor};

/// For each kind of convolution: its first attribute, which is alpha and is followed by beta and
/// the settings, and the attributes for the input, the filter and the output.
const CONVOLUTIONS: [(i32, Direction, i32, [i32; 3]); 3] = [
    (FORWARD, Direction::Forward, 700, [704, 703, 705]),
    (BACKWARD_DATA, Direction::BackwardData, 706, [710, 709, 711]),
    (BACKWARD_FILTER, Direction::BackwardFilter, 712, [716, 715, 717]),
];

/// By `cudnnPointwiseMode_t`.
const FUNCTIONS: [(i64, Kind); 16] = [
    (0, Kind::Add),
    (1, Kind::Multiply),
    (2, Kind::Minimum),
    (3, Kind::Maximum),
    (4, Kind::SquareRoot),
    (6, Kind::Divide),
    (9, Kind::Subtract),
    (10, Kind::Absolute),
    (13, Kind::Exponential),
    (16, Kind::Negate),
    (21, Kind::Identity),
    (100, Kind::Relu),
    (101, Kind::Tanh),
    (102, Kind::Sigmoid),
    (103, Kind::Elu),
    (106, Kind::Swish),
];

#[derive(Clone)]
struct Operand {
    id: i64,
    is_virtual: bool,
    tensor: Tensor,
}

impl Operand {
    fn new(descriptor: &Descriptor) -> Result<Self> {
        let number = |name| descriptor.integer(name).unwrap_or(0);
        if number(TENSOR_VECTOR) > 1
            || number(TENSOR_REORDERING) != 0
            || number(TENSOR_IS_BY_VALUE) != 0
        {
            return unsupported("a tensor in vectors, reordered, or passed by value");
        }
        let ty = DataType::new(descriptor.integer(TENSOR_TYPE)? as i32)?.0;
        let tensor = Tensor::new(
            ty,
            descriptor.integers(TENSOR_SIZES),
            descriptor.integers(TENSOR_STRIDES),
        )?;
        Ok(Self {
            id: descriptor.integer(TENSOR_ID)?,
            is_virtual: number(TENSOR_IS_VIRTUAL) != 0,
            tensor,
        })
    }
}

enum Work {
    Convolve(Box<Convolution>, Blend),
    /// With each source's scale.
    Apply(Formula, Vec<f64>),
}

struct Operation {
    work: Work,
    operands: Vec<Operand>,
    /// Which operand is written.
    result: usize,
}

fn settings(descriptor: &Descriptor) -> Result<Settings> {
    let (mut settings, lists) =
        (Settings::default(), SETTINGS_LISTS.map(|name| descriptor.integers(name)));
    let compute = DataType::new(descriptor.integer(SETTINGS_COMPUTE)? as i32)?.0;
    settings.change(
        lists.each_ref().map(Vec::as_slice),
        descriptor.integer(SETTINGS_MODE)? as i32,
        compute,
    )?;
    Ok(settings)
}

fn formula(descriptor: &Descriptor) -> Result<Formula> {
    let mode = descriptor.integer(FUNCTION_MODE)?;
    let Some(&(_, kind)) = FUNCTIONS.iter().find(|row| row.0 == mode) else {
        return unsupported(format_args!("the cudnnPointwiseMode_t {mode}"));
    };
    let mut formula = Formula {
        keeps_nan: descriptor.integer(FUNCTION_NAN).unwrap_or(1) == 1,
        ..Formula::of(kind)
    };
    let first = match kind {
        Kind::Relu => FUNCTION_LOWER_CLIP,
        Kind::Elu => FUNCTION_ELU_ALPHA,
        _ => FUNCTION_SWISH_BETA,
    };
    (first..)
        .zip(&mut formula.constants)
        .for_each(|(name, constant)| *constant = descriptor.real(name, *constant));
    Ok(formula)
}

impl Operation {
    fn new(descriptor: &Descriptor) -> Result<Self> {
        let operand = |name| Operand::new(descriptor.child(name, TENSOR)?);
        let Some(&(_, direction, first, names)) =
            CONVOLUTIONS.iter().find(|row| row.0 == descriptor.kind)
        else {
            let formula = formula(descriptor.child(POINTWISE_FUNCTION, FUNCTION)?)?;
            let sources = &POINTWISE_OPERANDS[..formula.operands()];
            let operands = sources
                .iter()
                .map(|source| source.0)
                .chain([POINTWISE_RESULT])
                .map(operand)
                .collect::<Result<_>>()?;
            let scales = sources.iter().map(|source| descriptor.real(source.1, 1.0)).collect();
            return Ok(Self {
                work: Work::Apply(formula, scales),
                operands,
                result: sources.len(),
            });
        };
        let operands = [operand(names[0])?, operand(names[1])?, operand(names[2])?];
        let (mut settings, tensors) =
            (settings(descriptor.child(first + 2, SETTINGS)?)?, operands.clone().map(|o| o.tensor));
        // Groups show only in the sizes.
        let channels = |tensor: &Tensor| tensor.sizes.get(1).copied().ok_or(Error::InvalidValue);
        settings.groups = (channels(&tensors[0])? / channels(&tensors[1])?).max(1);
        let convolution = Convolution::new(direction, settings, tensors)?;
        let blend = Blend::of(
            convolution.result().ty,
            descriptor.real(first, 1.0),
            descriptor.real(first + 1, 0.0),
        );
        Ok(Self {
            work: Work::Convolve(convolution.into(), blend),
            operands: operands.into(),
            result: direction as usize,
        })
    }

    fn reads(&self, id: i64) -> bool {
        self.operands
            .iter()
            .enumerate()
            .any(|(index, operand)| index != self.result && operand.id == id)
    }

    fn run(&self, handle: &Handle, at: &[u64]) -> Result {
        let data = |which: usize| Data::new(self.operands[which].tensor.clone(), at[which]);
        match &self.work {
            Work::Convolve(convolution, blend) => {
                convolution.run(handle, [at[0], at[1], at[2]], *blend)
            }
            Work::Apply(formula, scales) => {
                let sources =
                    scales.iter().enumerate().map(|(which, &scale)| Ok((scale, data(which)?)));
                let result = data(self.result)?;
                pointwise::run(
                    handle.stream,
                    *formula,
                    sources.collect::<Result<_>>()?,
                    Blend::of(result.tensor.ty, 1.0, 0.0),
                    &result,
                )
            }
        }
    }
}

/// Checks a descriptor that is a part of a graph.
fn check(descriptor: &Descriptor) -> Result {
    match descriptor.kind {
        TENSOR => Operand::new(descriptor).map(drop),
        SETTINGS => settings(descriptor).map(drop),
        FUNCTION => formula(descriptor).map(drop),
        PACK => {
            ensure(descriptor.integers(PACK_IDS).len() == descriptor.integers(PACK_ADDRESSES).len())
        }
        _ => Operation::new(descriptor).map(drop),
    }
}

struct Graph {
    /// Each after those that it depends on.
    operations: Vec<Operation>,
    /// Where each virtual tensor is in the workspace.
    offsets: BTreeMap<i64, u64>,
    workspace_bytes: u64,
}

impl Graph {
    fn new(descriptor: &Descriptor) -> Result<Self> {
        if descriptor.integer(GRAPH_IS_DYNAMIC).unwrap_or(0) != 0 {
            return unsupported("shapes that change between runs");
        }
        let mut waiting = descriptor
            .children(GRAPH_OPERATIONS)
            .map(Operation::new)
            .collect::<Result<Vec<_>>>()?;
        let mut graph =
            Self { operations: Vec::new(), offsets: BTreeMap::new(), workspace_bytes: 0 };
        ensure(!waiting.is_empty())?;
        while !waiting.is_empty() {
            let feeds = |from: usize, to: usize| {
                from != to && waiting[to].reads(waiting[from].operands[waiting[from].result].id)
            };
            let ready =
                (0..waiting.len()).find(|&to| (0..waiting.len()).all(|from| !feeds(from, to)));
            let operation = waiting.remove(ready.ok_or(Error::InvalidValue)?);
            let Operand { id, is_virtual, tensor } = &operation.operands[operation.result];
            if *is_virtual {
                graph.offsets.insert(*id, graph.workspace_bytes);
                graph.workspace_bytes +=
                    (tensor.extent() as u64 * tensor.ty.bytes() as u64).next_multiple_of(256);
            }
            graph.operations.push(operation);
        }
        Ok(graph)
    }
}

pub fn execute(handle: Handle, plan: Descriptor, pack: Descriptor) -> Result {
    plan.check_final(PLAN).and(pack.check_final(PACK))?;
    let (graph, workspace) =
        (plan.graph.ok_or(Error::InvalidValue)?, pack.integer(PACK_WORKSPACE).unwrap_or(0) as u64);
    ensure(workspace != 0 || graph.workspace_bytes == 0)?;
    let given: BTreeMap<_, _> =
        pack.integers(PACK_IDS).into_iter().zip(pack.integers(PACK_ADDRESSES)).collect();
    let address = |operand: &Operand| match graph.offsets.get(&operand.id) {
        Some(offset) => Ok(workspace + offset),
        None => given.get(&operand.id).map(|&address| address as u64).ok_or(Error::InvalidValue),
    };
    graph.operations.iter().try_for_each(|operation| {
        operation.run(&handle, &operation.operands.iter().map(address).collect::<Result<Vec<_>>>()?)
    })
}
