//! What serves each of cuFFT's symbols. [`library_common::bindings!`] describes the notation.

use library_common::Object;
use library_common::export::property;
pub use library_types::{cufft as types, cufft_signature as signature};
use types::*;

use crate::api::make::{self, Keep};
use crate::api::plan::{self, Plan};
pub use crate::api::status;
use crate::api::{callback, spread};

library_common::bindings! {
    implemented {
        cufftGetVersion => plan::version;
        cufftGetProperty => property;
        cufftCreate => plan::create;
        cufftDestroy => Plan::destroy;
        cufftSetStream => plan::set_stream;
        cufftSetAutoAllocation => plan::set_allocation;
        cufftSetWorkArea => plan::set_area;
        cufftGetSize => plan::area_size;
        cufftPlan1d => make::plan_1d;
        cufftPlan2d => make::plan_2d;
        cufftPlan3d => make::plan_3d;
        cufftPlanMany => make::plan_many;
        cufftEstimate1d => make::estimate_1d;
        cufftEstimate2d => make::estimate_2d;
        cufftEstimate3d => make::estimate_3d;
        cufftEstimateMany => make::estimate_many;
        cufftMakePlan1d => make::make_1d(Keep::Yes);
        cufftMakePlan2d => make::make_2d(Keep::Yes);
        cufftMakePlan3d => make::make_3d(Keep::Yes);
        cufftMakePlanMany | cufftMakePlanMany64 => make::make_many(Keep::Yes);
        cufftGetSize1d => make::make_1d(Keep::No);
        cufftGetSize2d => make::make_2d(Keep::No);
        cufftGetSize3d => make::make_3d(Keep::No);
        cufftGetSizeMany | cufftGetSizeMany64 => make::make_many(Keep::No);
        cufftXtMakePlanMany => make::make_typed(Keep::Yes);
        cufftXtGetSizeMany => make::make_typed(Keep::No);
        cufftExecC2C => plan::execute_complex(CUFFT_C2C);
        cufftExecZ2Z => plan::execute_complex(CUFFT_Z2Z);
        cufftExecC2R => plan::execute_real(CUFFT_C2R);
        cufftExecD2Z => plan::execute_real(CUFFT_D2Z);
        cufftExecR2C => plan::execute_real(CUFFT_R2C);
        cufftExecZ2D => plan::execute_real(CUFFT_Z2D);
        cufftXtExec => plan::execute;

        cufftXtSetJITCallback | __cufftXtSetJITCallback_12_7 => callback::set;
        cufftXtSetCallbackSharedSize => callback::set_shared_size;

        cufftXtSetGPUs => spread::set_gpus;
        cufftXtMalloc => spread::allocate;
        cufftXtFree => spread::Descriptor::destroy;
        cufftXtMemcpy => spread::copy;
        cufftXtExecDescriptor => spread::execute;
        cufftXtExecDescriptorC2C => spread::execute_complex(CUFFT_C2C);
        cufftXtExecDescriptorZ2Z => spread::execute_complex(CUFFT_Z2Z);
        cufftXtExecDescriptorC2R => spread::execute_real(CUFFT_C2R);
        cufftXtExecDescriptorD2Z => spread::execute_real(CUFFT_D2Z);
        cufftXtExecDescriptorR2C => spread::execute_real(CUFFT_R2C);
        cufftXtExecDescriptorZ2D => spread::execute_real(CUFFT_Z2D);
    }

    no_effect {
        cufftXtSetWorkAreaPolicy => plan::set_policy;
        cufftXtSetWorkArea => spread::set_areas;
    }

    refused {
        "cufftXtSetCallback" | "cufftXtClearCallback"
            => c"callbacks by address need NVIDIA's static cuFFT; cufftXtSetJITCallback works";
        "cufftXtQueryPlan" => c"zluda keeps a transform of one axis in natural order";
    }
}
