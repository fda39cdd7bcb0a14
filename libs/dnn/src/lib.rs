//! cuDNN 8 and 9.
//!
//! Convolutions and batch normalisation run on MIOpen where it is installed and takes the problem.
//! Our own kernels do the rest, and everything when MIOpen is absent. The graph API's operations
//! become the same work as the older calls'.

// The functions have the parameters of NVIDIA's.
#![allow(clippy::too_many_arguments)]

mod convolution;
mod data;
pub mod graph;
pub mod handle;
mod miopen;
pub mod normalise;
pub mod pointwise;
pub mod pooling;
pub mod softmax;
pub mod status;
pub mod tensor;

pub use library_common::export;

/// The names that cudnn.bindings uses.
pub mod cudnn {
    pub use library_common::Object;
    use library_common::{Api, Result};

    pub use crate::convolution::{Direction, Settings, legacy};
    pub use crate::graph::descriptor::{self, Descriptor};
    pub use crate::handle::Handle;
    pub use crate::pointwise::Function;
    pub use crate::pooling::Pooling;
    pub use crate::tensor::Tensor;
    pub use crate::{graph, handle, normalise, pointwise, pooling, softmax, status, tensor};

    pub static API: Api = Api { status: status::of, backend: None, forward: None };

    /// What MIOpen needs, we allocate.
    ///
    /// # Safety
    /// `words` must be the arguments of a call that ends with where a workspace's size goes.
    pub unsafe fn no_workspace(words: &[u64]) -> Result {
        // SAFETY: the caller's promise.
        unsafe { library_common::needs_no_bytes::<Handle>(words) }
    }
}
