//! The passes between lowering and printing, in the order they run.

mod dead_code;
mod denormals;
mod flow;
mod pointers;
mod ssa;

use crate::ir::{Builder, Module, Op};
use crate::lanes;

pub fn run(module: &mut Module) {
    for function in &mut module.functions {
        ssa::promote_variables(function);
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
}
