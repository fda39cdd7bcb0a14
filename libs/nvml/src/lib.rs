//! NVML.
//!
//! What a device is comes from the driver, so the two agree. What it is doing comes from the
//! kernel's [`sensors`].

pub mod device;
pub mod facts;
pub mod sensors;
pub mod system;

pub use library_common::export;

/// The names that nvml.bindings uses.
pub mod nvml {
    use library_common::{Api, CStr, Error};

    pub use crate::sensors::Sensor;
    pub use crate::{device, system};

    pub static API: Api = Api { status: |error, _| status(error), backend: None, forward: None };

    pub(crate) const NOT_FOUND: Error = Error::Status(6);
    pub(crate) const TOO_SMALL: Error = Error::Status(7);
    pub(crate) const NO_DRIVER: Error = Error::Status(9);
    pub(crate) const WRONG_VERSION: Error = Error::Status(25);

    fn status(error: Error) -> i32 {
        match error {
            Error::NotInitialized => 1,
            Error::InvalidHandle | Error::InvalidValue => 2,
            Error::NotSupported => 3,
            Error::OutOfMemory => 20,
            Error::Execution | Error::Internal => 999,
            Error::Status(status) => status,
        }
    }

    pub fn describe(status: i32) -> &'static CStr {
        match status {
            0 => c"Success",
            1 => c"Uninitialized",
            2 => c"Invalid Argument",
            3 => c"Not Supported",
            6 => c"Not Found",
            7 => c"Insufficient Size",
            9 => c"Driver Not Loaded",
            20 => c"Insufficient Memory",
            25 => c"Argument version mismatch",
            _ => c"Unknown Error",
        }
    }
}
