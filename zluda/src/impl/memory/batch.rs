//! The rules that batches of copies and of prefetches share.

use crate::r#impl::context::queue::Order;
use crate::r#impl::stream::Stream;
use crate::prelude::*;

/// Checks how a batch shares out its attributes: each applies from its index to the next one's.
pub fn check_indices(first_indices: &[usize], count: usize) -> Result {
    ensure(first_indices.first() == Some(&0) && first_indices.is_sorted_by(|a, b| a < b))?;
    ensure(first_indices.iter().all(|&index| index < count))
}

/// A batch cannot go to the legacy stream, or be captured.
pub fn check_stream(stream: &Stream) -> Result {
    ensure(stream.queue.order != Order::Legacy)?;
    stream.forbid_capture()
}
