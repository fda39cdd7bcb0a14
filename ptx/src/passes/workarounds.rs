//! Rewrites valid IR that some version of LLVM miscompiles.

use super::Result;
use crate::Target;
use crate::ir::{Builder, Cast, Function, Module, Op, Space, Value};

pub fn run(module: &mut Module, _: &Target) -> Result {
    convert_through_one_space(module)
}

/// Makes all conversions between 64-bit integers and pointers use one address space. LLVM 19 turns
/// a phi between conversions of two spaces into invalid IR (in `foldIntegerTypedPHI`).
fn convert_through_one_space(module: &mut Module) -> Result {
    let converted = |function: &Function, value: Value| match function[value].op {
        Op::Cast(Cast::ToPointer) => function[value].ty.space(),
        Op::Cast(Cast::ToAddress) => function[function.args(value)[0]].ty.space(),
        _ => None,
    };
    let is_generic = |function: &Function| {
        function.placed().any(|value| converted(function, value) == Some(Space::Generic))
    };
    let common =
        if module.functions.iter().any(is_generic) { Space::Generic } else { Space::Global };
    module.change_each(|_, function| {
        Builder::rewrite(
            function,
            |function, value| {
                converted(function, value).is_some_and(|space| space.is_flat() && space != common)
            },
            |_, _, ty, args| match ty.space() {
                Some(space) => args[0].to_pointer(common).to_space(space),
                None => args[0].to_space(common).address(),
            },
        )
    })
}
