//! Functions of one element of each operand: activations, and arithmetic on tensors.

use kernel_builder::{constant_parameter, parameters};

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
