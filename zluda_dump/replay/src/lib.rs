//! Saves a kernel launch with the memory it can reach, and runs it again on another driver.
//!
//! The tracer makes a [`Recorder`] before a launch and finishes it afterwards, which writes a
//! [`Capture`] to a [`Store`]. [`replay`] rebuilds the "before" state at new addresses, launches,
//! and compares with the "after" state. Both use only CUDA's public interface.
//!
//! Nothing says which words are pointers, so an aligned 8-byte word that points into an allocation
//! is taken for one.

mod compare;
mod format;
mod handles;
mod record;
mod replay;
mod store;

pub use compare::Difference;
pub use format::{Capture, Shape};
pub use record::{Launch, Recorder};
pub use replay::replay;
pub use store::Store;
