//! Where answers come from.

pub mod driver;
pub mod sysfs;
