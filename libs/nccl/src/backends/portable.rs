//! A single rank, for which every operation is a copy.

use library_common::{Error, Result, Stream, ensure, require, unsupported};
use library_types::nccl::ncclInvalidUsage;

use crate::problem::{Kind, Operation};

const INVALID_USAGE: Error = Error::Status(ncclInvalidUsage.0);

/// The sends and receives of a group, which meet when it ends.
#[derive(Default)]
pub struct Group {
    sends: Vec<(Stream, Operation)>,
    receives: Vec<(Stream, Operation)>,
}

impl Group {
    /// # Safety
    /// The operation's buffers must stay valid until the stream has run it.
    pub unsafe fn add(&mut self, stream: Stream, operation: Operation) -> Result {
        let Operation { kind, from, to, .. } = operation;
        let rank = match kind {
            Kind::AllReduce(_) | Kind::ReduceScatter(_) | Kind::AllGather | Kind::AllToAll => 0,
            Kind::Reduce(_, rank)
            | Kind::Broadcast(rank)
            | Kind::Gather(rank)
            | Kind::Scatter(rank)
            | Kind::Send(rank)
            | Kind::Receive(rank) => rank,
        };
        let bytes = operation.bytes()?;
        ensure(rank == 0)?;
        match kind {
            Kind::Send(_) => self.sends.push((stream, operation)),
            Kind::Receive(_) => self.receives.push((stream, operation)),
            _ if from == to || bytes == 0 => {}
            // SAFETY: the caller's promise.
            _ => unsafe { stream.copy(to, from, bytes) }?,
        }
        Ok(())
    }

    pub fn end(self) -> Result {
        require(self.sends.len() == self.receives.len(), INVALID_USAGE)?;
        for ((stream, send), (other, receive)) in self.sends.into_iter().zip(self.receives) {
            require(send.bytes() == receive.bytes(), INVALID_USAGE)?;
            if stream != other {
                return unsupported("a send and its receive in different streams of one rank");
            }
            // SAFETY: the promise that `add` was given.
            unsafe { stream.copy(receive.to, send.from, send.bytes()?) }?;
        }
        Ok(())
    }
}
