//! rocSPARSE.

pub mod descriptors;
pub mod product;
mod session;
pub mod staged;

pub use session::{State, library};
