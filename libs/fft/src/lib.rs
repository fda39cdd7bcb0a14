//! cuFFT, on rocFFT where that is installed and otherwise on our own [`kernels`].

// The functions have the parameters of NVIDIA's.
#![allow(clippy::too_many_arguments)]

mod kernels;
pub mod make;
pub mod plan;
mod rocfft;
mod transform;

pub use library_common::export;

/// The names that cufft.bindings uses.
pub mod cufft {
    use library_common::{Api, Error, Out, Result, Version};

    pub use crate::make::Keep;
    pub use crate::transform::Code;
    pub use crate::{make, plan};

    pub static API: Api = Api { status: |error, _| status(error), backend: None, forward: None };

    pub(crate) const INVALID_TYPE: Error = Error::Status(3);
    pub(crate) const INVALID_SIZE: Error = Error::Status(8);
    pub(crate) const NO_WORKSPACE: Error = Error::Status(13);

    fn status(error: Error) -> i32 {
        match error {
            Error::InvalidHandle => 1,
            Error::OutOfMemory => 2,
            Error::InvalidValue => 4,
            Error::Internal => 5,
            Error::Execution => 6,
            Error::NotInitialized => 7,
            Error::NotSupported => 16,
            Error::Status(status) => status,
        }
    }

    pub fn version([major, minor, patch]: Version, out: Out<i32>) -> Result {
        out.set((major * 1000 + minor * 100 + patch) as i32)
    }
}
