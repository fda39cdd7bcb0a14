//! comgr, kept out of the application's process.
//!
//! comgr serialises all compiles behind one lock, swaps signal handlers, and aborts on some valid
//! IR. So `zluda-worker` processes run it, each serving requests from a socket on its standard input.

mod pool;
#[cfg(unix)]
mod process;
mod protocol;
#[cfg(unix)]
mod socket;
#[cfg(windows)]
mod windows;

use std::time::Duration;

pub(crate) use pool::Pool;
#[cfg(unix)]
pub use process::main;
pub(crate) use protocol::{CompiledPart, Failure, Request, Source};
#[cfg(unix)]
use socket::Worker;
#[cfg(windows)]
use windows::Worker;
#[cfg(windows)]
pub use windows::main;

const MEMORY_LIMIT: u64 = 16 << 30;

/// How long one attempt at one kernel may take.
fn time_limit() -> Duration {
    host::settings::or_warn(host::settings::time_setting("ZLUDA_COMPILE_TIMEOUT"))
        .unwrap_or(Duration::from_secs(600))
}
