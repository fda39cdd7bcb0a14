//! Pinned copies of pageable memory. HIP waits for the stream when it copies from pageable memory,
//! and CUDA does not if the copy is small. So such a copy goes through one of these.

use std::collections::VecDeque;

use crate::r#impl::command::CommandQueue;
use crate::r#impl::context::pinned::Pinned;
use crate::r#impl::device::PerDevice;
use crate::prelude::*;

/// The largest copy that is staged, and the most that a device's unfinished copies may hold.
const LARGEST: usize = 1 << 20;
const BUDGET: usize = 32 << 20;

#[derive(Default)]
struct InFlight {
    /// Each with an event that follows its copy.
    buffers: VecDeque<(Pinned, hip::Event)>,
    bytes: usize,
}

static IN_FLIGHT: PerDevice<Mutex<InFlight>> = PerDevice::new();

/// Frees the oldest buffers whose copies have ended. A few that have not are moved to the back, so
/// that a waiting stream does not keep the others' buffers.
fn reclaim(in_flight: &Mutex<InFlight>) {
    let mut unfinished = 0;
    while unfinished < 2 {
        let Some((buffer, end)) = in_flight.lock().buffers.pop_front() else { return };
        if end.is_done() == Ok(true) {
            in_flight.lock().bytes -= buffer.size;
        } else {
            in_flight.lock().buffers.push_back((buffer, end));
            unfinished += 1;
        }
    }
}

/// Gives `copy` a buffer of `size` bytes to fill and to queue a copy from. Returns false, having
/// done nothing, if the copy must wait instead.
pub fn stage(
    stream: &CommandQueue,
    size: usize,
    copy: impl FnOnce(&Pinned) -> Result,
) -> Result<bool> {
    let (gpu, in_flight) = (stream.context.device.gpu, IN_FLIGHT.of(stream.context.device));
    reclaim(in_flight);
    if size > LARGEST || in_flight.lock().bytes + size > BUDGET {
        return Ok(false);
    }
    let (buffer, end) = (Pinned::new(gpu, size)?, hip::Event::marker(gpu)?);
    let queued = copy(&buffer).and(stream.enqueue(|queue| queue.record(&end)));
    let mut in_flight = in_flight.lock();
    in_flight.bytes += buffer.size;
    in_flight.buffers.push_back((buffer, end));
    queued.map(|()| true)
}
