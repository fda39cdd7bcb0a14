//! From descriptors to a graph's problems.

use library_common::{Error, Result, ensure, unsupported};
use library_types::cudnn::{cudnnBackendAttributeName_t as Name, *};

use super::descriptor::Descriptor;
use crate::api::arguments::{DataType, is_flipped};
use crate::problem::{
    Blend, Convolution, Direction, Formula, Graph, Kind, Operand, Operation, Settings, Tensor, Work,
};

fn operand(descriptor: &Descriptor) -> Result<Operand> {
    let number = |name| descriptor.integer(name).unwrap_or(0);
    if number(CUDNN_ATTR_TENSOR_VECTOR_COUNT) > 1
        || number(CUDNN_ATTR_TENSOR_REORDERING_MODE) != 0
        || number(CUDNN_ATTR_TENSOR_IS_BY_VALUE) != 0
    {
        return unsupported("a tensor in vectors, reordered, or passed by value");
    }
    let ty = DataType::new(cudnnDataType_t(descriptor.code(CUDNN_ATTR_TENSOR_DATA_TYPE)?))?.0;
    let tensor = Tensor::new(
        ty,
        descriptor.integers(CUDNN_ATTR_TENSOR_DIMENSIONS),
        descriptor.integers(CUDNN_ATTR_TENSOR_STRIDES),
    )?;
    Ok(Operand {
        id: descriptor.integer(CUDNN_ATTR_TENSOR_UNIQUE_ID)?,
        is_virtual: number(CUDNN_ATTR_TENSOR_IS_VIRTUAL) != 0,
        tensor,
    })
}

fn settings(descriptor: &Descriptor) -> Result<Settings> {
    let lists = [
        CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS,
        CUDNN_ATTR_CONVOLUTION_POST_PADDINGS,
        CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES,
        CUDNN_ATTR_CONVOLUTION_DILATIONS,
    ]
    .map(|name| descriptor.integers(name));
    let compute =
        DataType::new(cudnnDataType_t(descriptor.code(CUDNN_ATTR_CONVOLUTION_COMP_TYPE)?))?.0;
    let is_flipped =
        is_flipped(cudnnConvolutionMode_t(descriptor.code(CUDNN_ATTR_CONVOLUTION_CONV_MODE)?))?;
    let mut settings = Settings::default();
    settings.change(lists.each_ref().map(Vec::as_slice), is_flipped, compute)?;
    Ok(settings)
}

fn formula(descriptor: &Descriptor) -> Result<Formula> {
    let kind = match cudnnPointwiseMode_t(descriptor.code(CUDNN_ATTR_POINTWISE_MODE)?) {
        CUDNN_POINTWISE_ADD => Kind::Add,
        CUDNN_POINTWISE_MUL => Kind::Multiply,
        CUDNN_POINTWISE_MIN => Kind::Minimum,
        CUDNN_POINTWISE_MAX => Kind::Maximum,
        CUDNN_POINTWISE_SQRT => Kind::SquareRoot,
        CUDNN_POINTWISE_DIV => Kind::Divide,
        CUDNN_POINTWISE_SUB => Kind::Subtract,
        CUDNN_POINTWISE_ABS => Kind::Absolute,
        CUDNN_POINTWISE_EXP => Kind::Exponential,
        CUDNN_POINTWISE_NEG => Kind::Negate,
        CUDNN_POINTWISE_IDENTITY => Kind::Identity,
        CUDNN_POINTWISE_RELU_FWD => Kind::Relu,
        CUDNN_POINTWISE_TANH_FWD => Kind::Tanh,
        CUDNN_POINTWISE_SIGMOID_FWD => Kind::Sigmoid,
        CUDNN_POINTWISE_ELU_FWD => Kind::Elu,
        CUDNN_POINTWISE_SWISH_FWD => Kind::Swish,
        mode => return unsupported(format_args!("the cudnnPointwiseMode_t {}", mode.0)),
    };
    let nan = descriptor
        .code(CUDNN_ATTR_POINTWISE_NAN_PROPAGATION)
        .map_or(CUDNN_PROPAGATE_NAN, cudnnNanPropagation_t);
    let mut formula = Formula { keeps_nan: nan == CUDNN_PROPAGATE_NAN, ..Formula::of(kind) };
    let constants: &[Name] = match kind {
        Kind::Relu => &[
            CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP,
            CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP,
            CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE,
        ],
        Kind::Elu => &[CUDNN_ATTR_POINTWISE_ELU_ALPHA],
        Kind::Swish => &[CUDNN_ATTR_POINTWISE_SWISH_BETA],
        _ => &[],
    };
    for (&name, constant) in constants.iter().zip(&mut formula.constants) {
        *constant = descriptor.real(name, *constant);
    }
    Ok(formula)
}

fn pointwise(descriptor: &Descriptor) -> Result<Operation> {
    const SOURCES: [(Name, Name); 2] = [
        (CUDNN_ATTR_OPERATION_POINTWISE_XDESC, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1),
        (CUDNN_ATTR_OPERATION_POINTWISE_BDESC, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2),
    ];
    let formula = formula(descriptor.child(
        CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR,
        CUDNN_BACKEND_POINTWISE_DESCRIPTOR,
    )?)?;
    let sources = &SOURCES[..formula.operands()];
    let names =
        sources.iter().map(|&(tensor, _)| tensor).chain([CUDNN_ATTR_OPERATION_POINTWISE_YDESC]);
    let operands =
        names.map(|name| operand(descriptor.child(name, CUDNN_BACKEND_TENSOR_DESCRIPTOR)?));
    let scales = sources.iter().map(|&(_, scale)| descriptor.real(scale, 1.0)).collect();
    let work = Work::Apply(formula, scales);
    Ok(Operation { work, operands: operands.collect::<Result<_>>()?, result: sources.len() })
}

/// The tensors' attributes are those of the input, the filter and the output, or of their gradients.
fn convolution(
    descriptor: &Descriptor,
    direction: Direction,
    [alpha, beta]: [Name; 2],
    settings_name: Name,
    tensors: [Name; 3],
) -> Result<Operation> {
    let read = |name| operand(descriptor.child(name, CUDNN_BACKEND_TENSOR_DESCRIPTOR)?);
    let operands = [read(tensors[0])?, read(tensors[1])?, read(tensors[2])?];
    let tensors = operands.clone().map(|operand| operand.tensor);
    let mut settings =
        settings(descriptor.child(settings_name, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)?)?;
    // Groups show only in the sizes.
    let channels = |tensor: &Tensor| tensor.sizes.get(1).copied().ok_or(Error::InvalidValue);
    settings.groups = (channels(&tensors[0])? / channels(&tensors[1])?).max(1);
    let convolution = Convolution::new(direction, settings, tensors)?;
    let (alpha, beta) = (descriptor.real(alpha, 1.0), descriptor.real(beta, 0.0));
    let blend = Blend::of(convolution.result().ty, alpha, beta);
    let work = Work::Convolve(convolution.into(), blend);
    Ok(Operation { work, operands: operands.into(), result: direction as usize })
}

fn operation(descriptor: &Descriptor) -> Result<Operation> {
    match descriptor.kind {
        CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR => convolution(
            descriptor,
            Direction::Forward,
            [
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
            ],
            CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
            [
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
            ],
        ),
        CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR => convolution(
            descriptor,
            Direction::BackwardData,
            [
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
            ],
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
            [
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
            ],
        ),
        CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR => convolution(
            descriptor,
            Direction::BackwardFilter,
            [
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
            ],
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
            [
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
            ],
        ),
        _ => pointwise(descriptor),
    }
}

pub fn graph(descriptor: &Descriptor) -> Result<Graph> {
    if descriptor.integer(CUDNN_ATTR_OPERATIONGRAPH_IS_DYNAMIC_SHAPE_ENABLED).unwrap_or(0) != 0 {
        return unsupported("shapes that change between runs");
    }
    Graph::new(
        descriptor.children(CUDNN_ATTR_OPERATIONGRAPH_OPS).map(operation).collect::<Result<_>>()?,
    )
}

/// Checks a descriptor that is a part of a graph.
pub fn check(descriptor: &Descriptor) -> Result {
    match descriptor.kind {
        CUDNN_BACKEND_TENSOR_DESCRIPTOR => operand(descriptor).map(drop),
        CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR => settings(descriptor).map(drop),
        CUDNN_BACKEND_POINTWISE_DESCRIPTOR => formula(descriptor).map(drop),
        CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR => ensure(
            descriptor.integers(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS).len()
                == descriptor.integers(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS).len(),
        ),
        _ => operation(descriptor).map(drop),
    }
}
