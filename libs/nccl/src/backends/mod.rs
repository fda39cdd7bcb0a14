//! Where operations run.

pub mod portable;
pub mod rocm;
