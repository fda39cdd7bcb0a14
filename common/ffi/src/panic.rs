//! Stopping a panic before it reaches C, and a thread's cancellation before it reaches Rust.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// A call that panicked. It displays as a message for the user.
#[derive(Debug)]
pub struct Panicked<'name>(&'name str);

impl fmt::Display for Panicked<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} failed because of a fault in zluda; please report it", self.0)
    }
}

/// Runs `body` on behalf of the C function `name`.
///
/// The program goes on after a panic, and may meet state that the call left half changed. That is
/// safe, and better than ending a process that is not ours.
#[inline(always)]
pub fn guard<T>(name: &str, body: impl FnOnce() -> T) -> Result<T, Panicked<'_>> {
    without_cancellation(|| catch_unwind(AssertUnwindSafe(body))).map_err(|_| Panicked(name))
}

/// `pthread_cancel` unwinds a thread from its next read, write or sleep, which would end the process
/// here. The request stays pending until the thread is back in the program's code.
#[cfg(target_os = "linux")]
#[inline(always)]
fn without_cancellation<T>(body: impl FnOnce() -> T) -> T {
    const DISABLE: i32 = 1;
    unsafe extern "C" {
        safe fn pthread_setcancelstate(state: i32, previous: &mut i32) -> i32;
    }
    let mut previous = DISABLE;
    pthread_setcancelstate(DISABLE, &mut previous);
    let result = body();
    pthread_setcancelstate(previous, &mut 0);
    result
}

#[cfg(not(target_os = "linux"))]
#[inline(always)]
fn without_cancellation<T>(body: impl FnOnce() -> T) -> T {
    body()
}

#[cfg(test)]
mod tests {
    use super::guard;

    #[test]
    fn a_panic_becomes_a_message_that_names_the_call() {
        assert_eq!(guard("open", || 3).unwrap(), 3);
        let message = guard::<()>("open", || panic!("on purpose")).unwrap_err().to_string();
        assert!(message.starts_with("open failed because of a fault"));
    }
}
