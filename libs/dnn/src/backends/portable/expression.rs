//! Several pointwise functions in one kernel.

use kernel_builder::{Grid, Val, for_each, kernel, parameters};
use library_common::{Result, Scalar, Stream, Type};

use super::views::Grouped;
use crate::problem::{Data, Expression, Formula, Kind, Term};

parameters! {
    /// A [`Term`], which has just one of the options.
    Node => NodeView {
        ty: Type,
        element: Option<Grouped>,
        offset: Option<Grouped>,
        real: Option<Scalar>,
        integer: Option<i64>,
        function: Option<(Formula, Vec<usize>)>,
    }
}

impl Expression {
    /// For a kernel that takes the axes in this order. `is_within` gets their places in it.
    pub(super) fn nodes(
        &self,
        axes: &[usize],
        is_within: impl Fn(usize) -> bool + Copy,
    ) -> Vec<Node> {
        let empty = |ty| Node {
            ty,
            element: None,
            offset: None,
            real: None,
            integer: None,
            function: None,
        };
        let node = |term: &Term| match *term {
            Term::Element(ref data) => Node {
                element: Some(data.permuted(axes).grouped(is_within)),
                ..empty(data.tensor.ty)
            },
            Term::Offset(ref tensor) => {
                let data = Data { tensor: tensor.permuted(axes), address: 0 };
                Node { offset: Some(data.grouped(is_within)), ..empty(tensor.ty) }
            }
            Term::Real(value) => Node { real: Some(value), ..empty(value.ty()) },
            Term::Integer(ty, value) => Node { integer: Some(value), ..empty(ty) },
            Term::Apply(formula, ref operands, ty) => {
                Node { function: Some((formula, operands.clone())), ..empty(ty) }
            }
        };
        self.terms.iter().map(node).collect()
    }
}

/// The type in which a function takes these operands. Only exact functions are computed in integers.
fn working_type(kind: Kind, operands: &[Val]) -> Type {
    use Kind::*;
    let is_exact = matches!(
        kind,
        Identity
            | Add
            | Subtract
            | Multiply
            | Minimum
            | Maximum
            | Negate
            | Absolute
            | Equal
            | Unequal
            | Greater
            | AtLeast
            | Less
            | AtMost
            | And
            | Or
            | Not
            | Select
            | Random
    );
    let types = operands.iter().map(|operand| operand.ty).chain((!is_exact).then_some(Type::F32));
    types.max_by_key(|ty| (ty.is_float(), ty.bytes())).expect("a function has an operand")
}

/// Values are kept in their wide types, so they are at least as precise as the graph says.
pub(super) fn evaluate(nodes: &[NodeView], group: Val, member: Val) -> Val {
    let mut values: Vec<Val> = Vec::new();
    for node in nodes {
        let value = if let Some(element) = &node.element {
            element.get(group, member)
        } else if let Some(tensor) = &node.offset {
            tensor.groups.offset_of(group) + tensor.members.offset_of(member)
        } else if let Some((formula, operands)) = &node.function {
            let operands: Vec<_> = operands.iter().map(|&operand| values[operand]).collect();
            let ty = working_type(formula.kind, &operands);
            formula.apply(&Vec::from_iter(operands.iter().map(|operand| operand.to(ty))))
        } else {
            node.real.or(node.integer).expect("a node has one of its options")
        };
        values.push(value.to(node.ty.wide()));
    }
    values[nodes.len() - 1]
}

pub fn store(stream: Stream, expression: &Expression, result: &Data) -> Result {
    // Neighbouring threads then write neighbouring elements.
    let (axes, elements) = (result.tensor.axes_by_stride(), result.tensor.elements());
    let (nodes, count) = (expression.nodes(&axes, |_| false), result.size(elements));
    let result = result.permuted(&axes).flat();
    kernel!("expression", stream, Grid::over(elements), |count, nodes, result| {
        for_each(count, |index| result.group(index).set(0, evaluate(&nodes, index, Val::int(0))));
    })
}

/// Converts the source, and stretches it to the result's sizes.
pub fn copy(stream: Stream, source: &Data, result: &Data) -> Result {
    let source = Data { tensor: source.tensor.stretched(&result.tensor.sizes)?, ..*source };
    store(stream, &source.into(), result)
}

pub fn clear(stream: Stream, result: &Data) -> Result {
    let terms = vec![Term::Real(Scalar::real(result.tensor.ty, 0.0))];
    store(stream, &Expression { sizes: result.tensor.sizes.clone(), terms }, result)
}
