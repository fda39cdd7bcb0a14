//! The largest kernels that are accepted. docs/reliability.md lists these for users.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

pub use ptx_parser::limits::*;

/// CUDA's own limit on a kernel's parameters.
pub const PARAMETER_BYTES: u64 = 32764;
/// CUDA's own limit on a thread's local memory.
pub const LOCAL_BYTES: u64 = 512 << 10;
/// The static shared memory of one kernel.
pub const SHARED_BYTES: u64 = 64 << 10;
/// Loops inside loops. Several passes look at each block once for each loop that it is in.
pub const LOOP_NESTING: u32 = 100;
/// The size of one kernel's IR, roughly in values. An instruction is usually two or three.
pub const IR_SIZE: usize = 1 << 23;

/// Why a kernel is too large.
pub(crate) struct Exceeded(pub String);

/// Gives up on the kernel, from any depth inside [`enforce`]. Every pass can make the IR grow, and
/// few can fail in any other way, so this unwinds. It is no panic, and prints nothing.
#[cold]
pub(crate) fn exceeded(reason: String) -> ! {
    resume_unwind(Box::new(Exceeded(reason)))
}

pub(crate) fn check_size(size: usize) {
    if size > IR_SIZE {
        exceeded(format!("it needs more than {IR_SIZE} values, which is the limit"));
    }
}

pub(crate) fn enforce<T>(work: impl FnOnce() -> T) -> Result<T, Exceeded> {
    catch_unwind(AssertUnwindSafe(work))
        .map_err(|payload| *payload.downcast().unwrap_or_else(|panic| resume_unwind(panic)))
}
