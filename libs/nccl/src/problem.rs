//! Operations on buffers.

use library_common::{Error, Result};

#[derive(Clone, Copy)]
pub enum Element {
    I8,
    U8,
    I32,
    U32,
    I64,
    U64,
    F16,
    F32,
    F64,
    Bf16,
    F8E4M3,
    F8E5M2,
}

#[derive(Clone, Copy)]
pub enum Reduction {
    Sum,
    Product,
    Maximum,
    Minimum,
    Average,
}

#[derive(Clone, Copy)]
pub enum Kind {
    AllReduce(Reduction),
    ReduceScatter(Reduction),
    Reduce(Reduction, Rank),
    AllGather,
    AllToAll,
    Broadcast(Rank),
    Gather(Rank),
    Scatter(Rank),
    /// It has only a source.
    Send(Rank),
    /// It has only a destination.
    Receive(Rank),
}

/// An operation's root or peer.
pub type Rank = i32;

#[derive(Clone, Copy)]
pub struct Operation {
    pub kind: Kind,
    pub from: u64,
    pub to: u64,
    pub count: usize,
    pub element: Element,
}

impl Operation {
    pub fn bytes(&self) -> Result<usize> {
        use Element::*;
        let size = match self.element {
            I8 | U8 | F8E4M3 | F8E5M2 => 1,
            F16 | Bf16 => 2,
            I32 | U32 | F32 => 4,
            I64 | U64 | F64 => 8,
        };
        self.count.checked_mul(size).ok_or(Error::InvalidValue)
    }
}
