//! Runs PTX's MMAs on the target's matrix unit.
//!
//! That unit multiplies 16 by 16 tiles in a *wide* layout of its own, and converting to it and back
//! costs more than the multiplication. So the work is in avoiding conversions:
//!
//! 1. [`pair`] joins two MMAs of 8 columns that share A.
//! 2. [`widen`] gives each group of registers a wide form. Operands are loaded straight into it, and
//!    accumulators stay in it from one MMA to the next, round loops too.
//! 3. [`sink`] moves the conversions back that are still needed to where their results are used.
//! 4. [`layout`] and [`multiply`], which alone know the wide layouts, replace the operations by
//!    instructions.
//!
//! Converting needs all 32 lanes, so [`convergence`] says where they are known to be together.
//! [`tile`] loads operands in PTX's own layout, on any target.

mod convergence;
mod layout;
mod multiply;
mod pair;
mod sink;
mod tile;
mod widen;

use convergence::Convergence;
use layout::Layout;
use tile::Tile;

use super::{Result, dead_code};
use crate::Target;
use crate::ir::{Builder, Cfg, Matrix, Module, Op, Value};

pub fn run(module: &mut Module, target: &Target) -> Result {
    let (layout, is_apart) = (Layout::of(target.facts.matrix), module.multiplies_apart);
    module.change_each(|_, function| {
        let is_mma = |value: Value| matches!(function[value].op, Op::Matrix(Matrix::Mma(..)));
        if let Some(layout) = layout.filter(|_| function.placed().any(is_mma)) {
            function.block_ids().for_each(|block| pair::mmas(function, block));
            let cfg = Cfg::new(function);
            widen::mmas(function, &cfg, &Convergence::new(function, &cfg)?, layout);
            dead_code::remove(function);
            sink::conversions(function)?;
        }
        Builder::rewrite(
            function,
            |function, value| matches!(function[value].op, Op::Matrix(_)),
            |b, op, ty, args| {
                let Op::Matrix(matrix) = op else { unreachable!("only these were picked") };
                let expanded = match matrix {
                    Matrix::Tile { rows, transposed } => {
                        Some(Tile::new(rows, transposed, args).load())
                    }
                    Matrix::WideMma(operands) => {
                        layout.map(|layout| multiply::wide(layout, operands, args, is_apart))
                    }
                    _ => layout.and_then(|layout| layout.convert(matrix, args)),
                };
                // The verifier reports an operation that should not have been here.
                expanded.unwrap_or_else(|| b.emit_with(op, ty, args))
            },
        )
    })
}
