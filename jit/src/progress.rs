//! Telling a user at a terminal why their program stands still.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Something is said each time that the program has waited this much longer, in one wait or many.
const PERIOD: Duration = Duration::from_secs(5);

/// The kernels that the program has waited for so far, and for how long in all.
#[derive(Clone, Copy)]
struct Waited {
    kernels: usize,
    time: Duration,
}

static WAITED: Mutex<Waited> = Mutex::new(Waited { kernels: 0, time: Duration::ZERO });

pub fn explain_if_long<T>(kernel: &str, compile: impl FnOnce() -> T) -> T {
    if !host::log::is_watched() {
        return compile();
    }
    let start = Instant::now();
    let Waited { kernels: done, time: before } = *WAITED.lock();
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
        // Dropping the sender, even in a panic, ends the thread.
        let _finished = finished;
        let result = compile();
        let mut waited = WAITED.lock();
        waited.kernels += 1;
        waited.time += start.elapsed();
        result
    })
}
