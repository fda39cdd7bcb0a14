//! Locks and cells that suit a library inside someone else's process.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use crate::error::Result;

#[cfg(test)]
thread_local! {
    /// While this is set, the address of each lock that the thread takes.
    pub static TAKEN: std::cell::RefCell<Option<Vec<usize>>> = const { std::cell::RefCell::new(None) };
}

/// A mutex that outlives a panic: the export layer has reported that, and the program goes on.
#[derive(Default)]
pub struct Lock<T>(Mutex<T>);

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        #[cfg(test)]
        let _ = TAKEN.try_with(|taken| {
            taken.borrow_mut().as_mut().map(|it| it.push(&raw const *self as usize))
        });
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A value made once, on first use. If making it fails, the next use tries again.
pub struct Lazy<T> {
    value: OnceLock<T>,
    making: Lock<()>,
}

impl<T> Lazy<T> {
    pub const fn new() -> Self {
        Self { value: OnceLock::new(), making: Lock::new(()) }
    }

    pub fn get(&self) -> Option<&T> {
        self.value.get()
    }

    pub fn get_or_try(&self, make: impl FnOnce() -> Result<T>) -> Result<&T> {
        self.get().map_or_else(|| self.make(make), Ok)
    }

    #[cold]
    fn make(&self, make: impl FnOnce() -> Result<T>) -> Result<&T> {
        let _making = self.making.lock();
        match self.get() {
            Some(value) => Ok(value),
            None => make().map(|value| self.value.get_or_init(|| value)),
        }
    }
}

impl<T> Default for Lazy<T> {
    fn default() -> Self {
        Self::new()
    }
}
