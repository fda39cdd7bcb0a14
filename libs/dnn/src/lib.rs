//! cuDNN 8 and 9, in the layers that `library_common` describes.
//!
//! Convolutions and batch normalisation run on MIOpen where it is installed and takes the problem.
//! Our own kernels do the rest, and everything when MIOpen is absent. The graph API's operations
//! become the same problems as the older calls'.

mod api;
mod backends;
pub mod cudnn;
mod problem;
