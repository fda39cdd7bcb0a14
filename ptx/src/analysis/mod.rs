//! What passes need to know of a function. Nothing here changes one.

mod control_dependence;
mod flow;

pub use control_dependence::ControlDependence;
pub use flow::Flow;
