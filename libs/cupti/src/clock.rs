//! Times are taken on a steady clock, and converted to the program's as they go into records.

use std::sync::LazyLock;
use std::time::{Instant, SystemTime};

use parking_lot::RwLock;

type Read = unsafe extern "C" fn() -> u64;

/// One moment on both clocks.
#[derive(Clone, Copy)]
struct Moment {
    steady: u64,
    programs: u64,
}

static START: LazyLock<(Instant, SystemTime)> =
    LazyLock::new(|| (Instant::now(), SystemTime::now()));

/// The program's own clock, and when it was registered.
static PROGRAMS: RwLock<Option<(Read, Moment)>> = RwLock::new(None);

/// Nanoseconds since 1970, which is CUPTI's clock unless the program gives another.
pub extern "C" fn now() -> u64 {
    let (instant, time) = *START;
    let since_1970 = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    (since_1970 + instant.elapsed()).as_nanos() as u64
}

/// The quickest of a few tries, since the thread may be interrupted between two readings.
fn moment(read: Read) -> Moment {
    let tries = [(); 3].map(|()| {
        // SAFETY: the program gave us this function to call.
        let (before, programs, after) = (now(), unsafe { read() }, now());
        (after - before, Moment { steady: before.midpoint(after), programs })
    });
    tries.into_iter().min_by_key(|it| it.0).expect("there are three").1
}

/// # Safety
/// The function must be safe to call from any thread, until it is replaced.
pub unsafe fn replace(read: Option<Read>) {
    *PROGRAMS.write() = read.map(|read| (read, moment(read)));
}

/// The program's clock may have any unit: PyTorch's counts the processor's cycles. So its rate is
/// measured from its registration until now.
pub fn to_programs<const N: usize>(times: [u64; N]) -> [u64; N] {
    let Some((read, first)) = *PROGRAMS.read() else { return times };
    let last = moment(read);
    let rate = last.programs.wrapping_sub(first.programs) as f64
        / (last.steady - first.steady).max(1) as f64;
    times.map(|time| {
        last.programs.saturating_sub((last.steady.saturating_sub(time) as f64 * rate) as u64)
    })
}
