//! RCCL.

use std::ffi::c_char;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use library_common::rocm::RCCL;
use library_common::{Error, Result, Stream, unsupported};
use rocm_sys::hip::hipStream_t;
use rocm_sys::rccl::*;

use crate::problem::{Element, Kind, Operation, Reduction};

library_common::rocm_enumerations! {
    Element => ncclDataType_t {
        I8 => ncclInt8,
        U8 => ncclUint8,
        I32 => ncclInt32,
        U32 => ncclUint32,
        I64 => ncclInt64,
        U64 => ncclUint64,
        F16 => ncclFloat16,
        F32 => ncclFloat32,
        F64 => ncclFloat64,
        Bf16 => ncclBfloat16,
        F8E4M3 => ncclFloat8e4m3,
        F8E5M2 => ncclFloat8e5m2,
    }
    Reduction => ncclRedOp_t {
        Sum => ncclSum,
        Product => ncclProd,
        Maximum => ncclMax,
        Minimum => ncclMin,
        Average => ncclAvg,
    }
}

/// What ranks find each other by.
pub type Id = [c_char; size_of::<ncclUniqueId>()];

pub fn unique_id() -> Result<Id> {
    let mut id = ncclUniqueId::default();
    // SAFETY: the result has room.
    unsafe { RCCL.need()?.ncclGetUniqueId(&mut id) }?;
    Ok(id.internal)
}

/// Inside a group, RCCL fills the pointer in only when the group ends.
#[derive(Clone, Default)]
pub struct Communicator(Arc<AtomicPtr<ncclComm>>);

/// The `unsafe` blocks here rely on one thing: a communicator that a program can name is live.
impl Communicator {
    fn raw(&self) -> ncclComm_t {
        self.0.load(Relaxed)
    }

    pub fn count(&self) -> Result<i32> {
        let mut count = 0;
        // SAFETY: the result has room.
        unsafe { RCCL.need()?.ncclCommCount(self.raw(), &mut count) }?;
        Ok(count)
    }

    pub fn rank(&self) -> Result<i32> {
        let mut rank = 0;
        // SAFETY: the result has room.
        unsafe { RCCL.need()?.ncclCommUserRank(self.raw(), &mut rank) }?;
        Ok(rank)
    }

    /// What has gone wrong with it in the background, if anything has.
    pub fn health(&self) -> Result<Result> {
        let mut status = ncclSuccess;
        // SAFETY: the result has room.
        unsafe { RCCL.need()?.ncclCommGetAsyncError(self.raw(), &mut status) }?;
        Ok(if status == ncclSuccess { Ok(()) } else { Err(status.into()) })
    }

    pub fn finalize(&self) -> Result {
        // SAFETY: it is live.
        Ok(unsafe { RCCL.need()?.ncclCommFinalize(self.raw()) }?)
    }

    /// The program must no longer be able to name it.
    pub fn close(self, aborts: bool) -> Result {
        let close = if aborts { Rccl::ncclCommAbort } else { Rccl::ncclCommDestroy };
        // SAFETY: it was live until now.
        Ok(unsafe { close(RCCL.need()?, self.raw()) }?)
    }

    fn run(&self, operation: &Operation, stream: hipStream_t) -> Result {
        let Operation { kind, from, to, count, element } = *operation;
        let (rccl, ranks) = (RCCL.need()?, self.raw());
        let (from, to, ty) = (from as _, to as _, element.into());
        // SAFETY: it is live, and the program keeps its buffers valid.
        let queued = unsafe {
            match kind {
                Kind::AllReduce(by) => {
                    rccl.ncclAllReduce(from, to, count, ty, by.into(), ranks, stream)
                }
                Kind::ReduceScatter(by) => {
                    rccl.ncclReduceScatter(from, to, count, ty, by.into(), ranks, stream)
                }
                Kind::Reduce(by, root) => {
                    rccl.ncclReduce(from, to, count, ty, by.into(), root, ranks, stream)
                }
                Kind::AllGather => rccl.ncclAllGather(from, to, count, ty, ranks, stream),
                Kind::AllToAll => rccl.ncclAllToAll(from, to, count, ty, ranks, stream),
                Kind::Broadcast(root) => {
                    rccl.ncclBroadcast(from, to, count, ty, root, ranks, stream)
                }
                Kind::Gather(root) => rccl.ncclGather(from, to, count, ty, root, ranks, stream),
                Kind::Scatter(root) => rccl.ncclScatter(from, to, count, ty, root, ranks, stream),
                Kind::Send(peer) => rccl.ncclSend(from, count, ty, peer, ranks, stream),
                Kind::Receive(peer) => rccl.ncclRecv(to, count, ty, peer, ranks, stream),
            }
        };
        Ok(queued?)
    }
}

/// The part of a group that is RCCL's.
#[derive(Default)]
pub struct Group {
    /// What RCCL makes when its own group ends. That group is open if there are any.
    promised: Vec<Communicator>,
    operations: Vec<(Stream, Communicator, Operation)>,
}

impl Group {
    /// The ranks of one thread wait for each other, so RCCL itself must put their making off.
    fn promise(&mut self) -> Result<Communicator> {
        if self.promised.is_empty() {
            // SAFETY: it takes no arguments.
            unsafe { RCCL.need()?.ncclGroupStart() }?;
        }
        Ok(self.promised.push_mut(Communicator::default()).clone())
    }

    pub fn join(&mut self, ranks: i32, id: Id, rank: i32) -> Result<Communicator> {
        let made = self.promise()?;
        Stream::select_gpu()?;
        // SAFETY: the group keeps the result's place until it ends.
        unsafe {
            RCCL.need()?.ncclCommInitRank(
                made.0.as_ptr(),
                ranks,
                ncclUniqueId { internal: id },
                rank,
            )
        }?;
        Ok(made)
    }

    pub fn split(&mut self, parent: &Communicator, colour: i32, key: i32) -> Result<Communicator> {
        let (made, no_configuration) = (self.promise()?, std::ptr::null_mut());
        // SAFETY: the parent is live, and the group keeps the result's place until it ends.
        unsafe {
            RCCL.need()?.ncclCommSplit(parent.raw(), colour, key, made.0.as_ptr(), no_configuration)
        }?;
        Ok(made)
    }

    pub fn add(&mut self, stream: Stream, communicator: Communicator, operation: Operation) {
        self.operations.push((stream, communicator, operation));
    }

    pub fn end(self) -> Result {
        if !self.promised.is_empty() {
            // SAFETY: it takes no arguments.
            unsafe { RCCL.need()?.ncclGroupEnd() }?;
        }
        let operations = self.operations;
        let Some(&(first, ..)) = operations.first() else { return Ok(()) };
        if operations.iter().all(|(stream, ..)| *stream == first) {
            return first.native(move |stream| {
                in_group(|| {
                    operations.iter().try_for_each(|(_, ranks, one)| ranks.run(one, stream))
                })
            });
        }
        for (stream, ..) in &operations {
            if stream.is_capturing()? {
                return unsupported("a group that spans streams, during a capture");
            }
        }
        let enqueue = |(stream, ranks, one): (Stream, Communicator, Operation)| {
            stream.native(move |stream| ranks.run(&one, stream))
        };
        in_group(|| operations.iter().cloned().try_for_each(enqueue))?;
        // RCCL has only now queued its work, and the driver must know that these streams are busy.
        operations.iter().try_for_each(|(stream, ..)| stream.native(|_| Ok(())))
    }
}

fn in_group(work: impl FnOnce() -> Result) -> Result {
    let rccl = RCCL.need()?;
    // SAFETY: these take no arguments.
    unsafe {
        rccl.ncclGroupStart()?;
        work().and(rccl.ncclGroupEnd().map_err(Error::from))
    }
}
