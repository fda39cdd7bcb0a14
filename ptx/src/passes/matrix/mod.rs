//! Runs PTX's matrix instructions on RDNA3's WMMA.
//!
//! WMMA multiplies 16 by 16 tiles in a [`layout`] of its own, and converting to it and back costs
//! more than the product. So the work is in avoiding conversions:
//!
//! 1. [`pair`] joins two products of 8 columns that share A.
//! 2. [`widen`] gives each group of registers a *wide* twin in AMD's layout. Factors are loaded
//!    straight into it, and sums stay in it from one product to the next, round loops too.
//! 3. [`sink`] moves the conversions back that are still needed to where their results are used.
//!
//! Converting needs all 32 lanes, so [`convergence`] says where they are known to be together.

mod convergence;
mod layout;
mod pair;
mod sink;
mod widen;

use convergence::Convergence;

use super::dead_code;
use crate::ir::{Builder, Cast, Cfg, Function, Matrix, Op, Value};

pub fn expand(function: &mut Function) {
    let is_product = |value: Value| matches!(function[value].op, Op::Matrix(Matrix::Product(..)));
    if function.placed().any(is_product) {
        function.block_ids().for_each(|block| pair::products(function, block));
        let cfg = Cfg::new(function);
        widen::products(function, &cfg, &Convergence::new(function, &cfg));
        dead_code::remove(function);
        sink::conversions(function);
    }
    Builder::rewrite(
        function,
        |function, value| matches!(function[value].op, Op::Matrix(_)),
        layout::expand,
    );
}

/// What `value` is the bits of. PTX's registers have no fixed type.
fn original(function: &Function, mut value: Value) -> Value {
    while function[value].op == Op::Cast(Cast::Bits) {
        value = function.args(value)[0];
    }
    value
}
