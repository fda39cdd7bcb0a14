//! cuSPARSE, in the layers that `library_common` describes.
//!
//! It runs on rocSPARSE where that is installed, and otherwise on our own kernels. Only the older calls
//! for matrices of blocks have none.

mod api;
mod backends;
pub mod cusparse;
mod problem;
