//! The functions that NVIDIA's driver gives every kernel: `printf`, `assert`, `malloc`, `free`,
//! and those behind grid synchronisation, conditional graph nodes and launches from kernels.
//!
//! The device side is plain PTX ([`SOURCE`]) that the compiler links into each program, so it needs
//! no tool to build and is compiled by the code it serves. It talks to the host through one
//! [`Block`] of pinned memory per context.

mod block;
mod format;

pub use block::{Block, Fault, Stream};

/// The device side, as one PTX module.
pub const SOURCE: &str = concat!(
    include_str!("device/block.ptx"),
    include_str!("device/print.ptx"),
    include_str!("device/heap.ptx"),
    include_str!("device/graph.ptx"),
    include_str!("device/grid.ptx"),
    include_str!("device/mailbox.ptx"),
    include_str!("device/launch.ptx"),
    include_str!("device/processor.ptx"),
);

/// The variable whose address must be that of the context's [`Block`].
pub const BLOCK_SYMBOL: &str = "__zluda_runtime";

/// The function that a `trap` instruction calls.
pub const TRAP_SYMBOL: &str = "__zluda_trap";

/// The functions that need [`Block::set_heap`] before they run.
pub const HEAP_SYMBOLS: [&str; 2] = ["malloc", "free"];

/// The functions that end their thread, and so never return.
pub const FAULT_SYMBOLS: [&str; 2] = [TRAP_SYMBOL, "__assertfail"];

/// The function that turns the hardware's name for a multiprocessor into its `%smid`.
pub const PROCESSOR_SYMBOL: &str = "__zluda_processor";
