//! Operations on buffers.

use library_common::{Result, Stream, enumeration};
use library_types::nccl::*;

use super::communicator::Communicator;
use super::group;
use crate::problem::{Element, Kind, Operation, Rank, Reduction};

enumeration!(ncclDataType_t => Element {
    ncclInt8 => I8,
    ncclUint8 => U8,
    ncclInt32 => I32,
    ncclUint32 => U32,
    ncclInt64 => I64,
    ncclUint64 => U64,
    ncclFloat16 => F16,
    ncclFloat32 => F32,
    ncclFloat64 => F64,
    ncclBfloat16 => Bf16,
    ncclFloat8e4m3 => F8E4M3,
    ncclFloat8e5m2 => F8E5M2,
});

enumeration!(ncclRedOp_t => Reduction {
    ncclSum => Sum,
    ncclProd => Product,
    ncclMax => Maximum,
    ncclMin => Minimum,
    ncclAvg => Average,
});

pub unsafe fn run(
    kind: Kind,
    from: u64,
    to: u64,
    count: usize,
    element: Element,
    communicator: Communicator,
    stream: Stream,
) -> Result {
    let operation = Operation { kind, from, to, count, element };
    group::add(|group| match communicator.rccl {
        Some(ranks) => {
            group.rccl.add(stream, ranks, operation);
            Ok(())
        }
        None => group.single.add(stream, operation),
    })
}

/// For the operations that take one more argument, which `kind` is made from.
pub unsafe fn run_with<T>(
    kind: fn(T) -> Kind,
    from: u64,
    to: u64,
    count: usize,
    element: Element,
    argument: T,
    communicator: Communicator,
    stream: Stream,
) -> Result {
    run(kind(argument), from, to, count, element, communicator, stream)
}

pub unsafe fn reduce(
    from: u64,
    to: u64,
    count: usize,
    element: Element,
    reduction: Reduction,
    root: Rank,
    communicator: Communicator,
    stream: Stream,
) -> Result {
    run(Kind::Reduce(reduction, root), from, to, count, element, communicator, stream)
}

/// For the operations that take one buffer.
pub unsafe fn in_place(
    kind: fn(Rank) -> Kind,
    buffer: u64,
    count: usize,
    element: Element,
    rank: Rank,
    communicator: Communicator,
    stream: Stream,
) -> Result {
    run(kind(rank), buffer, buffer, count, element, communicator, stream)
}
