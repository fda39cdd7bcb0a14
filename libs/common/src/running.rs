//! The exported function that a thread is in.

use std::cell::Cell;

use host::catalog::Version;

#[derive(Clone, Copy)]
pub(crate) struct Running {
    pub symbol: &'static str,
    pub version: Version,
}

thread_local! {
    /// Outside any exported function, the driver is running a task for a graph.
    pub(crate) static RUNNING: Cell<Running> =
        const { Cell::new(Running { symbol: "a graph's library call", version: [0; 3] }) };
}

pub(crate) fn symbol() -> &'static str {
    RUNNING.get().symbol
}

/// The release of NVIDIA's library that the program called.
pub fn version() -> Version {
    RUNNING.get().version
}
