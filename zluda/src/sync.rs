//! The driver's mutex, and the check that none is held while a thread waits.
//!
//! A lock that is held across a wait for the GPU makes unrelated calls wait too, and can deadlock a
//! program whose kernel waits for the host. So whatever may wait for the GPU, the compiler or a new
//! thread calls [`may_block`] first. Freeing counts, because HIP waits for the GPU before it frees.
//!
//! Tests and builds with debug assertions track each thread's locks, and `may_block` ends the
//! process if there is one. In other builds the mutex is `parking_lot`'s and the check is empty.
//!
//! A `OnceCell` is not tracked. Only threads that need the same value wait for its initialiser.

use std::time::{Duration, Instant};

#[cfg(any(test, debug_assertions))]
pub use checked::*;
#[cfg(not(any(test, debug_assertions)))]
pub use parking_lot::Mutex;

#[cfg(not(any(test, debug_assertions)))]
#[inline(always)]
pub fn may_block() {}

/// Passes the time between two polls of something that has been awaited since `start`. The delay
/// that it adds is a small part of the wait.
pub fn pause(start: Instant) {
    const SPIN: Duration = Duration::from_micros(100);
    match start.elapsed() {
        waited if waited < SPIN => std::thread::yield_now(),
        waited => std::thread::sleep((waited / 64).min(Duration::from_millis(1))),
    }
}

#[cfg(any(test, debug_assertions))]
mod checked {
    use std::cell::Cell;

    use parking_lot::lock_api::{self, GuardNoSend, RawMutex};

    pub type Mutex<T> = lock_api::Mutex<Tracked, T>;

    pub struct Tracked(parking_lot::RawMutex);

    thread_local! {
        static HELD: Cell<u32> = const { Cell::new(0) };

        /// While this is set, the address of each lock that the thread takes.
        #[cfg(test)]
        pub static TAKEN: std::cell::RefCell<Option<Vec<usize>>> = const { std::cell::RefCell::new(None) };
    }

    impl Tracked {
        fn note_taken(&self) {
            HELD.set(HELD.get() + 1);
            #[cfg(test)]
            let _ = TAKEN.try_with(|taken| {
                taken.borrow_mut().as_mut().map(|it| it.push(std::ptr::from_ref(self).addr()))
            });
        }
    }

    // SAFETY: the inner mutex does the locking.
    unsafe impl RawMutex for Tracked {
        const INIT: Self = Self(parking_lot::RawMutex::INIT);
        type GuardMarker = GuardNoSend;

        fn lock(&self) {
            self.0.lock();
            self.note_taken();
        }

        fn try_lock(&self) -> bool {
            self.0.try_lock().then(|| self.note_taken()).is_some()
        }

        unsafe fn unlock(&self) {
            HELD.set(HELD.get() - 1);
            // SAFETY: the caller holds the lock.
            unsafe { self.0.unlock() };
        }
    }

    /// It aborts, because a panic would become an error code that a test of misuse might accept.
    pub fn may_block() {
        if HELD.get() > 0 {
            eprintln!(
                "a lock is held across a wait:\n{}",
                std::backtrace::Backtrace::force_capture()
            );
            std::process::abort();
        }
    }

    /// The test runs itself again, since what it tests ends the process.
    #[test]
    fn waiting_with_a_lock_ends_the_process() {
        const CHILD: &str = "WAIT_WITH_LOCK";
        let mutex = Mutex::new(());
        drop(mutex.lock());
        may_block();
        if std::env::var_os(CHILD).is_some() {
            let _held = mutex.lock();
            return may_block();
        }
        let mut child = std::process::Command::new(std::env::current_exe().unwrap());
        child.args(["waiting_with_a_lock", "--nocapture"]).env(CHILD, "1");
        let outcome = harness::run(&mut child).expect_messages(&["a lock is held across a wait"]);
        assert!(!outcome.status.success());
    }
}
