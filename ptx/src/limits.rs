//! The largest kernels that are accepted. docs/reliability.md lists these for users.

pub use ptx_parser::limits::*;

/// CUDA's own limit on a kernel's parameters.
pub const PARAMETER_BYTES: u64 = 32764;
/// The private memory that the hardware can give a wave. CUDA allows 512 KiB for each lane.
pub const WAVE_LOCAL_BYTES: u32 = 8191 << 10;
/// The most of that which `alloca` and merged recursion can have. The rest is left for spills.
pub const WAVE_STACK_BYTES: u32 = 7 << 20;
/// The static shared memory of one kernel: the most that any compute capability gives a block.
pub const SHARED_BYTES: u64 = 227 << 10;
/// Loops inside loops. Several passes look at each block once for each loop that it is in.
pub const LOOP_NESTING: u32 = 100;
/// The size of one kernel's IR, roughly in values. An instruction is usually two or three.
pub const IR_SIZE: usize = 1 << 23;

/// The limit that a kernel exceeds.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(crate) enum TooLarge {
    #[error("the kernel is too large: it reaches more than {BODY_BYTES} bytes of PTX")]
    Text,
    #[error("the kernel is too large: it needs more than {IR_SIZE} values, which is the limit")]
    Ir,
    #[error("the kernel is too large: its loops are nested more than {LOOP_NESTING} deep")]
    LoopNesting,
}

/// Any loop that can make the IR grow faster than its input calls this as it goes.
pub(crate) fn check_size(size: usize) -> Result<(), TooLarge> {
    if size > IR_SIZE { Err(TooLarge::Ir) } else { Ok(()) }
}
