//! Groups, whose operations all start when the outermost one ends.

use std::cell::RefCell;
use std::sync::atomic::AtomicU64;

use library_common::{Arc, Native, Result, Stream, call, require, unsupported};

use crate::{INVALID_USAGE, RCCL};

/// One of RCCL's functions, and its arguments before the stream.
#[derive(Clone)]
pub(crate) struct Operation(pub &'static str, pub Vec<u64>);

/// Half of a transfer from a single rank to itself.
pub(crate) struct Half {
    pub is_send: bool,
    pub address: u64,
    pub bytes: usize,
    pub stream: Stream,
}

#[derive(Default)]
struct Group {
    depth: usize,
    /// Whether RCCL has a group open for this one.
    in_rccl: bool,
    operations: Vec<(Stream, Operation)>,
    halves: Vec<Half>,
    /// What RCCL may write to when its group ends.
    kept: Vec<Arc<AtomicU64>>,
}

thread_local! {
    static GROUP: RefCell<Group> = RefCell::default();
}

fn rccl(function: &'static str) -> Result {
    // SAFETY: the group functions take no arguments.
    unsafe { call!(RCCL, [function]()) }
}

impl Operation {
    fn run(&self, stream: Native) -> Result {
        // SAFETY: these are the function's arguments, and the program keeps its buffers valid.
        unsafe { RCCL.call_with(self.0, &[&self.1[..], &[stream.0]].concat()) }
    }
}

/// For the calls that RCCL must itself put off.
pub(crate) fn enter_rccl() -> Result {
    RCCL.need()?;
    GROUP.with_borrow_mut(|group| {
        if group.depth > 0 && !group.in_rccl {
            rccl("ncclGroupStart")?;
            group.in_rccl = true;
        }
        Ok(())
    })
}

pub(crate) fn keep(handle: Arc<AtomicU64>) {
    GROUP.with_borrow_mut(|group| group.kept.extend((group.depth > 0).then_some(handle)));
}

/// A call outside a group is a group of its own.
fn join(add: impl FnOnce(&mut Group)) -> Result {
    start()?;
    GROUP.with_borrow_mut(add);
    end()
}

pub(crate) fn add(stream: Stream, operation: Operation) -> Result {
    join(|group| group.operations.push((stream, operation)))
}

pub(crate) fn add_half(half: Half) -> Result {
    join(|group| group.halves.push(half))
}

pub fn start() -> Result {
    GROUP.with_borrow_mut(|group| group.depth += 1);
    Ok(())
}

pub fn end() -> Result {
    let depth = GROUP.with_borrow_mut(|group| {
        group.depth = group.depth.checked_sub(1)?;
        Some(group.depth)
    });
    if depth.ok_or(INVALID_USAGE)? > 0 {
        return Ok(());
    }
    let group = GROUP.take();
    if group.in_rccl {
        rccl("ncclGroupEnd")?;
    }
    copy_to_self(&group.halves).and(launch(group.operations))
}

fn copy_to_self(halves: &[Half]) -> Result {
    let (sends, receives): (Vec<_>, Vec<_>) = halves.iter().partition(|half| half.is_send);
    require(sends.len() == receives.len(), INVALID_USAGE)?;
    sends.into_iter().zip(receives).try_for_each(|(send, receive)| {
        require(send.bytes == receive.bytes, INVALID_USAGE)?;
        if send.stream != receive.stream {
            return unsupported("a send and its receive in different streams of one rank");
        }
        send.stream.copy(receive.address, send.address, send.bytes)
    })
}

fn in_rccl_group(work: impl FnOnce() -> Result) -> Result {
    rccl("ncclGroupStart")?;
    work().and(rccl("ncclGroupEnd"))
}

fn launch(operations: Vec<(Stream, Operation)>) -> Result {
    let Some(&(first, _)) = operations.first() else { return Ok(()) };
    if operations.iter().all(|(stream, _)| *stream == first) {
        return first.native(move |stream| {
            in_rccl_group(|| operations.iter().try_for_each(|(_, one)| one.run(stream)))
        });
    }
    for (stream, _) in &operations {
        if stream.is_capturing()? {
            return unsupported("a group that spans streams, during a capture");
        }
    }
    in_rccl_group(|| {
        operations
            .iter()
            .cloned()
            .try_for_each(|(stream, one)| stream.native(move |stream| one.run(stream)))
    })?;
    // RCCL has only now queued its work, and the driver must know that these streams are busy.
    operations.iter().try_for_each(|(stream, _)| stream.native(|_| Ok(())))
}
