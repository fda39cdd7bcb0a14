//! The passes between lowering and printing, in the order they run.

mod arrays;
mod conditions;
mod constants;
mod dead_code;
mod denormals;
mod flow;
mod inline;
mod matrix;
mod pointers;
mod progress;
mod ssa;

use crate::ir::{Builder, Module, Op};
use crate::lanes;

pub fn run(module: &mut Module) {
    for function in &mut module.functions {
        ssa::promote_variables(function);
        constants::propagate(function);
        arrays::promote(function);
        matrix::expand(function);
    }
    progress::ensure(module);
    for function in &mut module.functions {
        Builder::rewrite(
            function,
            |function, value| matches!(function[value].op, Op::Warp(_)),
            lanes::expand,
        );
        ssa::promote_variables(function);
    }
    denormals::choose_mode(module);
    for (index, function) in module.functions.iter_mut().enumerate() {
        pointers::recover(function, index == 0);
        dead_code::remove(function);
    }
    pointers::convert_through_one_space(module);
}
