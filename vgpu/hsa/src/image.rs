//! Images and samplers.

use crate::api::{Answer, Error, Status, refuse};

/// HIP reads every limit as 32-bit words, although the header gives some as `size_t`.
pub fn limit(attribute: u32, answer: Answer) -> Status {
    match attribute {
        0x3000 | 0x3001 /* 1D, 1D array */ => answer.set(16384u32),
        0x3002 /* 1D buffer */ => answer.set(1u32 << 27),
        0x3003..=0x3006 /* 2D, 2D array, and those with depth */ => answer.set([16384u32; 2]),
        0x3007 /* 3D */ => answer.set([16384u32, 16384, 8192]),
        0x3008 /* layers */ => answer.set(8192u32),
        0x3009 /* read-only images */ => answer.set(128u32),
        0x300a /* writable images */ => answer.set(64u32),
        0x300b /* samplers */ => answer.set(16u32),
        _ => Err(Error::INVALID_ARGUMENT),
    }
}

macro_rules! refused {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> Status {
            refuse(stringify!($name))
        }
    )*};
}

refused! {
    hsa_amd_image_create hsa_ext_image_create hsa_ext_image_create_with_layout hsa_ext_image_data_get_info
    hsa_ext_image_destroy hsa_ext_image_export hsa_ext_image_import hsa_ext_sampler_create hsa_ext_sampler_destroy
}
