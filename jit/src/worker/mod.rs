//! comgr, kept out of the application's process.
//!
//! comgr serialises all compiles behind one lock, swaps signal handlers, and aborts on some valid
//! IR. So `zluda-worker` processes run it, each serving requests from a socket on its standard input.

mod pool;
mod process;
mod protocol;

pub(crate) use pool::Pool;
pub use process::main;
pub(crate) use protocol::{Failure, Request};
