//! From the descriptors of operations to a graph.

use library_common::{Error, Result, Type, ensure, unsupported};
use library_types::cudnn::{cudnnBackendAttributeName_t as Name, *};

use super::descriptor::Descriptor;
use super::parts;
use crate::problem::graph::{
    Attention, Builder, Graph, Mode, Norm, NormBackward, NormForward, Operand, Work,
};
use crate::problem::{Blend, Convolution, Direction, Kind, Tensor};

fn pointwise(graph: &Builder, descriptor: &Descriptor) -> Result {
    let function = descriptor
        .child(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, CUDNN_BACKEND_POINTWISE_DESCRIPTOR)?;
    let Some(formula) = parts::formula(function)? else {
        let axis = function.integer(CUDNN_ATTR_POINTWISE_AXIS)?.try_into()?;
        return graph.store_index(axis, &descriptor.operand(CUDNN_ATTR_OPERATION_POINTWISE_YDESC)?);
    };
    let [second, result] = match formula.is_gradient {
        true => [CUDNN_ATTR_OPERATION_POINTWISE_DYDESC, CUDNN_ATTR_OPERATION_POINTWISE_DXDESC],
        false => [CUDNN_ATTR_OPERATION_POINTWISE_BDESC, CUDNN_ATTR_OPERATION_POINTWISE_YDESC],
    };
    let sources = [
        (
            CUDNN_ATTR_OPERATION_POINTWISE_XDESC,
            descriptor.real(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, 1.0),
        ),
        (second, descriptor.real(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, 1.0)),
        (CUDNN_ATTR_OPERATION_POINTWISE_TDESC, 1.0),
    ];
    let scaled = |&(name, scale): &(Name, f64)| {
        let source = descriptor.operand(name)?;
        if scale == 1.0 {
            Ok(source)
        } else {
            graph.apply(Kind::Multiply, &[&source, &source.real(scale)])
        }
    };
    let sources = sources[..formula.operands()].iter().map(scaled).collect::<Result<Vec<_>>>()?;
    let result = descriptor.operand(result)?;
    if matches!(formula.kind, Kind::Erf | Kind::Gelu) && result.tensor.ty == Type::F64 {
        return unsupported("the error function in double precision");
    }
    graph.push(Work::Apply(formula), &Vec::from_iter(&sources), &result)
}

/// The tensors' attributes are those of the input, the filter and the output, or of their gradients.
fn convolution(
    graph: &Builder,
    descriptor: &Descriptor,
    direction: Direction,
    [alpha, beta]: [Name; 2],
    settings_name: Name,
    tensors: [Name; 3],
) -> Result {
    let mut operands =
        tensors.iter().map(|&name| descriptor.operand(name)).collect::<Result<Vec<_>>>()?;
    let tensors = [0, 1, 2].map(|which| operands[which].tensor.clone());
    let mut settings =
        parts::settings(descriptor.child(settings_name, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)?)?;
    // Groups show only in the sizes.
    let channels = |tensor: &Tensor| tensor.sizes.get(1).copied().ok_or(Error::InvalidValue);
    settings.groups = (channels(&tensors[0])? / channels(&tensors[1])?).max(1);
    let convolution = Convolution::new(direction, settings, tensors)?;
    let (alpha, beta) = (descriptor.real(alpha, 1.0), descriptor.real(beta, 0.0));
    let (blend, result) =
        (Blend::of(convolution.result().ty, alpha, beta), operands.remove(direction as usize));
    graph.push(Work::Convolve(convolution.into(), blend), &Vec::from_iter(&operands), &result)
}

fn product(graph: &Builder, descriptor: &Descriptor) -> Result {
    let settings =
        descriptor.child(CUDNN_ATTR_OPERATION_MATMUL_DESC, CUDNN_BACKEND_MATMUL_DESCRIPTOR)?;
    let a = descriptor.operand(CUDNN_ATTR_OPERATION_MATMUL_ADESC)?;
    let b = descriptor.operand(CUDNN_ATTR_OPERATION_MATMUL_BDESC)?;
    let limits = [
        descriptor.optional(CUDNN_ATTR_OPERATION_MATMUL_GEMM_M_OVERRIDE_DESC)?,
        descriptor.optional(CUDNN_ATTR_OPERATION_MATMUL_GEMM_N_OVERRIDE_DESC)?,
        descriptor.optional(CUDNN_ATTR_OPERATION_MATMUL_GEMM_K_OVERRIDE_DESC)?,
    ];
    let (limits, padding) = (
        limits.each_ref().map(Option::as_ref),
        settings.real(CUDNN_ATTR_MATMUL_PADDING_VALUE, 0.0),
    );
    graph.multiply(
        [&a, &b],
        limits,
        padding,
        &descriptor.operand(CUDNN_ATTR_OPERATION_MATMUL_CDESC)?,
    )
}

fn reduction(graph: &Builder, descriptor: &Descriptor) -> Result {
    let settings = descriptor
        .child(CUDNN_ATTR_OPERATION_REDUCTION_DESC, CUDNN_BACKEND_REDUCTION_DESCRIPTOR)?;
    let x = descriptor.operand(CUDNN_ATTR_OPERATION_REDUCTION_XDESC)?;
    let y = descriptor.operand(CUDNN_ATTR_OPERATION_REDUCTION_YDESC)?;
    graph.fold(parts::fold(settings)?, &x, &[], Some(&y)).map(drop)
}

/// The result is another view of the same memory. Attention's gradients use it to transpose.
fn reshape(graph: &Builder, descriptor: &Descriptor) -> Result {
    let names = [CUDNN_ATTR_OPERATION_RESHAPE_XDESC, CUDNN_ATTR_OPERATION_RESHAPE_YDESC];
    let (x, y) = (descriptor.operand(names[0])?, descriptor.operand(names[1])?);
    // These are as the program gave them, even where we store a virtual tensor otherwise.
    let [x_strides, y_strides] = names.map(|name| {
        descriptor
            .children(name)
            .flat_map(|it| it.integers(CUDNN_ATTR_TENSOR_STRIDES))
            .collect::<Vec<_>>()
    });
    let is_by_rows =
        |strides: &[i64]| strides.last_chunk().is_some_and(|[down, across]| across < down);
    if y.tensor.transposed().sizes == x.tensor.sizes
        && is_by_rows(&x_strides) != is_by_rows(&y_strides)
    {
        return graph.store(Kind::Identity, &[&x], &y.transposed());
    }
    ensure(x.tensor.elements() == y.tensor.elements())?;
    if !x.tensor.is_dense()
        || !y.tensor.is_dense()
        || x.tensor.strides != x_strides
        || y.tensor.strides != y_strides
    {
        return unsupported("reshaping a tensor that has gaps");
    }
    graph.store(
        Kind::Identity,
        &[&x],
        &Operand { tensor: Tensor { ty: y.tensor.ty, ..x.tensor.clone() }, ..y },
    )
}

fn random(graph: &Builder, descriptor: &Descriptor) -> Result {
    let settings = descriptor.child(CUDNN_ATTR_OPERATION_RNG_DESC, CUDNN_BACKEND_RNG_DESCRIPTOR)?;
    let [seed, offset] =
        [CUDNN_ATTR_OPERATION_RNG_SEED, CUDNN_ATTR_OPERATION_RNG_OFFSET_DESC].map(|name| {
            let number = || Operand::integer(descriptor.integer(name).unwrap_or(0));
            descriptor.optional(name).map(|tensor| tensor.unwrap_or_else(number))
        });
    let y = descriptor.operand(CUDNN_ATTR_OPERATION_RNG_YDESC)?;
    let draws = graph.random(&seed?, &offset?, &y.tensor.sizes)?;
    graph.store(Kind::Less, &[&draws, &draws.real(parts::probability(settings)?)], &y)
}

/// The attributes are those of the mode, the tensors of other GPUs, and then the fields of `Norm`.
fn norm(
    descriptor: &Descriptor,
    [mode, peers, x, scale, epsilon, mean, inverse]: [Name; 7],
) -> Result<Norm> {
    if descriptor.children(peers).count() > 1 {
        return unsupported("normalisation across GPUs");
    }
    let mode = match cudnnBackendNormMode_t(descriptor.code(mode)?) {
        CUDNN_LAYER_NORM => Mode::Layer,
        CUDNN_INSTANCE_NORM => Mode::Instance,
        CUDNN_BATCH_NORM => Mode::Batch,
        CUDNN_RMS_NORM => Mode::Rms,
        mode => return unsupported(format_args!("the cudnnBackendNormMode_t {}", mode.0)),
    };
    let [scale, epsilon, mean, inverse] =
        [scale, epsilon, mean, inverse].map(|name| descriptor.optional(name));
    Ok(Norm {
        mode,
        x: descriptor.operand(x)?,
        scale: scale?,
        epsilon: epsilon?,
        mean: mean?,
        inverse: inverse?,
    })
}

fn norm_forward(descriptor: &Descriptor) -> Result<NormForward> {
    let names = [
        CUDNN_ATTR_OPERATION_NORM_FWD_MODE,
        CUDNN_ATTR_OPERATION_NORM_FWD_PEER_STAT_DESCS,
        CUDNN_ATTR_OPERATION_NORM_FWD_XDESC,
        CUDNN_ATTR_OPERATION_NORM_FWD_SCALE_DESC,
        CUDNN_ATTR_OPERATION_NORM_FWD_EPSILON_DESC,
        CUDNN_ATTR_OPERATION_NORM_FWD_MEAN_DESC,
        CUDNN_ATTR_OPERATION_NORM_FWD_INV_VARIANCE_DESC,
    ];
    let optional = |name| descriptor.optional(name);
    Ok(NormForward {
        norm: norm(descriptor, names)?,
        is_training: descriptor.code(CUDNN_ATTR_OPERATION_NORM_FWD_PHASE)?
            == CUDNN_NORM_FWD_TRAINING.0,
        bias: optional(CUDNN_ATTR_OPERATION_NORM_FWD_BIAS_DESC)?,
        y: descriptor.operand(CUDNN_ATTR_OPERATION_NORM_FWD_YDESC)?,
        momentum: optional(CUDNN_ATTR_OPERATION_NORM_FWD_EXP_AVG_FACTOR_DESC)?,
        running: [
            [
                optional(CUDNN_ATTR_OPERATION_NORM_FWD_INPUT_RUNNING_MEAN_DESC)?,
                optional(CUDNN_ATTR_OPERATION_NORM_FWD_OUTPUT_RUNNING_MEAN_DESC)?,
            ],
            [
                optional(CUDNN_ATTR_OPERATION_NORM_FWD_INPUT_RUNNING_VAR_DESC)?,
                optional(CUDNN_ATTR_OPERATION_NORM_FWD_OUTPUT_RUNNING_VAR_DESC)?,
            ],
        ],
    })
}

fn norm_backward(descriptor: &Descriptor) -> Result<NormBackward> {
    let names = [
        CUDNN_ATTR_OPERATION_NORM_BWD_MODE,
        CUDNN_ATTR_OPERATION_NORM_BWD_PEER_STAT_DESCS,
        CUDNN_ATTR_OPERATION_NORM_BWD_XDESC,
        CUDNN_ATTR_OPERATION_NORM_BWD_SCALE_DESC,
        CUDNN_ATTR_OPERATION_NORM_BWD_EPSILON_DESC,
        CUDNN_ATTR_OPERATION_NORM_BWD_MEAN_DESC,
        CUDNN_ATTR_OPERATION_NORM_BWD_INV_VARIANCE_DESC,
    ];
    Ok(NormBackward {
        norm: norm(descriptor, names)?,
        dy: descriptor.operand(CUDNN_ATTR_OPERATION_NORM_BWD_DYDESC)?,
        dx: descriptor.operand(CUDNN_ATTR_OPERATION_NORM_BWD_DXDESC)?,
        scale_gradient: descriptor.optional(CUDNN_ATTR_OPERATION_NORM_BWD_DSCALE_DESC)?,
        bias_gradient: descriptor.optional(CUDNN_ATTR_OPERATION_NORM_BWD_DBIAS_DESC)?,
    })
}

fn attention(descriptor: &Descriptor) -> Result<Attention> {
    Ok(Attention {
        queries: descriptor.operand(CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC)?,
        keys: descriptor.operand(CUDNN_ATTR_OPERATION_SDPA_FWD_KDESC)?,
        values: descriptor.operand(CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC)?,
        output: descriptor.operand(CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC)?,
        scale: descriptor.optional(CUDNN_ATTR_OPERATION_SDPA_FWD_SCALEDESC)?,
        statistics: descriptor.optional(CUDNN_ATTR_OPERATION_SDPA_FWD_STATSDESC)?,
        lengths: [
            descriptor.optional(CUDNN_ATTR_OPERATION_SDPA_FWD_SEQ_LEN_QDESC)?,
            descriptor.optional(CUDNN_ATTR_OPERATION_SDPA_FWD_SEQ_LEN_KVDESC)?,
        ],
    })
}

fn add_operation(graph: &Builder, descriptor: &Descriptor) -> Result {
    match descriptor.kind {
        CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR => convolution(
            graph,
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
            graph,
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
            graph,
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
        CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR => product(graph, descriptor),
        CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR => reduction(graph, descriptor),
        CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR => reshape(graph, descriptor),
        CUDNN_BACKEND_OPERATION_RNG_DESCRIPTOR => random(graph, descriptor),
        CUDNN_BACKEND_OPERATION_NORM_FORWARD_DESCRIPTOR => norm_forward(descriptor)?.expand(graph),
        CUDNN_BACKEND_OPERATION_NORM_BACKWARD_DESCRIPTOR => {
            norm_backward(descriptor)?.expand(graph)
        }
        CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR => attention(descriptor)?.expand(graph),
        _ => pointwise(graph, descriptor),
    }
}

pub fn graph(descriptor: &Descriptor) -> Result<Graph> {
    if descriptor.integer(CUDNN_ATTR_OPERATIONGRAPH_IS_DYNAMIC_SHAPE_ENABLED).unwrap_or(0) != 0 {
        return unsupported("shapes that change between runs");
    }
    let graph = Builder::default();
    descriptor
        .children(CUDNN_ATTR_OPERATIONGRAPH_OPS)
        .try_for_each(|it| add_operation(&graph, it))?;
    graph.finish()
}

/// Checks a descriptor that is a part of a graph.
pub fn check(descriptor: &Descriptor) -> Result {
    match descriptor.kind {
        CUDNN_BACKEND_TENSOR_DESCRIPTOR => parts::operand(descriptor).map(drop),
        CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR => parts::settings(descriptor).map(drop),
        CUDNN_BACKEND_POINTWISE_DESCRIPTOR => parts::formula(descriptor).map(drop),
        CUDNN_BACKEND_MATMUL_DESCRIPTOR => descriptor.code(CUDNN_ATTR_MATMUL_COMP_TYPE).map(drop),
        CUDNN_BACKEND_REDUCTION_DESCRIPTOR => parts::fold(descriptor).map(drop),
        CUDNN_BACKEND_KERNEL_CACHE_DESCRIPTOR => Ok(()),
        CUDNN_BACKEND_RNG_DESCRIPTOR => parts::probability(descriptor).map(drop),
        CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR => ensure(
            descriptor.integers(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS).len()
                == descriptor.integers(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS).len(),
        ),
        _ => add_operation(&Builder::default(), descriptor),
    }
}
