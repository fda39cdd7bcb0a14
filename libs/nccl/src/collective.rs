//! Operations on buffers. With a single rank, each is a copy.

use library_common::{Error, Result, Stream, ensure};

use crate::communicator::Communicator;
use crate::group::{self, Half, Operation};

fn bytes(count: u64, ty: i32) -> Result<usize> {
    const SIZES: [u64; 12] = [1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1];
    let bytes = SIZES.get(ty as usize).and_then(|size| size.checked_mul(count));
    Ok(bytes.ok_or(Error::InvalidValue)?.try_into()?)
}

/// A source, a destination, a count and a type.
struct Buffers(u64, u64, u64, i32);

/// RCCL's function takes the operation and the root after the buffers, if it takes them.
fn run(
    function: &'static str,
    Buffers(from, to, count, ty): Buffers,
    [operation, root]: [Option<i32>; 2],
    communicator: Communicator,
    stream: Stream,
) -> Result {
    let bytes = bytes(count, ty)?;
    ensure(operation.is_none_or(|operation| (0..5).contains(&operation)))?;
    let Some(rccl) = communicator.rccl() else {
        ensure(root.unwrap_or(0) == 0)?;
        return if from == to || bytes == 0 { Ok(()) } else { stream.copy(to, from, bytes) };
    };
    let more = [operation, root].into_iter().flatten().map(|word| word as u64);
    group::add(
        stream,
        Operation(
            function,
            [from, to, count, ty as u64].into_iter().chain(more).chain([rccl]).collect(),
        ),
    )
}

#[rustfmt::skip]
#[allow(clippy::too_many_arguments)]
pub fn reduce_all(
    function: &'static str, from: u64, to: u64, count: u64, ty: i32, operation: i32,
    communicator: Communicator, stream: Stream,
) -> Result {
    run(function, Buffers(from, to, count, ty), [Some(operation), None], communicator, stream)
}

#[rustfmt::skip]
#[allow(clippy::too_many_arguments)]
pub fn reduce(
    from: u64, to: u64, count: u64, ty: i32, operation: i32, root: i32,
    communicator: Communicator, stream: Stream,
) -> Result {
    run("ncclReduce", Buffers(from, to, count, ty), [Some(operation), Some(root)], communicator, stream)
}

#[rustfmt::skip]
pub fn exchange(
    function: &'static str, from: u64, to: u64, count: u64, ty: i32,
    communicator: Communicator, stream: Stream,
) -> Result {
    run(function, Buffers(from, to, count, ty), [None; 2], communicator, stream)
}

#[rustfmt::skip]
#[allow(clippy::too_many_arguments)]
pub fn rooted(
    function: &'static str, from: u64, to: u64, count: u64, ty: i32, root: i32,
    communicator: Communicator, stream: Stream,
) -> Result {
    run(function, Buffers(from, to, count, ty), [None, Some(root)], communicator, stream)
}

pub fn in_place(
    buffer: u64,
    count: u64,
    ty: i32,
    root: i32,
    communicator: Communicator,
    stream: Stream,
) -> Result {
    rooted("ncclBroadcast", buffer, buffer, count, ty, root, communicator, stream)
}

#[rustfmt::skip]
pub fn point(
    is_send: bool, address: u64, count: u64, ty: i32, peer: i32,
    communicator: Communicator, stream: Stream,
) -> Result {
    let (bytes, function) = (bytes(count, ty)?, if is_send { "ncclSend" } else { "ncclRecv" });
    match communicator.rccl() {
        Some(rccl) => group::add(stream, Operation(function, vec![address, count, ty as u64, peer as u64, rccl])),
        None => ensure(peer == 0).and_then(|()| group::add_half(Half { is_send, address, bytes, stream })),
    }
}
