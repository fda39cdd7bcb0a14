//! cuSPARSE, on rocSPARSE.
//!
//! Products with dense operands, sorting and simple conversions also have kernels of our own, for
//! when rocSPARSE is absent.

// The functions have the parameters of NVIDIA's.
#![allow(clippy::too_many_arguments)]

pub mod convert;
pub mod dense;
pub mod factor;
pub mod handle;
pub mod legacy;
pub mod product;
mod rocsparse;
pub mod sort;
pub mod sparse;
pub mod staged;
pub mod status;

pub use library_common::export;

/// The names that cusparse.bindings uses.
pub mod cusparse {
    pub use library_common::Object;
    use library_common::{Api, Result};

    pub use crate::dense::Dense;
    pub use crate::factor::Factors;
    pub use crate::handle::Handle;
    pub use crate::legacy::{Description, Field};
    pub use crate::sparse::{Format, Sparse};
    pub use crate::staged::Analysis;
    pub use crate::{
        convert, dense, factor, handle, legacy, product, sort, sparse, staged, status,
    };

    pub static API: Api = Api {
        status: status::of,
        backend: Some(&crate::rocsparse::ROCSPARSE),
        forward: Some(crate::rocsparse::forward),
    };

    pub mod letter {
        use std::marker::PhantomData;

        /// A type, and its letter in rocSPARSE's names.
        pub struct Letter<T>(pub char, pub PhantomData<T>);

        pub const S: Letter<f32> = Letter('s', PhantomData);
        pub const D: Letter<f64> = Letter('d', PhantomData);
        pub const C: Letter<super::float2> = Letter('c', PhantomData);
        pub const Z: Letter<super::double2> = Letter('z', PhantomData);
    }

    #[derive(Clone, Copy)]
    #[repr(C)]
    pub struct Complex<T>(T, T);
    #[allow(non_camel_case_types)]
    pub type float2 = Complex<f32>;
    #[allow(non_camel_case_types)]
    pub type double2 = Complex<f64>;

    /// The operands are checked when the work is done.
    pub fn no_preparation(words: &[u64]) -> Result {
        Handle::find(words[0] as _).map(drop)
    }

    /// # Safety
    /// `words` must be the arguments of a call that ends with where a buffer's size goes.
    pub unsafe fn no_buffer(words: &[u64]) -> Result {
        // SAFETY: the caller's promise.
        unsafe { library_common::needs_no_bytes::<Handle>(words) }
    }
}
