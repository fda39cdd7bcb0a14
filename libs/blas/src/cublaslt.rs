//! What serves each of cuBLASLt's symbols. [`library_common::bindings!`] describes the notation.

use library_common::Object;
use library_common::export::{property, runtime_version};
pub use library_types::{cublas as types, cublas_signature as signature};
use types::*;

use crate::api::handle;
use crate::api::lt::descriptor::{self, Descriptor};
use crate::api::lt::{algorithm, matmul};
pub use crate::api::status;

library_common::bindings! {
    implemented {
        cublasLtCreate => matmul::Handle::create_in_context;
        cublasLtDestroy => matmul::Handle::destroy;
        cublasLtGetProperty => property;
        cublasLtMatmulDescDestroy | cublasLtMatmulPreferenceDestroy | cublasLtMatrixLayoutDestroy
            | cublasLtMatrixTransformDescDestroy => Descriptor::destroy_if_any;
        cublasLtMatmulDescSetAttribute | cublasLtMatrixLayoutSetAttribute
            | cublasLtMatrixTransformDescSetAttribute => descriptor::set;
        cublasLtMatmulDescGetAttribute | cublasLtMatmulPreferenceGetAttribute
            | cublasLtMatrixLayoutGetAttribute | cublasLtMatrixTransformDescGetAttribute
            => descriptor::get;
        cublasLtMatrixLayoutCreate => descriptor::create_layout;
        cublasLtMatrixLayoutInit_internal => descriptor::init_layout;
        cublasLtMatmulDescCreate => descriptor::create_matmul;
        cublasLtMatmulDescInit_internal => descriptor::init_matmul;
        cublasLtMatmulPreferenceCreate => descriptor::create_preference;
        cublasLtMatmulPreferenceInit_internal => descriptor::init_preference;
        cublasLtMatrixTransformDescCreate => descriptor::create_transform;
        cublasLtMatrixTransformDescInit_internal => descriptor::init_transform;
        cublasLtMatmul => matmul::run;
        cublasLtMatrixTransform => matmul::transform;
        cublasLtMatmulAlgoGetHeuristic => algorithm::heuristic;
        cublasLtMatmulAlgoCheck => algorithm::check;
        cublasLtMatmulAlgoGetIds => algorithm::list;
        cublasLtMatmulAlgoInit => algorithm::init;
        cublasLtMatmulAlgoConfigGetAttribute => algorithm::setting;
        cublasLtMatmulAlgoCapGetAttribute => algorithm::capability;
    }

    without_status {
        cublasLtGetVersion => handle::release;
        cublasLtGetCudartVersion => runtime_version;
        cublasLtGetStatusName => status::name;
        cublasLtGetStatusString => status::text;
    }

    no_effect {
        cublasLtMatmulPreferenceSetAttribute => descriptor::set;
        cublasLtMatmulAlgoConfigSetAttribute => algorithm::set;
    }

    refused {
        "cublasLtLogger*" => c"zluda has no logger of NVIDIA's; ZLUDA_LOG=debug names each call";
    }
}
