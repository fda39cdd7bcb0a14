//! cuSPARSE, in the layers that `library_common` describes.
//!
//! Most of it runs on rocSPARSE. Products with dense operands, sorting and simple conversions also
//! have kernels of our own, for when rocSPARSE is absent.

mod api;
mod backends;
pub mod cusparse;
mod problem;
