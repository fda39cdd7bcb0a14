//! Functions of one element of each operand: activations, and arithmetic on tensors.

use kernel_builder::{constant_parameter, parameters};
use library_common::{Scalar, Type};

use super::tensor::{Data, Tensor};

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub enum Kind {
    Identity,
    Sigmoid,
    /// Its constants are the lower clip, the upper clip, and the slope below the lower.
    Relu,
    Tanh,
    Elu,
    Swish,
    Softplus,
    Gelu,
    /// The usual approximation of GELU.
    TanhGelu,
    Erf,
    Ceiling,
    Floor,
    Add,
    /// The first operand, and the square of the second.
    AddSquare,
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
    Logarithm,
    Reciprocal,
    InverseRoot,
    Equal,
    Unequal,
    Greater,
    AtLeast,
    Less,
    AtMost,
    And,
    Or,
    Not,
    /// The first operand where the third is true, and otherwise the second.
    Select,
    /// A softmax's subtraction, which leaves a masked score at minus infinity whatever it takes off.
    Shift,
    /// A softmax's division, which gives 0 in a row that is all masked.
    Share,
    /// A number in `[0, 1)`, from a seed, an offset and an index.
    Random,
}
constant_parameter!(Kind);

parameters! {
    #[derive(Copy)]
    Formula => FormulaView {
        kind: Kind,
        keeps_nan: bool,
        /// It takes an activation's operand and the gradient of its result, and gives the operand's.
        is_gradient: bool,
        constants: [f64; 3],
    }
}

impl Formula {
    pub fn of(kind: Kind) -> Self {
        let constants = if kind == Kind::Relu { [0.0, f64::INFINITY, 0.0] } else { [1.0; 3] };
        Self { kind, keeps_nan: true, is_gradient: false, constants }
    }

    pub fn operands(&self) -> usize {
        use Kind::*;
        match self.kind {
            _ if self.is_gradient => 2,
            Softplus | Gelu | TanhGelu | Erf | Ceiling | Floor | Identity | Sigmoid | Relu
            | Tanh | Elu | Swish | SquareRoot | Negate | Absolute | Exponential | OneMinus
            | Logarithm | Reciprocal | InverseRoot | Not => 1,
            Add | AddSquare | Subtract | Multiply | Divide | Minimum | Maximum | Equal
            | Unequal | Greater | AtLeast | Less | AtMost | And | Or | Shift | Share => 2,
            Select | Random => 3,
        }
    }
}

/// One step of an [`Expression`].
#[derive(Clone)]
pub enum Term {
    Element(Data),
    /// The offset that an element would have in a tensor of integers.
    Offset(Tensor),
    Real(Scalar),
    Integer(Type, i64),
    /// A function of earlier terms, and the type of its result.
    Apply(Formula, Vec<usize>, Type),
}

/// A value for each place in an array. It is that of the last term, and all tensors have the array's sizes.
#[derive(Clone)]
pub struct Expression {
    pub sizes: Vec<i64>,
    pub terms: Vec<Term>,
}

impl From<Data> for Expression {
    fn from(data: Data) -> Self {
        Self { sizes: data.tensor.sizes.clone(), terms: vec![Term::Element(data)] }
    }
}

impl Expression {
    /// Makes an axis two, of which the first has this size.
    pub fn split(&mut self, axis: usize, outer: i64) {
        let inner = self.sizes[axis] / outer;
        self.sizes.splice(axis..=axis, [outer, inner]);
        for term in &mut self.terms {
            if let Term::Element(Data { tensor, .. }) | Term::Offset(tensor) = term {
                tensor.sizes.clone_from(&self.sizes);
                tensor.strides.insert(axis, tensor.strides[axis] * inner);
            }
        }
    }

    /// Applies a function of one operand.
    pub fn then(mut self, kind: Kind, ty: Type) -> Self {
        self.terms.push(Term::Apply(Formula::of(kind), vec![self.terms.len() - 1], ty));
        self
    }
}

#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Fold {
    Sum,
    Product,
    Minimum,
    Maximum,
    LargestMagnitude,
    Mean,
    SumOfMagnitudes,
    Length,
    ProductWithoutZeros,
}
constant_parameter!(Fold);

impl Fold {
    /// Whether it picks one element, and so can say which.
    pub fn picks(self) -> bool {
        matches!(self, Self::Minimum | Self::Maximum | Self::LargestMagnitude)
    }
}

parameters! {
    /// It applies along the axes that are shorter in its result. Where they are not of size 1, each result
    /// takes a run of neighbours, as the gradient of a group of attention's heads does.
    #[derive(Copy)]
    Reduction => ReductionView {
        fold: Fold,
        keeps_nan: bool,
    }
}

impl Reduction {
    pub fn of(fold: Fold) -> Self {
        Self { fold, keeps_nan: true }
    }
}
