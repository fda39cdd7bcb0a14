//! What passes need to know of a function. Nothing here changes one.

mod bits;
mod bounds;
mod call_graph;
mod control_dependence;
mod divergence;
mod flow;
mod intervals;
mod liveness;
mod loops;
mod polling;
mod uniformity;

pub use bounds::bounds;
pub use call_graph::CallGraph;
pub use control_dependence::ControlDependence;
pub use divergence::Divergence;
pub use flow::Flow;
pub use intervals::{Intervals, is_number};
pub use liveness::live_variables;
pub use loops::{LoopId, Loops};
pub use polling::{Polling, may_poll};
pub use uniformity::uniformity;

/// Bounds the work of an analysis that can be quadratic on odd graphs. One that runs out gives its
/// most cautious answer.
pub struct Budget(usize);

pub struct Exhausted;

impl Budget {
    pub fn for_blocks(count: usize) -> Self {
        Self((1 << 21) + 64 * count)
    }

    pub fn spend(&mut self, steps: usize) -> Result<(), Exhausted> {
        self.0 = self.0.checked_sub(steps).ok_or(Exhausted)?;
        Ok(())
    }
}
