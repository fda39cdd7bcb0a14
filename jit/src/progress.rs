//! Telling a user at a terminal why their program stands still.

use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use crate::lock;

/// Something is said each time that the program has waited this much longer, in one wait or many.
const PERIOD: Duration = Duration::from_secs(5);

/// The kernels waited for so far, and for how long.
static WAITED: Mutex<(usize, Duration)> = Mutex::new((0, Duration::ZERO));

pub fn explain_if_long<T>(kernel: &str, compile: impl FnOnce() -> T) -> T {
    if !host::log::is_watched() {
        return compile();
    }
    let (start, (done, before)) = (Instant::now(), *lock(&WAITED));
    let (finished, wait) = mpsc::channel::<()>();
    let watch = move || {
        let mut due = PERIOD * (before.div_duration_f64(PERIOD) as u32 + 1);
        while let Err(RecvTimeoutError::Timeout) =
            wait.recv_timeout(due.saturating_sub(before + start.elapsed()))
        {
            host::log::progress(format_args!(
                "compiling {kernel:.60} for its first use ({done} done, {due:?} so far; later runs reuse them)"
            ));
            due += PERIOD;
        }
    };
    std::thread::scope(|scope| {
        // Without the thread, the compile is merely silent.
        let _ = std::thread::Builder::new().spawn_scoped(scope, watch);
        let (_finished, result) = (finished, compile());
        let waited = &mut *lock(&WAITED);
        *waited = (waited.0 + 1, waited.1 + start.elapsed());
        result
    })
}
