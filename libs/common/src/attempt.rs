//! How one back end leaves work to the next.

use crate::Result;

/// What a back end did with a problem. An error is reported to the program, and nothing else is tried.
#[must_use]
#[derive(Clone, Copy, PartialEq)]
pub enum Attempt {
    Queued,
    /// The back end is absent or cannot do this problem, and has changed nothing.
    Declined,
}

impl Attempt {
    /// For a library that finds only when it is called that it has no working kernel.
    pub fn unless_failed(result: Result) -> Self {
        if result.is_ok() { Self::Queued } else { Self::Declined }
    }

    pub fn or_else(self, next: impl FnOnce() -> Result) -> Result {
        match self {
            Self::Queued => Ok(()),
            Self::Declined => next(),
        }
    }
}
