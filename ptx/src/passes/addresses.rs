//! Keeps shared and local objects away from address 0, as NVIDIA does.
//!
//! Programs compare such addresses with null, and step one below an array's start to end a loop. The
//! GPU's first object is at 0, and padding would cost memory. So where a program can tell, the
//! addresses that it sees are the GPU's plus a bias.

use super::Result;
use crate::Target;
use crate::analysis::Flow;
use crate::ir::{Builder, Cast, Function, Module, Op, Space, Value, reverse_postorder};

/// Where NVIDIA's shared memory starts. A small bias keeps addresses within 16 bits, as theirs are.
const LEAST_SHARED_BIAS: u32 = 1 << 10;
/// Above any local object's size, and a multiple of any's alignment.
const LOCAL_BIAS: u32 = 1 << 23;

pub fn run(module: &mut Module, _: &Target) -> Result {
    let shared_bias = module.shared.iter().map(|it| it.align).fold(LEAST_SHARED_BIAS, u32::max);
    for (space, bias) in [(Space::Shared, shared_bias), (Space::Private, LOCAL_BIAS)] {
        if !module.functions.iter().any(|function| observes(function, space)) {
            continue;
        }
        module.change_each(|_, function| {
            Builder::rewrite(
                function,
                |function, value| converted_space(function, value) == Some(space),
                |_, _, ty, args| match ty.space() {
                    Some(_) => (args[0] + bias.wrapping_neg()).to_pointer(space),
                    None => args[0].address() + bias,
                },
            )
        })?;
    }
    Ok(())
}

/// The space of the pointer that the instruction converts to or from an integer.
pub fn converted_space(function: &Function, value: Value) -> Option<Space> {
    match function[value].op {
        Op::Cast(Cast::ToPointer) => function[value].ty.space(),
        Op::Cast(Cast::ToAddress) => function[function.args(value)[0]].ty.space(),
        _ => None,
    }
}

/// Whether an integer address in `space` may serve for anything but to reach memory.
fn observes(function: &Function, space: Space) -> bool {
    let is_source = |value: Value| {
        function[value].op == Op::Cast(Cast::ToAddress)
            && converted_space(function, value) == Some(space)
    };
    if !function.placed().any(is_source) {
        return false;
    }
    let (flow, mut is_address) = (Flow::new(function), function.per_value(false));
    flow.settle(function, &reverse_postorder(function), |value| {
        let inherits = function[value].ty.space().is_none()
            && flow.inputs(function, value).iter().any(|&input| is_address[input]);
        (inherits || is_source(value)) && !std::mem::replace(&mut is_address[value], true)
    });
    let looks = |value: Value| {
        let op = function[value].op;
        let is_opaque = matches!(op, Op::Compare(_)) || op.has_effect();
        is_opaque && function.args(value).iter().any(|&arg| is_address[arg])
    };
    function.placed().any(looks)
        || function.blocks.iter().filter_map(|it| it.terminator.operand).any(|it| is_address[it])
}
