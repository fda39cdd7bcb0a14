//! NCCL, in the layers that `library_common` describes.
//!
//! The back end follows from the communicator, and so nothing falls back. One of several ranks is
//! RCCL's. One of a single rank is ours, and needs no RCCL.

mod api;
mod backends;
pub mod nccl;
mod problem;
