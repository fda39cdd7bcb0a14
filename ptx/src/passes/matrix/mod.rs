//! Runs PTX's MMAs on the target's matrix unit.
//!
//! That unit multiplies 16 by 16 tiles in a *wide* layout of its own, and converting to it and back
//! costs more than the multiplication. So the work is in avoiding conversions:
//!
//! 1. [`pair`] joins two MMAs of 8 columns that share A.
//! 2. [`widen`] gives each group of registers a wide form. Operands are loaded straight into it, and
//!    accumulators stay in it from one MMA to the next, through arithmetic and round loops.
//! 3. [`sink`] moves the conversions back that are still needed to where their results are used.
//! 4. [`order`] reorders the MMAs if their wide operands would not fit the registers, and
//!    [`staging`] the loads that fill shared memory.
//! 5. [`layout`] and [`multiply`], which alone know the wide layouts, replace the operations by
//!    instructions.
//! 6. [`hoist`] moves the exchanges of addresses out of loops.
//!
//! Converting needs all 32 lanes, so [`convergence`] says where they are known to be together.
//! [`pattern`] and [`address`] say what each lane loads, and [`tile`] loads operands in PTX's own
//! layout, on any target.

mod address;
mod convergence;
mod hoist;
mod layout;
mod multiply;
mod numbering;
mod order;
mod pair;
mod pattern;
mod sink;
mod staging;
mod tile;
mod widen;

use address::Addresses;
use convergence::Convergence;
use layout::Layout;
use pattern::{Origins, Patterns};
use tile::Tile;

use super::{Result, dead_code};
use crate::Target;
use crate::ir::{Builder, Cfg, Function, Group, Matrix, Module, Op, Value};

pub fn run(module: &mut Module, target: &Target) -> Result {
    let (layout, is_apart) = (Layout::of(target.facts.matrix), module.multiplies_apart);
    let origins = Origins {
        has_rows: module.block_shape.has_rows(Group::Warp),
        shared_alignments: module.shared.iter().map(|variable| variable.align).collect(),
    };
    module.change_each(|_, function| {
        if !is_in(function) {
            return Ok(());
        }
        numbering::merge_equal_values(function, &Cfg::new(function));
        dead_code::remove(function);
        let is_mma = |value: Value| matches!(function[value].op, Op::Matrix(Matrix::Mma(..)));
        if let Some(layout) = layout.filter(|_| function.placed().any(is_mma)) {
            function.block_ids().for_each(|block| pair::mmas(function, block));
            let (cfg, convergence, addresses) = analyse(function, &origins)?;
            widen::mmas(function, &cfg, &convergence, &addresses, layout);
            dead_code::remove(function);
            sink::conversions(function)?;
            order::mmas(function);
            staging::batch_loads(function);
        }
        let (cfg, convergence, addresses) = analyse(function, &origins)?;
        Builder::rewrite(function, is_matrix, |b, op, ty, args| {
            let Op::Matrix(matrix) = op else { unreachable!("only these were picked") };
            let expanded = match matrix {
                Matrix::Tile { rows, transposed } => {
                    Some(Tile::new(rows, transposed, args).load(&addresses))
                }
                Matrix::WideMma(operands) => {
                    layout.map(|layout| multiply::wide(layout, operands, args, is_apart))
                }
                _ => layout.and_then(|layout| layout.convert(matrix, args, &addresses)),
            };
            // The verifier reports an operation that should not have been here.
            expanded.unwrap_or_else(|| b.emit_with(op, ty, args))
        })?;
        hoist::exchanges(function, &cfg, &convergence, addresses.exchanges.take())
    })
}

/// Whether the function has work for this pass, which then relies on the shape of the block.
pub fn is_in(function: &Function) -> bool {
    function.placed().any(|value| is_matrix(function, value))
}

fn is_matrix(function: &Function, value: Value) -> bool {
    matches!(function[value].op, Op::Matrix(_))
}

fn analyse<'a>(
    function: &Function,
    origins: &'a Origins,
) -> Result<(Cfg, Convergence, Addresses<'a>)> {
    let cfg = Cfg::new(function);
    let convergence = Convergence::new(function, &cfg)?;
    let patterns = Patterns::new(function, &cfg, &convergence, origins);
    let addresses = Addresses::new(function, &cfg, patterns);
    Ok((cfg, convergence, addresses))
}
