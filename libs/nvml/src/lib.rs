//! NVML, in the layers that `library_common` describes.
//!
//! It runs no work, so in place of problems it has [`facts`], and its back ends are where those come
//! from. What a device is comes from the driver, so the two agree. What it is doing comes from sysfs.
//! Our `nvidia-smi`, in `smi`, prints the same answers.

mod api;
pub mod backends;
pub mod facts;
pub mod nvml;

pub use backends::driver::measure;
