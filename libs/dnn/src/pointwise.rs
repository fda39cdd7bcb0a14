//! Functions of one element of each operand: activations, and arithmetic on tensors.

use library_common::handle::Shared;
use library_common::kernel::{Grid, Val, for_each};
use library_common::{
    Error, Out, Result, Scalar, Stream, Untyped, constant_parameter, ensure, kernel, object,
    parameters, unsupported,
};

use crate::data::{Blend, Data, factor};
use crate::handle::Handle;
use crate::tensor::{DataType, Tensor};

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub enum Kind {
    Identity,
    Sigmoid,
    /// Its constants are the lower clip, the upper clip, and the slope below the lower.
    Relu,
    Tanh,
    Elu,
    Swish,
    Add,
    Subtract,
    Multiply,
    Divide,
    Minimum,
    Maximum,
    SquareRoot,
    Negate,
    Absolute,
    Exponential,
    OneMinus,
}
constant_parameter!(Kind);

/// By `cudnnActivationMode_t`.
const ACTIVATIONS: [Kind; 7] =
    [Kind::Sigmoid, Kind::Relu, Kind::Tanh, Kind::Relu, Kind::Elu, Kind::Identity, Kind::Swish];

/// By `cudnnOpTensorOp_t`.
const OPERATORS: [Kind; 6] =
    [Kind::Add, Kind::Multiply, Kind::Minimum, Kind::Maximum, Kind::SquareRoot, Kind::OneMinus];

parameters! {
    #[derive(Copy)]
    Formula => FormulaView {
        kind: Kind,
        keeps_nan: bool,
        constants: [f64; 3],
    }
}

impl Formula {
    pub fn of(kind: Kind) -> Self {
        let constants = if kind == Kind::Relu { [0.0, f64::INFINITY, 0.0] } else { [1.0; 3] };
        Self { kind, keeps_nan: true, constants }
    }

    pub fn operands(&self) -> usize {
        use Kind::*;
        1 + usize::from(matches!(self.kind, Add | Subtract | Multiply | Divide | Minimum | Maximum))
    }
}

fn sigmoid(x: Val) -> Val {
    Val::constant(x.ty, 1.0) / ((-x).exp() + 1)
}

impl FormulaView {
    fn apply(self, operands: &[Val]) -> Val {
        let (x, y) = (operands[0], operands[operands.len() - 1]);
        let [first, upper, slope] = self.constants.map(|constant| constant.to(x.ty));
        // PTX's minimum and maximum drop a NaN.
        let or_nan = |value: Val| {
            if self.keeps_nan { (x.ne(x) | y.ne(y)).select(x + y, value) } else { value }
        };
        match self.kind {
            Kind::Identity => x,
            Kind::Sigmoid => sigmoid(x),
            Kind::Relu => or_nan(
                (x.lt(first) & slope.ne(0))
                    .select(slope * (x - first) + first, x.max(first).min(upper)),
            ),
            Kind::Tanh => x.tanh(),
            Kind::Elu => x.gt(0).select(x, first * (x.exp() - 1)),
            Kind::Swish => x * sigmoid(first * x),
            Kind::Add => x + y,
            Kind::Subtract => x - y,
            Kind::Multiply => x * y,
            Kind::Divide => x / y,
            Kind::Minimum => or_nan(x.min(y)),
            Kind::Maximum => or_nan(x.max(y)),
            Kind::SquareRoot => x.sqrt(),
            Kind::Negate => -x,
            Kind::Absolute => x.abs(),
            Kind::Exponential => x.exp(),
            Kind::OneMinus => -x + 1,
        }
    }

    /// An activation's gradient, from its result `y`, that result's gradient, and its operand `x`.
    fn gradient(self, [y, dy, x]: [Val; 3]) -> Val {
        let [first, upper, _] = self.constants.map(|constant| constant.to(x.ty));
        match self.kind {
            Kind::Sigmoid => dy * y * (-y + 1),
            Kind::Relu => (x.gt(first) & x.le(upper)).select(dy, 0),
            Kind::Tanh => dy * (-y * y + 1),
            Kind::Elu => x.gt(0).select(dy, dy * (y + first)),
            Kind::Swish => dy * sigmoid(first * x) * (first * x * (-sigmoid(first * x) + 1) + 1),
            _ => dy,
        }
    }
}

/// Each operand is scaled, and stretched to the result's size. Three operands ask for a gradient.
pub(crate) fn run(
    stream: Stream,
    formula: Formula,
    operands: Vec<(f64, Data)>,
    blend: Blend,
    result: &Data,
) -> Result {
    let ty = result.tensor.ty.wide();
    let operand = |(scale, data): (f64, Data)| {
        Ok((Scalar::real(ty, scale), data.broadcast(&result.tensor.sizes)?.flat()))
    };
    let operands = operands.into_iter().map(operand).collect::<Result<Vec<_>>>()?;
    let (elements, result, count) =
        (result.tensor.elements(), result.flat(), result.size(result.tensor.elements()));
    kernel!("pointwise", stream, Grid::over(elements), |count, formula, operands, blend, result| {
        for_each(count, |index| {
            let values: Vec<_> =
                operands.iter().map(|(scale, data)| *scale * data.group(index).get(0)).collect();
            let value = values[..]
                .try_into()
                .map_or_else(|_| formula.apply(&values), |three| formula.gradient(three));
            blend.store(result.group(index), value);
        });
    })
}

/// An activation's descriptor, or an operator's.
#[derive(Clone)]
pub struct Function {
    pub(crate) formula: Formula,
    /// As the program gave them.
    mode: i32,
    coefficient: f64,
}
object!(Function, InvalidValue);

impl Default for Function {
    fn default() -> Self {
        Self { formula: Formula::of(Kind::Sigmoid), mode: 0, coefficient: 0.0 }
    }
}

fn formula(kinds: &[Kind], mode: i32, nan: i32) -> Result<Formula> {
    ensure(matches!(nan, 0 | 1))?;
    Ok(Formula {
        keeps_nan: nan == 1,
        ..Formula::of(*kinds.get(mode as usize).ok_or(Error::InvalidValue)?)
    })
}

pub fn set_activation(function: Shared<Function>, mode: i32, nan: i32, coefficient: f64) -> Result {
    const CLIPPED: i32 = 3;
    let mut formula = formula(&ACTIVATIONS, mode, nan)?;
    match formula.kind {
        Kind::Relu if mode == CLIPPED => formula.constants[1] = coefficient,
        Kind::Elu => formula.constants[0] = coefficient,
        _ => {}
    }
    *function.lock() = Function { formula, mode, coefficient };
    Ok(())
}

pub fn describe_activation(
    function: Function,
    mode: Out<i32>,
    nan: Out<i32>,
    coefficient: Untyped,
) -> Result {
    mode.set(function.mode)?;
    nan.set(function.formula.keeps_nan.into())?;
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
pub fn set_operator(function: Shared<Function>, mode: i32, _compute: DataType, nan: i32) -> Result {
    formula(&OPERATORS, mode, nan).map(|formula| function.lock().formula = formula)
}

#[rustfmt::skip]
pub fn activate(
    handle: Handle, function: Function, alpha: Untyped, x: Tensor, x_at: u64, beta: Untyped, y: Tensor, y_at: u64,
) -> Result {
    ensure(x.sizes == y.sizes)?;
    run(handle.stream, function.formula, vec![(1.0, Data::new(x, x_at)?)], Blend::new(&y, alpha, beta)?, &Data::new(y, y_at)?)
}

#[rustfmt::skip]
pub fn activate_backward(
    handle: Handle, function: Function, alpha: Untyped, y: Tensor, y_at: u64, dy: Tensor, dy_at: u64,
    x: Tensor, x_at: u64, beta: Untyped, dx: Tensor, dx_at: u64,
) -> Result {
    let operands = [Data::new(y, y_at)?, Data::new(dy, dy_at)?, Data::new(x, x_at)?].map(|data| (1.0, data));
    run(handle.stream, function.formula, operands.into(), Blend::new(&dx, alpha, beta)?, &Data::new(dx, dx_at)?)
}

#[rustfmt::skip]
pub fn combine(
    handle: Handle, function: Function, a_scale: Untyped, a: Tensor, a_at: u64,
    b_scale: Untyped, b: Tensor, b_at: u64, beta: Untyped, c: Tensor, c_at: u64,
) -> Result {
    let given = [(a_scale, a, a_at), (b_scale, b, b_at)].into_iter().take(function.formula.operands());
    let operands = given.map(|(scale, tensor, at)| Ok((factor(&c, scale)?, Data::new(tensor, at)?))).collect::<Result<_>>()?;
    run(handle.stream, function.formula, operands, Blend::of(c.ty, 1.0, factor(&c, beta)?), &Data::new(c, c_at)?)
}

pub fn add(
    handle: Handle,
    alpha: Untyped,
    a: Tensor,
    a_at: u64,
    beta: Untyped,
    c: Tensor,
    c_at: u64,
) -> Result {
    let (blend, operands) = (Blend::new(&c, alpha, beta)?, vec![(1.0, Data::new(a, a_at)?)]);
    run(handle.stream, Formula::of(Kind::Identity), operands, blend, &Data::new(c, c_at)?)
}

pub fn scale(handle: Handle, y: Tensor, y_at: u64, alpha: Untyped) -> Result {
    let (blend, y) = (Blend::of(y.ty, factor(&y, alpha)?, 0.0), Data::new(y, y_at)?);
    run(handle.stream, Formula::of(Kind::Identity), vec![(1.0, y.clone())], blend, &y)
}

/// Here the value has the tensor's own type.
pub fn fill(handle: Handle, y: Tensor, y_at: u64, value: Untyped) -> Result {
    let (value, y) = (Scalar::new(y.ty, value, false)?, Data::new(y, y_at)?);
    let (elements, count, y) = (y.tensor.elements(), y.size(y.tensor.elements()), y.flat());
    kernel!("fill", handle.stream, Grid::over(elements), |count, value, y| for_each(
        count,
        |index| y.group(index).set(0, value)
    ))
}
