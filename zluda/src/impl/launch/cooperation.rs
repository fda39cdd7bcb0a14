//! Keeps cooperative launches from each holding a part of the GPU that the other needs.
//!
//! Such a launch is an ordinary dispatch that fits on the GPU whole, and its *share* is the part of the
//! GPU that it fills. Launches whose shares add up to at most [`SAFE`] run side by side. Any other
//! waits for all that were made before it.

use rustc_hash::FxHashMap;

use crate::r#impl::command::CommandQueue;
use crate::r#impl::context::service;
use crate::r#impl::device::PerDevice;
use crate::prelude::*;

/// For no waiting block to fit anywhere, every multiprocessor would have to be more than half full.
pub const SAFE: f32 = 0.5;

/// A queue's unfinished launches.
struct Claim {
    /// The largest, since they run one at a time.
    share: f32,
    end: hip::Event,
}

/// By the queue's ID. The lock is held while a launch is queued, which may wait. That is allowed of it:
/// the next launch must know where this one ends, and no service thread takes it.
static CLAIMS: PerDevice<parking_lot::Mutex<FxHashMap<u64, Claim>>> = PerDevice::new();

/// Runs `queue`, which gives the stream work whose cooperative launches fill at most `share` at once.
pub fn admit(stream: &CommandQueue, share: f32, queue: impl FnOnce() -> Result) -> Result {
    // A service thread's launches were admitted with its gate. Later ones may be behind that gate.
    if share == 0.0 || service::is_serving() {
        return queue();
    }
    let device = stream.context.device;
    let mut claims = CLAIMS.of(device).lock();
    claims.retain(|_, claim| claim.end.is_done() == Ok(false));
    let id = stream.queue.id();
    let others = || claims.iter().filter(|(other, _)| **other != id).map(|(_, claim)| claim);
    if others().map(|claim| claim.share).sum::<f32>() + share > SAFE {
        others().try_for_each(|claim| stream.enqueue(|hip| hip.wait(&claim.end)))?;
    }
    let (end, queued) = (hip::Event::marker(device.gpu)?, queue());
    stream.enqueue(|hip| hip.record(&end))?;
    let share = claims.get(&id).map_or(share, |earlier| earlier.share.max(share));
    claims.insert(id, Claim { share, end });
    queued
}
