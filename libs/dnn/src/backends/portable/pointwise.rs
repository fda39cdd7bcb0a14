//! Functions of one element of each operand.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use kernel_builder::{Grid, Val, for_each, kernel};
use library_common::{Result, Scalar, Stream};

use crate::problem::{Blend, Data, Formula, FormulaView, Kind};

/// The root of 2 / pi, and the factor of the cube in GELU's approximation.
const TANH_SCALE: f64 = FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
const TANH_CUBE: f64 = 0.044_715;

/// The share of the normal distribution that is below `x`.
fn normal_share(x: Val) -> Val {
    ((x * FRAC_1_SQRT_2).erf() + 1) * 0.5
}

/// The approximation of that, since `(1 + tanh(u)) / 2` is the sigmoid of `2 u`.
fn tanh_share(x: Val) -> Val {
    (x * (x * x * TANH_CUBE + 1) * (2.0 * TANH_SCALE)).sigmoid()
}

impl FormulaView {
    pub(super) fn apply(self, operands: &[Val]) -> Val {
        let (x, y) = (operands[0], *operands.get(1).unwrap_or(&operands[0]));
        if self.is_gradient {
            return self.gradient([Self { is_gradient: false, ..self }.apply(&[x]), y, x]);
        }
        let [first, upper, slope] = self.constants.map(|constant| constant.to(x.ty));
        // PTX's minimum and maximum drop a NaN.
        let or_nan = |value: Val| {
            if self.keeps_nan { (x.ne(x) | y.ne(y)).select(x + y, value) } else { value }
        };
        match self.kind {
            Kind::Identity => x,
            Kind::Sigmoid => x.sigmoid(),
            Kind::Relu => or_nan(
                (x.lt(first) & slope.ne(0))
                    .select(slope * (x - first) + first, x.max(first).min(upper)),
            ),
            Kind::Tanh => x.tanh(),
            Kind::Elu => x.gt(0).select(x, first * (x.exp() - 1)),
            Kind::Swish => x * (first * x).sigmoid(),
            // Only a negative exponent is sure not to overflow.
            Kind::Softplus => ((first * x).max(0) + ((-(first * x).abs()).exp() + 1).ln()) / first,
            Kind::Gelu => x * normal_share(x),
            Kind::TanhGelu => x * tanh_share(x),
            Kind::Erf => x.erf(),
            Kind::Ceiling => -(-x).floor(),
            Kind::Floor => x.floor(),
            Kind::Add => x + y,
            Kind::AddSquare => y.fma(y, x),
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
            Kind::Logarithm => x.ln(),
            Kind::Reciprocal => Val::constant(x.ty, 1.0) / x,
            Kind::InverseRoot => Val::constant(x.ty, 1.0) / x.sqrt(),
            Kind::Equal => x.eq(y),
            Kind::Unequal => x.ne(y),
            Kind::Greater => x.gt(y),
            Kind::AtLeast => x.ge(y),
            Kind::Less => x.lt(y),
            Kind::AtMost => x.le(y),
            Kind::And => x.ne(0) & y.ne(0),
            Kind::Or => x.ne(0) | y.ne(0),
            Kind::Not => x.eq(0),
            Kind::Select => operands[2].ne(0).select(x, y),
            Kind::Shift => x.eq(f64::NEG_INFINITY).select(x, x - y),
            Kind::Share => x.eq(0).select(x, x / y),
            Kind::Random => super::dropout::random(x, y, operands[2]),
        }
    }

    /// An activation's gradient, from its result `y`, that result's gradient, and its operand `x`.
    fn gradient(self, [y, dy, x]: [Val; 3]) -> Val {
        let [first, upper, slope] = self.constants.map(|constant| constant.to(x.ty));
        match self.kind {
            Kind::Sigmoid => dy * y * (-y + 1),
            Kind::Relu => {
                let below = (x.le(first) & slope.ne(0)).select(dy * slope, 0);
                (x.gt(first) & x.le(upper)).select(dy, below)
            }
            Kind::Softplus => dy * (first * x).sigmoid(),
            Kind::Gelu => dy * (normal_share(x) + x * (x * x * -0.5).exp() * (TANH_SCALE / 2.0)),
            Kind::TanhGelu => {
                let (share, rate) = (tanh_share(x), (x * x * (3.0 * TANH_CUBE) + 1) * TANH_SCALE);
                dy * share * (x * tanh_share(-x) * rate * 2 + 1)
            }
            Kind::Tanh => dy * (-y * y + 1),
            Kind::Elu => x.gt(0).select(dy, dy * (y + first)),
            Kind::Swish => {
                dy * (first * x).sigmoid() * (first * x * (-(first * x).sigmoid() + 1) + 1)
            }
            _ => dy,
        }
    }
}

/// Each operand is scaled, and stretched to the result's size. Three operands ask for a gradient.
pub fn run(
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

pub fn fill(stream: Stream, y: &Data, value: Scalar) -> Result {
    let (elements, count, y) = (y.tensor.elements(), y.size(y.tensor.elements()), y.flat());
    kernel!("fill", stream, Grid::over(elements), |count, value, y| {
        for_each(count, |index| y.group(index).set(0, value));
    })
}
