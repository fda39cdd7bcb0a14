//! The passes between lowering and printing, in the order they run.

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
    module.functions.iter_mut().for_each(ssa::promote_variables);
    module.functions.iter_mut().for_each(matrix::expand);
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
