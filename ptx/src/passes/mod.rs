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

use crate::ir::{Builder, Cfg, Module, Op};
use crate::lanes;

pub fn run(module: &mut Module) {
    module.change_each(|_, function| {
        Cfg::check_nesting(function);
        ssa::promote_variables(function);
        constants::propagate(function);
        arrays::promote(function);
        matrix::expand(function);
    });
    progress::ensure(module);
    module.change_each(|_, function| {
        Builder::rewrite(
            function,
            |function, value| matches!(function[value].op, Op::Warp(_)),
            lanes::expand,
        );
        ssa::promote_variables(function);
    });
    denormals::choose_mode(module);
    module.change_each(|index, function| {
        pointers::recover(function, index == 0);
        dead_code::remove(function);
    });
    pointers::convert_through_one_space(module);
}
