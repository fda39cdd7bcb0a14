//! What serves each of cuDNN's symbols. [`library_common::bindings!`] describes the notation.

use library_common::Object;
use library_common::export::{property, runtime_version};
pub use library_types::{cudnn as types, cudnn_signature as signature};
use types::*;

use crate::api::handle::{self, Handle};
use crate::api::pointwise::{self, Function};
use crate::api::recurrent::{self, network, sequences};
pub use crate::api::status;
use crate::api::{
    convolution, ctc, dropout, graph, normalise, pooling, reduce, response, softmax, tensor,
    transformer,
};
use crate::problem::{Direction, Dropout, Response, Tensor, Window};

library_common::bindings! {
    implemented {
        cudnnCreate => Handle::create_in_context;
        cudnnDestroy => Handle::destroy_if_any;
        cudnnSetStream => handle::set_stream;
        cudnnGetStream => handle::stream;
        cudnnGetProperty => property;

        cudnnCreateFilterDescriptor | cudnnCreateTensorDescriptor => Tensor::create;
        cudnnDestroyFilterDescriptor | cudnnDestroyTensorDescriptor => Tensor::destroy_if_any;
        cudnnSetTensor4dDescriptor => tensor::set_4d;
        cudnnSetTensor4dDescriptorEx => tensor::set_4d_strided;
        cudnnSetTensorNdDescriptor => tensor::set_strided;
        cudnnSetTensorNdDescriptorEx => tensor::set;
        cudnnSetFilter4dDescriptor => tensor::set_filter_4d;
        cudnnSetFilterNdDescriptor => tensor::set_filter;
        cudnnGetTensor4dDescriptor => tensor::describe_4d;
        cudnnGetTensorNdDescriptor => tensor::describe;
        cudnnGetFilter4dDescriptor => tensor::describe_filter_4d;
        cudnnGetFilterNdDescriptor => tensor::describe_filter;
        cudnnGetFilterSizeInBytes | cudnnGetTensorSizeInBytes => tensor::bytes;

        cudnnCreateActivationDescriptor | cudnnCreateOpTensorDescriptor => Function::create;
        cudnnDestroyActivationDescriptor | cudnnDestroyOpTensorDescriptor
            => Function::destroy_if_any;
        cudnnSetActivationDescriptor => pointwise::set_activation;
        cudnnGetActivationDescriptor => pointwise::describe_activation;
        cudnnSetActivationDescriptorSwishBeta => pointwise::set_swish;
        cudnnSetOpTensorDescriptor => pointwise::set_operator;
        cudnnActivationForward => pointwise::activate;
        cudnnActivationBackward => pointwise::activate_backward;
        cudnnOpTensor => pointwise::combine;
        cudnnAddTensor | cudnnTransformTensor => pointwise::add;
        cudnnScaleTensor => pointwise::scale;
        cudnnSetTensor => pointwise::fill;

        cudnnSoftmaxForward => softmax::forward;
        cudnnSoftmaxBackward => softmax::backward;

        cudnnCreatePoolingDescriptor => Window::create;
        cudnnDestroyPoolingDescriptor => Window::destroy_if_any;
        cudnnSetPooling2dDescriptor => pooling::set_2d;
        cudnnSetPoolingNdDescriptor => pooling::set;
        cudnnGetPooling2dForwardOutputDim => pooling::output_2d;
        cudnnGetPoolingNdForwardOutputDim => pooling::output;
        cudnnPoolingForward => pooling::forward;
        cudnnPoolingBackward => pooling::backward;

        cudnnDeriveBNTensorDescriptor => normalise::derive;
        cudnnBatchNormalizationForwardInference => normalise::infer;
        cudnnBatchNormalizationForwardTraining => normalise::train;
        cudnnBatchNormalizationForwardTrainingEx => normalise::train_ex;
        cudnnBatchNormalizationBackward => normalise::backward;
        cudnnBatchNormalizationBackwardEx => normalise::backward_ex;
        cudnnGetBatchNormalizationBackwardExWorkspaceSize => normalise::backward_workspace;
        cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize => normalise::training_workspace;
        cudnnGetBatchNormalizationTrainingExReserveSpaceSize => normalise::reserve_space;

        cudnnCreateConvolutionDescriptor => convolution::Descriptor::create;
        cudnnDestroyConvolutionDescriptor => convolution::Descriptor::destroy_if_any;
        cudnnSetConvolution2dDescriptor => convolution::set_2d;
        cudnnSetConvolutionNdDescriptor => convolution::set;
        cudnnGetConvolutionNdDescriptor => convolution::describe;
        cudnnSetConvolutionGroupCount => convolution::set_groups;
        cudnnGetConvolutionGroupCount => convolution::groups;
        cudnnGetConvolutionMathType => convolution::math;
        cudnnGetConvolution2dForwardOutputDim => convolution::output_2d;
        cudnnGetConvolutionNdForwardOutputDim => convolution::output;
        cudnnGetConvolutionBackwardDataAlgorithmMaxCount
            | cudnnGetConvolutionBackwardFilterAlgorithmMaxCount
            | cudnnGetConvolutionForwardAlgorithmMaxCount => convolution::algorithm_count;
        cudnnGetConvolutionBackwardDataWorkspaceSize
            | cudnnGetConvolutionBackwardFilterWorkspaceSize
            | cudnnGetConvolutionForwardWorkspaceSize => convolution::workspace;
        cudnnGetConvolutionBackwardDataAlgorithm_v7 | cudnnGetConvolutionBackwardFilterAlgorithm_v7
            | cudnnGetConvolutionForwardAlgorithm_v7 | cudnnFindConvolutionBackwardDataAlgorithm
            | cudnnFindConvolutionBackwardFilterAlgorithm | cudnnFindConvolutionForwardAlgorithm
            => convolution::choose;
        cudnnFindConvolutionBackwardDataAlgorithmEx | cudnnFindConvolutionBackwardFilterAlgorithmEx
            | cudnnFindConvolutionForwardAlgorithmEx => convolution::choose_with_data;
        cudnnConvolutionBackwardData => convolution::run(Direction::BackwardData);
        cudnnConvolutionBackwardFilter => convolution::run(Direction::BackwardFilter);
        cudnnConvolutionForward => convolution::run(Direction::Forward);
        cudnnConvolutionBiasActivationForward => convolution::fused;
        cudnnConvolutionBackwardBias => convolution::bias_gradient;

        cudnnCreateReduceTensorDescriptor => reduce::Descriptor::create;
        cudnnDestroyReduceTensorDescriptor => reduce::Descriptor::destroy_if_any;
        cudnnSetReduceTensorDescriptor => reduce::set;
        cudnnGetReduceTensorDescriptor => reduce::describe;
        cudnnGetReductionIndicesSize => reduce::index_bytes;
        cudnnGetReductionWorkspaceSize => reduce::workspace;
        cudnnReduceTensor => reduce::run;

        cudnnCreateLRNDescriptor => Response::create;
        cudnnDestroyLRNDescriptor => Response::destroy_if_any;
        cudnnSetLRNDescriptor => response::set;
        cudnnGetLRNDescriptor => response::describe;
        cudnnLRNCrossChannelForward => response::forward;
        cudnnLRNCrossChannelBackward => response::backward;

        cudnnCreateSpatialTransformerDescriptor => transformer::Descriptor::create;
        cudnnDestroySpatialTransformerDescriptor => transformer::Descriptor::destroy_if_any;
        cudnnSetSpatialTransformerNdDescriptor => transformer::set;
        cudnnSpatialTfGridGeneratorForward => transformer::make_grid;
        cudnnSpatialTfGridGeneratorBackward => transformer::grid_backward;
        cudnnSpatialTfSamplerForward => transformer::sample;
        cudnnSpatialTfSamplerBackward => transformer::sample_backward;

        cudnnCreateDropoutDescriptor => Dropout::create;
        cudnnDestroyDropoutDescriptor => Dropout::destroy_if_any;
        cudnnDropoutGetStatesSize => dropout::state_bytes;
        cudnnDropoutGetReserveSpaceSize => dropout::mask_bytes;
        cudnnSetDropoutDescriptor => dropout::set;
        cudnnRestoreDropoutDescriptor => dropout::restore;
        cudnnGetDropoutDescriptor => dropout::describe;
        cudnnDropoutForward => dropout::run(true);
        cudnnDropoutBackward => dropout::run(false);

        cudnnCreateRNNDescriptor => network::Descriptor::create;
        cudnnDestroyRNNDescriptor => network::Descriptor::destroy_if_any;
        cudnnSetRNNDescriptor_v8 => network::set;
        cudnnGetRNNDescriptor_v8 => network::describe;
        cudnnRNNSetClip_v8 => network::set_clip_v8;
        cudnnRNNSetClip_v9 => network::set_clip;
        cudnnRNNGetClip_v8 => network::clip_v8;
        cudnnRNNGetClip_v9 => network::clip;
        cudnnGetRNNWeightSpaceSize => network::weight_bytes;
        cudnnGetRNNWeightParams => network::weights;
        cudnnCreateRNNDataDescriptor => sequences::Descriptor::create;
        cudnnDestroyRNNDataDescriptor => sequences::Descriptor::destroy_if_any;
        cudnnSetRNNDataDescriptor => sequences::set;
        cudnnGetRNNDataDescriptor => sequences::describe;
        cudnnGetRNNTempSpaceSizes => recurrent::space_sizes;
        cudnnRNNForward => recurrent::forward;
        cudnnRNNBackwardData_v8 => recurrent::backward;
        cudnnRNNBackwardWeights_v8 => recurrent::weight_gradients;

        cudnnCreateCTCLossDescriptor => ctc::Descriptor::create;
        cudnnDestroyCTCLossDescriptor => ctc::Descriptor::destroy_if_any;
        cudnnSetCTCLossDescriptor => ctc::set;
        cudnnSetCTCLossDescriptorEx => ctc::set_ex;
        cudnnSetCTCLossDescriptor_v8 => ctc::set_v8;
        cudnnSetCTCLossDescriptor_v9 => ctc::set_v9;
        cudnnGetCTCLossDescriptor => ctc::describe;
        cudnnGetCTCLossDescriptorEx => ctc::describe_ex;
        cudnnGetCTCLossDescriptor_v8 => ctc::describe_v8;
        cudnnGetCTCLossDescriptor_v9 => ctc::describe_v9;
        cudnnGetCTCLossWorkspaceSize => ctc::workspace;
        cudnnGetCTCLossWorkspaceSize_v8 => ctc::workspace_v8;
        cudnnCTCLoss => ctc::run;
        cudnnCTCLoss_v8 => ctc::run_v8;

        cudnnBackendCreateDescriptor => graph::create;
        cudnnBackendDestroyDescriptor => graph::Descriptor::destroy_if_any;
        cudnnBackendSetAttribute => graph::set;
        cudnnBackendGetAttribute => graph::get;
        cudnnBackendFinalize => graph::finalize;
        cudnnBackendExecute => graph::execute;
    }

    without_status {
        cudnnGetVersion => handle::version;
        cudnnGetMaxDeviceVersion => handle::newest_device;
        cudnnGetCudartVersion => runtime_version;
        cudnnGetErrorString => status::name;
        cudnnGetLastErrorString => status::last;
    }

    no_effect {
        cudnnAdvInferVersionCheck | cudnnAdvTrainVersionCheck | cudnnAdvVersionCheck
            | cudnnCnnInferVersionCheck | cudnnCnnTrainVersionCheck | cudnnCnnVersionCheck
            | cudnnGraphVersionCheck | cudnnOpsInferVersionCheck | cudnnOpsTrainVersionCheck
            | cudnnOpsVersionCheck => handle::parts_agree;
        cudnnSetConvolutionMathType => convolution::set_math;
        cudnnBuildRNNDynamic => network::build;
    }

    refused {
        "cudnn*RNN*" => c"zluda has only the calls for recurrent layers that cuDNN 9 kept";
        "cudnn*Attn*" | "cudnn*SeqData*" => c"zluda has attention only in the graph API";
    }
}
