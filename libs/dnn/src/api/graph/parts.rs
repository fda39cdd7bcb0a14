//! Reading the descriptors that operations refer to.

use library_common::{Enumeration, Error, Result, Type, ensure, unsupported};
use library_types::cudnn::{cudnnBackendAttributeName_t as Name, *};

use super::descriptor::Descriptor;
use crate::api::arguments::{DataType, is_flipped};
use crate::problem::graph::{Id, Operand, Storage};
use crate::problem::{Fold, Formula, Kind, Settings, Tensor};

/// A virtual tensor whose elements would overlap or leave gaps is packed, since only we store it.
pub fn operand(descriptor: &Descriptor) -> Result<Operand> {
    let number = |name| descriptor.integer(name).unwrap_or(0);
    if number(CUDNN_ATTR_TENSOR_VECTOR_COUNT) > 1 || number(CUDNN_ATTR_TENSOR_REORDERING_MODE) != 0
    {
        return unsupported("a tensor in vectors, or reordered");
    }
    let (id, is_virtual) = (
        descriptor.integer(CUDNN_ATTR_TENSOR_UNIQUE_ID)?,
        number(CUDNN_ATTR_TENSOR_IS_VIRTUAL) != 0,
    );
    let ty = match cudnnDataType_t(descriptor.code(CUDNN_ATTR_TENSOR_DATA_TYPE)?) {
        CUDNN_DATA_BOOLEAN if is_virtual => Type::U8,
        code => DataType::new(code)?.0,
    };
    let sizes = descriptor.integers(CUDNN_ATTR_TENSOR_DIMENSIONS);
    let tensor = Tensor::new(ty, sizes, descriptor.integers(CUDNN_ATTR_TENSOR_STRIDES))?;
    if is_virtual {
        let tensor =
            if tensor.is_dense() { tensor } else { Tensor::packed(ty, tensor.sizes, false)? };
        return Ok(Operand { storage: Storage::Virtual(Id::Given(id)), tensor });
    }
    let is_by_value = number(CUDNN_ATTR_TENSOR_IS_BY_VALUE) != 0;
    ensure(!is_by_value || tensor.elements() == 1)?;
    Ok(Operand {
        storage: if is_by_value { Storage::Host(id) } else { Storage::Device(id) },
        tensor,
    })
}

impl Descriptor {
    /// The tensor that an operation has under this name, if any.
    pub fn optional(&self, name: Name) -> Result<Option<Operand>> {
        let tensor = |child: &Self| {
            child.check_final(CUDNN_BACKEND_TENSOR_DESCRIPTOR).and_then(|()| operand(child))
        };
        self.children(name).next().map(tensor).transpose()
    }

    pub fn operand(&self, name: Name) -> Result<Operand> {
        self.optional(name)?.ok_or(Error::InvalidValue)
    }
}

pub fn settings(descriptor: &Descriptor) -> Result<Settings> {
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

/// Each has a mode for its value, and one for its gradient.
const ACTIVATIONS: [(Kind, [cudnnPointwiseMode_t; 2]); 8] = [
    (Kind::Relu, [CUDNN_POINTWISE_RELU_FWD, CUDNN_POINTWISE_RELU_BWD]),
    (Kind::Tanh, [CUDNN_POINTWISE_TANH_FWD, CUDNN_POINTWISE_TANH_BWD]),
    (Kind::Sigmoid, [CUDNN_POINTWISE_SIGMOID_FWD, CUDNN_POINTWISE_SIGMOID_BWD]),
    (Kind::Elu, [CUDNN_POINTWISE_ELU_FWD, CUDNN_POINTWISE_ELU_BWD]),
    (Kind::Swish, [CUDNN_POINTWISE_SWISH_FWD, CUDNN_POINTWISE_SWISH_BWD]),
    (Kind::Softplus, [CUDNN_POINTWISE_SOFTPLUS_FWD, CUDNN_POINTWISE_SOFTPLUS_BWD]),
    (Kind::Gelu, [CUDNN_POINTWISE_GELU_FWD, CUDNN_POINTWISE_GELU_BWD]),
    (Kind::TanhGelu, [CUDNN_POINTWISE_GELU_APPROX_TANH_FWD, CUDNN_POINTWISE_GELU_APPROX_TANH_BWD]),
];

/// None for the mode that gives each element its index.
pub fn formula(descriptor: &Descriptor) -> Result<Option<Formula>> {
    let mode = cudnnPointwiseMode_t(descriptor.code(CUDNN_ATTR_POINTWISE_MODE)?);
    let activation = ACTIVATIONS.iter().find(|(_, modes)| modes.contains(&mode));
    let kind = match mode {
        _ if let Some(&(kind, _)) = activation => kind,
        CUDNN_POINTWISE_ADD_SQUARE => Kind::AddSquare,
        CUDNN_POINTWISE_CEIL => Kind::Ceiling,
        CUDNN_POINTWISE_FLOOR => Kind::Floor,
        CUDNN_POINTWISE_ERF => Kind::Erf,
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
        CUDNN_POINTWISE_LOG => Kind::Logarithm,
        CUDNN_POINTWISE_RECIPROCAL => Kind::Reciprocal,
        CUDNN_POINTWISE_RSQRT => Kind::InverseRoot,
        CUDNN_POINTWISE_CMP_EQ => Kind::Equal,
        CUDNN_POINTWISE_CMP_NEQ => Kind::Unequal,
        CUDNN_POINTWISE_CMP_GT => Kind::Greater,
        CUDNN_POINTWISE_CMP_GE => Kind::AtLeast,
        CUDNN_POINTWISE_CMP_LT => Kind::Less,
        CUDNN_POINTWISE_CMP_LE => Kind::AtMost,
        CUDNN_POINTWISE_LOGICAL_AND => Kind::And,
        CUDNN_POINTWISE_LOGICAL_OR => Kind::Or,
        CUDNN_POINTWISE_LOGICAL_NOT => Kind::Not,
        CUDNN_POINTWISE_BINARY_SELECT => Kind::Select,
        CUDNN_POINTWISE_GEN_INDEX => return Ok(None),
        mode => return unsupported(format_args!("the cudnnPointwiseMode_t {}", mode.0)),
    };
    let nan = descriptor
        .code(CUDNN_ATTR_POINTWISE_NAN_PROPAGATION)
        .map_or(CUDNN_PROPAGATE_NAN, cudnnNanPropagation_t);
    let is_gradient = activation.is_some_and(|(_, modes)| modes[1] == mode);
    let mut formula =
        Formula { keeps_nan: nan == CUDNN_PROPAGATE_NAN, is_gradient, ..Formula::of(kind) };
    let constants: &[Name] = match kind {
        Kind::Relu => &[
            CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP,
            CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP,
            CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE,
        ],
        Kind::Elu => &[CUDNN_ATTR_POINTWISE_ELU_ALPHA],
        Kind::Softplus => &[CUDNN_ATTR_POINTWISE_SOFTPLUS_BETA],
        Kind::Swish => &[CUDNN_ATTR_POINTWISE_SWISH_BETA],
        _ => &[],
    };
    for (&name, constant) in constants.iter().zip(&mut formula.constants) {
        *constant = descriptor.real(name, *constant);
    }
    Ok(Some(formula))
}

pub fn fold(descriptor: &Descriptor) -> Result<Fold> {
    Fold::from_c(cudnnReduceTensorOp_t(descriptor.code(CUDNN_ATTR_REDUCTION_OPERATOR)?))
}

/// Of a 1, in a generator of random bits.
pub fn probability(descriptor: &Descriptor) -> Result<f64> {
    if descriptor.code(CUDNN_ATTR_RNG_DISTRIBUTION)? != CUDNN_RNG_DISTRIBUTION_BERNOULLI.0 {
        return unsupported("a distribution other than Bernoulli's");
    }
    let probability = descriptor.real(CUDNN_ATTR_RNG_BERNOULLI_DIST_PROBABILITY, f64::NAN);
    ensure((0.0..=1.0).contains(&probability)).map(|()| probability)
}
