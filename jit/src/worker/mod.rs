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
#[cfg(unix)]
mod unseen;
#[cfg(windows)]
mod windows;

use std::time::Duration;

pub(crate) use pool::Pool;
#[cfg(unix)]
pub use process::main;
pub(crate) use protocol::{Failure, Request};
#[cfg(unix)]
use socket::Worker;
#[cfg(windows)]
use windows::Worker;
#[cfg(windows)]
pub use windows::main;

const MEMORY_LIMIT: u64 = 16 << 30;

/// How long one attempt at one kernel may take.
fn time_limit() -> Duration {
    const SETTING: &str = "ZLUDA_COMPILE_TIMEOUT";
    const DEFAULT: Duration = Duration::from_secs(600);
    let Some(value) = rocm::setting(SETTING) else { return DEFAULT };
    let seconds = value.to_string_lossy().trim().trim_end_matches('s').trim().parse::<u32>();
    seconds.ok().filter(|&it| it > 0).map(|it| Duration::from_secs(it.into())).unwrap_or_else(
        || {
            messages::warning(format_args!(
                "{SETTING} is {value:?}; it must be a number of seconds"
            ));
            DEFAULT
        },
    )
}
