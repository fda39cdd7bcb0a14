//! NCCL. A communicator of several ranks is RCCL's. One of a single rank is ours, and needs no RCCL.

pub mod collective;
pub mod communicator;
pub mod group;

pub use library_common::export;
use library_common::{Backend, Error};

/// RCCL has NCCL's names and numbers.
static RCCL: Backend = Backend::new("RCCL", "rccl", &[1], Error::Status);

const INVALID_USAGE: Error = Error::Status(5);

/// The names that nccl.bindings uses.
pub mod nccl {
    use library_common::{Api, CStr, Error, Out, Raw, Result, Version};

    pub use crate::communicator::UniqueId as ncclUniqueId;
    pub use crate::{collective, communicator, group};

    pub static API: Api = Api { status: |error, _| status(error), backend: None, forward: None };

    fn status(error: Error) -> i32 {
        match error {
            Error::NotInitialized | Error::OutOfMemory | Error::Execution => 1,
            Error::Internal => 3,
            Error::InvalidHandle | Error::InvalidValue => 4,
            Error::NotSupported => 5,
            Error::Status(status) => status,
        }
    }

    pub fn describe(status: i32) -> &'static CStr {
        match status {
            0 => c"no error",
            1 => c"unhandled cuda error",
            2 => c"unhandled system error",
            3 => c"internal error",
            4 => c"invalid argument",
            5 => c"invalid usage",
            6 => c"remote process exited or there was a network error",
            7 => c"NCCL operation in progress",
            _ => c"unknown result code",
        }
    }

    pub fn last_error(_communicator: Raw) -> &'static CStr {
        c"see zluda's messages on stderr, with ZLUDA_LOG=info"
    }

    pub fn version([major, minor, patch]: Version, out: Out<i32>) -> Result {
        out.set((major * 10000 + minor * 100 + patch) as i32)
    }
}
