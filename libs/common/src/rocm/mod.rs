//! ROCm's libraries, loaded on first use from beside the HIP that the driver uses.

mod backend;
mod owned;
mod status;

pub use backend::Backend;
pub use owned::{Owned, Session};
use rocm_sys::{hipblaslt, miopen, rccl, rocblas, rocfft, rocsparse};

// Each has AMD's name for it, its file's stem, and the major releases whose interface we know.
pub static HIPBLASLT: Backend<hipblaslt::Hipblaslt> =
    Backend::new("hipBLASLt", "hipblaslt", &[1, 0]);
pub static MIOPEN: Backend<miopen::Miopen> = Backend::new("MIOpen", "MIOpen", &[1]);
pub static RCCL: Backend<rccl::Rccl> = Backend::new("RCCL", "rccl", &[1]);
pub static ROCBLAS: Backend<rocblas::Rocblas> = Backend::new("rocBLAS", "rocblas", &[5, 4]);
pub static ROCFFT: Backend<rocfft::Rocfft> = Backend::new("rocFFT", "rocfft", &[0]);
pub static ROCSPARSE: Backend<rocsparse::Rocsparse> = Backend::new("rocSPARSE", "rocsparse", &[1]);

/// Pairs the variants of our enumerations with ROCm's constants, so that `into` converts them.
#[macro_export]
macro_rules! rocm_enumerations {
    ($($type:ident => $rocm:ty { $($variant:ident => $constant:ident),* $(,)? })*) => {$(
        impl From<$type> for $rocm {
            fn from(value: $type) -> Self {
                match value {
                    $($type::$variant => $constant),*
                }
            }
        }
    )*};
}
