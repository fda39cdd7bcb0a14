//! Activations, and arithmetic on tensors.

use library_common::{Error, Out, Result, Scalar, Shared, Untyped, ensure, object, unsupported};
use library_types::cudnn::*;

use super::arguments::{DataType, blend, factor, keeps_nan, nan_mode};
use super::handle::Handle;
use crate::backends::portable::pointwise;
use crate::problem::{Blend, Data, Formula, Kind, Tensor};

/// An activation's descriptor, or an operator's.
#[derive(Clone)]
pub struct Function {
    pub formula: Formula,
    /// As the program gave them.
    mode: cudnnActivationMode_t,
    coefficient: f64,
}
object!(Function, InvalidValue, cudnnActivationDescriptor_t, cudnnOpTensorDescriptor_t);

impl Default for Function {
    fn default() -> Self {
        Self {
            formula: Formula::of(Kind::Sigmoid),
            mode: CUDNN_ACTIVATION_SIGMOID,
            coefficient: 0.0,
        }
    }
}

pub fn set_activation(
    function: Shared<Function>,
    mode: cudnnActivationMode_t,
    nan: cudnnNanPropagation_t,
    coefficient: f64,
) -> Result {
    let kind = match mode {
        CUDNN_ACTIVATION_SIGMOID => Kind::Sigmoid,
        CUDNN_ACTIVATION_RELU | CUDNN_ACTIVATION_CLIPPED_RELU => Kind::Relu,
        CUDNN_ACTIVATION_TANH => Kind::Tanh,
        CUDNN_ACTIVATION_ELU => Kind::Elu,
        CUDNN_ACTIVATION_IDENTITY => Kind::Identity,
        CUDNN_ACTIVATION_SWISH => Kind::Swish,
        _ => return Err(Error::InvalidValue),
    };
    let mut formula = Formula { keeps_nan: keeps_nan(nan)?, ..Formula::of(kind) };
    match mode {
        CUDNN_ACTIVATION_CLIPPED_RELU => formula.constants[1] = coefficient,
        CUDNN_ACTIVATION_ELU => formula.constants[0] = coefficient,
        _ => {}
    }
    *function.lock() = Function { formula, mode, coefficient };
    Ok(())
}

pub fn describe_activation(
    function: Function,
    mode: Out<cudnnActivationMode_t>,
    nan: Out<cudnnNanPropagation_t>,
    coefficient: Out<f64>,
) -> Result {
    mode.set(function.mode)?;
    nan.set(nan_mode(function.formula.keeps_nan))?;
    coefficient.set(function.coefficient)
}

pub fn set_swish(function: Shared<Function>, beta: f64) -> Result {
    let formula = &mut function.lock().formula;
    if formula.kind != Kind::Swish {
        return unsupported("an activation that is not yet swish");
    }
    formula.constants[0] = beta;
    Ok(())
}

/// We compute in the result's wide type, which is the only one that cuDNN allows.
pub fn set_operator(
    function: Shared<Function>,
    operator: cudnnOpTensorOp_t,
    _compute: DataType,
    nan: cudnnNanPropagation_t,
) -> Result {
    let kind = match operator {
        CUDNN_OP_TENSOR_ADD => Kind::Add,
        CUDNN_OP_TENSOR_MUL => Kind::Multiply,
        CUDNN_OP_TENSOR_MIN => Kind::Minimum,
        CUDNN_OP_TENSOR_MAX => Kind::Maximum,
        CUDNN_OP_TENSOR_SQRT => Kind::SquareRoot,
        CUDNN_OP_TENSOR_NOT => Kind::OneMinus,
        _ => return Err(Error::InvalidValue),
    };
    function.lock().formula = Formula { keeps_nan: keeps_nan(nan)?, ..Formula::of(kind) };
    Ok(())
}

pub unsafe fn activate(
    handle: Handle,
    function: Function,
    alpha: Untyped,
    x: Tensor,
    x_at: u64,
    beta: Untyped,
    y: Tensor,
    y_at: u64,
) -> Result {
    ensure(x.sizes == y.sizes)?;
    pointwise::run(
        handle.stream(),
        function.formula,
        vec![(1.0, Data::new(x, x_at)?)],
        blend(&y, alpha, beta)?,
        &Data::new(y, y_at)?,
    )
}

pub unsafe fn activate_backward(
    handle: Handle,
    function: Function,
    alpha: Untyped,
    y: Tensor,
    y_at: u64,
    dy: Tensor,
    dy_at: u64,
    x: Tensor,
    x_at: u64,
    beta: Untyped,
    dx: Tensor,
    dx_at: u64,
) -> Result {
    let operands =
        [Data::new(y, y_at)?, Data::new(dy, dy_at)?, Data::new(x, x_at)?].map(|data| (1.0, data));
    pointwise::run(
        handle.stream(),
        function.formula,
        operands.into(),
        blend(&dx, alpha, beta)?,
        &Data::new(dx, dx_at)?,
    )
}

pub unsafe fn combine(
    handle: Handle,
    function: Function,
    a_scale: Untyped,
    a: Tensor,
    a_at: u64,
    b_scale: Untyped,
    b: Tensor,
    b_at: u64,
    beta: Untyped,
    c: Tensor,
    c_at: u64,
) -> Result {
    let given =
        [(a_scale, a, a_at), (b_scale, b, b_at)].into_iter().take(function.formula.operands());
    let operands = given
        .map(|(scale, tensor, at)| Ok((factor(&c, scale)?, Data::new(tensor, at)?)))
        .collect::<Result<_>>()?;
    pointwise::run(
        handle.stream(),
        function.formula,
        operands,
        Blend::of(c.ty, 1.0, factor(&c, beta)?),
        &Data::new(c, c_at)?,
    )
}

pub unsafe fn add(
    handle: Handle,
    alpha: Untyped,
    a: Tensor,
    a_at: u64,
    beta: Untyped,
    c: Tensor,
    c_at: u64,
) -> Result {
    let (blend, operands) = (blend(&c, alpha, beta)?, vec![(1.0, Data::new(a, a_at)?)]);
    pointwise::run(
        handle.stream(),
        Formula::of(Kind::Identity),
        operands,
        blend,
        &Data::new(c, c_at)?,
    )
}

pub unsafe fn scale(handle: Handle, y: Tensor, y_at: u64, alpha: Untyped) -> Result {
    let (blend, y) = (Blend::of(y.ty, factor(&y, alpha)?, 0.0), Data::new(y, y_at)?);
    pointwise::run(handle.stream(), Formula::of(Kind::Identity), vec![(1.0, y.clone())], blend, &y)
}

/// Here the value has the tensor's own type.
pub unsafe fn fill(handle: Handle, y: Tensor, y_at: u64, value: Untyped) -> Result {
    let value = Scalar::read(y.ty, value, false)?;
    pointwise::fill(handle.stream(), &Data::new(y, y_at)?, value)
}
