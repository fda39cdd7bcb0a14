//! Where answers come from.

pub mod driver;
pub mod processes;
pub mod sysfs;
