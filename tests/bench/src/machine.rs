//! The virtual GPU, reached both through our driver and straight through HIP.

pub use kernel_pairs::{Code, Machine, checked};
