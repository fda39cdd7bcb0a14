//! Why a kernel stopped.

use crate::Violation;

#[derive(Debug, thiserror::Error)]
#[error(
    "kernel {kernel} stopped at {address:#x} `{instruction}`, in wave {wave} of workgroup {group:?}: {cause}"
)]
pub struct Fault {
    pub kernel: String,
    /// As a disassembler shows it for the code object.
    pub address: u64,
    pub instruction: String,
    pub group: [u32; 3],
    pub wave: usize,
    pub cause: Cause,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Cause {
    #[error(transparent)]
    Decode(#[from] vgpu_isa::Error),
    #[error("{0} is not supported")]
    Unsupported(&'static str),
    #[error("there is no code at this address")]
    NoCode,
    #[error("trap {0}")]
    Trap(u16),
    #[error("address {0:#x} is not mapped for this GPU")]
    Unmapped(u64),
    #[error("address {0:#x} is read-only")]
    ReadOnly(u64),
    #[error("the atomic's address is not a multiple of its size")]
    MisalignedAtomic,
    #[error(
        "scratch offset {offset:#x} is outside the lane's {size} bytes, as after a stack overflow"
    )]
    ScratchRange { offset: u32, size: u32 },
    #[error("scratch is addressed from {0:#x}, which is not the wave's")]
    ScratchBase(u64),
    #[error("LDS address {0:#x} is far outside the workgroup's allocation")]
    StrayLds(u32),
    #[error("the register is beyond the {0} that the kernel has")]
    RegisterRange(usize),
    #[error("invalid descriptor: {0}")]
    Descriptor(&'static str),
    #[error("the wave waits at a barrier that it has not signalled")]
    UnsignalledBarrier,
    #[error("no memory has been written for {0} s")]
    Hang(f32),
    #[error("it was cancelled")]
    Cancelled,
    #[error("strict mode: {0}")]
    Strict(#[from] Violation),
}

/// What a step returns. The box keeps it in one host register.
pub type Outcome<T = ()> = Result<T, Box<Cause>>;

#[cold]
pub fn stop<T>(cause: impl Into<Cause>) -> Outcome<T> {
    Err(Box::new(cause.into()))
}
