//! Graphs of convolutions and pointwise operations. Nothing is fused: each operation runs by itself,
//! and virtual tensors live in the workspace.

use std::collections::BTreeMap;

use library_common::{Error, Result, ensure};

use super::convolution::Convolution;
use super::pointwise::Formula;
use super::tensor::{Blend, Tensor};

#[derive(Clone)]
pub struct Operand {
    pub id: i64,
    pub is_virtual: bool,
    pub tensor: Tensor,
}

pub enum Work {
    Convolve(Box<Convolution>, Blend),
    /// With each source's scale.
    Apply(Formula, Vec<f64>),
}

pub struct Operation {
    pub work: Work,
    pub operands: Vec<Operand>,
    /// Which operand is written.
    pub result: usize,
}

impl Operation {
    fn reads(&self, id: i64) -> bool {
        self.operands
            .iter()
            .enumerate()
            .any(|(index, operand)| index != self.result && operand.id == id)
    }
}

pub struct Graph {
    /// Each after those that it depends on.
    pub operations: Vec<Operation>,
    /// Where each virtual tensor is in the workspace.
    pub offsets: BTreeMap<i64, u64>,
    pub workspace_bytes: u64,
}

impl Graph {
    /// The operations may come in any order.
    pub fn new(mut waiting: Vec<Operation>) -> Result<Self> {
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
